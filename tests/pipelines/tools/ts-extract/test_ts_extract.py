"""ts-extract: timestamp locations, zones and --on-miss. The unit tests cover formats in depth."""


import pytest

from harness import collect_headers, format_record, parse_bodies, parse_records, run_shell


@pytest.mark.parametrize(
    "flags, body",
    [
        ("--json meta.ts", '{"meta":{"ts":1781481600}}'),
        (
            "--json t --format 'dd.MM.yyyy HH:mm' --tz +08:00",
            '{"a":"1.1.2020 00:00","t":"15.06.2026 08:00"}',
        ),
        ("--format '%d/%m/%Y' --format yyyy-MM-dd", "on 2026-06-15"),
        (r"--regex 'at=(\d+)' --unit s", "id=1500000000 at=1781481600"),
        ("--header sent", ""),
    ],
)
def test_flags_select_the_timestamp_location_and_format(flags, body):
    stdin = format_record(body, timestamp="1", sent="2026-06-15T00:00:00Z")
    assert collect_headers(f"ts-extract {flags}", stdin)[0]["timestamp"] == "1781481600000"


@pytest.mark.parametrize(
    "body",
    [
        "2026-06-15 08:00:00,-05.50,temp",
        "2026-06-15 08:00:00 +01.50 EUR",
        "2026-06-15 08:00:00 WARN: %CPU is 95",
        "2026-06-15 08:00:00 [WEST] region",
        'Jun 15 08:00:00 host app[1]: saved {"name":"a","date":"1990-06-14T00:00:00Z"}',
        "Jun 15 08:00:00 host app: 2026-06-14 03:00:00 backup finished",
        '{"@timestamp":"2026-06-15 08:00:00","ts":1500000000}',
        'time="2026-06-15 08:00:00" level=info ts=2020-01-01T00:00:00Z',
        'time="2026-06-15 08:00:00" user=ann timezone=Asia/Tokyo',
        pytest.param("time=2026-06-15T08:00:00" + "\tk=1" * 500_000, id="many pairs"),
    ],
)
def test_a_number_or_date_in_the_message_does_not_change_the_time(body):
    (headers,) = collect_headers("ts-extract --tz UTC --now 2026-06-20", format_record(body))
    assert headers == {"timestamp": "1781510400000"}


@pytest.mark.parametrize("suffix", [",-07,temp", ", -12, 5", " -10 dBm", " -12 C"])
def test_a_number_that_may_be_an_offset_is_a_miss(suffix):
    result = run_shell("ts-extract", format_record("2026-06-15 08:00:00" + suffix))
    assert "error" in parse_records(result.stdout)[0]


@pytest.mark.parametrize("time", ["5. März 2026 08:15:00", "15-Okt-2026 08:15:00"])
def test_a_foreign_month_gets_a_suggestion_with_its_locale(time):
    assert "--locale de" in run_shell("ts-extract -R", f"{time} INFO a\n").stderr


def test_locale_applies_to_am_and_pm():
    stdin = format_record("Dez. 24, 2026 8:00:00 nachm. start")
    (headers,) = collect_headers("ts-extract --locale de --tz UTC", stdin)
    assert headers == {"timestamp": "1798142400000"}


def test_the_default_zone_comes_from_tz():
    command = "ts-extract --format '%F %H'"
    assert collect_headers(f"TZ=Asia/Shanghai {command}", format_record("2026-06-15 08")) == [
        {"timestamp": "1781481600000"}
    ]
    assert "unknown time zone 'UTC+8' in $TZ" in run_shell(f"TZ=UTC+8 {command}", status=2).stderr


def test_on_miss_marks_keeps_drops_or_fails():
    valid_body = '{"ts":1781481600}'
    stdin = (
        format_record(valid_body)
        + format_record("invalid", timestamp="5", origin="10.0.0.1")
        + format_record(valid_body)
    )
    assert parse_records(run_shell("ts-extract --json ts", stdin).stdout)[1] == {
        "headers": {"timestamp": "5", "origin": "10.0.0.1"},
        "body": "invalid",
        "error": "ts-extract: the body is not a JSON object or array",
    }
    assert (
        "error"
        not in parse_records(run_shell("ts-extract --json ts --on-miss keep", stdin).stdout)[1]
    )
    assert (
        parse_bodies(run_shell("ts-extract --json ts --on-miss drop", stdin).stdout)
        == [valid_body.encode()] * 2
    )
    result = run_shell("ts-extract --json ts --on-miss fail", stdin, status=1)
    assert (
        parse_bodies(result.stdout) == [valid_body.encode()] and "line 2 of stdin" in result.stderr
    )


def test_not_before_and_not_after_bound_the_timestamp():
    stdin = "".join(format_record("", t=day) for day in ("1975-01-01", "2020-01-01", "2020-01-03"))
    output = run_shell(
        "ts-extract --header t --not-before 1970-01-01 --not-after 2020-01-02", stdin
    ).stdout
    assert [record.get("error") for record in parse_records(output)] == [
        None,
        None,
        "ts-extract: the time is after --not-after",
    ]


@pytest.mark.parametrize(
    "flags",
    [
        "--json a --header b",
        "--regex '('",
        "--json a..b",
        "--json a --now soon",
        "--json a --unit days",
    ],
)
def test_invalid_flags_print_one_usage_error_line(flags):
    assert run_shell(f"ts-extract {flags}", status=2).stderr.count("\n") == 1


def test_not_before_and_not_after_take_a_duration_from_now():
    def list_accepted_times(flags):
        times = ["2026-06-07", "2026-06-08", "2026-06-15T01:00:00Z", "2026-06-15T01:00:01Z"]
        stdin = "".join(format_record("x", t=time) for time in times)
        command = f"ts-extract --header t --now 2026-06-15 --on-miss drop {flags}"
        return [headers["t"] for headers in collect_headers(command, stdin)]

    assert list_accepted_times("--not-before 7d --not-after 1h") == [
        "2026-06-08",
        "2026-06-15T01:00:00Z",
    ]
    assert list_accepted_times("--not-before -7d12h --not-after -1d") == ["2026-06-08"]
    assert list_accepted_times("--not-before +1h1s") == ["2026-06-15T01:00:01Z"]


@pytest.mark.parametrize(
    "flags",
    ["--not-before 2026-02-01 --not-after 2026-01-01", "--not-before +2h --not-after 1h"]
    + ["--not-after 1975-01-01"],
)
def test_an_empty_range_of_times_is_a_usage_error(flags):
    assert "no time would be accepted" in run_shell(f"ts-extract {flags}", status=2).stderr


def test_json_and_format_may_repeat_and_locale_applies_to_each():
    bodies = ['{"a":1781481600}', '{"b":"15-Juni-2026 00:00"}', '{"b":"260615 000000"}', "{}"]
    flags = "--json a --json b --format auto --format 'yyMMdd HHmmss' --locale de --tz UTC"
    output = run_shell(f"ts-extract {flags}", "".join(map(format_record, bodies))).stdout
    assert [
        record.get("error") or record["headers"]["timestamp"] for record in parse_records(output)
    ] == ["1781481600000"] * 3 + ["ts-extract: no field 'a' or 'b'"]


@pytest.mark.parametrize("body", ["token=secret at 260615 080000 key=secret", "token=secret"])
def test_the_warning_about_misses_does_not_quote_the_body(body):
    stderr = run_shell("ts-extract -R", body + "\n").stderr
    assert "no time found in 1 of 1" in stderr and "secret" not in stderr
