"""`submit`, against a local server that gives a fixed response."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from shakeup.classroom.client import SubmissionRejectedError, UnexpectedResponseError, submit_file


class FixedResponseHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        status, body = self.server.response
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Location", "/login")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def submit_with_response(tmp_path):
    path = tmp_path / "submission.csv"
    path.write_text("id,y\n")

    def submit(status, body):
        with HTTPServer(("127.0.0.1", 0), FixedResponseHandler) as server:
            server.response = status, body
            threading.Thread(target=server.handle_request, daemon=True).start()
            return submit_file(path, f"http://127.0.0.1:{server.server_port}", "token")

    return submit


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (502, b'{"message": "Bad gateway"}'),
        (502, b'{"error": "Bad gateway"}'),
        (403, b'{"error": {"code": 403}}'),
        (401, b'["unauthorized"]'),
        (500, b"{broken \x1b[2J \xff"),
        (200, b'{"status": "ok"}'),
        (200, b"null"),
        (200, b"<html>Sign in</html>"),
        (204, b""),
        (302, b""),
    ],
)
def test_foreign_response_is_not_a_receipt(status, body, submit_with_response):
    with pytest.raises(UnexpectedResponseError) as caught:
        submit_with_response(status, body)
    assert caught.value.status == status and str(caught.value).isprintable()


def test_receipt_and_rejection_are_passed_on(submit_with_response):
    receipt = submit_with_response(201, b'{"entry": 1, "public": 0.5, "left_today": 4}')
    assert receipt == {"entry": 1, "public": 0.5, "left_today": 4}
    with pytest.raises(SubmissionRejectedError, match="^The reason$"):
        submit_with_response(422, b'{"error": "The reason"}')
