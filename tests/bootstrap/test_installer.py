import io
import os
import shutil
import subprocess
import sys
import threading
import venv
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from shakeup.bootstrap.installer import Installer, parse_pip_config, translate_pip_config
from shakeup.bootstrap.interpreters import get_venv_python

ROOT = Path(__file__).parents[2]


def build_tiny_wheel():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("tiny.py", "")
        archive.writestr(
            "tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1"
        )
        archive.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr("tiny-1.dist-info/RECORD", "")
    return buffer.getvalue()


def test_pip_config_is_translated_for_uv(tmp_path):
    (tmp_path / "pip.conf").write_text(
        "[install]\nindex-url = https://packages.example/simple\nno-index = no\n"
        "[global]\nindex-url = https://overridden.example\nproxy = http://overridden.example\n"
        "trusted-host =\n  a.example\n  b.example\n[download]\nno-index = yes\n"
    )
    environ = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    environ["PIP_CONFIG_FILE"] = str(tmp_path / "pip.conf")
    environ["PIP_PROXY"] = "http://proxy.example:80"
    command = [sys.executable, "-m", "pip", "config", "list"]
    listing = subprocess.check_output(command, env=environ, text=True)
    variables, options = translate_pip_config(parse_pip_config(listing))
    assert variables["UV_DEFAULT_INDEX"] == "https://packages.example/simple"
    assert variables["HTTPS_PROXY"] == "http://proxy.example:80"
    assert variables["UV_INSECURE_HOST"] == "a.example b.example"
    assert options == []
    assert translate_pip_config({"no-index": "1"})[1] == ["--no-index"]


@pytest.mark.skipif(not (ROOT / ".uv").exists(), reason="start.py has not downloaded uv")
def test_uv_uses_the_index_and_proxy_configured_for_pip(root, monkeypatch):
    responses = {
        "http://packages.invalid/tiny/": b'<a href="/tiny-1-py3-none-any.whl">tiny</a>',
        "http://packages.invalid/tiny-1-py3-none-any.whl": build_tiny_wheel(),
    }

    class ProxyHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in responses else 404)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(responses.get(self.path, b""))

        do_HEAD = do_GET

    shutil.copytree(ROOT / ".uv", root / ".uv", ignore=shutil.ignore_patterns("cache", "pip"))
    venv.create(root / ".venv")
    with ThreadingHTTPServer(("127.0.0.1", 0), ProxyHandler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", "http://packages.invalid")
        monkeypatch.setenv("PIP_PROXY", f"http://127.0.0.1:{proxy.server_port}")
        try:
            Installer(root, None).install_with_uv(["tiny"])
        finally:
            proxy.shutdown()
    subprocess.run([get_venv_python(root / ".venv"), "-c", "import tiny"], check=True)
