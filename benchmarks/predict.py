"""CPU seconds of a whole `shakeup predict` process, beside release 0.2's on the same model.

git clone . RELEASE; git -C RELEASE checkout 2bf0ff7; install its requirements.txt in RELEASE/.venv
python benchmarks/predict.py RELEASE [DIRECTORY ...]

Each DIRECTORY is a competition that the release has solved. The default is three of the archives
in tests/cases/release_0_2. The rows are 10,000 draws of each column of its test.csv. This script
needs Linux or macOS.
"""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).resolve().parents[1]
DEFAULT_ARCHIVES = ["binary_default", "binary_groups", "regression_time"]
ROW_COUNT = 10_000
REPEAT_COUNT = 3


def measure_predict(python, source_root, directory, rows_path):
    """Return the process's CPU seconds, and its predictions."""
    output_path = directory / "predictions.csv"
    command = [python, "-m", "shakeup", "predict", directory, rows_path, "--out", output_path]
    environment = os.environ | {"PYTHONPATH": str(source_root)}
    start = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, cwd=directory, env=environment, stdout=subprocess.PIPE, check=True)
    end = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = end.ru_utime + end.ru_stime - start.ru_utime - start.ru_stime
    return seconds, pd.read_csv(output_path)


def compare_versions(release_root, directory, scratch):
    test = pd.read_csv(directory / "test.csv", dtype=str, keep_default_na=False)
    rng = np.random.default_rng(0)
    rows_path = scratch / "rows.csv"
    rows = pd.DataFrame({name: rng.choice(test[name], ROW_COUNT) for name in test})
    rows.to_csv(rows_path, index=False)
    old_directory, new_directory = (shutil.copytree(directory, scratch / name) for name in "ab")
    old_arguments = (release_root / ".venv/bin/python", release_root, old_directory, rows_path)
    new_arguments = (sys.executable, ROOT, new_directory, rows_path)
    first_seconds, _ = measure_predict(*new_arguments)  # converts the model to format 2
    timings = []
    for _ in range(REPEAT_COUNT):
        old_seconds, expected = measure_predict(*old_arguments)
        new_seconds, actual = measure_predict(*new_arguments)
        pd.testing.assert_frame_equal(actual, expected, rtol=1e-5)
        timings.append((old_seconds, new_seconds))
    old_seconds, new_seconds = np.median(timings, axis=0)
    return {
        "release": old_seconds,
        "now": new_seconds,
        "ratio": new_seconds / old_seconds,
        "first use": first_seconds,
    }


def main():
    release_root, *directories = (Path(argument).resolve() for argument in sys.argv[1:])
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        cases = {directory.name: directory for directory in directories}
        for name in [] if cases else DEFAULT_ARCHIVES:
            with zipfile.ZipFile(ROOT / f"tests/cases/release_0_2/{name}.zip") as archive:
                archive.extractall(Path(scratch, name))
            cases[name] = Path(scratch, name, "competition")
        for name, directory in cases.items():
            results[name] = compare_versions(
                release_root, directory, Path(tempfile.mkdtemp(dir=scratch))
            )
    print(pd.DataFrame(results).T.round(2).to_string())


if __name__ == "__main__":
    main()
