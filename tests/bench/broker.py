"""A real Kafka broker that creates a new topic for each run."""

import itertools
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

from dataset import Dataset
from errors import BenchmarkError, capture_output
from outputs import TopicOutput

SERVICES_DIRECTORY = Path(__file__).resolve().parent.parent / "services"
SERVICES_SCRIPT = SERVICES_DIRECTORY / "services.sh"
PROPERTIES = [
    # rsyslog sets a record's timestamp from its line, which has no year, so the timestamp may be in
    # the future.
    f"log.message.timestamp.after.max.ms={2**63 - 1}",
    # Free a deleted topic's space before the next run.
    "log.segment.delete.delay.ms=100",
    "log.initial.task.delay.ms=0",
]


def get_kafka_version() -> str:
    return ElementTree.parse(SERVICES_DIRECTORY / "kafka/pom.xml").findtext(
        ".//{*}kafka.version", ""
    )


class Broker:
    def __init__(self, directory: Path, has_append_times: bool = False) -> None:
        """With `has_append_times`, the timestamp of a record is when the broker appended it."""
        self._directory = directory
        self._timestamp_type = "LogAppendTime" if has_append_times else "CreateTime"
        self._log_directory = directory / "topics"
        self._address = ""
        self._topic_numbers = itertools.count()

    @contextmanager
    def run_broker(self, warm_up: Dataset | None = None) -> Iterator["Broker"]:
        try:
            self._address = capture_output(
                SERVICES_SCRIPT,
                "start",
                "kafka",
                self._directory,
                f"log.dirs={self._log_directory}",
                f"log.message.timestamp.type={self._timestamp_type}",
                *PROPERTIES,
            ).strip()
            # Without a warm-up, the first agent would share its cores with the JIT compiler.
            if warm_up:
                with self.create_dataset_topic(warm_up) as topic:
                    topic.fill_with_kcat()
            yield self
        finally:
            capture_output(SERVICES_SCRIPT, "stop", self._directory)

    @contextmanager
    def create_dataset_topic(self, dataset: Dataset) -> Iterator[TopicOutput]:
        with self.create_topic() as flags:
            yield TopicOutput(self._address, flags.split()[-1], self._log_directory, dataset)

    @contextmanager
    def create_topic(self, partitions: int = TopicOutput.PARTITIONS) -> Iterator[str]:
        """Creates a topic, yields its -b and -t flags, and then deletes it."""
        name = f"run{next(self._topic_numbers)}"
        self._run_topic_command(name, "--create", "--partitions", str(partitions))
        try:
            yield f"-b {self._address} -t {name}"
        finally:
            self._run_topic_command(name, "--delete")
        deadline = time.monotonic() + 60
        while any(self._log_directory.glob(f"{name}-*")):
            if time.monotonic() > deadline:
                raise BenchmarkError(f"deleted topic {name} still has log files after 60 s")
            time.sleep(0.05)

    def _run_topic_command(self, topic: str, *action: str) -> None:
        capture_output(
            SERVICES_SCRIPT,
            "java",
            "kafka",
            self._directory,
            "org.apache.kafka.tools.TopicCommand",
            "--bootstrap-server",
            self._address,
            "--topic",
            topic,
            *action,
        )
