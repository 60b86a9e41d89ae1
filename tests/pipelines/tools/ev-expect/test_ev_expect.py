"""ev-expect: counts, order, evidence, timeouts and the JUnit report."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import format_record, run_shell, wait_until

LOG = "start\norder 1 paid\norder 2 paid\nstop\n"


@pytest.mark.parametrize(
    "flags, status",
    [
        ("-e paid", 0),
        ("-e refunded", 1),
        ("-e paid --count 2", 0),
        ("-e paid --count 1", 1),
        ("-e paid --min 3", 1),
        ("-e paid --max 2", 0),
        ("-e refunded --max 2", 1),
        ("-e refunded --min 0 --max 2", 0),
        ("-e refunded --max 0", 0),
        ("--never stop", 1),
        ("--never STOP", 0),
        ("--never STOP -i", 1),
        ("-F -e 'order .'", 1),
        ("-e start --then paid --then stop", 0),
        ("-e stop -e start", 0),
        ("-e stop --then start", 1),
        ("-e start --then start", 1),
        ("-e paid --then paid --count 1", 0),
        ("-e paid --min 2 --then paid", 1),
        ("-e stop --never error --then paid", 1),
    ],
)
def test_counts_and_order(flags, status):
    output = run_shell(f"ev-expect -R {flags}", LOG, status).stdout
    assert (b"FAILED" in output) == bool(status)


@pytest.mark.parametrize(
    "flags, message",
    [
        ("", "no expectation is given"),
        ("--min 2 -e a", "must follow --expect"),
        ("--never a --then b", "no --expect precedes it"),
        ("--never a --max 2", "takes no --min"),
        ("-e a --min 3 --max 2", "--min exceeds --max"),
        ("-e a --min 0", "can never fail"),
        ("-e a --json id", "is not PATH=RE"),
        ("-e a --never b --exit-early", "would miss a later record"),
    ],
)
def test_an_unusable_expectation_is_refused(flags, message):
    assert message in run_shell(f"ev-expect {flags}", status=2).stderr


def test_empty_input_fails_even_if_nothing_is_expected():
    result = run_shell("ev-expect -R --never ERROR", "\n", status=1)
    assert b"FAILED: the input\n  it has no record" in result.stdout


def test_the_nearest_records_are_shown_with_their_lines_and_the_unmet_condition():
    records = "".join(format_record(f"noise {number}") for number in range(50))
    near = format_record('{"http":{"status":500},"path":"/pay"}', app="shop")
    flags = "-e /pay -H app=shop --json 'http.status=^200$'"
    lines = run_shell(f"ev-expect {flags}", records + near + records, 1).stdout.splitlines()
    assert lines[1:3] == [
        b"  expected at least 1, found 0 records",
        b"  line 51 of stdin (the field 'http.status' is '500'):",
    ]
    run_shell(f"ev-expect {flags}", near.replace("500", "200"))


def test_a_record_in_the_wrong_order_is_named():
    output = run_shell("ev-expect -R -e stop --then start", LOG, 1).stdout
    assert b"1 out of order\n  line 1 of stdin (it matches, but comes too early)" in output


def test_a_record_that_cannot_be_searched_fails_only_a_maximum():
    records = format_record("fine") + '{"headers":{"level":"ERR\n'
    assert b"cannot be searched" in run_shell("ev-expect --never '' -H level=", records, 1).stdout
    run_shell("ev-expect -e fine", records)


def test_the_timeout_fails_although_all_expectations_are_met_so_far(start_job):
    job = start_job("ev-expect -R -e start --never ERROR --timeout 300ms")
    job.write_stdin(LOG)
    assert job.wait_for_exit() == 1 and "--timeout=300ms expired" in job.stderr


def test_exit_early_does_not_wait_for_the_end_of_the_input(start_job):
    job = start_job("ev-expect -R -e start --then stop --exit-early")
    job.write_stdin(LOG)
    assert job.wait_for_exit() == 0


def test_the_junit_report_is_valid_xml_for_any_bytes():
    body = b"ERROR <a href='&'>]]> \x00\x1b[2J \xff \xef\xbf\xbf\n"
    result = run_shell("ev-expect -R -e ERROR --never '<a' --junit report.xml", body, 1)
    assert b"\x1b" not in result.stdout
    suite = ElementTree.parse("report.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    passed, failed = suite
    assert len(passed) == 0 and failed.get("name") == "--never '<a'"
    assert "line 1 of stdin" in failed[0].text and "<a href='&'>]]>" in failed[0].text


def test_a_killed_run_leaves_no_passing_report_of_an_earlier_run(start_job):
    command = "ev-expect -R -e start --junit report.xml"
    run_shell(command, LOG)
    start_job(command)
    wait_until(lambda: 'failures="1"' in Path("report.xml").read_text())


def test_the_timeout_also_ends_the_wait_for_the_writer_of_a_fifo():
    stderr = run_shell("mkfifo fifo; ev-expect -R fifo -e a --timeout 200ms", status=1).stderr
    assert "--timeout=200ms expired" in stderr


def test_never_with_a_json_field_fails_on_truncated_json_and_warns_about_an_absent_name():
    command = "ev-expect -R --never '' --json"
    lines = 'plain text\n{"level":"info"}\n'
    assert run_shell(f"{command} level=error", lines).stderr == ""
    assert "has 'levle'" in run_shell(f"{command} levle=error", lines).stderr
    run_shell(f"{command} level=error", lines + '{"level":"error","text":"cu\n', status=1)


def test_no_maximum_passes_on_input_that_could_not_be_read():
    assert b"ok:" not in run_shell("ev-expect --never ERROR missing.jsonl", status=1).stdout
