"""ev-spool --put and ev-spool --follow, as separate processes."""

import signal
import time
from pathlib import Path

import pytest

from harness import (
    find_paths,
    format_record,
    make_numbered_lines,
    read_ports,
    run_shell,
    send_tcp,
    wait_until,
)
from spool_helpers import (
    DRAIN_COMMAND,
    get_status,
    list_state_lines,
    read_output,
    wait_until_unlocked,
)

FOLLOW_COMMAND = "ev-spool spool --follow | ev-cat --ack -r >> output"
SOURCE_COMMAND = "dir-tail in --positions pos -q"


def stop_job(job):
    job.send_signal()
    return job.run_to_completion()


def test_the_port_stays_open_while_the_sink_fails_and_changes(start_job):
    listener = start_job("pp-listen 0 --port-file port | ev-spool spool --put")
    (port,) = read_ports()
    send_tcp(port, make_numbered_lines(1000))
    run_shell("ev-spool spool --follow | { head -n 1 > /dev/null; exit 1; }", status=1)
    follower = start_job(FOLLOW_COMMAND)
    wait_until(lambda: read_output() == make_numbered_lines(1000))
    assert "use --put" in run_shell("ev-spool spool --follow", status=75).stderr
    assert stop_job(follower).stderr == ""
    send_tcp(port, make_numbered_lines(1000, 1000))
    start_job(FOLLOW_COMMAND)
    wait_until(lambda: read_output() == make_numbered_lines(2000))
    stop_job(listener)


def test_concurrent_writers_share_the_size_limit_and_keep_their_order(start_job):
    writers = [
        start_job(f"seq -f '{name} %g' 60000 | ev-spool -R spool --put --max-size 1M")
        for name in "abc"
    ]
    wait_until(lambda: get_status().get("bytes", 0) >= 1 << 20)
    time.sleep(0.3)
    assert get_status()["bytes"] < 5 << 20  # The input would take 11M.
    start_job(FOLLOW_COMMAND)
    for writer in writers:
        writer.run_to_completion()
    wait_until(lambda: read_output().count(b"\n") == 180_000)
    lines = read_output().decode().splitlines()
    for name in "abc":
        expected_lines = [f"{name} {number}" for number in range(1, 60_001)]
        assert [line for line in lines if line[0] == name] == expected_lines


def test_an_idle_writer_releases_its_delivered_segment_for_a_paused_one(start_job):
    start_job("ev-spool spool --follow | hdfs-bucket out --roll-interval 1h")
    idle_writer = start_job("ev-spool -R spool --put")
    idle_writer.write_stdin(make_numbered_lines(30_000))
    wait_until(lambda: get_status().get("records") == 30_000)
    run_shell("ev-spool -R spool --put --max-size 1M", make_numbered_lines(30_000))


@pytest.mark.parametrize("is_first_writer_killed", [False, True])
def test_a_replay_into_another_writer_is_skipped(start_job, is_first_writer_killed):
    Path("in").write_bytes(make_numbered_lines(10))
    unacked_source = start_job(f"{SOURCE_COMMAND}; true")
    for _ in range(10):
        unacked_source.read_line()
    unacked_source.signal_stage("dir-tail", signal.SIGKILL)
    unacked_source.wait_for_exit()
    run_shell("cp pos before")
    first_job = start_job(f"{{ {SOURCE_COMMAND}; cat; }} | ev-spool spool --put")
    wait_until(lambda: get_status().get("records") == 10)
    if is_first_writer_killed:
        first_job.kill_group()
        wait_until_unlocked()
    else:
        first_job.signal_stage("dir-tail", signal.SIGKILL)
    run_shell("cat >> in; cp before second", make_numbered_lines(2, 10))
    run_shell("dir-tail in --positions second --once | ev-spool spool --put")
    assert run_shell(DRAIN_COMMAND).stdout == make_numbered_lines(12)


def test_an_interrupted_writer_withholds_success_markers_until_it_restarts(start_job):
    def count_markers():
        return len(find_paths("out", "_SUCCESS"))

    def format_events(*seconds):
        return "".join(format_record("x", timestamp=str(second * 1000)) for second in seconds)

    start = 1_780_000_020
    writer = start_job("ev-spool spool --put")
    writer.write_stdin(format_events(start, start + 59, start + 59))
    wait_until(lambda: get_status().get("records") == 3)
    writer.kill_group()
    wait_until_unlocked()
    start_job(
        "ev-spool spool --follow"
        " | hdfs-bucket out/%H%M --complete-after 500ms --roll-interval 200ms"
    )
    wait_until(lambda: get_status()["records"] == 0)
    time.sleep(2)  # An idle source would complete the directory after 1.5 s.
    assert count_markers() == 0
    start_job("ev-spool spool --put")
    wait_until(lambda: count_markers() == 1)


def test_a_writer_whose_source_is_killed_counts_as_interrupted(start_job):
    Path("in").write_text("one\n")
    job = start_job(f"{SOURCE_COMMAND} | ev-spool spool --put")
    wait_until(lambda: get_status().get("records") == 1)
    job.signal_stage("dir-tail", signal.SIGKILL)
    job.wait_for_exit()
    assert len(list_state_lines("writer")) == 1
    run_shell(f"echo two >> in; {SOURCE_COMMAND} --once | ev-spool spool --put")
    assert list_state_lines("writer") == []


@pytest.mark.long_running
def test_a_full_spool_with_no_follower_is_reported(start_job):
    job = start_job("seq 1000000 | ev-spool -R spool --put --max-size 1M")
    job.wait_for_message("no ev-spool --follow is running")


@pytest.mark.parametrize("flags", ["--put --follow", "--put --dump", "--follow --max-size 1G"])
def test_conflicting_flags_are_rejected(flags):
    run_shell(f"ev-spool spool {flags}", status=2)
    assert not Path("spool").exists()


def test_a_drain_keeps_the_watermark_of_a_spool_that_still_has_a_writer(start_job):
    def drain_spool():
        run_shell("ev-spool spool < /dev/null | hdfs-bucket out/%F --complete-after 1h")
        return max(Path("out/_runnel/log").iterdir()).read_text()

    writer = start_job("ev-spool spool --put")
    writer.write_stdin(format_record("x", timestamp="1780000020000"))
    wait_until(lambda: get_status().get("records") == 1)
    run_shell("ev-spool spool < /dev/null | ev-cat --ack")
    run_shell("ev-spool spool --put", format_record("y", timestamp="1780000020000"))
    assert "\nhold " in drain_spool()
    writer.run_to_completion(format_record("z", timestamp="1780000021000").encode())
    assert "\nhold " not in drain_spool()


def test_a_storing_process_exports_the_size_of_the_spool(start_job):
    writer = start_job("ev-spool -R spool --put --metrics-file metrics; exit")
    writer.write_stdin("x" * 10_000 + "\n")
    wait_until(lambda: get_status().get("records") == 1)

    def is_size_exported():  # The gauge is updated after the record becomes visible.
        writer.signal_stage("ev-spool", signal.SIGUSR1)
        return "spool_bytes=10" in writer.stderr

    wait_until(is_size_exported)
