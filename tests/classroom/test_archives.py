import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import pytest
from batches import PDF, build_tar, build_zip, write_tree

from shakeup.classroom import archives
from shakeup.classroom.archives import FileKind, InvalidBatchError, iter_batch_files


def unpack(directory, files):
    batch = iter_batch_files(write_tree(directory, files))
    return {str(file.path): (file, content) for file, content in batch}


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b"id,y\n1,2\n", FileKind.TEXT),
        ("id,y\n".encode("utf-16"), FileKind.TEXT),
        (b'\xef\xbb\xbf {"metadata": {}, "cells": []}', FileKind.NOTEBOOK),
        (b'{"other": []}', FileKind.TEXT),
        (PDF, FileKind.DOCUMENT),
        (b"<!DOCTYPE html>", FileKind.DOCUMENT),
        (build_zip({"[Content_Types].xml": "", "word/document.xml": ""}), FileKind.DOCUMENT),
        (build_zip({"[Content_Types].xml": "", "xl/workbook.xml": ""}), FileKind.BINARY_TABLE),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", FileKind.BINARY),
        (b" \n", FileKind.EMPTY),
    ],
    ids=lambda value: value.name if isinstance(value, FileKind) else "",
)
def test_kind_comes_from_content(content, kind, tmp_path):
    file, actual_content = unpack(tmp_path, {"a.dat": content})["a.dat"]
    assert (file.kind, file.error, actual_content) == (kind, "", content)


@pytest.mark.parametrize("compression", ["", "gz", "bz2", "xz"])
def test_nested_archives_are_unpacked_whatever_their_names(compression, tmp_path):
    inner = build_zip({"d/s.csv": "text"})
    (tmp_path / "batch").write_bytes(build_tar({"./a": build_tar({"b": inner}, compression)}))
    ((file, content),) = iter_batch_files(tmp_path / "batch")
    assert (str(file.path), str(file.archive_path), content) == ("a/b/d/s.csv", "a", b"text")


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_one_compressed_file(module, tmp_path):
    assert unpack(tmp_path, {"s.csv.z": module.compress(b"text")})["s.csv.z/s.csv"][1] == b"text"


def test_unreadable_archives_are_returned_with_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_NESTED_ARCHIVE_BYTES", 20_000)
    monkeypatch.setattr(archives, "MAX_ARCHIVE_MEMBERS", 10)
    files = {
        "cut.zip": build_zip({"a": "text"})[:-30],
        "cut.tgz": build_tar({"a": "text"})[:-30],
        "empty.zip": build_zip({}),
        "work.rar": b"Rar!\x1a\x07\x00",
        "large.zip": build_zip({"a": "0" * 20_001}),
        "large.tgz": build_tar({"a": "0" * 20_001}),
        "large.gz": gzip.compress(b"0" * 20_001),
        "many.zip": build_zip({str(index): "" for index in range(11)}),
    }
    unpacked = unpack(tmp_path, files)
    assert unpacked.keys() == files.keys()
    assert all(file.error and file.kind is FileKind.ARCHIVE for file, _ in unpacked.values())


def test_limits_on_depth_and_on_the_total_of_nested_archives(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_NESTED_ARCHIVE_BYTES", 20_000)
    nested = {0: b"text"}
    for depth in range(1, 6):
        nested[depth] = build_zip({"z": nested[depth - 1]})
    half = build_zip({"a": "0" * 11_000})
    files = {"4": nested[4], "5": nested[5], "sum": build_zip({"1": half, "2": half})}
    errors = {path: bool(file.error) for path, (file, _) in unpack(tmp_path, files).items()}
    assert errors == {"4/z/z/z/z": False, "5/z/z/z/z": True, "sum/1/a": False, "sum/2": True}


def test_links_and_encrypted_members_are_not_read(tmp_path):
    stream, link = io.BytesIO(), tarfile.TarInfo("s.csv")
    link.type, link.linkname = tarfile.SYMTYPE, "../solution.csv"
    with tarfile.open(fileobj=stream, mode="w") as archive:
        archive.addfile(link)
    encrypted = bytearray(build_zip({"s.csv": "text"}))
    encrypted[encrypted.index(b"PK\x01\x02") + 8] |= 1
    unpacked = unpack(tmp_path, {"a.tar": stream.getvalue(), "b.zip": bytes(encrypted)})
    kinds = {path: file.kind for path, (file, _) in unpacked.items()}
    assert kinds == dict.fromkeys(["a.tar/s.csv", "b.zip/s.csv"], FileKind.UNREADABLE)


def test_member_names(tmp_path):
    content = build_zip({"XXlYYve.csv": "", "/root.csv": "", "a\\b.csv": "", "__MACOSX/._a": ""})
    unpacked = unpack(tmp_path, {"z": content.replace(b"XXlYY", "Élè".encode())})
    assert set(unpacked) == {"z/Élève.csv", "z/root.csv", "z/a/b.csv", "z/__MACOSX/._a"}
    assert unpacked["z/__MACOSX/._a"][0].kind is FileKind.HIDDEN


def test_members_with_one_name_are_both_returned(tmp_path):
    with zipfile.ZipFile(tmp_path / "z", "w") as archive, pytest.warns(UserWarning):
        archive.writestr("a", "1")
        archive.writestr("a", "2")
    assert [content for _, content in iter_batch_files(tmp_path / "z")] == [b"1", b"2"]


@pytest.mark.parametrize("name", ["missing", "text", "large.zip", "cut.tgz"])
def test_invalid_batch(name, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_BATCH_ARCHIVE_BYTES", 1000)
    files = {"text": "a,b", "large.zip": build_zip({"a": "0" * 1001})}
    write_tree(tmp_path, files | {"cut.tgz": build_tar({"a": "text"})[:40]})
    with pytest.raises(InvalidBatchError) as error:
        list(iter_batch_files(tmp_path / name))
    assert error.value.path == tmp_path / name
