"""Cursors and acks, with dir-tail as the source.

Each edge case of runnel-delivery(7) is tested here, in test_consumer_groups.py or in
test_ev_spool.py.
"""

import os
import signal
import time
from pathlib import Path

import pytest

from harness import (
    STORED_FORMATS,
    find_paths,
    list_leftover_files,
    list_visible_files,
    make_numbered_lines,
    parse_records,
    read_buckets,
    run_shell,
    wait_until,
)

SOURCE = "dir-tail in --once --positions pos"
EVENT_COUNT = 20


@pytest.fixture(autouse=True)
def source_file(sandbox):
    Path("in").write_bytes(make_numbered_lines(EVENT_COUNT))


def read_unacked_lines():
    return run_shell(f"{SOURCE} | ev-cat --ack -r").stdout


@pytest.mark.parametrize("middle_stage", ["", "| jq -c .", "| grep body", "| tag-origin | cat"])
def test_an_ack_reaches_the_source_through_any_filter(middle_stage):
    output = run_shell(f"{SOURCE} {middle_stage} | ev-cat --ack > output; cat output").stdout
    assert len(parse_records(output)) == EVENT_COUNT and b"cursor" not in output
    assert read_unacked_lines() == b""


@pytest.mark.parametrize("reader", ["| cat", "| ev-cat", "-r | cat"])
def test_without_a_sink_the_source_warns_and_commits_nothing(reader):
    assert "no sink acknowledges" in run_shell(f"{SOURCE} {reader}").stderr
    assert read_unacked_lines() == make_numbered_lines(EVENT_COUNT)


def test_records_dropped_by_runnel_filters_are_committed():
    Path("in").write_text("a=1781481600 b=1781481600\na=1781481600\nnone\n")
    drop_stages = "".join(rf" | ts-extract --regex '{key}=(\d+)' --on-miss drop" for key in "ab")
    assert len(parse_records(run_shell(f"{SOURCE} {drop_stages} | ev-cat --ack").stdout)) == 1
    assert read_unacked_lines() == b""


def test_a_drop_is_not_committed_before_earlier_records_are_acked():
    Path("in").write_text("a=1781481600\nnone\n")
    drop_stages = r"ts-extract --regex 'a=(\d+)' --on-miss drop"
    run_shell(f"{SOURCE} | {drop_stages} | ev-cat --ack > /dev/full", status=1)
    assert read_unacked_lines() == Path("in").read_bytes()


@pytest.mark.parametrize("sink", ["hdfs-bucket out", "ev-spool spool", "ev-cat --ack"])
@pytest.mark.parametrize("reorder_command", ["tac", "sed p"])
def test_a_repeated_or_decreasing_position_stops_the_sink(reorder_command, sink):
    assert (
        "reordered or repeated"
        in run_shell(f"{SOURCE} | {reorder_command} | {sink}", status=1).stderr
    )
    assert read_unacked_lines() == make_numbered_lines(EVENT_COUNT)


def test_a_split_record_is_acked_by_the_cursor_of_its_last_fragment():
    run_shell(f"{SOURCE} | jq -c 'del(.cursor), .' | hdfs-bucket out")
    assert sorted(read_buckets()["."].splitlines()) == sorted(
        make_numbered_lines(EVENT_COUNT).splitlines() * 2
    )
    assert read_unacked_lines() == b""


def test_a_second_sink_is_rejected(start_job):
    job = start_job(
        "mkfifo copy; ev-cat --ack < copy > /dev/null & "
        "dir-tail in --positions pos | tee copy | ev-cat --ack > /dev/null"
    )
    job.wait_for_message("has another sink")


def test_saved_records_are_accepted_only_without_cursors():
    run_shell(f"{SOURCE} -q > saved")
    assert "put ev-cat in front" in run_shell("hdfs-bucket out < saved", status=75).stderr
    run_shell("ev-cat saved | hdfs-bucket out")
    assert read_buckets() == {".": make_numbered_lines(EVENT_COUNT)}


