"""Delivery and _SUCCESS under crashes, while a source's state is also restored or truncated.

No event may be lost, and no _SUCCESS may precede an event of its directory. An event may be
published twice only if a restore or a truncation could affect it.
"""

import collections
import json
import os
import random
import shutil
import signal
from pathlib import Path

import pytest

from fault_injection import EVENTS_PER_STEP, SEED, FaultInjector, FileSource
from harness import find_paths, list_visible_files, run_shell
from real_services import Kafka

pytestmark = pytest.mark.long_running

FIRST_TIME = 1781481600
STEP_SECONDS = 3600  # Each step has a directory of its own, which is longer than any idle time.
DOWNSTREAM = (
    " | ts-extract --json ts"
    " | hdfs-bucket out/%F-%H --roll-interval 150ms --complete-after 30m > /dev/null"
)


class RestorableFileSource(FileSource):
    command = "dir-tail 'disk/app.log*' --positions disk/pos"
    drain_command = command + " --once"
    log_path = "disk/app.log"

    def truncate_log(self, generator):
        """Removes the last lines of the log, as a power cut does."""
        lines = Path(self.log_path).read_bytes().splitlines(keepends=True)
        os.truncate(self.log_path, sum(map(len, lines[:-generator.randint(1, EVENTS_PER_STEP)])))


class SpoolSource:
    max_members = 1
    command = "ev-spool disk/spool --follow"
    drain_command = "ev-spool disk/spool < /dev/null"

    def send_events(self, lines, _):
        run_shell("ev-spool -R disk/spool --put", lines)

    def close_input(self):
        pass


class TruncatableKafkaSource:
    max_members = 3

    def __init__(self, kafka):
        self.kafka, self.partition_count = kafka, 2
        self.topic = kafka.create_topic(partitions=self.partition_count)
        self.topic_flags = f"-b {kafka.address} -t {self.topic}"
        self.command = (
            f"kafka-get {self.topic_flags} -G {self.topic}"
            " -X session.timeout.ms=1000 -X heartbeat.interval.ms=100"
        )
        self.drain_command = self.command + " -e"

    def send_events(self, lines, _):
        # It returns once Kafka has every event, so that no event is late.
        run_shell(f"kafka-put -R {self.topic_flags} -k '%{{@body}}'", lines)

    def close_input(self):
        pass

    def add_partition(self):
        self.partition_count += 1
        self.kafka.run_tool(
            "TopicCommand", "--alter", "--topic", self.topic, "--partitions", self.partition_count
        )

    def truncate_log(self, generator):
        """Removes the end of partition 0 from the broker's disk, as a power cut does."""
        self.kafka.stop_service()
        segment = max(find_paths(self.kafka.directory, f"{self.topic}-0/*.log"))
        os.truncate(segment, max(0, segment.stat().st_size - generator.randint(1, 30_000)))
        for name in ".kafka_cleanshutdown", "recovery-point-offset-checkpoint":
            for path in find_paths(self.kafka.directory, name):
                path.unlink()
        self.kafka.start_service()


def read_event_numbers(path):
    return [json.loads(line)["n"] for line in path.read_bytes().splitlines()]


def count_published_events():
    return collections.Counter(n for path in list_visible_files() for n in read_event_numbers(path))


