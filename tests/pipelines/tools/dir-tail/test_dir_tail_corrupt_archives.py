"""dir-tail: a corrupt archive that is read again, or replaced by the intact one."""

import gzip
import os
from pathlib import Path

import pytest

from harness import parse_records, run_shell, wait_until

SOURCE = "dir-tail 'logs/*' --positions pos"
LINES = [f"line {number}" for number in range(200_000)]


def create_corrupt_archive(compressor):
    """Write LINES to the archive `intact`, and a copy with 8 overwritten bytes to logs/app.z."""
    run_shell(f"mkdir logs; {compressor} > intact", "\n".join(LINES) + "\n")
    data = bytearray(Path("intact").read_bytes())
    middle = len(data) // 2
    data[middle:middle + 8] = b"X" * 8
    Path("logs/app.z").write_bytes(data)


def read_records(status=0):
    return parse_records(run_shell(f"{SOURCE} --once | ev-cat --ack", status=status).stdout)


def list_unmarked_bodies(records):
    return [record["body"] for record in records if "error" not in record]


@pytest.mark.parametrize("replace_command", ["mv intact logs/app.z", "cp intact logs/app.z"])
@pytest.mark.parametrize("compressor", ["gzip", "zstd", "bzip2", "xz -1"])
def test_a_corrupt_archive_is_read_again_only_after_it_is_replaced(compressor, replace_command):
    create_corrupt_archive(compressor)
    records = read_records(status=1)
    assert records and list_unmarked_bodies(records) == []
    assert read_records(status=1) == []
    os.rename("logs/app.z", "logs/renamed.z")
    assert read_records(status=1) == []
    os.rename("logs/renamed.z", "logs/app.z")
    run_shell(replace_command)
    assert list_unmarked_bodies(read_records()) == LINES
    assert read_records() == []


def test_the_verified_lines_of_a_replaced_archive_are_not_read_again():
    os.mkdir("logs")
    verified_lines = LINES[:1000]  # over 4K, so the corruption does not change the fingerprint
    first_stream = gzip.compress("\n".join([*verified_lines, "sec"]).encode())
    intact_archive = first_stream + gzip.compress(b"ond\namount=100\n", 0)
    Path("logs/app.z").write_bytes(intact_archive.replace(b"=100", b"=900000"))
    assert list_unmarked_bodies(read_records(status=1)) == verified_lines
    Path("logs/app.z").write_bytes(intact_archive)
    assert list_unmarked_bodies(read_records()) == ["second", "amount=100"]


def test_the_unterminated_line_before_a_corrupt_stream_is_marked():
    os.mkdir("logs")
    Path("logs/app.z").write_bytes(gzip.compress(b"first\nsec") + b"not a gzip header")
    records = read_records(status=1)
    assert [record["body"] for record in records] == ["first", "sec"]
    assert list_unmarked_bodies(records) == ["first"]


def test_an_archive_that_is_replaced_after_a_crash_is_replayed_in_a_new_stream(start_job):
    create_corrupt_archive("bzip2")
    expected_count = run_shell("dir-tail logs/app.z --once", status=1).stdout.count(b"\n")
    job = start_job(f"{SOURCE} --once | {{ head -n {expected_count} > unacked; echo done; cat; }}")
    assert job.read_line() == b"done\n"
    job.kill_group()
    run_shell("flock pos.lock mv intact logs/app.z")
    assert list_unmarked_bodies(read_records()) == LINES


@pytest.mark.parametrize("replace_command", ["mv intact logs/app.z", "cp intact logs/app.z"])
def test_an_archive_that_is_replaced_during_a_run_is_read_again(start_job, replace_command):
    create_corrupt_archive("bzip2")
    run_shell("touch -d '1 minute ago' logs/app.z; touch out errors")
    start_job(f"{SOURCE} 2> errors | ev-cat --ack > out")
    wait_until(lambda: "is corrupt" in Path("errors").read_text())
    run_shell(replace_command)
    wait_until(lambda: f'"{LINES[-1]}"' in Path("out").read_text(errors="replace"))
    assert list_unmarked_bodies(parse_records(Path("out").read_bytes())) == LINES
    assert "lost" not in Path("errors").read_text()
