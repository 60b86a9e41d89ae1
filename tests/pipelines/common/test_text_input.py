"""Compressed input, charsets and delimiters, which dir-tail and -R read alike."""

import gzip
import os
from pathlib import Path

import pytest

from harness import (
    make_numbered_lines,
    parse_bodies,
    parse_records,
    read_buckets,
    run_shell,
    wait_until,
)

COMPRESSORS = ["gzip", "zstd", "bzip2", "xz"]
READERS = ["dir-tail in --once", "ev-cat -R in", "cat in | ev-cat -R"]


@pytest.fixture(params=READERS)
def reader(request):
    return request.param


@pytest.mark.parametrize("compressor", COMPRESSORS)
def test_compressed_lines_are_recognised_by_content(reader, compressor):
    lines = make_numbered_lines(30_000)
    run_shell(f"{compressor} > in; printf last | {compressor} >> in", lines)
    assert run_shell(f"{reader} -r").stdout == lines + b"last\n"


def test_a_large_archive_is_resumed_after_a_kill_exactly_once(start_job):
    lines = b"".join(b"%d %s\n" % (number, b"x" * 1000) for number in range(20_000))
    Path("in").write_bytes(gzip.compress(lines, 1))
    source = "dir-tail in --once --positions pos"
    # The sink gets 18M, which exceeds the window of decompressed bytes.
    job = start_job(f"{source} | {{ sed 18000q | hdfs-bucket out; echo done; exec sleep 600; }}")
    while job.read_line() != b"done\n":
        pass
    job.kill_group()
    run_shell(f"flock pos.lock true; {source} | hdfs-bucket out")
    assert sorted(read_buckets()["."].splitlines()) == sorted(lines.splitlines())


def test_compressed_records_are_read_without_a_flag():
    run_shell("ev-cat -R | hdfs-bucket out --format records --compress gzip", "a\nb\n")
    assert run_shell("ev-cat -r out/*.gz").stdout == b"a\nb\n"


@pytest.mark.parametrize("compressor", ["gzip", "xz"])
def test_a_truncated_archive_yields_its_whole_lines_and_an_error(reader, compressor):
    lines = make_numbered_lines(100_000)
    run_shell(f"{compressor} -1 > in; truncate -s -1000 in", lines)
    result = run_shell(f"{reader} -r", status=1)
    assert "is truncated" in result.stderr
    assert len(result.stdout) > len(lines) / 2 and lines.startswith(result.stdout)


def test_an_archive_that_was_incomplete_is_continued():
    lines = make_numbered_lines(100_000)
    archive = gzip.compress(lines)
    command = "dir-tail in --once --positions pos | ev-cat --ack -r"
    Path("in").write_bytes(archive[:100_000])
    first_lines = run_shell(command, status=1).stdout
    with open("in", "ab") as file:
        file.write(archive[100_000:])
    assert first_lines + run_shell(command).stdout == lines


def test_the_lines_of_a_corrupt_stream_are_marked():
    corrupt_stream = gzip.compress(b"amount=100\n", 0).replace(b"100", b"900")
    Path("in").write_bytes(gzip.compress(b"intact\n") + corrupt_stream)
    records = parse_records(run_shell("dir-tail in --once", status=1).stdout)
    assert [record["body"] for record in records if "error" not in record] == ["intact"]
    assert "is corrupt" in run_shell("ev-cat -R in", status=1).stderr


@pytest.mark.parametrize(
    "data, cause",
    [(b"PK\x03\x04\n", "in the zip format"), (gzip.compress(gzip.compress(b"a\n")), "twice")],
    ids=["zip", "nested"],
)
def test_other_compressed_data_is_named_and_not_published(reader, data, cause):
    Path("in").write_bytes(data)
    result = run_shell(reader, status=0 if reader.startswith("dir-tail") else 1)
    assert result.stdout == b"" and cause in result.stderr


def test_an_archive_without_its_signature_is_named_and_not_published():
    Path("app.gz").write_bytes(bytes(4) + gzip.compress(make_numbered_lines(1000))[4:])
    result = run_shell("dir-tail app.gz --once", status=1)
    assert result.stdout == b"" and "its start is corrupt" in result.stderr


def test_a_plain_file_with_the_name_of_an_archive_is_read():
    Path("app.gz").write_text("BZh is text\n")
    assert run_shell("dir-tail app.gz --once -r").stdout == b"BZh is text\n"


@pytest.mark.parametrize("bom", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_is_read_with_charset_and_otherwise_named(reader, encoding, bom):
    Path("in").write_bytes(f"{bom}2026-06-15 上\r\n\r\n一\u0a41\r\nlast".encode(encoding))
    output = run_shell(f"{reader} --charset UTF-16 -r").stdout
    assert output.decode() == "2026-06-15 上\n一\u0a41\nlast\n"
    result = run_shell(reader, status=1)
    assert result.stdout == b"" and "--charset UTF-16" in result.stderr


def test_utf8_is_not_misread_as_utf16(reader):
    Path("in").write_text("plain text\n")
    assert "not in UTF-16" in run_shell(f"{reader} --charset UTF-16LE", status=1).stderr


def test_a_utf16_log_is_resumed_and_joined():
    command = "dir-tail in --once --charset UTF-16LE --multiline ^E --positions pos --from end"
    Path("in").write_bytes("\ufeffE old\r\n".encode("utf-16-le"))
    os.utime("in", (1, 1))
    assert run_shell(f"{command} | ev-cat --ack -r").stdout == b""
    with open("in", "ab") as file:
        file.write("E new\r\n at 上\r\n".encode("utf-16-le"))
    output = run_shell(f"{command} | ev-cat --ack").stdout
    assert parse_bodies(output) == ["E new\n at 上".encode()]


@pytest.mark.parametrize("name, delimiter", [("cr", "\r"), ("nul", "\0")])
def test_another_delimiter_is_read_with_its_flag_and_otherwise_named(reader, name, delimiter):
    Path("in").write_bytes(f"one{delimiter}two{delimiter}".encode())
    assert run_shell(f"{reader} --delimiter {name} -r").stdout == b"one\ntwo\n"
    (record,) = parse_records(run_shell(reader).stdout)
    assert f"give --delimiter {name}" in record["error"]


def test_a_followed_file_with_another_delimiter_is_named(start_job):
    Path("in").write_bytes(b'{"a":1}\0')
    job = start_job("dir-tail in --metrics-file metrics")
    wait_until(Path("metrics").exists)
    with open("in", "ab") as file:
        file.write(b'{"a":2}\0')
    job.wait_for_message("give --delimiter nul")


@pytest.mark.parametrize("charset", ["Shift_JIS", "SHIFT_JISX0213"])
def test_shift_jis_keeps_backslashes_and_tildes(reader, charset):
    line = '{"m":"\\"表\\" ~a"}\n'  # The second byte of 表 is that of a backslash.
    Path("in").write_bytes(line.encode("shift_jis"))
    assert run_shell(f"{reader} --charset {charset} -r").stdout.decode() == line
