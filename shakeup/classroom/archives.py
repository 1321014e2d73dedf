"""Unpacking a batch of submitted files, and classifying each file by its content.

Nothing is extracted to disk, so a member's name is never used as a path. A file that cannot be
read is returned with its error, so that the caller can account for it.
"""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from shakeup.filesystem import sha256, to_extended_path
from shakeup.refusal import FileError, Refusal
from shakeup.tables.grid import PARQUET_SIGNATURE, WORKBOOK_SIGNATURES, ZIP_SIGNATURE

MAX_FILE_BYTES = 25_000_000
MAX_NESTED_ARCHIVE_BYTES = 250_000_000  # unpacked, including the archives inside it
MAX_BATCH_ARCHIVE_BYTES = 2_000_000_000
MAX_ARCHIVE_MEMBERS = 100_000
MAX_NESTING_DEPTH = 4
MAX_PATH_LENGTH = 1024  # a longer name is truncated
HEAD_BYTES = 4096

ZIP_SIGNATURES = (ZIP_SIGNATURE, b"PK\x05\x06")  # the second starts an empty zip
DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
UNSUPPORTED_ARCHIVES = {b"Rar!\x1a": "RAR", b"7z\xbc\xaf": "7z", b"\x28\xb5\x2f\xfd": "Zstandard"}
SYSTEM_NAMES = {"__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini"}
READ_ERRORS = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    RuntimeError,
    EOFError,
    OSError,
    ValueError,
)


class InvalidBatchError(FileError):
    """The batch at `path` is missing, empty, corrupt or over a limit."""


class ArchiveError(Refusal):
    """An archive, or one of its members, cannot be unpacked."""


class ArchiveLimitError(ArchiveError):
    """An archive unpacks to too many bytes or members."""


class FileKind(StrEnum):
    """What a file's content is. The values are shown to the teacher."""

    NOTEBOOK = "notebook"
    TEXT = "text file"
    BINARY_TABLE = "workbook or Parquet file"
    DOCUMENT = "document"
    BINARY = "binary file"
    EMPTY = "empty file"
    ARCHIVE = "archive"  # returned only with an error; otherwise its members are returned
    UNREADABLE = "unreadable file"
    HIDDEN = "hidden or system file"
    EXCLUDED = "input or output of this command"


@dataclass(frozen=True, eq=False)
class SubmittedFile:
    """One file of a batch.

    Attributes
    ----------
    path
        Relative to the batch. An archive is a directory in it, as in `a.zip/b.csv`.
    kind
        What the content is.
    digest
        The SHA-256 digest of the content, or empty if it was not read.
    archive_path
        The outermost archive in the batch that contains the file, if any.
    error
        Why the content is not available, or empty.
    """

    path: PurePosixPath
    kind: FileKind
    digest: str = ""
    archive_path: PurePosixPath | None = None
    error: str = ""

    @property
    def suffix(self) -> str:
        """The file name's extension, in lower case."""
        return self.path.suffix.lower()


@dataclass(frozen=True)
class _Member:
    path: PurePosixPath
    size: int
    open: Callable[[], IO[bytes]]
    is_excluded: bool = False


@dataclass
class _Quota:
    """What one archive, with the archives inside it, may still unpack to."""

    max_bytes: int
    byte_count: int = 0
    member_count: int = 0

    def consume(self, byte_count: int, member_count: int = 1) -> None:
        self.byte_count += byte_count
        self.member_count += member_count
        if self.byte_count > self.max_bytes:
            raise ArchiveLimitError(
                f"It unpacks to more than the limit of {self.max_bytes / 1e6:,.0f} MB."
            )
        if self.member_count > MAX_ARCHIVE_MEMBERS:
            raise ArchiveLimitError(f"It has more than the limit of {MAX_ARCHIVE_MEMBERS:,} files.")


def iter_batch_files(
    batch_path: Path, is_excluded: Callable[[Path], bool] = lambda path: False
) -> Iterator[tuple[SubmittedFile, bytes]]:
    """Yield each file in a directory, zip or tar archive, and in the archives inside it.

    Parameters
    ----------
    batch_path
        The directory or archive.
    is_excluded
        Whether a file on disk is the command's own input or output. It is yielded unread.

    Yields
    ------
    file : SubmittedFile
    content : bytes
        Empty if the file has an error, is hidden or is excluded.

    Raises
    ------
    InvalidBatchError
        If `batch_path` itself cannot be read or is over a limit.
    """
    try:
        for member in _iter_batch_members(batch_path, is_excluded):
            yield from _unpack_member(member, member.path, archive_paths=(), quota=None)
    except READ_ERRORS as error:
        message = f"{batch_path} cannot be read. {_describe_error(error)}"
        raise InvalidBatchError(message, batch_path) from None


