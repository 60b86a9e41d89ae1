"""hdfs-bucket --complete-after: watermarks and _SUCCESS markers."""

import gzip
import random
import signal
import time
from pathlib import Path

import pytest

from bucket_helpers import count_staged_bytes
from harness import (
    STORED_FORMATS,
    format_record,
    list_leftover_files,
    list_visible_files,
    run_shell,
    wait_until,
)
from success_markers import (
    BACKLOG_POLL_WAIT,
    DAY,
    MIDNIGHT,
    NEXT_DAY,
    SINK,
    count_lines,
    format_events,
    list_completed_buckets,
    read_newest_entry,
)


def test_a_bucket_completes_when_the_watermark_passes_its_end_plus_the_delay():
    run_shell(f"ev-cat -R | {SINK}", format_events(-1, 590))
    assert list_completed_buckets() == []
    result = run_shell(f"ev-cat -R | {SINK}", format_events(600))
    assert list_completed_buckets() == ["2026-06-14"] and (DAY / "_SUCCESS").read_bytes() == b""
    assert (
        result.stdout.splitlines()[-1] == b"out/2026-06-14/_SUCCESS" and list_leftover_files() == []
    )

    late_result = run_shell(f"ev-cat -R | {SINK}", format_events(-5, -4))
    assert count_lines(DAY) == 3 and "published late events in out/2026-06-14" in late_result.stderr
    assert "2 late events" in late_result.stderr and b"_SUCCESS" not in late_result.stdout


