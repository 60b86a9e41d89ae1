"""Compute how long each event took from its sender to the output."""

import bisect
import json
import statistics
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from dataset import Dataset

POLL_SECONDS = 0.001
# The end of a line identifies its event, whether or not an agent has removed a syslog header.
KEY_SIZE = 64


@dataclass
class FileGrowth:
    """The sizes that a file had, and the times at which they were first seen."""

    sizes: list[int] = field(default_factory=lambda: [0])
    times: list[float] = field(default_factory=lambda: [0.0])

    def list_arrivals(self, path: Path) -> Iterator[tuple[bytes, float]]:
        """Yields the body and the arrival time of each line, which may be a JSON record."""
        end_offset = 0
        for line in path.read_bytes().splitlines(keepends=True):
            end_offset += len(line)
            body = json.loads(line).get("body")
            arrival_time = self.times[bisect.bisect_left(self.sizes, end_offset)]
            yield body.encode() if body else line[:-1], arrival_time


@contextmanager
def watch_file_growth(path: Path) -> Iterator[FileGrowth]:
    growth = FileGrowth()
    is_finished = threading.Event()

    def record_size() -> None:
        if (size := path.stat().st_size) > growth.sizes[-1]:
            growth.sizes.append(size)
            growth.times.append(time.time())

    def poll_size() -> None:
        while not is_finished.wait(POLL_SECONDS):
            record_size()
        record_size()

    thread = threading.Thread(target=poll_size)
    thread.start()
    try:
        yield growth
    finally:
        is_finished.set()
        thread.join()


def compute_percentiles(
    dataset: Dataset, send_times: list[float], arrivals: Iterable[tuple[bytes, float]]
) -> tuple[float, float]:
    """Returns the median and the 99th percentile, in seconds.

    `send_times` are those of the last lines, if the files of `dataset` take turns. Events with the
    same key are matched in order.
    """
    files = [path.read_bytes().splitlines() for path in dataset.files.values()]
    lines = [line for turn in zip(*files) for line in turn]
    all_times = [None] * (len(lines) - len(send_times)) + [*send_times]
    times_by_key: dict[bytes, list[float | None]] = {}
    for line, send_time in zip(lines, all_times):
        times_by_key.setdefault(line[-KEY_SIZE:], []).append(send_time)
    delays = [
        arrival_time - send_time
        for body, arrival_time in sorted(arrivals, key=lambda arrival: arrival[1])
        if (send_time := times_by_key[body[-KEY_SIZE:]].pop(0))
    ]
    percentiles = statistics.quantiles(delays, n=100)
    return percentiles[49], percentiles[98]