def read_only_csv_member(content: bytes) -> bytes:
    """Return the one CSV file in the zip `content`, or raise ArchiveError."""
    try:
        members = [
            member
            for member in _iter_zip_members(io.BytesIO(content), _Quota(MAX_FILE_BYTES))
            if member.path.suffix.lower() == ".csv" and not _is_hidden(member.path)
        ]
        if len(members) != 1:
            raise ArchiveError(f"It holds {len(members)} CSV files. It should hold one.")
        with members[0].open() as stream:
            return stream.read(members[0].size + 1)
    except READ_ERRORS as error:
        raise ArchiveError(_describe_error(error)) from None


def classify_content(content: bytes) -> FileKind:
    """Return the kind of a file from its `content`, or from the first bytes of it."""
    if content.startswith(ZIP_SIGNATURES):
        return _classify_zip(content)
    if _is_tar(content) or _find_decompressor(content):
        return FileKind.ARCHIVE
    if content.startswith(tuple(UNSUPPORTED_ARCHIVES)):
        return FileKind.ARCHIVE
    if content.startswith((*WORKBOOK_SIGNATURES, PARQUET_SIGNATURE)):
        is_word_document = "WordDocument".encode("utf-16-le") in content
        return FileKind.DOCUMENT if is_word_document else FileKind.BINARY_TABLE
    head = content[:HEAD_BYTES]
    is_utf16 = head.startswith((b"\xff\xfe", b"\xfe\xff"))
    start = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").lower()
    if start.startswith((b"%pdf", b"<!doctype html", b"<html", b"{\\rtf")):
        return FileKind.DOCUMENT
    if start.startswith(b"{") and re.search(rb'"cells"\s*:\s*\[', content.replace(b"\0", b"")):
        return FileKind.NOTEBOOK
    if b"\0" in head.rstrip(b"\0") and not is_utf16:
        return FileKind.BINARY
    return FileKind.TEXT if content.strip() else FileKind.EMPTY


def is_hidden_name(name: str) -> bool:
    """Return whether a file or directory is one that an operating system or an editor creates."""
    return (name.startswith((".", "~$")) and name != "..") or name in SYSTEM_NAMES


def _classify_zip(content: bytes) -> FileKind:
    """Office documents and workbooks are zips too."""
    try:
        names = zipfile.ZipFile(io.BytesIO(content)).namelist()
    except READ_ERRORS:
        return FileKind.ARCHIVE  # unpacking reports the error
    if "[Content_Types].xml" in names:
        is_workbook = any(name.startswith("xl/") for name in names)
        return FileKind.BINARY_TABLE if is_workbook else FileKind.DOCUMENT
    if {"mimetype", "content.xml"} <= set(names):  # OpenDocument
        return FileKind.DOCUMENT
    return FileKind.ARCHIVE


def _is_tar(content: bytes) -> bool:
    return content[257:263] in (b"ustar\0", b"ustar ") and b"\0" in content[:257]


def _find_decompressor(content: bytes) -> Callable[..., Any] | None:
    matches = (function for magic, function in DECOMPRESSORS.items() if re.match(magic, content))
    return next(matches, None)


def _is_hidden(path: PurePosixPath) -> bool:
    return any(map(is_hidden_name, path.parts))


def _describe_error(error: Exception) -> str:
    if isinstance(error, Refusal):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}."
    return f"It is corrupt or incomplete ({error})."


def _unpack_member(
    member: _Member,
    path: PurePosixPath,
    archive_paths: tuple[PurePosixPath, ...],
    quota: _Quota | None,
) -> Iterator[tuple[SubmittedFile, bytes]]:
    """Yield `member`, or its own members. `archive_paths` are the nested archives around it."""
    create_file = partial(SubmittedFile, path, archive_path=next(iter(archive_paths), None))
    if member.is_excluded or _is_hidden(path):
        yield create_file(FileKind.EXCLUDED if member.is_excluded else FileKind.HIDDEN), b""
        return
    try:
        with member.open() as stream:
            content = stream.read(HEAD_BYTES)
            is_archive = classify_content(content) is FileKind.ARCHIVE
            if member.size <= (MAX_NESTED_ARCHIVE_BYTES if is_archive else MAX_FILE_BYTES):
                content += stream.read(member.size)
    except READ_ERRORS as error:
        yield create_file(FileKind.UNREADABLE, error=_describe_error(error)), b""
        return
    kind, digest = classify_content(content), sha256(content)
    max_bytes = MAX_NESTED_ARCHIVE_BYTES if kind is FileKind.ARCHIVE else MAX_FILE_BYTES
    if member.size > max_bytes:
        message = f"It is over the limit of {max_bytes / 1e6:,.0f} MB."
        yield create_file(kind, digest, error=message), b""
    elif kind is not FileKind.ARCHIVE:
        yield create_file(kind, digest), content
    else:
        try:
            quota = quota or _Quota(MAX_NESTED_ARCHIVE_BYTES)
            yield from _unpack_archive(content, (*archive_paths, path), quota)
        except READ_ERRORS as error:
            yield create_file(kind, digest, error=_describe_error(error)), b""


