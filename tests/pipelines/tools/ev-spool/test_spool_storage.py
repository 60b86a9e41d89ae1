"""Copied, restored, damaged and upgraded spools."""

import os
import shutil
from pathlib import Path

import pytest

from harness import (
    STORED_FORMATS,
    make_numbered_lines,
    read_buckets,
    read_metrics,
    run_shell,
    wait_until,
)
from spool_helpers import (
    DRAIN_COMMAND,
    fill_spool,
    get_status,
    list_segments,
    list_state_lines,
    put_lines,
    read_output,
)

FRAME_MAGIC = b"\xffRS\x01"


def assert_published(expected_lines):
    assert sorted(read_buckets()["."].splitlines()) == sorted(expected_lines.splitlines())


@pytest.mark.parametrize("has_backlog", [False, True])
def test_copies_of_a_spool_deliver_each_record_once(has_backlog):
    run_shell("ev-spool -R spool | hdfs-bucket out", make_numbered_lines(900))
    shared_lines = make_numbered_lines(100, 900) * has_backlog
    put_lines(shared_lines)
    run_shell("cp -a spool copy")
    run_shell("ev-spool -R spool | hdfs-bucket out", make_numbered_lines(1000, 1000))
    run_shell("ev-spool -R copy | hdfs-bucket out", make_numbered_lines(1000, 2000))
    assert_published(make_numbered_lines(900) + shared_lines + make_numbered_lines(2000, 1000))
    source_ids = {Path(name, "state").read_text().split()[5] for name in ("spool", "copy")}
    assert len(source_ids) == 2


def test_a_backup_of_a_running_spool_can_be_restored(start_job):
    job = start_job("ev-spool -R spool --put")
    job.write_stdin("one\n")
    wait_until(lambda: get_status().get("records") == 1)
    run_shell("flock spool cp -a spool backup")
    job.run_to_completion(b"two\n")
    run_shell("ev-spool spool < /dev/null | hdfs-bucket out; rm -r spool; mv backup spool")
    run_shell("ev-spool -R spool | hdfs-bucket out", "new\n")
    assert_published(b"one\ntwo\nnew\n")


def test_a_deleted_state_file_repeats_no_published_record():
    put_lines("one\n")
    run_shell("cp -a spool backup; ev-spool spool < /dev/null | hdfs-bucket out; rm backup/state")
    run_shell("ev-spool -R backup | hdfs-bucket out", "two\n")
    assert_published(b"one\ntwo\n")


def test_an_edited_state_file_is_rejected():
    put_lines("one\n")
    state = Path("spool/state")
    state.write_text(state.read_text().replace(" 1 0\n", " 1 999\n"))
    assert "expected the checksum" in run_shell(DRAIN_COMMAND, status=1).stderr


def truncate_last_frame(path):
    os.truncate(path, path.read_bytes().rindex(FRAME_MAGIC))


def corrupt_record(body):
    return lambda path: path.write_bytes(path.read_bytes().replace(body, body.upper()))


@pytest.mark.parametrize(
    "damage_segment, expected_output, expected_cause",
    [
        (Path.unlink, b"", "was deleted"),
        (lambda path: os.truncate(path, 0), b"", "was truncated to 0 bytes"),
        (truncate_last_frame, b"one\ntwo\n", "was truncated"),
        (lambda path: os.truncate(path, path.stat().st_size - 1), b"one\ntwo\n", "was truncated"),
        (corrupt_record(b"two"), b"one\nthree\n", "is corrupt"),
        (corrupt_record(b"three"), b"one\ntwo\n", "is corrupt"),
    ],
)
def test_damage_after_a_crash_is_reported_once_as_a_loss(
    start_job, damage_segment, expected_output, expected_cause
):
    fill_spool(start_job, b"one\n", b"two\n", b"three\n")
    (segment,) = list_segments()
    damage_segment(segment)
    result = run_shell("ev-spool -R -q spool | ev-cat --ack -r", "new\n", status=1)
    assert result.stdout == expected_output + b"new\n"
    assert f"of {segment}: " in result.stderr and expected_cause in result.stderr
    if expected_cause == "is corrupt":
        salvage = """grep -aho '{"headers":.*' spool/damaged/* | ev-cat -r"""
        assert run_shell(salvage).stdout.startswith(b"T")
    assert run_shell(DRAIN_COMMAND).stderr == ""


@pytest.mark.parametrize("command", ["rm", "truncate -s 0"])
def test_the_records_of_a_lost_segment_are_counted(command):
    for first in 0, 5, 10:
        put_lines(make_numbered_lines(5, first))
    run_shell(f"{command} {list_segments()[1]}")
    result = run_shell(DRAIN_COMMAND, status=1)
    assert result.stdout == make_numbered_lines(5) + make_numbered_lines(5, 10)
    assert "lost 5 records of spool/2-" in result.stderr


