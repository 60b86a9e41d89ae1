"""A job's input on disk, one file per client, with the checksums of the expected output."""

import hashlib
import itertools
import json
import shutil
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path

import events
import line_checksum
from line_checksum import LineChecksum

# Each connection has its own source address, so that the recorded address can be verified.
CLIENTS = [f"127.0.0.{host}" for host in range(11, 19)]


@dataclass(frozen=True)
class Buckets:
    """The strftime pattern and the duration of a job's bucket directories."""

    pattern: str
    seconds: int


@dataclass(frozen=True)
class Dataset:
    files: dict[str, Path]  # by client address
    by_client: dict[str, LineChecksum]
    by_directory: dict[str, LineChecksum]

    @property
    def count(self) -> int:
        return sum(checksum.count for checksum in self.by_client.values())

    @property
    def size(self) -> int:
        return sum(file.stat().st_size for file in self.files.values())

    def concatenate_files(self) -> Path:
        """Returns the path of one file that contains the input of all clients."""
        path = next(iter(self.files.values())).with_name("joined")
        if not path.exists() or path.stat().st_size != self.size:
            with path.open("wb") as joined:
                for file in self.files.values():
                    joined.write(file.read_bytes())
        return path

    def copy_to_log(self, directory: Path) -> None:
        """Makes the input of all clients appear at once, as one log in `directory`."""
        shutil.copyfile(self.concatenate_files(), directory.with_suffix(".draft"))
        directory.with_suffix(".draft").rename(directory / "0.log")


def prepare_dataset(
    data_directory: Path, format_line: events.LineFormatter, buckets: Buckets | None, count: int
) -> Dataset:
    """Generates the input under `data_directory`, unless the same code has cached it there."""
    sources = [
        Path(name).read_text() for name in (events.__file__, line_checksum.__file__, __file__)
    ]
    version = hashlib.sha256(repr((sources, buckets)).encode()).hexdigest()[:12]
    directory = data_directory / f"{format_line.__name__}-{count}-{version}"
    files = {client: directory / f"{client}.log" for client in CLIENTS}
    manifest = directory / "expected.json"
    if not manifest.exists():
        directory.mkdir(parents=True, exist_ok=True)
        dataset = _generate_dataset(files, format_line, buckets, count)
        temporary_path = directory / "expected.draft"
        temporary_path.write_text(
            json.dumps([dataset.by_client, dataset.by_directory], default=asdict)
        )
        temporary_path.rename(manifest)
    by_client, by_directory = (
        {group: LineChecksum(**fields) for group, fields in groups.items()}
        for groups in json.loads(manifest.read_text())
    )
    return Dataset(files, by_client, by_directory)


def _generate_dataset(
    files: dict[str, Path], format_line: events.LineFormatter, buckets: Buckets | None, count: int
) -> Dataset:
    by_client: dict[str, LineChecksum] = defaultdict(LineChecksum)
    by_directory: dict[str, LineChecksum] = defaultdict(LineChecksum)
    stream = events.generate_events(format_line, count)
    # Each client sends one interval of the three days, so several buckets are open at once.
    for index, (client, path) in enumerate(files.items()):
        event_count = count * (index + 1) // len(files) - count * index // len(files)
        with path.open("wb") as file:
            for epoch_ms, line in itertools.islice(stream, event_count):
                file.write(line + b"\n")
                by_client[client].add_line(line)
                if buckets:
                    start_ms = epoch_ms - epoch_ms % (buckets.seconds * 1000)
                    by_directory[events.format_utc_time(buckets.pattern, start_ms)].add_line(line)
    return Dataset(files, by_client, by_directory)
