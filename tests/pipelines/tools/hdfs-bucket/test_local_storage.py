"""hdfs-bucket on the local filesystem."""

import re
import signal
import time
from pathlib import Path

import pytest

from bucket_helpers import count_staged_bytes, format_event
from harness import (
    format_record,
    list_visible_files,
    parse_records,
    read_buckets,
    run_shell,
    wait_until,
)

DAY = "2026-06-15"


def test_text_is_bucketed_by_event_time_in_ten_minute_intervals():
    lines = [
        b"a [2026/06/15 08:09:59] x\n",
        b"\xb4\xed [2026/06/15 08:10:00]\n",
        b"c [2026/06/15 08:00:00]\n",
        b"no time\n",
    ]
    result = run_shell(
        "ts-extract -R --format 'yyyy/MM/dd HH:mm:ss'"
        " | hdfs-bucket 'out/%y-%m-%d/%H%M' --round 10m --prefix events- --suffix .log",
        b"".join(lines),
    )
    buckets = read_buckets()
    assert [record["body"] for record in parse_records(buckets.pop("_rejected"))] == ["no time"]
    assert buckets == {"26-06-15/0800": lines[0] + lines[2], "26-06-15/0810": lines[1]}
    assert sorted(map(Path, result.stdout.decode().split())) == list_visible_files()
    assert re.fullmatch(r"events-[-\w]+\.log", list_visible_files()[0].name)


def test_events_before_and_after_midnight_go_to_separate_files():
    run_shell(
        "hdfs-bucket out/%F --tz Asia/Shanghai",
        (format_event("before", 1781452799999) + format_event("after", 1781452800000)) * 500,
    )
    assert read_buckets() == {"2026-06-14": b"before\n" * 500, DAY: b"after\n" * 500}
    assert len(list_visible_files()) == 2


def test_a_record_with_an_unresolvable_path_is_rejected_with_its_headers():
    run_shell(
        "hdfs-bucket 'out/%{app}/%F'",
        format_event("a", origin="10.0.0.1")
        + format_record("b", app="x")
        + format_event("c", app="x" * 300),
    )
    rejected = parse_records(read_buckets().pop("_rejected"))
    assert [record["error"] for record in rejected] == [
        "hdfs-bucket: no header 'app'",
        "hdfs-bucket: no header 'timestamp'",
        "hdfs-bucket: a header makes the path too long",
    ]
    assert rejected[0]["headers"]["origin"] == "10.0.0.1" and len(list_visible_files()) == 1


def test_a_header_cannot_escape_the_root_or_create_a_hidden_directory():
    run_shell(
        "hdfs-bucket 'out/%{app}'",
        "".join(format_event("x", app=app) for app in ("../../up", "_runnel", "")),
    )
    assert sorted(read_buckets()) == ["~", "~2E.~2F..~2Fup", "~5Frunnel"]


def test_records_format_with_arrival_time_needs_no_timestamp_header():
    before = time.strftime("%Y", time.gmtime())
    run_shell("hdfs-bucket out/%Y --format records --arrival-time", '{"body":"a\\nb","cursor":""}')
    ((year, contents),) = read_buckets().items()
    assert year >= before and contents == b'{"headers":{},"body":"a\\nb"}\n'


@pytest.mark.parametrize("flag", ["--roll-count 3", "--roll-size 6"])
def test_a_count_or_size_roll_publishes_all_open_files(flag):
    stdin = "".join(format_event(app, app=app) for app in "abaaba")
    published_paths = run_shell(f"hdfs-bucket 'out/%{{app}}' {flag}", stdin).stdout.decode().split()
    assert [Path(path).read_text() for path in published_paths] == [
        "a\na\na\n",
        "b\n",
        "a\n",
        "b\n",
    ]


def test_the_roll_interval_triggers_without_further_input(start_job):
    job = start_job("hdfs-bucket out/%F --roll-interval 100ms")
    for body in "one", "two":
        job.write_stdin(format_event(body))
        assert Path(job.read_line().decode().strip()).read_text() == body + "\n"