def test_a_malformed_cursor_stops_the_sink():
    assert (
        "malformed cursor"
        in run_shell(f"""{SOURCE} | jq -c '.cursor = "x"' | ev-cat --ack""", status=1).stderr
    )


def test_a_truncated_record_is_discarded_and_replayed():
    assert (
        "is a truncated record"
        in run_shell(f"{SOURCE} | head -c -9 | hdfs-bucket out", status=75).stderr
    )
    assert read_buckets() == {".": make_numbered_lines(EVENT_COUNT - 1)}
    run_shell(f"{SOURCE} | hdfs-bucket out")
    assert read_buckets() == {".": make_numbered_lines(EVENT_COUNT)}


@pytest.mark.parametrize("killed_stage", ["dir-tail", "tag-origin", "hdfs-bucket"])
def test_a_killed_stage_fails_the_pipeline_and_a_rerun_resumes(start_job, killed_stage):
    job = start_job("dir-tail in --positions pos | tag-origin | hdfs-bucket out --roll-count 7")
    job.read_line()
    job.signal_stage(killed_stage, signal.SIGKILL)
    assert job.wait_for_exit() != 0
    run_shell(f"{SOURCE} | hdfs-bucket out")
    assert sorted(read_buckets()["."].splitlines()) == sorted(
        make_numbered_lines(EVENT_COUNT).splitlines()
    )
    assert list_leftover_files() == []


def test_records_buffered_in_a_terminated_external_filter_are_replayed(start_job):
    job = start_job(
        "dir-tail in --positions pos | { head -n 5; touch buffered; exec sleep 60; }"
        " | hdfs-bucket out"
    )
    wait_until(Path("buffered").exists)
    job.send_signal()
    job.wait_for_exit()
    run_shell(f"{SOURCE} | hdfs-bucket out")
    assert read_buckets() == {".": make_numbered_lines(EVENT_COUNT)}


def test_a_replay_after_the_commit_but_before_the_checkpoint_is_deduplicated():
    run_shell(f"{SOURCE} -q | cat > /dev/null; cp pos before")
    run_shell(f"{SOURCE} | hdfs-bucket out; cp before pos")
    Path("in").write_bytes(make_numbered_lines(EVENT_COUNT + 3))
    run_shell(f"{SOURCE} | hdfs-bucket out")
    assert (
        read_buckets() == {".": make_numbered_lines(EVENT_COUNT + 3)}
        and read_unacked_lines() == b""
    )


def test_a_stalled_writer_discards_records_that_another_writer_published(start_job):
    stalled_job = start_job("dir-tail in --positions pos | hdfs-bucket out --roll-interval 0")
    wait_until(lambda: find_paths("out", "replayed"))
    run_shell(
        "cp pos pos-copy; dir-tail in --once --positions pos-copy | sed -n 1,7p | hdfs-bucket out"
    )
    stalled_job.send_signal()
    stalled_job.run_to_completion()
    assert sorted(path.read_bytes() for path in list_visible_files()) == [
        make_numbered_lines(7),
        make_numbered_lines(EVENT_COUNT - 7, 7),
    ]
    assert list_leftover_files() == [] and read_unacked_lines() == b""


def test_a_full_disk_fails_without_an_ack():
    Path("in").write_bytes(make_numbered_lines(50_000))
    result = run_shell(f"{SOURCE} | (ulimit -f 100; hdfs-bucket out)", status=1)
    assert "File too large" in result.stderr
    run_shell(f"{SOURCE} | hdfs-bucket out")
    assert read_buckets() == {".": make_numbered_lines(50_000)} and list_leftover_files() == []


def test_stored_formats_of_version_1_are_readable():
    run_shell(f"cp -r '{STORED_FORMATS}/stored-1/.' .")
    run_shell("ev-spool spool < /dev/null | hdfs-bucket out")
    assert sorted(read_buckets()["."].split()) == [b"held", b"published", b"spooled", b"uploaded"]
    assert list_leftover_files() == []
    assert (
        run_shell("dir-tail app.log --once --positions app.pos | ev-cat --ack -r").stdout
        == b"unread\n"
    )