def test_damage_to_the_segment_of_a_running_writer_is_reported_at_once(start_job):
    writer = start_job("ev-spool -R spool --put")
    writer.write_stdin("one\n")
    wait_until(lambda: get_status().get("records") == 1)
    with list_segments()[0].open("r+b") as segment:
        segment.seek(-3, os.SEEK_END)
        segment.write(b"x")
    job = start_job("ev-spool spool --follow -q --metrics-file metrics | ev-cat --ack -r > output")
    job.wait_for_message("is corrupt")
    writer.run_to_completion(b"two\n")
    wait_until(lambda: read_output() == b"two\n")
    job.send_signal()
    job.run_to_completion()
    assert read_metrics("metrics")["data_loss_total"] == 1


def test_a_writer_replaces_its_deleted_segment(start_job):
    writer = start_job("ev-spool -R spool --put")
    writer.write_stdin("one\n")
    wait_until(lambda: get_status().get("records") == 1)
    list_segments()[0].unlink()
    writer.run_to_completion(b"two\n")
    result = run_shell(DRAIN_COMMAND, status=1)
    assert result.stdout == b"two\n" and "lost 1 record of" in result.stderr


def test_an_unreadable_segment_blocks_only_its_stream():
    put_lines("one\n")
    put_lines("two\n")
    unreadable_path = list_segments()[0]
    segment = unreadable_path.rename("segment")
    unreadable_path.mkdir()
    result = run_shell(DRAIN_COMMAND, status=1)
    assert result.stdout == b"two\n" and f"cannot read {unreadable_path}" in result.stderr
    unreadable_path.rmdir()
    segment.rename(unreadable_path)
    assert run_shell(DRAIN_COMMAND).stdout == b"one\n"


def test_a_write_that_a_crash_interrupted_is_quarantined_and_is_no_loss(start_job):
    fill_spool(start_job, b"one\n")
    shutil.move("spool", "whole")
    (segment,) = Path("whole").glob("*.segment")
    data = segment.read_bytes()
    frame = data[data.rindex(FRAME_MAGIC):]
    for size in 1, 4, 19, 20, 21, len(frame) - 1:
        shutil.rmtree("spool", ignore_errors=True)
        shutil.copytree("whole", "spool")
        Path("spool", segment.name).write_bytes(data + frame[:size])
        result = run_shell("ev-spool -R spool | ev-cat --ack -r", "two\n")
        assert result.stdout == b"one\ntwo\n" and f"warning: {size} byte" in result.stderr
        assert [path.read_bytes() for path in Path("spool").glob("damaged/*")] == [frame[:size]]


def test_the_state_follows_the_live_streams():
    for number in range(24):
        put_lines(make_numbered_lines(1, number))
    old_streams = {line.split()[1] for line in list_state_lines("stream")}
    run_shell("ev-spool spool < /dev/null | hdfs-bucket out")
    run_shell("ev-spool -R spool | hdfs-bucket out", make_numbered_lines(1, 24))
    run_shell("ev-spool -R spool | hdfs-bucket out", make_numbered_lines(1, 25))
    newest_entry = max(Path("out/_runnel/log").iterdir()).read_text()
    assert_published(make_numbered_lines(26))
    assert len(list_state_lines("stream")) <= 9
    assert sum(stream in newest_entry for stream in old_streams) <= 8


def test_a_retired_incoming_stream_is_dropped():
    """The upstream spool retires all but its newest 8 streams."""
    for number in range(20):
        put_lines(make_numbered_lines(1, number), "upstream")
    for _ in range(2):
        run_shell("ev-spool -R upstream | ev-spool spool --put", "last\n")
    assert len(list_state_lines("incoming")) <= 10


def test_a_spool_of_version_1_continues_in_mid_flight():
    """The sink has `one` and `two`; neither the spool nor dir-tail has checkpointed them."""
    run_shell(f"cp -r '{STORED_FORMATS}/stored-1-mid-flight/spool/.' .; echo four >> app.log")
    run_shell("dir-tail app.log --once --positions app.pos | ev-spool spool | hdfs-bucket out")
    assert_published(b"acked\none\ntwo\nthree\nfour\n")
    assert list_segments() == []


def test_a_spool_of_version_2_is_readable():
    run_shell(f"cp -r '{STORED_FORMATS}/stored-3/spool' .")
    result = run_shell(DRAIN_COMMAND)
    assert (result.stdout, result.stderr) == (b"first\nsecond\n", "")
