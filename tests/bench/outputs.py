"""The destinations of an agent's events, and their verification."""

import functools
import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from dataset import Dataset
from errors import BenchmarkError, capture_output
from line_checksum import LineChecksum, compare_checksums


class Output(Protocol):
    settings: dict[str, str]  # Template values for the agent's command line or config.

    def is_complete(self) -> bool:
        """Returns whether the output is as large as the input. Far cheaper than check_events()."""

    def get_last_write_time(self) -> float:
        """Returns the time of the last write, on the clock of time.time()."""

    def check_events(self) -> None:
        """Raises unless each event is present exactly once, unchanged, in the expected group."""


class DirectoryOutput:
    """Lines in files, in one directory per time bucket."""

    def __init__(self, root: Path, dataset: Dataset) -> None:
        root.mkdir()
        self.settings = {"OUT": str(root)}
        self._root = root
        self._dataset = dataset

    def make_directories(self) -> None:
        for name in self._dataset.by_directory:
            (self._root / name).mkdir()

    def is_complete(self) -> bool:
        return sum(file.stat().st_size for file in self._list_files()) >= self._dataset.size

    def get_last_write_time(self) -> float:
        return max(file.stat().st_mtime for file in self._list_files())

    def check_events(self) -> None:
        if (self._root / "_rejected").exists():
            raise BenchmarkError("the agent rejected events: its output has a _rejected directory")
        actual: dict[str, LineChecksum] = defaultdict(LineChecksum)
        for path in self._list_files():
            checksum = actual[str(path.parent.relative_to(self._root))]
            with path.open("rb") as file:
                for line in file:
                    if not line.endswith(b"\n"):
                        raise BenchmarkError(f"{path} does not end in a newline")
                    checksum.add_line(line[:-1])
        compare_checksums("directory", self._dataset.by_directory, actual)

    def _list_files(self) -> list[Path]:
        state = self._root / "_runnel"
        return [
            path
            for path in self._root.rglob("*")
            if path.is_file() and not path.is_relative_to(state)
        ]


class JsonLinesOutput:
    """One file, with each syslog message's client, severity, host and text as JSON."""

    SYSLOG = re.compile(r"<(\d+)>.{15} (\S+) \S+ (.*)\n")

    def __init__(self, path: Path, dataset: Dataset) -> None:
        self.settings = {"OUT": str(path)}
        self._path = path
        self._dataset = dataset

    def is_complete(self) -> bool:
        return int(capture_output("wc", "-l", self._path).split()[0]) >= self._dataset.count

    def get_last_write_time(self) -> float:
        return self._path.stat().st_mtime

    def check_events(self) -> None:
        actual: dict[str, LineChecksum] = defaultdict(LineChecksum)
        with self._path.open() as file:
            for event in map(json.loads, file):
                fields = event.get("headers", event)
                client = "marked" if "error" in event else fields.get("origin") or fields["ip"]
                actual[client].add_line(
                    f"{fields['severity']} {fields['host']} {event['body']}".encode()
                )
        expected = {
            client: self._compute_checksum(path) for client, path in self._dataset.files.items()
        }
        compare_checksums("client", expected, actual)

    @classmethod
    @functools.cache
    def _compute_checksum(cls, path: Path) -> LineChecksum:
        checksum = LineChecksum()
        for priority, host, text in cls.SYSLOG.findall(path.read_text()):
            checksum.add_line(f"{int(priority) % 8} {host} {text}".encode())
        return checksum


class LinesOutput(JsonLinesOutput):
    """One file, with each event as a raw line or inside Runnel's or kcat's JSON."""

    def check_events(self) -> None:
        actual, expected = LineChecksum(), LineChecksum()
        with self._path.open("rb") as file:
            for line in file:
                is_wrapped = line.startswith((b'{"headers":', b'{"topic":', b'{"file":'))
                event = json.loads(line) if is_wrapped else None
                actual.add_line(
                    (event.get("body") or event["payload"]).encode() if event else line[:-1]
                )
        for checksum in self._dataset.by_client.values():
            expected = LineChecksum(
                expected.count + checksum.count, expected.digest + checksum.digest
            )
        compare_checksums("file", {"": expected}, {"": actual})


class TopicOutput:
    """Kafka records with the client address in the origin header, or else in the key."""

    PARTITIONS = 4
    ORIGIN = re.compile(rb"(?:^|,)origin=([^,]*)")

    def __init__(self, broker: str, name: str, log_directory: Path, dataset: Dataset) -> None:
        self.settings = {"BROKER": broker, "TOPIC": name, "PARTITIONS": str(self.PARTITIONS)}
        # -F /dev/null ignores the user's config.
        self._kcat = ["kcat", "-q", "-F", "/dev/null", "-b", broker]
        self._name = name
        self._log_directory = log_directory
        self._dataset = dataset

    def is_complete(self) -> bool:
        queries = [f"-t{self._name}:{partition}:-1" for partition in range(self.PARTITIONS)]
        end_offsets = re.findall(r"offset (\d+)", capture_output(*self._kcat, "-Q", *queries))
        return sum(map(int, end_offsets)) >= self._dataset.count

    def get_last_write_time(self) -> float:
        segments = self._log_directory.glob(f"{self._name}-*/*.log")
        return max(segment.stat().st_mtime for segment in segments)

    def check_events(self) -> None:
        actual: dict[str, LineChecksum] = defaultdict(LineChecksum)
        for line in self._read_topic(r"%h\t%k\t%s\n"):
            headers, key, body = line.split(b"\t", 2)
            origin = self.ORIGIN.search(headers)
            actual[(origin[1] if origin else key).decode(errors="replace")].add_line(body)
        compare_checksums("client", self._dataset.by_client, actual)

    def list_arrivals(self) -> Iterator[tuple[bytes, float]]:
        """Yields the body and the timestamp, in seconds, of each record."""
        for line in self._read_topic(r"%T\t%s\n"):
            milliseconds, body = line.split(b"\t", 1)
            yield body, int(milliseconds) / 1000

    def _read_topic(self, line_format: str) -> Iterator[bytes]:
        command = [
            "timeout",
            "--foreground",
            "900",
            *self._kcat,
            "-C",
            "-t",
            self._name,
            "-o",
            "beginning",
            "-e",
            "-f",
            line_format,
            # With its default queue, kcat pauses for a second whenever it is ahead of its reader.
            "-X",
            "queued.min.messages=1000000",
            "-X",
            "queued.max.messages.kbytes=262144",
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as reader:
            assert reader.stdout
            yield from (line[:-1] for line in reader.stdout)
        if reader.returncode != 0:
            raise BenchmarkError(f"kcat exited {reader.returncode} while reading {self._name}")

    def fill_with_kcat(self) -> None:
        for client, file in self._dataset.files.items():
            capture_output(
                *self._kcat,
                "-P",
                "-t",
                self._name,
                "-H",
                f"origin={client}",
                "-X",
                "enable.idempotence=true",
                "-l",
                file,
            )