def test_drops_on_a_side_branch_ack_nothing():
    side_branch = "ts-extract --json ts --on-miss drop"
    run_shell(f"{SOURCE} | tee >({side_branch}) | head -n 3 | ev-cat --ack > /dev/null; true")
    assert read_unacked_lines() == make_numbered_lines(EVENT_COUNT - 3, 3)


def test_a_truncated_record_is_detected_after_grep_appends_a_newline():
    run_shell(f"{SOURCE} | head -c -9 | grep headers | hdfs-bucket out", status=75)
    assert read_buckets() == {".": make_numbered_lines(EVENT_COUNT - 1)}


@pytest.mark.parametrize(
    "downstream",
    [
        "ev-grep ERROR | ev-cat --ack",
        "ev-edit --body '[]%{@error:-}' --split . | tag-origin | hdfs-bucket out",
        "ev-grep ERROR | jq -c . | tag-origin | hdfs-bucket out",
        "ev-grep ERROR | ev-limit --rate 9 | ev-stats | hdfs-bucket out",
        "ev-grep 1 | ev-grep ERROR | ev-spool spool | ev-cat --ack",
        "ev-route --to 'hdfs-bucket all' --to 'ev-grep ERROR | hdfs-bucket errors'",
        "ev-grep ERROR | ev-route --to 'hdfs-bucket out'",
    ],
)
def test_drops_are_committed_although_no_record_has_reached_the_sink(downstream):
    assert "no sink" not in run_shell(f"{SOURCE} | {downstream}").stderr
    assert read_unacked_lines() == b""


def test_a_spool_is_freed_while_one_branch_drops_every_record():
    events = make_numbered_lines(100_000)
    run_shell(
        "ev-spool -R spool --max-size 1M"
        " | ev-route --to 'hdfs-bucket all' --to 'ev-grep ERROR | hdfs-bucket errors'",
        events,
    )
    assert read_buckets("all") == {".": events}
    assert run_shell("ev-spool spool | ev-cat --ack").stdout == b""


@pytest.mark.long_running
def test_drops_are_not_committed_by_a_sink_that_gets_no_cursors(start_job):
    stages = ["-r | ev-cat -R --ack", "| jq -r .body | ev-cat -R --ack", "| ev-cat | ev-cat --ack"]
    jobs = [
        start_job(f"{SOURCE}{index} | ev-grep ERROR {downstream}")
        for index, downstream in enumerate(stages)
    ]
    for index, job in enumerate(jobs):
        assert "no sink acknowledges" in job.run_to_completion().stderr
        replay = run_shell(f"{SOURCE}{index} | ev-cat --ack -r").stdout
        assert replay == make_numbered_lines(EVENT_COUNT)


@pytest.mark.parametrize(
    "stages",
    [
        "grep --line-buffered ERROR | ev-cat --ack",
        "grep --line-buffered ERROR | hdfs-bucket out",
        "ev-route --to 'grep --line-buffered ERROR | ev-cat --ack'",
    ],
)
def test_lines_that_grep_drops_at_the_end_of_a_run_are_committed_by_a_later_run(stages):
    Path("in").write_text("ERROR 1\ninfo 1\n")
    for appended_lines in "", "ERROR 2\ninfo 2\n", "ERROR 3\ninfo 3\n":
        Path("in").write_text(Path("in").read_text() + appended_lines)
        run_shell(f"{SOURCE} | {stages}")
    assert read_unacked_lines() == b"info 3\n"


