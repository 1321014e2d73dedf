"""From a fresh clone to the end of lesson 01, beside pip's install of requirements.txt alone.

python benchmarks/install.py [RUNS]

Run it with a supported Python, which the pip install uses.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RUNS = int(sys.argv[1]) if sys.argv[1:] else 3
METHODS = {
    "`python start.py run 01`": [[sys.executable, "start.py", "run", "01"]],
    "`pip install -r requirements.txt`, and no lesson": [
        [sys.executable, "-m", "venv", ".venv"],
        [".venv/bin/python", "-m", "pip", "install", "-r", "requirements.txt"],
    ],
}


def measure_gigabytes(directory):
    return int(subprocess.check_output(["du", "-sk", directory]).split()[0]) * 1024 / 1e9


def measure_install(commands):
    """Seconds and gigabytes added, with nothing cached from an earlier install."""
    with tempfile.TemporaryDirectory() as home:
        clone = Path(home) / "clone"
        subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
        environment = os.environ | {"XDG_CACHE_HOME": f"{home}/cache", "PIP_NO_CACHE_DIR": "1"}
        before, start = measure_gigabytes(home), time.perf_counter()
        for command in commands:
            subprocess.run(command, cwd=clone, env=environment, check=True, capture_output=True)
        return time.perf_counter() - start, measure_gigabytes(home) - before


runs = [[measure_install(commands) for commands in METHODS.values()] for _ in range(RUNS)]
print("| In a fresh clone | Seconds | Added to the disk |\n|---|---|---|")
for method, measurements in zip(METHODS, zip(*runs, strict=True), strict=True):
    seconds, size = map(statistics.median, zip(*measurements, strict=True))
    print(f"| {method} | {seconds:.1f} | {size:.2f} GB |")
