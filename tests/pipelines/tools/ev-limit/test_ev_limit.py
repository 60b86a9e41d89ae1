"""ev-limit in pipelines. limiter_test.cpp has the cases that depend on the clock."""

from pathlib import Path

import pytest

from harness import format_record, make_numbered_lines, parse_bodies, run_shell


def test_a_flood_is_cut_and_counted_by_sender_while_a_backlog_passes():
    flood = format_record("flood", origin="10.0.0.1", timestamp="1781481600000") * 500
    backlog = "".join(
        format_record("old", origin="10.0.0.2", timestamp=str(1781481600000 + number * 60_000))
        for number in range(500)
    )
    result = run_shell("ev-limit --rate 10 --per 1m --metrics-file metrics", flood + backlog)
    assert parse_bodies(result.stdout) == [b"flood"] * 10 + [b"old"] * 500
    assert "origin=10.0.0.1 exceeds --rate 10 per 1m" in result.stderr
    assert "dropped 490 records; 490 of origin=10.0.0.1" in result.stderr
    (series,) = [line for line in Path("metrics").open() if line.startswith("runnel_group")]
    assert series.endswith(',origin="10.0.0.1"} 490\n')


def test_a_source_commits_past_the_dropped_records():
    Path("app.log").write_bytes(make_numbered_lines(1000))
    source = "dir-tail app.log --once --positions positions"
    result = run_shell(f"{source} | ev-limit --sample 400 | ev-cat --ack -r")
    assert result.stdout == b"event 0\nevent 400\nevent 800\n"
    assert run_shell(f"{source} | ev-cat --ack").stdout == b""


def test_many_distinct_values_take_bounded_memory_and_all_pass():
    command = "prlimit --data=100000000 ev-limit -R -r --unique '%{@body}' --max-memory 4M"
    result = run_shell(f"seq 2000000 | {command} | wc -l")
    assert result.stdout == b"2000000\n" and "--max-memory=4M is full" in result.stderr


@pytest.mark.parametrize(
    "flags, message",
    [
        ("", "no limit is given"),
        ("--rate 0", "at least 1"),
        ("--sample 2 --per 1s", "--per requires --rate"),
        ("--rate 1 --window 1s", "--window requires --unique"),
        ("--rate 1 --per 0", "at least 1ms"),
        ("--unique body", "has no text of the record"),
    ],
)
def test_an_unusable_limit_is_refused(flags, message):
    assert message in run_shell(f"ev-limit {flags}", status=2).stderr


def test_a_template_that_fits_no_record_gets_a_warning():
    assert "had no value in 2 records" in run_shell("ev-limit -R --unique %{id}", "a\na\n").stderr