def test_the_watermark_is_capped_at_the_wall_clock():
    now = int(time.time()) - MIDNIGHT
    run_shell(
        f"ev-cat -R | {SINK.replace('%F', '%s --round 1h')}",
        format_events(now - 7200, now, now + 86400),
    )
    assert list_completed_buckets() == [str((now - 7200) // 3600 * 3600 + MIDNIGHT)]


def test_a_single_future_timestamp_completes_no_bucket():
    run_shell(f"ev-cat -R | {SINK}", format_events(-9000, -8000, 900_000, -7000))
    assert list_completed_buckets() == []


def test_an_active_file_without_timestamps_does_not_block_completion(start_job):
    Path("app.log").write_text(format_events(-1, 3600))
    start_job(
        "(while echo pause; do sleep 0.02; done >> gc.log) | dir-tail '*.log' --positions pos |"
        f" {SINK}"
    )
    wait_until(list_completed_buckets)


@pytest.mark.parametrize(
    "source", ["dir-tail quiet.log --positions pos", "ev-spool -R spool", "kafka"]
)
def test_an_idle_source_stops_blocking_completion_after_its_restart(kafka, start_job, source):
    Path("quiet.log").write_text(format_events(-9000))
    if source == "kafka":
        topic_flags = f"-b {kafka.address} -t {kafka.create_topic()}"
        run_shell(f"kafka-put -R {topic_flags} < quiet.log")
        source = f"kafka-get {topic_flags} -G quiet"
    job = start_job(f"{source} | {SINK}")
    job.write_stdin(format_events(-9000))
    wait_until(lambda: count_lines(DAY) == 1)
    job.send_signal()
    job.run_to_completion()
    run_shell(f"ev-cat -R | {SINK}", format_events(3600))
    assert list_completed_buckets() == []
    start_job(f"{source} | {SINK}")
    wait_until(list_completed_buckets)


def test_a_wrapper_that_keeps_the_pipe_open_does_not_delay_exit():
    Path("in").write_text(format_events(-1, 3600))
    run_shell(f"timeout 50 dir-tail in --once --positions pos | {SINK}")
    assert list_completed_buckets() == ["2026-06-14"]


def test_an_idle_stream_completes_by_the_wall_clock(start_job):
    job = start_job("hdfs-bucket out/%s --complete-after 1s --roll-interval 100ms -R")
    job.write_stdin("only\n")
    wait_until(list_completed_buckets)
    job.run_to_completion()


@pytest.mark.parametrize(
    "template, zone, seconds, end",
    [
        ("%Y/%m", "UTC", MIDNIGHT, 1782864000),
        ("%F/%H%M --round 7m", "Asia/Kathmandu", MIDNIGHT + 700, MIDNIGHT + 900),
        ("%{app}/%F --prefix %H-", "Asia/Shanghai", MIDNIGHT, MIDNIGHT + 57600),
        ("%F/%H%M --round 10m", "Europe/Berlin", 1792888200, 1792892400),  # 02:30 occurs twice.
    ],
)
def test_the_bucket_end_follows_the_template_rounding_and_zone(template, zone, seconds, end):
    command = f"hdfs-bucket out/{template} --tz {zone} --complete-after 1m"
    first = run_shell(
        command, format_record("a", app="a", timestamp=seconds * 1000)
    ).stdout.decode()
    success_marker = Path(first.strip()).parent / "_SUCCESS"
    run_shell(command, format_record("b", app="b", timestamp=(end + 50) * 1000))
    assert not success_marker.exists()
    run_shell(command, format_record("c", app="b", timestamp=(end + 60) * 1000))
    assert success_marker.exists()


def test_complete_after_requires_a_time_escape_in_the_directory():
    assert (
        "requires the time"
        in run_shell("hdfs-bucket out/%{app} --prefix %F --complete-after 1m", status=2).stderr
    )


def test_a_lagging_partition_of_any_member_blocks_completion_but_an_idle_one_does_not(
    kafka, start_job
):
    topic = kafka.create_topic(partitions=4)
    produce_command = f"kcat -F /dev/null -P -b {kafka.address} -t {topic}"
    # Partition 3 stays empty, and partition 2 ends in a transaction marker.
    run_shell(f"{produce_command} -p 2 -X transactional.id={topic}", format_events(-7200))
    run_shell(f"{produce_command} -p 0", format_events(-3600))
    member_command = (
        f"kafka-get -b {kafka.address} -t {topic} -G {topic} -X session.timeout.ms=120000 --verbose"
    )
    members = [
        start_job(
            f"{member_command} -X client.id={name} -X partition.assignment.strategy=roundrobin"
            f" | {SINK}"
        )
        for name in "ab"
    ]
    for job in members:
        job.wait_for_message("reading 2 partitions")
    wait_until(lambda: count_lines(DAY) == 2)

    members[1].send_signal(signal.SIGSTOP)
    run_shell(f"{produce_command} -p 1", format_events(-1))
    run_shell(f"{produce_command} -p 0", format_events(3600))
    wait_until(lambda: count_lines(NEXT_DAY) == 1)
    time.sleep(2 * BACKLOG_POLL_WAIT)
    assert list_completed_buckets() == [] and count_lines(DAY) == 2

    members[1].send_signal(signal.SIGCONT)
    wait_until(list_completed_buckets)
    assert list_completed_buckets() == ["2026-06-14"] and count_lines(DAY) == 3
    for job in members:
        job.send_signal()
        assert "late" not in job.run_to_completion().stderr


def test_a_backlog_does_not_complete_until_all_partitions_are_read(kafka):
    topic = kafka.create_topic(partitions=3)
    for partition in range(3):
        run_shell(
            f"kcat -F /dev/null -P -b {kafka.address} -t {topic} -p {partition}",
            format_events(*range(-86400, 86400)),
        )
    # Throttle the input so that a second backlog report arrives while most of it is unread.
    throttle = "pv -q -L 15m"
    for group in "-G backlog", "":
        result = run_shell(
            f"rm -rf out; kafka-get -b {kafka.address} -t {topic} -e {group} | {throttle} |"
            f" {SINK.replace('%F', '%F/%H')}"
        )
        assert "late" not in result.stderr and len(list_completed_buckets()) == 47
        assert ("use kafka-get -G" in result.stderr) == (not group)


def test_a_stopped_source_blocks_completion_but_a_fully_read_file_does_not(start_job):
    for directory in "here", "there":
        Path(directory).mkdir()
        Path(directory, "old.log").write_text(format_events(-9000))
    pipeline = "dir-tail '{0}/*.log' --positions {0}.pos | " + SINK
    running_job, stopped_job = start_job(pipeline.format("here")), start_job(
        pipeline.format("there")
    )
    wait_until(lambda: count_lines(DAY) == 2)
    stopped_job.send_signal()
    stopped_job.run_to_completion()

    Path("there/new.log").write_text(format_events(-1))
    Path("here/new.log").write_text(format_events(3600))
    wait_until(lambda: count_lines(NEXT_DAY) == 1)
    time.sleep(BACKLOG_POLL_WAIT)
    assert list_completed_buckets() == []
    start_job(pipeline.format("there"))
    wait_until(list_completed_buckets)
    assert count_lines(DAY) == 3
    running_job.send_signal()
    assert "late" not in running_job.run_to_completion().stderr


def test_forget_after_expires_the_watermark_of_a_dead_source(start_job):
    killed_job = start_job(f"ev-spool gone -R | {SINK}")
    killed_job.write_stdin(format_events(-9000))
    wait_until(lambda: count_lines(DAY) == 1)
    killed_job.kill_group()
    run_shell(f"ev-spool other -R | {SINK}", format_events(3600))
    assert list_completed_buckets() == []
    time.sleep(1)
    result = run_shell(f"ev-spool other -R | {SINK} --forget-after 1s", format_events(3601))
    assert "within --forget-after, and no longer blocks _SUCCESS" in result.stderr
    assert list_completed_buckets() == ["2026-06-14"]


def test_a_file_with_only_dropped_records_does_not_block_completion():
    Path("a.log").write_text(format_events(-1, 3600))
    Path("b.log").write_text("noise\n")
    run_shell(f"dir-tail '*.log' --once --positions pos | ev-grep ts | {SINK}")
    assert list_completed_buckets() == ["2026-06-14"]


def test_staged_records_of_a_crashed_writer_block_completion_until_published(start_job):
    running_job = start_job(f"ev-cat -R | {SINK}")
    running_job.write_stdin(format_events(-2))
    wait_until(lambda: count_lines(DAY) == 1)
    crashed_job = start_job(f"ev-cat -R | {SINK.replace('200ms', '1h')} --compress gzip")
    crashed_job.write_stdin(format_events(-1))
    wait_until(lambda: read_newest_entry().count("\nhold ") == 2)
    wait_until(count_staged_bytes)
    crashed_job.kill_group()
    running_job.write_stdin(format_events(3600))
    wait_until(lambda: count_lines(NEXT_DAY) == 1)
    time.sleep(BACKLOG_POLL_WAIT)
    assert list_completed_buckets() == []
    run_shell(SINK)
    wait_until(list_completed_buckets)
    assert [gzip.decompress(path.read_bytes()) for path in DAY.glob("*.gz")] == [
        format_events(-1).encode()
    ]


def test_an_idle_pipeline_writes_no_commit_log_entries(start_job):
    job = start_job(f"ev-spool spool -R | {SINK}")
    job.write_stdin(format_events(-1, 3600))
    wait_until(list_completed_buckets)

    def is_log_unchanged():
        entries = set(Path("out/_runnel/log").iterdir())
        time.sleep(BACKLOG_POLL_WAIT)
        return set(Path("out/_runnel/log").iterdir()) == entries

    wait_until(is_log_unchanged, "a period without entries")


def test_thousands_of_unordered_buckets_produce_one_file_each():
    generator = random.Random(2)
    stdin = "".join(
        format_record("x" * 100, timestamp=(MIDNIGHT + generator.randrange(300_000)) * 1000)
        for _ in range(200_000)
    )
    run_shell(
        "ulimit -n 64; /usr/bin/time -f %M -o peak hdfs-bucket out/%F/%H%M --compress zstd"
        " --complete-after 1m > /dev/null",
        stdin,
    )
    files = [path for path in list_visible_files() if path.name != "_SUCCESS"]
    assert (
        len(files) == len({path.parent for path in files}) == 5000
        and len(list_completed_buckets()) >= 4900
    )
    assert int(Path("peak").read_text()) < 48 * 1024


def test_stored_formats_of_version_2_are_readable():
    run_shell(f"cp -r '{STORED_FORMATS}/stored-2/.' .")
    run_shell(f"ev-cat -R | {SINK}", format_events(600))
    assert list_completed_buckets() == ["2026-06-13", "2026-06-14"] and list_leftover_files() == []
    assert run_shell("gzip -dc out/*/*.gz").stdout == b"1781395199 held\n1781481599 published\n"