def test_an_event_that_ev_cat_holds_is_not_committed_by_the_ack_of_another_file():
    Path("a.log").write_text("ERROR a\n")
    Path("b.log").write_text("ERROR b1\nERROR b2\n")
    os.utime("a.log", (0, 0))  # so that it is read first
    source = "dir-tail '*.log' --once --positions pos"
    # sed discards what ev-cat writes after its first event, as if ev-cat had been killed.
    first_run = run_shell(f"{source} | ev-cat --multiline ^ERROR | sed -n 1p | ev-cat --ack -r")
    lines = (first_run.stdout + run_shell(f"{source} | ev-cat --ack -r").stdout).splitlines()
    assert sorted(lines) == [b"ERROR a", b"ERROR b1", b"ERROR b2"]


def write_split_record():
    """The first record attaches the sink. The second is split, with a cursor on its last part."""
    Path("in").write_text("first\nsplit\n")
    Path("split.jq").write_text(
        'if .body == "first" then .headers.part = "first" else'
        ' {headers: {part: "first"}, body: "first fragment"}, .cursor += "+0" end'
    )
    return f"{SOURCE} | jq -c -f split.jq"


def test_a_dropped_record_is_not_committed_before_its_fragment_without_a_cursor():
    run_shell(f"{write_split_record()} | ev-grep first | grep -v fragment | ev-cat --ack")
    assert read_unacked_lines() == b"split\n"


# ev-route does not wait for the last ack of a branch that has failed, so "first" may replay too.
@pytest.mark.parametrize("status, replays", [(0, [b""]), (1, [b"split\n", b"first\nsplit\n"])])
def test_a_routed_record_is_committed_once_the_branch_of_its_fragment_succeeds(status, replays):
    branches = f"--case first 'ev-cat --ack; exit {status}' --default 'ev-cat --ack'"
    run_shell(f"{write_split_record()} | ev-route --by part {branches}", status=status)
    assert read_unacked_lines() in replays


def test_a_filter_does_not_reach_past_a_sink_that_is_still_starting():
    slow_spool = "{ sleep 0.5; exec ev-spool spool; }"
    Path("in").write_text("drop\n")
    source = f"{{ {SOURCE}; echo keep >> in; {SOURCE}; }}"
    result = run_shell(f"{source} | ev-grep keep | {slow_spool} | ev-cat --ack -r")
    assert result.stdout == b"keep\n"
    assert read_unacked_lines() == b""


def test_a_source_waits_for_a_sink_that_commits_for_longer_than_the_stop_timeout(start_job):
    Path("in").write_bytes(make_numbered_lines(4000))
    # The sink attaches, and then blocks on its output while the rest of its input fits in the pipe.
    slow_reader = "{ until [[ -e go ]]; do sleep 0.05; done; wc -l; }"
    sink = f"ev-cat --ack --format {'x' * 400}"
    job = start_job(f"{SOURCE} --stop-timeout 100ms | {sink} | {slow_reader}")
    source_pid = wait_until(lambda: job.list_pids("dir-tail"))[0]
    wait_until(lambda: os.readlink(f"/proc/{source_pid}/fd/1") == "/dev/null", "the end of output")
    time.sleep(1.2)
    Path("go").touch()
    assert job.run_to_completion().stdout == b"4000\n"
    assert read_unacked_lines() == b""


def test_a_source_stops_waiting_for_records_that_cannot_reach_the_sink():
    # The subshell keeps the pipe open, so the sink does not see the end of its input.
    source = f"( {SOURCE} --stop-timeout 500ms; exit $? )"
    result = run_shell(f"{source} | grep --line-buffered 'event 0' | ev-cat --ack", status=75)
    assert "did not receive the last records" in result.stderr


@pytest.mark.long_running
def test_a_source_reports_a_next_stage_that_does_not_read(start_job):
    Path("in").write_bytes(make_numbered_lines(200_000))
    slow_reader = "{ until [[ -e go ]]; do sleep 0.05; done; ev-cat --ack > /dev/null; }"
    job = start_job(f"{SOURCE} | {slow_reader}")
    job.wait_for_message("dir-tail: warning: waiting for the next stage to read stdout")
    Path("go").touch()
    assert "no longer waiting for the next stage" in job.run_to_completion().stderr
