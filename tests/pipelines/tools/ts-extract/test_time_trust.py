"""ts-extract after other stages: the header time_trust, and the marks of an earlier run."""

import json

import pytest

from harness import format_record, parse_records, read_buckets, read_ports, run_shell, send_tcp

COMMAND = "ts-extract --tz UTC --now 2027-01-04"
EARLIER_TIME = "1781591400000"  # 2026-06-16T06:30:00Z
BODIES = {
    "guess": ("Jun 15 23:30:00 paid", "1781566200000"),
    "year": ("2026-06-15 23:30:00,045 INFO paid", "1781566200045"),
    "offset": ("2026-06-15T23:30:00+01:00 paid", "1781562600000"),
}


def extract_record(stdin, flags=""):
    (record,) = parse_records(run_shell(f"{COMMAND} {flags}", stdin).stdout)
    return record


@pytest.mark.parametrize("earlier_trust", BODIES)
@pytest.mark.parametrize("found_trust", BODIES)
def test_a_time_replaces_only_one_that_is_no_more_trusted(earlier_trust, found_trust):
    body, found_time = BODIES[found_trust]
    record = extract_record(format_record(body, timestamp=EARLIER_TIME, time_trust=earlier_trust))
    is_replaced = list(BODIES).index(found_trust) >= list(BODIES).index(earlier_trust)
    assert record == {
        "headers": {
            "timestamp": found_time if is_replaced else EARLIER_TIME,
            "time_trust": found_trust if is_replaced else earlier_trust,
        },
        "body": body,
    }


@pytest.mark.parametrize("flags", ["", "--json ts", "--on-miss drop", "--on-miss fail"])
def test_an_earlier_event_time_is_not_a_miss(flags):
    stdin = format_record("Accepted key", timestamp=EARLIER_TIME, time_trust="guess")
    result = run_shell(f"{COMMAND} --strict {flags}", stdin)
    assert parse_records(result.stdout) == [json.loads(stdin)] and result.stderr == ""


@pytest.mark.parametrize(
    "headers, flags",
    [
        ({"timestamp": EARLIER_TIME}, ""),
        ({"timestamp": EARLIER_TIME, "time_trust": "high"}, ""),
        ({"time_trust": "offset"}, ""),
        ({"timestamp": EARLIER_TIME, "time_trust": "offset"}, "--not-before 7d"),
    ],
)
def test_an_arrival_time_or_an_implausible_earlier_time_is_a_miss(headers, flags):
    assert "error" in extract_record(format_record("Accepted key", **headers), flags)


@pytest.mark.parametrize(
    "body, earlier_trust, expected_time",
    [
        ("expires [2026-09-01 00:00:00]", "guess", EARLIER_TIME),
        ("lease 42 expires [2026-06-16T07:30:00Z]", "offset", EARLIER_TIME),
        ("next time=2026-09-01T00:00:00Z", "year", EARLIER_TIME),
        ('retrying {"ts":1500000000}', "guess", EARLIER_TIME),
        ("web [2026-06-16T06:30:00+01:00] paid", "guess", "1781587800000"),
        ("localhost - ann [15/Jun/2026:23:30:00 +0100] paid", "offset", "1781562600000"),
        ('level=info msg="was paid" ts=2026-06-15T23:30:00+01:00', "offset", "1781562600000"),
    ],
)
def test_a_date_after_a_word_replaces_only_the_time_that_it_repeats(
    body, earlier_trust, expected_time
):
    record = extract_record(format_record(body, timestamp=EARLIER_TIME, time_trust=earlier_trust))
    assert record["headers"]["timestamp"] == expected_time and "error" not in record


def test_a_miss_is_filed_by_a_second_run_with_the_right_format():
    run_shell(
        f"{COMMAND} -R | {COMMAND} --format 'yyMMdd HHmmss' | hdfs-bucket out/%F --tz UTC",
        "081109 203615 148 INFO x\n",
    )
    assert read_buckets() == {"2008-11-09": b"081109 203615 148 INFO x\n"}


@pytest.mark.parametrize(
    "flags, body",
    [
        ("", "x"),
        ("", "{}"),
        ("", "2026-02-30 08:00:00"),
        ("", "06/07/2026 08:00:00"),
        ("", "2026-06-15 08:00:00 CST"),
        ("", "2026-06-15 08:00:00Z+01:00"),
        ("", "1971-06-15 08:00:00"),
        ("--json a", "x"),
        ("--json a", "{}"),
        ("--json a", '{"a":null}'),
        ("--header a", "x"),
        ("--regex a", "x"),
        ("--format %F", "x"),
    ],
)
def test_each_kind_of_miss_mark_is_cleared_when_a_time_is_found(flags, body):
    marked_record = extract_record(format_record(body, sent="1781481600"), flags)
    assert "error" in marked_record
    assert "error" not in extract_record(json.dumps(marked_record) + "\n", "--header sent")


def test_a_second_miss_replaces_the_mark_of_the_first():
    marked_record = extract_record(format_record("x"))
    record = extract_record(json.dumps(marked_record) + "\n", "--header sent")
    assert record["error"] == "ts-extract: no header 'sent'"


@pytest.mark.parametrize("error", ["ev-check: no field 'id'", "ts-extract: part of a long line"])
def test_other_marks_are_kept(error):
    stdin = json.dumps({"headers": {}, "body": "2026-06-15 08:00:00", "error": error}) + "\n"
    assert extract_record(stdin)["error"] == error


def test_a_syslog_header_and_its_message_are_weighed_by_trust(start_job):
    expected_times = {
        "<34>1 2026-06-15T08:00:00Z web1 sshd 12 - - Accepted key": "1781510400000",
        "<14>1 2026-06-15T23:30:00-07:00 h app 1 - - 2026-06-15 23:30:00,045 paid": EARLIER_TIME,
        "<14>Jun 15 23:30:00 h app: 2026-06-15 23:30:00,045 paid": "1781566200045",
        '<189>date=2026-06-24 time=13:16:08 devname="fw1" eventtime=1782263768': "1782263768000",
    }
    job = start_job(f"pp-listen 0 --port-file port --syslog --tz UTC --count 4 | {COMMAND}")
    send_tcp(read_ports()[0], "\n".join(expected_times).encode())
    records = parse_records(job.run_to_completion().stdout)
    assert [record.get("error") or record["headers"]["timestamp"] for record in records] == list(
        expected_times.values()
    )


@pytest.mark.parametrize(
    "path, body",
    [
        ("ts", '{"ts":1781481599}{"ts":1781481601}'),
        ("a.ts", '{"a":{"ts":1781481599}} {"a":{"ts":1781481601}}'),
    ],
)
def test_a_named_field_of_concatenated_json_objects_is_a_miss(path, body):
    assert "not a JSON object" in extract_record(format_record(body), f"--json {path}")["error"]
