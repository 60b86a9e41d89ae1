"""ev-stats: its series, their cap, and the senders of --expect."""

import signal
from pathlib import Path

import pytest

from harness import format_record, run_shell
from prometheus import check_metrics, parse_series

OWNERS = "cidr,app,owner\n10.1.0.0/16,shop,payments\n10.2.0.0/16,ads,growth\n"


def read_series(name, *label_names):
    return parse_series(Path("metrics").read_text(), name, *label_names)


def test_records_pass_unchanged_and_are_counted_by_group():
    records = run_shell(
        "ev-check -q --json",
        format_record('{"a":"\\\\"}', app="shop") * 2
        + format_record("line\nend", app="shop")
        + format_record(b"\xff"),
    ).stdout
    assert run_shell("ev-stats --by app --metrics-file metrics", records).stdout == records
    assert read_series("group_events_total", "app") == {("shop",): 3, ("",): 1}
    assert read_series("group_bytes_total", "app") == {("shop",): 28, ("",): 1}
    assert read_series("group_marked_total", "app") == {("shop",): 1, ("",): 1}
    assert min(read_series("group_last_seen_timestamp_seconds", "app").values()) > 1.7e9


def test_the_text_of_senders_stays_in_distinct_label_values():
    values = ['"} 1\nrunnel_fake{a="', "\\", "\\x80", {"base64": "gA=="}, "\x1b", "\\u001b", "错"]
    records = "".join(format_record("", **{"job": value, "a.b": "c"}) for value in values)
    run_shell("ev-stats --by job,a.b --metrics-file metrics", records)
    check_metrics(Path("metrics").read_text())
    assert list(read_series("group_events_total", "header_job", "a_b").values()) == [1] * 7
    assert "two headers" in run_shell("ev-stats --by a.b,a-b", status=2).stderr


def test_further_groups_count_in_the_remainder_and_for_their_expected_rows():
    Path("owners.csv").write_text(OWNERS)
    records = "".join(format_record("", app=str(number % 10)) for number in range(100))
    records += format_record("", app="shop")
    command = "ev-stats --by app --max-groups 3 --expect owners.csv --metrics-file metrics"
    assert "all 3 groups are in use" in run_shell(command, records).stderr
    assert read_series("group_events_total", "app", "remainder") == {
        **{(app, None): 10 for app in "012"},
        ("ads", None): 0,
        (None, "true"): 71,
    }
    times = read_series("expected_last_seen_timestamp_seconds", "app")
    assert times[("shop",)] > 0 and times[("ads",)] == 0


@pytest.mark.parametrize(
    "text",
    [
        OWNERS + "0.0.0.0/0,unknown,platform\n",
        "\ufeffOur senders\r\n\r\nApp;Owner\r\nshop;payments\r\n;\r\nads;growth\r\nTotal;2\r\n",
        "owner\tapp\npayments\tshop\ngrowth\tads\npayments\tshop\n",
    ],
)
def test_an_expected_row_is_met_by_any_group_with_its_columns(text):
    Path("owners.csv").write_bytes(text.encode())
    record = format_record("", origin="10.1.0.5", app="shop", owner="payments")
    run_shell("ev-stats --by origin,app,owner --expect owners.csv --metrics-file metrics", record)
    assert read_series("group_events_total", "origin", "app") == {
        ("10.1.0.5", "shop"): 1,
        ("", "ads"): 0,
    }


def test_a_file_without_a_grouped_column_is_refused():
    Path("owners.csv").write_text(OWNERS)
    stderr = run_shell("ev-stats --by origin --expect owners.csv", status=1).stderr
    assert "no column that is a header of --by origin" in stderr


def test_a_changed_file_adds_and_removes_expected_rows_while_no_record_arrives(start_job):
    Path("owners.csv").write_text(OWNERS)
    job = start_job("exec ev-stats --by app --expect owners.csv --metrics-file metrics")
    job.write_stdin(format_record("", app="new"))
    job.read_line()
    Path("owners.csv").write_text(OWNERS.replace("ads", "new"))
    job.wait_for_message("reloaded")
    job.send_signal(signal.SIGUSR1)
    job.wait_for_message("records_in_total=1")
    times = read_series("expected_last_seen_timestamp_seconds", "app")
    assert {app: time > 0 for (app,), time in times.items()} == {"shop": False, "new": True}
    assert "group_" not in job.stderr
