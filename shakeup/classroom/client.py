"""Submitting a file to a class's leaderboard server."""

import json
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import HTTPRedirectHandler, Request, build_opener

from shakeup.classroom.archives import MAX_FILE_BYTES
from shakeup.refusal import FileError, Refusal

TIMEOUT_SECONDS = 120
MAX_RESPONSE_BYTES = 100_000
MAX_EXCERPT_LENGTH = 200
RECEIPT_FIELDS = ("entry", "public", "left_today")
# The statuses with which the server refuses a submission. Any other error is not its verdict.
REJECTION_STATUSES = {401, 403, 413, 422, 429, 507}
RETRY_ADVICE = "It is safe to try again: the same file never counts twice."


class InvalidAddressError(Refusal):
    """The server's address is not an HTTP or HTTPS URL."""


class ServerUnreachableError(Refusal):
    """No HTTP response arrived. The file may or may not have been stored."""


class ResponseError(Refusal):
    """The response, whose HTTP status is in `status`, is not a receipt."""

    def __init__(self, message: str, status: int = 0):
        super().__init__(message)
        self.status = status


class SubmissionRejectedError(ResponseError):
    """The server refused the file, and the message is its reason."""


class UnexpectedResponseError(ResponseError):
    """The response is not a leaderboard's, but that of a proxy or a sign-in page, for example."""


class _NoRedirectHandler(HTTPRedirectHandler):
    """urllib would follow a redirect with a GET request, which drops the file."""

    def redirect_request(self, *args: Any, **kwargs: Any) -> None:
        return None


def submit_file(path: Path, address: str, token: str) -> dict[str, Any]:
    """Send the file at `path` to the server at `address`, for the team that has `token`.

    Returns
    -------
    dict
        `entry`, `public` and `left_today`, and `note` if the team had already sent the file.

    Raises
    ------
    SubmissionRejectedError, UnexpectedResponseError, ServerUnreachableError
    """
    if not address.startswith(("http://", "https://")):
        raise InvalidAddressError(f'address must start with https:// or http://, got "{address}".')
    if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
        raise FileError(f"{path} is not a file of at most {MAX_FILE_BYTES // 10**6} MB.", path)
    url = f"{address.partition('?')[0].rstrip('/')}/api/entries?file={quote(path.name)}"
    headers = {"Content-Type": "text/csv", "Authorization": f"Bearer {quote(token.strip())}"}
    content = path.read_bytes()
    try:
        try:
            opener = build_opener(_NoRedirectHandler)
            response = opener.open(Request(url, content, headers), timeout=TIMEOUT_SECONDS)
        except HTTPError as error_response:
            response = error_response
        with response:
            body = response.read(MAX_RESPONSE_BYTES)
    except (OSError, ValueError, HTTPException) as error:
        raise ServerUnreachableError(
            f"There was no answer from a leaderboard at {address}: {_format_excerpt(str(error))}. "
            f"{RETRY_ADVICE}"
        ) from None
    return _parse_response(address, response.status, response.headers.get("Location"), body)


def _parse_response(address: str, status: int, location: str | None, body: bytes) -> dict[str, Any]:
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError):
        parsed = None
    fields = parsed if isinstance(parsed, dict) else {}
    if status in (HTTPStatus.OK, HTTPStatus.CREATED):
        if all(isinstance(fields.get(name), int | float) for name in RECEIPT_FIELDS):
            return fields
    elif (
        status in REJECTION_STATUSES
        and fields.keys() == {"error"}
        and isinstance(fields["error"], str)
    ):
        raise SubmissionRejectedError(fields["error"], status)

    if location and status // 100 == 3:
        detail = f"a redirect to {_format_excerpt(location.partition('?')[0])}"
    elif body.lstrip().startswith(b"<"):
        detail = "a web page"
    else:
        detail = _format_excerpt(body.decode("utf-8", "replace")) or "an empty body"
    raise UnexpectedResponseError(
        f"{address} did not confirm the submission. It answered with HTTP status {status} and "
        f"{detail}. That may come from a proxy or a sign-in page: check the address, and open it "
        f"in a browser. {RETRY_ADVICE}",
        status,
    )


def _format_excerpt(text: str) -> str:
    """Make another program's text safe to show in a terminal, on one short line."""
    return "".join(filter(str.isprintable, " ".join(text.split())))[:MAX_EXCERPT_LENGTH]