def test_staged_files_are_hidden_until_sigterm_publishes_them(start_job):
    job = start_job("hdfs-bucket out/%F")
    job.write_stdin(format_event("one"))
    wait_until(count_staged_bytes)
    assert list_visible_files() == []
    job.send_signal()
    job.run_to_completion(format_event("two").encode())
    assert read_buckets() == {DAY: b"one\ntwo\n"} and count_staged_bytes() == 0


def test_a_restart_publishes_the_staged_files_of_a_killed_writer(start_job):
    running_job, killed_job = start_job("hdfs-bucket out/%F"), start_job("hdfs-bucket out/%F")
    running_job.write_stdin(format_event("living"))
    killed_job.write_stdin(format_event("killed"))
    wait_until(lambda: count_staged_bytes() == 14)
    killed_job.kill_group()
    wait_until(lambda: "an earlier run left" in run_shell("hdfs-bucket out/%F").stderr)
    assert read_buckets() == {DAY: b"killed\n"}
    running_job.run_to_completion()
    assert (
        sorted(read_buckets()[DAY].split()) == [b"killed", b"living"] and count_staged_bytes() == 0
    )


def test_staged_files_are_published_when_stdout_is_closed(start_job):
    job = start_job("hdfs-bucket out/%F")
    job.write_stdin(format_event("staged"))
    wait_until(count_staged_bytes)
    job.process.stdout.close()
    assert job.wait_for_exit() == 128 + signal.SIGPIPE
    assert read_buckets() == {DAY: b"staged\n"}


def test_thousands_of_buckets_need_few_file_descriptors():
    run_shell(
        "ulimit -n 64; hdfs-bucket out/%s",
        "".join(format_event(str(n), n % 2000 * 1000) for n in range(6000)),
    )
    assert read_buckets() == {
        str(n): b"%d\n%d\n%d\n" % (n, n + 2000, n + 4000) for n in range(2000)
    }
    assert len(list_visible_files()) == 2000


def test_a_full_disk_fails_and_publishes_no_partial_record():
    result = run_shell("seq 100000 > in; ulimit -f 100; hdfs-bucket -R out < in", status=1)
    assert "File too large" in result.stderr and list_visible_files() == []
    run_shell("hdfs-bucket out")
    published = read_buckets()["."]
    assert (
        len(published) > 100_000
        and published.endswith(b"\n")
        and Path("in").read_bytes().startswith(published)
    )


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("out/%q", "unknown escape"),
        ("out/%F --tz Asia/Beijing", "unknown time zone"),
        ("out/%F/../x", "'..'"),
        ("out --prefix a/b", "cannot contain '/'"),
        ("out --round 2d", "24h"),
        ("s3://bucket/%F", "cannot write to s3://"),
        ("webhdfs://127.0.0.1:1/%T", "no ':'"),
        ("webhdfs://me:secret@127.0.0.1:1/x", "--user"),
        ("''", "empty"),
    ],
)
def test_usage_errors_create_no_files(arguments, cause):
    message = run_shell(f"hdfs-bucket {arguments}", status=2).stderr
    assert cause in message and "secret" not in message and list(Path().iterdir()) == []


def test_a_regular_file_in_a_bucket_path_does_not_block_other_buckets():
    run_shell("mkdir out; touch out/README")
    result = run_shell(
        "hdfs-bucket 'out/%{app}'", format_event("a", app="README") + format_event("b", app="ok")
    )
    assert (
        read_buckets() == {".": b"", "_rejected": b"a\n", "ok": b"b\n"}
        and "a parent is not a directory" in result.stderr
    )


def test_failed_starts_leave_no_staging_directories():
    run_shell("mkdir -p out/_runnel; touch out/_runnel/log")
    for _ in range(3):
        run_shell("hdfs-bucket out", status=1)
    assert [path.name for path in Path("out/_runnel/open").iterdir()] in ([], ["lock"])