def _unpack_archive(
    content: bytes, archive_paths: tuple[PurePosixPath, ...], quota: _Quota
) -> Iterator[tuple[SubmittedFile, bytes]]:
    if len(archive_paths) > MAX_NESTING_DEPTH:
        raise ArchiveLimitError(f"It is nested in more than {MAX_NESTING_DEPTH - 1} archives.")
    path, is_empty = archive_paths[-1], True
    for member in _iter_archive_members(content, path, quota):
        is_empty = False
        yield from _unpack_member(member, path / member.path, archive_paths, quota)
    if is_empty:
        raise ArchiveError("The archive has no files.")


def _iter_batch_members(path: Path, is_excluded: Callable[[Path], bool]) -> Iterator[_Member]:
    if path.is_dir():
        yield from _list_directory(path, is_excluded)
        return
    with path.open("rb") as stream:
        is_zip = stream.read(4).startswith(ZIP_SIGNATURES)
        stream.seek(0)
        if not is_zip and not tarfile.is_tarfile(stream):
            raise ArchiveError("It is not a directory, a zip or a tar archive.")
        iter_members = _iter_zip_members if is_zip else _iter_tar_members
        yield from iter_members(stream, _Quota(MAX_BATCH_ARCHIVE_BYTES))


def _list_directory(directory: Path, is_excluded: Callable[[Path], bool]) -> list[_Member]:
    root = to_extended_path(directory)
    members: list[_Member] = []

    def add_member(path: Path, error: OSError | None = None) -> None:
        name = path.relative_to(root).as_posix()
        if error is None and path.is_file():
            size, open_file = path.stat().st_size, lambda: path.open("rb")
            members.append(
                _Member(_parse_name(name), size, open_file, is_excluded(directory / name))
            )
        else:
            message = _describe_error(error) if error else "It is a link or a special file."
            members.append(_Member(_parse_name(name), 0, partial(_raise_error, message)))

    for parent, _, names in root.walk(
        on_error=lambda error: add_member(Path(error.filename), error)
    ):
        for name in names:
            add_member(parent / name)
    return _sort_members(members)


def _iter_archive_members(content: bytes, path: PurePosixPath, quota: _Quota) -> Iterator[_Member]:
    for signature, format_name in UNSUPPORTED_ARCHIVES.items():
        if content.startswith(signature):
            raise ArchiveError(f"{format_name} archives are not supported. Use zip or tar.")
    if content.startswith(ZIP_SIGNATURES):
        yield from _iter_zip_members(io.BytesIO(content), quota)
        return
    if decompress := _find_decompressor(content):
        with decompress(io.BytesIO(content)) as stream:
            content = stream.read(max(quota.max_bytes - quota.byte_count, 0) + 1)
        if not _is_tar(content) or quota.byte_count + len(content) > quota.max_bytes:
            quota.consume(len(content))
            yield _Member(PurePosixPath(path.stem), len(content), partial(io.BytesIO, content))
            return
    yield from _iter_tar_members(io.BytesIO(content), quota)


def _iter_zip_members(stream: IO[bytes], quota: _Quota) -> Iterator[_Member]:
    archive, members = zipfile.ZipFile(stream), []
    for info in archive.infolist():
        name = info.filename.replace("\\", "/")
        if not info.flag_bits & 0x800:
            with suppress(UnicodeError):  # macOS writes UTF-8 names without setting the flag
                name = name.encode("cp437").decode()
        if not name.endswith("/"):
            open_member = partial(_open_zip_member, archive, info)
            members.append(_Member(_parse_name(name), info.file_size, open_member))
    quota.consume(sum(member.size for member in members), len(members))
    yield from _sort_members(members)


def _open_zip_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> IO[bytes]:
    if info.flag_bits & 1:
        raise ArchiveError("It is protected by a password.")
    # zipfile does not bound the memory that its other decompressors use.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ArchiveError("The zip's compression method is not supported. Use Deflate.")
    return archive.open(info)


def _iter_tar_members(stream: IO[bytes], quota: _Quota) -> Iterator[_Member]:
    with tarfile.open(fileobj=stream) as archive:
        for info in archive:
            quota.consume(info.size)
            if not info.isdir():
                open_member = partial(_open_tar_member, archive, info)
                yield _Member(_parse_name(info.name), info.size, open_member)


def _open_tar_member(archive: tarfile.TarFile, info: tarfile.TarInfo) -> IO[bytes]:
    if not info.isfile() or (stream := archive.extractfile(info)) is None:
        raise ArchiveError("It is a link or a special file.")
    return stream


def _raise_error(message: str) -> IO[bytes]:
    raise ArchiveError(message)


def _parse_name(name: str) -> PurePosixPath:
    """Return `name` as a relative, non-empty path of valid Unicode in composed form."""
    text = unicodedata.normalize("NFC", name.encode("utf-8", "replace").decode())
    path = PurePosixPath(text[:MAX_PATH_LENGTH].lstrip("/"))
    return path if path.parts else PurePosixPath("(no name)")


def _sort_members(members: Iterable[_Member]) -> list[_Member]:
    return sorted(members, key=lambda member: member.path.parts)