class StateFaultInjector(FaultInjector):
    def __init__(self, start_job, source, generator):
        super().__init__(start_job, source, DOWNSTREAM, [], generator)
        self.repeatable_events = set()  # A restore or a truncation may replay these.
        self.destroyed_events = set()  # A truncation may have removed these before they were read.
        self.events_at_marker = {}  # by directory, when its _SUCCESS was first seen

    def format_event(self, number):
        return f'{{"n":{number},"ts":{FIRST_TIME + number // EVENTS_PER_STEP * STEP_SECONDS}}}'

    def supervise_members(self):
        super().supervise_members()
        self.record_new_markers()

    def send_signal(self, job, signal_number, pid=None):
        # A suspended ev-spool may hold the spool's lock, for which send_events() would then wait.
        if signal_number != signal.SIGSTOP or pid or not isinstance(self.source, SpoolSource):
            super().send_signal(job, signal_number, pid)

    def record_new_markers(self):
        for marker in find_paths("out", "2026-*/_SUCCESS"):
            if marker.parent not in self.events_at_marker:
                self.events_at_marker[marker.parent] = {
                    n for path in marker.parent.glob("[!_.]*") for n in read_event_numbers(path)
                }

    def kill_all_members(self):
        while self.members:
            self.members.pop().kill_group()

    def drain_source(self):
        # After a truncation the source may report a loss, and then exits 1.
        result = run_shell(f"{self.source.drain_command}{self.downstream}; echo $?")
        has_expected_loss = self.counts["truncations"] > 0 and ": lost " in result.stderr
        assert result.stdout == b"0\n" or has_expected_loss, result.stderr

    def restore_disk(self):
        """Copies the source's disk, lets the original take new events, and restores the copy."""
        self.kill_all_members()
        shutil.copytree("disk", "backup")
        self.repeatable_events.update(range(self.counts["events"]))
        self.send_events()
        self.drain_source()
        shutil.rmtree("disk")
        os.rename("backup", "disk")
        self.counts["restores"] += 1
        self.send_events()

    def truncate_log(self):
        self.kill_all_members()
        sent_events = set(range(self.counts["events"]))
        self.repeatable_events |= sent_events
        self.destroyed_events |= sent_events - set(count_published_events())
        self.source.truncate_log(self.generator)
        self.counts["truncations"] += 1
        self.send_events()

    def add_partition(self):
        self.source.add_partition()
        self.counts["partitions"] += 1
        self.send_events()

    def run_with_faults(self, weights):
        """Injects each fault of `weights` at least once, and checks the published events."""
        self.send_events()
        self.drain_source()
        for inject_fault in weights:
            inject_fault()
        self.weights |= weights
        self.inject_faults()
        self.record_new_markers()
        published = count_published_events()
        expected = set(range(self.counts["events"])) - self.destroyed_events
        repeated = {n for n, count in published.items() if count > 1}
        early_markers = [
            directory
            for directory, events in self.events_at_marker.items()
            if has_early_marker(directory, events)
        ]
        self.counts.update(markers=len(self.events_at_marker), repeated=len(repeated))
        print(f"\n{dict(self.counts)}")
        assert expected - set(published) == set(), "lost"
        assert repeated - self.repeatable_events == set(), "duplicated"
        assert self.events_at_marker and early_markers == []


def has_early_marker(directory, events_at_marker):
    """Returns whether an event was missing at _SUCCESS, or is only in files written after it."""
    marker_time = (directory / "_SUCCESS").stat().st_ctime_ns
    events, earlier_events = set(), set()
    for path in directory.glob("[!_.]*"):
        numbers = read_event_numbers(path)
        events.update(numbers)
        if path.stat().st_mtime_ns <= marker_time:
            earlier_events.update(numbers)
    return events != earlier_events & events_at_marker


@pytest.fixture
def create_injector(request, start_job):
    Path("disk").mkdir()
    generator = random.Random(SEED + request.node.name)
    return lambda source: StateFaultInjector(start_job, source, generator)


def test_no_event_is_skipped_after_a_spool_is_restored(create_injector):
    injector = create_injector(SpoolSource())
    injector.run_with_faults({injector.restore_disk: 0.6})


def test_no_event_is_skipped_after_logs_and_positions_are_restored_or_truncated(create_injector):
    injector = create_injector(RestorableFileSource())
    injector.run_with_faults({injector.restore_disk: 0.5, injector.truncate_log: 0.5})


def test_no_event_is_skipped_after_a_topic_is_truncated_or_extended(create_injector, tmp_path):
    with Kafka(tmp_path / "kafka") as kafka:
        injector = create_injector(TruncatableKafkaSource(kafka))
        injector.run_with_faults({injector.add_partition: 0.1, injector.truncate_log: 0.05})
