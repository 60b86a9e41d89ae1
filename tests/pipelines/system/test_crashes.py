"""Exactly-once publication of numbered events under the faults of fault_injection.py."""

import collections
import random

import pytest

from fault_injection import SEED, FaultInjector, FileSource
from harness import find_paths, list_leftover_files, list_visible_files

pytestmark = pytest.mark.long_running


class KafkaSource:
    max_members = 3

    def __init__(self, kafka, start_job):
        self.service = kafka
        topic_flags = f"-b {kafka.address} -t {kafka.create_topic(partitions=4)}"
        self.command = (
            f"kafka-get {topic_flags} -G {topic_flags.split()[-1]}"
            " -X session.timeout.ms=1000 -X heartbeat.interval.ms=100"
        )
        self.drain_command = self.command + " -e"
        self._producer = start_job(f"kafka-put -R {topic_flags} -k '%{{@body}}'")

    def send_events(self, lines, _):
        self._producer.write_stdin(lines)

    def close_input(self):
        self._producer.run_to_completion()


class OutputRoot:
    def __init__(self, name, hdfs=None):
        self.name, self.hdfs = name, hdfs
        url = hdfs.build_url(f"/{name}") if hdfs else name
        self.sink = f"hdfs-bucket {url}/%F --roll-interval 150ms > /dev/null"

    def check_events(self, numbers):
        """Asserts that the root contains each event in `numbers` once, and nothing else."""
        if self.hdfs:
            files = self.hdfs.read_files(f"/{self.name}")
            leftover_files = [
                path for path in files if "/_runnel/" in path and "/_runnel/log/" not in path
            ]
            locks = find_paths("state", "*/lock")
            leftover_files += [path for path in locks if path.parent.name != "_runnel"]
            files = {path: data for path, data in files.items() if "/_runnel/" not in path}
        else:
            files = {str(path): path.read_bytes() for path in list_visible_files(self.name)}
            leftover_files = list_leftover_files(self.name)
        count_difference = collections.Counter(
            (path.split("/")[-2], line)
            for path, data in files.items()
            for line in data.decode().splitlines()
        )
        count_difference.subtract(
            (f"2026-06-{15 + n % 3}", f'{{"n":{n},"ts":{1781481600 + n % 3 * 86400}}}')
            for n in numbers
        )
        assert (len(-count_difference), len(+count_difference)) == (0, 0), "(lost, duplicated)"
        assert leftover_files == []


class ArrayFaultInjector(FaultInjector):
    """Sends the events in arrays, some of which are empty, and splits those."""

    def __init__(self, start_job, source, downstream, *arguments):
        super().__init__(start_job, source, " | ev-edit --split items" + downstream, *arguments)

    def format_lines(self, events):
        lines = ""
        while events:
            size = self.generator.choice([0, 1, 3, 40])
            lines += '{"items":[%s]}\n' % ",".join(events[:size])
            events = events[size:]
        return lines


def run_fault_injection(
    request, start_job, source_type, downstream, hdfs, injector_type=FaultInjector
):
    """Runs the pipeline under injected faults, and returns the numbers of the events sent."""
    source = (
        KafkaSource(request.getfixturevalue("kafka"), start_job)
        if source_type == "kafka"
        else FileSource()
    )
    services = [service for service in (source.service, hdfs) if service]
    generator = random.Random(SEED + request.node.name)
    injector = injector_type(
        start_job, source, f" | ts-extract --json ts{downstream}", services, generator
    )
    injector.inject_faults()
    print(f"\n{dict(injector.counts)}")
    assert injector.counts["taps"] > 0
    return range(injector.counts["events"])


@pytest.mark.parametrize("middle_stage", ["", " | jq -c --unbuffered ."], ids=["plain", "jq"])
@pytest.mark.parametrize("storage", ["local", "hdfs"])
@pytest.mark.parametrize("source_type", ["kafka", "files"])
def test_every_event_is_published_exactly_once(
    request, start_job, source_type, storage, middle_stage
):
    hdfs = request.getfixturevalue("hdfs") if storage == "hdfs" else None
    root = OutputRoot(f"crash-{source_type}-{len(middle_stage)}", hdfs)
    root.check_events(
        run_fault_injection(request, start_job, source_type, f"{middle_stage} | {root.sink}", hdfs)
    )


@pytest.mark.parametrize("source_type", ["kafka", "files"])
def test_every_event_is_copied_to_two_sinks_exactly_once(request, start_job, source_type):
    hdfs = request.getfixturevalue("hdfs") if source_type == "kafka" else None
    first, second = OutputRoot("copy-1"), OutputRoot("copy-2", hdfs)
    downstream = f" | ev-route --to '{first.sink}' --to 'jq -c --unbuffered . | {second.sink}'"
    numbers = run_fault_injection(request, start_job, source_type, downstream, hdfs)
    first.check_events(numbers)
    second.check_events(numbers)


@pytest.mark.parametrize("source_type", ["kafka", "files"])
def test_every_event_reaches_one_of_two_sinks_exactly_once(request, start_job, source_type):
    rare, common = OutputRoot("rare"), OutputRoot("common")
    downstream = (
        " | ev-edit --extract '(?<ending>..),'"
        f" | ev-route --by ending --case 07 '{rare.sink}' | {common.sink}"
    )
    numbers = run_fault_injection(request, start_job, source_type, downstream, None)
    rare.check_events(n for n in numbers if str(n).endswith("07"))
    common.check_events(n for n in numbers if not str(n).endswith("07"))


@pytest.mark.parametrize("source_type, storage", [("kafka", "hdfs"), ("files", "local")])
def test_every_item_of_an_array_is_published_exactly_once(request, start_job, source_type, storage):
    hdfs = request.getfixturevalue("hdfs") if storage == "hdfs" else None
    root = OutputRoot(f"split-{source_type}", hdfs)
    # Most commits that this count causes end among the items of an array.
    downstream = f" | {root.sink} --roll-count {470 if hdfs else 170}"
    root.check_events(
        run_fault_injection(request, start_job, source_type, downstream, hdfs, ArrayFaultInjector)
    )
