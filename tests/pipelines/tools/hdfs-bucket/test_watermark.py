"""hdfs-bucket --complete-after with wrong clocks, stopped sources and changed source ids."""

import random
import re
import signal
import time
from pathlib import Path

import pytest

from harness import (
    STORED_FORMATS,
    format_record,
    list_leftover_files,
    read_buckets,
    read_metrics,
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

YEAR_2000 = 946684800 - MIDNIGHT
# A fixture's watermarks must not expire as it ages.
FIXTURE_SINK = f"{SINK} --forget-after 36500d"

# The host's clock cannot be set, so this library shifts it while the file "step" exists.
CLOCK_STEP_LIBRARY = """
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec* time) {
  const int result = syscall(SYS_clock_gettime, clock, time);
  if (clock == CLOCK_REALTIME && access("step", F_OK) == 0) time->tv_sec += 86400;
  return result;
}
"""


def sample_metrics(job):
    """Returns the metrics of a job whose hdfs-bucket has `--metrics-file sink.prom`."""
    wait_until(Path("sink.prom").exists)
    job.signal_stage("hdfs-bucket", signal.SIGUSR1)
    time.sleep(0.1)
    return read_metrics("sink.prom")


def stop_job(job):
    job.send_signal()
    return job.run_to_completion()


def start_and_stop_source(start_job, source):
    """Leaves the watermark of a stopped `source`, which has one event in DAY."""
    line_count = count_lines(DAY)
    job = start_job(f"{source} | {SINK}")
    wait_until(lambda: count_lines(DAY) > line_count and "\nhold " in read_newest_entry())
    stop_job(job)


def test_a_burst_from_a_fast_clock_completes_nothing_in_a_backlog(start_job):
    Path("app.log").write_text(format_events(*range(-9000, -8980), *[90_000] * 60, -8000, -7000))
    # This stage withholds the last two records, so that the burst ends a batch.
    gate = (
        'for _ in {1..80}; do read -r line; printf "%s\\n" "$line"; done;'
        " until [ -e open ]; do sleep 0.05; done; cat"
    )
    job = start_job(f"dir-tail app.log --once --positions pos | ({gate}) | {SINK}")
    wait_until(lambda: count_lines(Path("out/2026-06-16")) == 60)
    time.sleep(BACKLOG_POLL_WAIT)
    assert list_completed_buckets() == []
    Path("open").touch()
    job.run_to_completion()
    assert list_completed_buckets() == [] and count_lines(DAY) == 22


def test_a_busy_input_completes_buckets_despite_a_fast_and_a_slow_sender(start_job):
    job = start_job(f"ev-cat -R | {SINK}")
    job.write_stdin(format_events(-1))
    events = format_events(3600, 3600, 3600, 900_000, 900_000, YEAR_2000, YEAR_2000, 3600)

    def send_events_and_check_completion():
        job.write_stdin(events)
        return (DAY / "_SUCCESS").exists()

    wait_until(send_events_and_check_completion)
    assert list_completed_buckets() == ["2000-01-01", "2026-06-14"]


def test_a_brief_step_of_the_wall_clock_completes_nothing(start_job):
    run_shell("c++ -x c -shared -fPIC -o clock_step.so -", CLOCK_STEP_LIBRARY)
    job = start_job(
        "ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=./clock_step.so"
        " hdfs-bucket out/%F --complete-after 10m --roll-interval 200ms"
    )
    job.write_stdin(format_record("a", timestamp=(MIDNIGHT - 9000) * 1000))
    wait_until(lambda: "\nlatest " in read_newest_entry())
    Path("step").touch()
    job.wait_for_message("the wall clock has stepped forward by 1d")
    Path("step").unlink()
    job.run_to_completion()
    assert list_completed_buckets() == []


def test_future_times_are_not_kept_in_the_commit_log_and_their_sender_is_named():
    generator = random.Random(1)
    now = int(time.time())
    stdin = "".join(
        format_record("x", timestamp=seconds * 1000, remote_address="192.0.2.7")
        for seconds in generator.sample(range(now + 2 * 86400, now + 300 * 86400), 100)
    ) + format_record("y", timestamp=now * 1000, remote_address="192.0.2.1")
    stderr = run_shell("hdfs-bucket out/%F/%H%M --round 10m --complete-after 10m", stdin).stderr
    assert "events from remote_address 192.0.2.7 are dated over a day ahead" in stderr
    assert "events from remote_address 192.0.2.7 have scattered times" in stderr
    assert "192.0.2.1" not in stderr and read_newest_entry().count("\nopen ") == 1


def test_a_backfill_in_either_direction_logs_no_warning():
    offsets = range(0, 50 * 86400, 86400)
    for ordered_offsets in offsets, reversed(offsets):
        command = "ts-extract -R --json ts | hdfs-bucket out/%F"
        assert run_shell(command, format_events(*ordered_offsets)).stderr == ""


def test_the_watermark_and_late_records_are_exported():
    run_shell(f"ev-cat -R | {SINK}", format_events(-1, 3600))
    run_shell(f"ev-cat -R | {SINK} --metrics-file sink.prom", format_events(-3, -2, 7200))
    metrics = read_metrics("sink.prom")
    assert metrics["late_records_total"] == 2 and metrics["blocked_directories"] == 0
    assert MIDNIGHT + 7200 <= metrics["watermark_timestamp_seconds"] < MIDNIGHT + 7300
    assert abs(time.time() - MIDNIGHT - 7200 - metrics["watermark_lag_seconds"]) < 100


def test_an_idle_input_without_cursors_completes_the_last_bucket_of_an_earlier_run(start_job):
    sink = "hdfs-bucket out/%F --complete-after 1s"
    run_shell(sink, format_record("a", timestamp=MIDNIGHT * 1000 - 1))
    start_job(sink)
    wait_until(list_completed_buckets)


@pytest.mark.long_running
def test_a_live_pipeline_completes_the_last_bucket_of_a_finished_run(start_job, create_topic_flags):
    topic_flags = create_topic_flags()
    run_shell(f"kafka-put -R {topic_flags}", format_events(-1))
    pipeline = f"kafka-get {topic_flags} -G finished {{}} | {SINK.replace('10m', '2s')}"
    run_shell(pipeline.format("-e"))
    job = start_job(pipeline.format(""))
    wait_until(list_completed_buckets)
    stop_job(job)
    assert "\nhold " not in read_newest_entry()


@pytest.mark.parametrize("deleted_files", ["pos.lock", "pos pos.lock"])
def test_deleting_the_state_of_a_source_leaves_no_stale_watermark(start_job, deleted_files):
    Path("app.log").write_text(format_events(-9000))
    start_and_stop_source(start_job, "dir-tail app.log --positions pos")
    run_shell(f"rm {deleted_files}; cat >> app.log", format_events(3600))
    run_shell(f"dir-tail app.log --positions pos --once | {SINK}")
    assert list_completed_buckets() == ["2026-06-14"]


def test_a_recreated_spool_replaces_the_watermark_of_its_predecessor(start_job):
    run_shell("ev-spool spool -R --put", format_events(-9000))
    start_and_stop_source(start_job, "ev-spool spool --follow")
    run_shell(f"rm -r spool; ev-spool spool -R | {SINK}", format_events(3600))
    assert list_completed_buckets() == ["2026-06-14"]


@pytest.mark.long_running
def test_adding_a_topic_leaves_no_stale_watermark(kafka, start_job):
    old_topic, new_topic = kafka.create_topic(), kafka.create_topic()
    run_shell(f"kafka-put -R -b {kafka.address} -t {old_topic}", format_events(-9000))
    source = f"kafka-get -b {kafka.address} -G {old_topic} -t {old_topic}"
    start_and_stop_source(start_job, source)
    run_shell(f"kafka-put -R -b {kafka.address} -t {new_topic}", format_events(3600))
    start_job(f"{source} -t {new_topic} | {SINK}")
    wait_until(list_completed_buckets)


@pytest.mark.long_running
def test_an_abandoned_group_is_named_and_can_be_released(kafka, start_job):
    topic = kafka.create_topic()
    topic_flags = f"-b {kafka.address} -t {topic}"
    run_shell(f"kafka-put -R {topic_flags}", format_events(-9000))
    start_and_stop_source(start_job, f"kafka-get {topic_flags} -G experiment")
    job = start_job(f"ev-cat -R | {SINK} --metrics-file sink.prom")
    job.write_stdin(format_events(3600))
    job.wait_for_message("which blocks _SUCCESS in out/2026-06-14")
    assert re.search(f"group '?experiment.*{topic}.* on host \\S+, which blocks", job.stderr)
    wait_until(lambda: sample_metrics(job)["blocked_directories"] == 1)
    assert list_completed_buckets() == []

    release_command = re.search("run: (hdfs-bucket .* < /dev/null)", job.stderr)[1]
    assert "no longer blocks _SUCCESS" in run_shell(release_command).stderr
    wait_until(list_completed_buckets)
    wait_until(lambda: sample_metrics(job)["blocked_directories"] == 0)
    assert "has no watermark of source" in run_shell(release_command).stderr


@pytest.mark.long_running
def test_a_partition_of_old_events_that_keeps_up_does_not_block_the_others(kafka, start_job):
    topic = kafka.create_topic(partitions=2)
    produce_command = f"kcat -F /dev/null -P -b {kafka.address} -t {topic}"
    old_event = format_events(YEAR_2000).strip()
    start_job(
        f"while echo '{old_event}'; do sleep 0.02; done | ev-edit -R --set key=sensor-7 |"
        f" kafka-put -b {kafka.address} -t {topic} -k '%{{key}}'"
    )
    # With this roll interval, the partition has unpublished records at nearly every poll.
    sink = SINK.replace("200ms", "1s")
    job = start_job(f"kafka-get -b {kafka.address} -t {topic} -G {topic} | {sink}")
    wait_until(lambda: count_lines(Path("out/2000-01-01")))
    read_command = f"kcat -F /dev/null -C -q -c 1 -f %p -b {kafka.address} -t {topic}"
    old_partition = int(run_shell(read_command).stdout)
    run_shell(f"{produce_command} -p {1 - old_partition}", format_events(-1, 3600))
    wait_until((DAY / "_SUCCESS").exists)
    assert count_lines(DAY) == 1
    job.wait_for_message("published late events in out/2000-01-01")
    assert f"topic {topic}, partition {old_partition}, key sensor-7" in job.stderr


@pytest.mark.long_running
def test_an_open_transaction_blocks_completion_until_the_events_behind_it_are_published(
    kafka, start_job
):
    topic = kafka.create_topic(partitions=2)
    produce_command = f"kcat -F /dev/null -P -b {kafka.address} -t {topic}"
    run_shell(f"{produce_command} -p 0", format_events(-9000))
    transaction = start_job(f"{produce_command} -p 0 -X transactional.id={topic}")
    # kcat reads its input in blocks.
    transaction.write_stdin(format_events(*[-8000] * 1000))
    read_command = (
        f"kcat -F /dev/null -C -e -q -b {kafka.address} -t {topic} -p 0"
        " -X isolation.level=read_uncommitted"
    )
    wait_until(lambda: b"%d" % (MIDNIGHT - 8000) in run_shell(read_command).stdout)
    run_shell(f"{produce_command} -p 0", format_events(-1))
    run_shell(f"{produce_command} -p 1", format_events(3600))

    job = start_job(f"kafka-get -b {kafka.address} -t {topic} -G {topic} | {SINK}")
    wait_until(lambda: count_lines(DAY) == 1 and count_lines(NEXT_DAY) == 1)
    job.wait_for_message("partition 0 may still have older records")
    assert list_completed_buckets() == []
    transaction.run_to_completion()
    wait_until(list_completed_buckets)
    assert count_lines(DAY) == 1002 and "late events" not in stop_job(job).stderr


def test_a_root_of_release_0_2_0_is_continued_in_mid_flight():
    """The sink had published the spool's first two events, and the spool had no ack for them."""
    run_shell(f"cp -r '{STORED_FORMATS}/stored-1-mid-flight/commit/.' .")
    # A stream expires 30 days after its last commit, so the copy gets a current commit time.
    run_shell(r'sed -i -E "s/^(stream \w+ \w+) .*/\1 $(date +%s)/" out/_runnel/log/*')
    run_shell(f"ev-cat -R | {FIXTURE_SINK}", format_events(3600))
    assert list_completed_buckets() == []
    run_shell(f"ev-spool spool | {FIXTURE_SINK}")
    assert list_completed_buckets() == ["2026-06-14"] and list_leftover_files() == []
    assert read_buckets()["2026-06-14"].decode() == format_events(-9000, -8999, -1)
    assert "\nhold " not in read_newest_entry()


def test_commit_log_entries_of_version_3_are_readable():
    run_shell(f"cp -r '{STORED_FORMATS}/stored-3/commit/.' .")
    source_id = re.search(r"\nhold (\w+)", read_newest_entry())[1]
    run_shell(f"ev-cat -R | {FIXTURE_SINK}", format_events(3600))
    assert list_completed_buckets() == []
    stderr = run_shell(f"hdfs-bucket out --forget-source {source_id}").stderr
    assert "spool /var/spool/runnel on host " in stderr
    run_shell(f"ev-cat -R | {FIXTURE_SINK}", format_events(3601))
    assert list_completed_buckets() == ["2026-06-14"]


@pytest.mark.parametrize(
    "flags, message",
    [
        ("--forget-after 1d", "without --complete-after"),
        ("--forget-source 12", "is not a source id"),
        ("--prefix _a", "would skip every file"),
        ("--prefix .%H", "would skip every file"),
        ("--prefix %{app:-_none}", "would skip every file"),
    ],
)
def test_flags_that_cannot_work_are_usage_errors(flags, message):
    assert message in run_shell(f"hdfs-bucket out/%F {flags}", status=2).stderr
    assert not Path("out").exists()


def test_a_prefix_may_have_an_underscore_after_a_header():
    run_shell("hdfs-bucket out --prefix %{app}_", format_record("x", app="shop"))
    assert len(list(Path("out").glob("shop_*"))) == 1


def test_the_commit_log_lists_a_finished_source_without_complete_after():
    Path("app.log").write_text("one\n")
    for _ in range(2):
        run_shell("echo more >> app.log; dir-tail app.log --once --positions pos | hdfs-bucket out")
        assert read_newest_entry().count("\nsource ") == 1
