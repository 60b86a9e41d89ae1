"""Measure one daemon, which unlike a pipeline does not exit at the end of its input.

The measured interval runs from the first byte sent to the last write of the output. It excludes
startup, shutdown, the delay in detecting completion, and waits for a flush timer.
"""

import itertools
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol

from daemons import Daemon
from dataset import Dataset
from errors import BenchmarkError
from jobs import Job
from outputs import Output
from process import Measurement, Process, Usage, get_cpu_seconds
from sender import TIMEOUT_SECONDS, make_certificate, make_log_directories, send_dataset

TICK_SECONDS = 0.01
IDLE_TICKS = 10  # A shorter pause counts as work, such as waiting for the broker.
IDLE_LOAD = 0.02
BUSY_POLL_TICKS = 200  # The interval for polling the output of a daemon that is never idle.
DRAIN_SECONDS = 120


class Sample(NamedTuple):
    wall: float
    cpu: float


class RunningDaemon(Protocol):
    name: str
    pid: int

    def check_running(self) -> None: ...


@contextmanager
def run_daemon(
    daemon: Daemon, job: Job, settings: dict[str, str], directory: Path
) -> Iterator[tuple[Process, int]]:
    """Yields the daemon once it is ready, and its port, which is 0 if it reads logs."""
    port = 0 if job.reads_logs else find_free_port()
    command = daemon.write_config(job, settings | {"PORT": str(port)}, directory)
    with Process(command, directory, daemon.env) as process:
        wait_until_ready(process, port)
        # The loader only warns when it cannot preload a library.
        if "libjemalloc" not in Path(f"/proc/{process.pid}/maps").read_text():
            raise BenchmarkError(f"{process.name} is running without jemalloc")
        yield process, port


def measure_daemon(
    daemon: Daemon, job: Job, dataset: Dataset, output: Output, directory: Path
) -> Measurement:
    settings = output.settings | make_certificate(directory) | make_log_directories(directory)
    with run_daemon(daemon, job, settings, directory) as (process, port):
        if job.reads_logs:
            dataset.copy_to_log(Path(settings["IN"]))
        wall, cpu = measure_transfer(process, port, job, dataset, output)
        process.send_signal(signal.SIGTERM)
        peak_bytes = process.wait_for_exit(TIMEOUT_SECONDS).peak_bytes
    return Measurement(wall, {process.name: Usage(cpu, peak_bytes)})


def measure_transfer(
    process: RunningDaemon, port: int, job: Job, dataset: Dataset, output: Output
) -> Sample:
    """Sends `dataset` to `port`, if any, and returns the wall and CPU seconds of the daemon."""
    start = _take_sample(process)
    if port:
        send_dataset(dataset, port, job.transport or "tcp")
    samples = _sample_until_complete(process, output)
    last_write = output.get_last_write_time()
    end = next((sample for sample in samples if sample.wall >= last_write), samples[-1])
    idle = _sum_idle_seconds([sample for sample in samples if sample.wall <= last_write])
    return Sample(max(last_write, samples[0].wall) - start.wall - idle, end.cpu - start.cpu)


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _is_listening(port: int) -> bool:
    # A probing connection would count against syslog-ng's limit of connections.
    return any(
        f":{port:04X} 00000000:0000 {state} " in Path("/proc/net", table).read_text()
        for table, state in [("tcp", "0A"), ("udp", "07")]
    )


def wait_until_ready(process: RunningDaemon, port: int) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while True:
        before = _take_sample(process)
        time.sleep(IDLE_TICKS * TICK_SECONDS)
        process.check_running()
        if (not port or _is_listening(port)) and _is_idle(before, _take_sample(process)):
            break
        if time.monotonic() > deadline:
            raise BenchmarkError(f"{process.name} is not ready after {TIMEOUT_SECONDS} s")


def _sample_until_complete(process: RunningDaemon, output: Output) -> list[Sample]:
    """Samples the CPU clock until the output is complete.

    Checking the output is expensive, so it waits until the daemon is idle or BUSY_POLL_TICKS pass.
    """
    deadline = time.monotonic() + DRAIN_SECONDS
    samples = [_take_sample(process)]
    while time.monotonic() < deadline:
        for _ in range(BUSY_POLL_TICKS // IDLE_TICKS):
            for _ in range(IDLE_TICKS):
                time.sleep(TICK_SECONDS)
                samples.append(_take_sample(process))
            if _is_idle(samples[-1 - IDLE_TICKS], samples[-1]):
                break
        process.check_running()
        if output.is_complete():
            return [*samples, _take_sample(process)]
    raise BenchmarkError(f"the output of {process.name} is incomplete after {DRAIN_SECONDS} s")


def _take_sample(process: RunningDaemon) -> Sample:
    return Sample(time.time(), get_cpu_seconds(process.pid))


def _is_idle(earlier: Sample, later: Sample) -> bool:
    return later.cpu - earlier.cpu < IDLE_LOAD * (later.wall - earlier.wall)


def _sum_idle_seconds(samples: list[Sample]) -> float:
    intervals = itertools.groupby(itertools.pairwise(samples), lambda tick: _is_idle(*tick))
    pauses = [
        sum(later.wall - earlier.wall for earlier, later in ticks)
        for idle, ticks in intervals
        if idle
    ]
    return sum(pause for pause in pauses if pause >= IDLE_TICKS * TICK_SECONDS)
