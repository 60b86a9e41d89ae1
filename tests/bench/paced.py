#!/usr/bin/env python3
"""Compare Runnel and its peers on traffic from many clients that each send one line at a time.

Each client first sends one line, which is not measured, and neither is its TLS handshake. CPU time
is user plus system time of all of an agent's processes, from then until the output is complete. A
ratio is Runnel's speed divided by that row's. Latency is from the sender's write until the event is
in the output file, or has been appended by the broker. Spools, disk queues, positions and logs are
in $TMPDIR, which should be on a disk.
"""

import argparse
import itertools
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import broker
import latency
import peer
import pipeline
import script
from daemons import DAEMONS, Daemon
from dataset import CLIENTS, Dataset, prepare_dataset
from errors import BenchmarkError
from jobs import Job
from memory import TMPFS, warm_memory
from outputs import DirectoryOutput, JsonLinesOutput, LinesOutput, Output, TopicOutput
from paced_jobs import PACED_JOBS
from process import Process, get_cpu_seconds
from sender import TIMEOUT_SECONDS, make_certificate, make_log_directories

SETTLE_SECONDS = 0.7
MAX_IDLE_LOAD = 0.03
ROW_FORMAT = "{:>8} {:<20} {:>9} {:>13} {:>7} {:>10} {:>9}  {}"

# Starts an agent with the given settings in a directory, and yields its processes and its port.
RunAgent = Callable[[dict[str, str], Path], AbstractContextManager[tuple[list[Process], int]]]


@dataclass(frozen=True)
class Result:
    cpu_seconds: list[float]  # by process
    latency: tuple[float, float] | None  # the median and the 99th percentile


@contextmanager
def run_runnel(
    text: str, settings: dict[str, str], directory: Path
) -> Iterator[tuple[list[Process], int]]:
    port_file = directory / "port"
    commands = pipeline.expand_stages(text, settings | {"PORT_FILE": str(port_file)})
    with pipeline.run_pipeline(commands, directory) as stages:
        yield stages, pipeline.wait_for_port(port_file, stages) if "@PORT_FILE@" in text else 0


@contextmanager
def run_daemon(
    daemon: Daemon, job: Job, settings: dict[str, str], directory: Path
) -> Iterator[tuple[list[Process], int]]:
    with peer.run_daemon(daemon, job, settings, directory) as (process, port):
        yield [process], port


@contextmanager
def open_clients(
    job: Job, dataset: Dataset, target: str, rate: int
) -> Iterator[Callable[[], list[float]]]:
    """Yields a function that sends `dataset`, and returns the send times."""
    arguments = [job.transport, target, job.client_count, rate]
    with subprocess.Popen(
        ["paced-sender", *map(str, itertools.chain(arguments, *dataset.files.items()))],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as sender:

        def read_response() -> str:
            if not sender.stdout or not (line := sender.stdout.readline()):
                raise BenchmarkError("paced-sender failed")
            return line

        def send_dataset() -> list[float]:
            print(file=sender.stdin, flush=True)
            return [float(word) for word in read_response().split()]

        read_response()
        yield send_dataset


def wait_until_idle(processes: list[Process]) -> list[float]:
    """Returns the CPU time of each process, once they have handled the first lines."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    previous_seconds = [get_cpu_seconds(process.pid) for process in processes]
    while time.monotonic() < deadline:
        time.sleep(SETTLE_SECONDS)
        seconds = [get_cpu_seconds(process.pid) for process in processes]
        if sum(seconds) - sum(previous_seconds) < MAX_IDLE_LOAD * SETTLE_SECONDS:
            return seconds
        previous_seconds = seconds
    raise BenchmarkError(f"{processes[0].name} is not idle after {TIMEOUT_SECONDS} s")


def wait_for_output(processes: list[Process], output: Output) -> list[float]:
    """Returns the total CPU time of each process once `output` is complete."""
    if processes[-1].name == "hdfs-bucket":  # It publishes at the end of its input.
        time.sleep(0.2)
        processes[0].send_signal(signal.SIGTERM)
        return [process.wait_for_exit(TIMEOUT_SECONDS).cpu_seconds for process in processes]
    deadline = time.monotonic() + peer.DRAIN_SECONDS
    while time.monotonic() < deadline:
        time.sleep(0.2)
        if output.is_complete():
            return [get_cpu_seconds(process.pid) for process in processes]
    raise BenchmarkError(f"the output is incomplete after {peer.DRAIN_SECONDS} s")


def measure_run(
    run_agent: RunAgent, job: Job, dataset: Dataset, rate: int, kafka: broker.Broker | None
) -> Result:
    with ExitStack() as stack:
        directory = stack.enter_context(script.create_scratch_directory(TMPFS))
        disk_directory = stack.enter_context(script.create_scratch_directory(None))
        path = directory / "stdout"
        path.touch()
        output: Output
        if kafka:
            output = stack.enter_context(kafka.create_dataset_topic(dataset))
        elif job.buckets:
            output = DirectoryOutput(directory / "out", dataset)
        else:
            output = (LinesOutput if job.sink == "lines" else JsonLinesOutput)(path, dataset)
        settings = make_certificate(directory) | make_log_directories(disk_directory)
        settings |= output.settings
        stack.enter_context(warm_memory(3 * dataset.size))
        with run_agent(settings, directory) as (processes, port):
            with open_clients(job, dataset, str(port or settings["IN"]), rate) as send_dataset:
                start = wait_until_idle(processes)
                with latency.watch_file_growth(path) as growth:
                    send_times = send_dataset()
                    end = wait_for_output(processes, output)
        output.check_events()
        percentiles = None
        if isinstance(output, TopicOutput):
            percentiles = latency.compute_percentiles(dataset, send_times, output.list_arrivals())
        elif not job.buckets:
            arrivals = growth.list_arrivals(path)
            percentiles = latency.compute_percentiles(dataset, send_times, arrivals)
    return Result([later - earlier for earlier, later in zip(start, end)], percentiles)


def print_rows(rate: int, event_count: int, results: dict[str, list[Result]]) -> None:
    costs = {
        agent: sorted(sum(run.cpu_seconds) / event_count * 1e6 for run in runs)
        for agent, runs in results.items()
    }
    for agent, runs in results.items():
        cost = median(costs[agent])
        latencies = zip(*(run.latency for run in runs if run.latency))
        stage_costs = zip(*(run.cpu_seconds for run in runs))
        row = ROW_FORMAT.format(
            f"{rate:,}",
            agent,
            f"{cost:.2f}",
            f"{costs[agent][0]:.2f}..{costs[agent][-1]:.2f}",
            f"{cost / median(costs['runnel']):.2f}x" if "runnel" in costs else "",
            *([f"{median(seconds) * 1000:.1f}" for seconds in latencies] or ["", ""]),
            " + ".join(f"{median(seconds) / event_count * 1e6:.2f}" for seconds in stage_costs),
        )
        print(row, flush=True)


def run_job(job: Job, agents: dict[str, RunAgent], options: argparse.Namespace) -> None:
    columns = ["events/s", "", "CPU µs", "best..worst", "ratio", "median ms", "99% ms", "by stage"]
    print(f"\n{job.summary}\n{ROW_FORMAT.format(*columns)}", flush=True)
    with ExitStack() as stack:
        data_directory = stack.enter_context(script.create_scratch_directory(None))
        kafka = None
        for rate in options.rates:
            count = (rate * options.seconds + job.client_count) // len(CLIENTS) * len(CLIENTS)
            dataset = prepare_dataset(data_directory, job.format_line, job.buckets, count)
            if job.sink == "kafka" and not kafka:
                directory = stack.enter_context(script.create_scratch_directory(TMPFS))
                kafka = stack.enter_context(
                    broker.Broker(directory, has_append_times=True).run_broker(warm_up=dataset)
                )
            results: dict[str, list[Result]] = {agent: [] for agent in agents}
            for _, agent in itertools.product(range(options.runs), agents):
                results[agent].append(measure_run(agents[agent], job, dataset, rate, kafka))
            print_rows(rate, count - job.client_count, results)


def run_benchmark(options: argparse.Namespace) -> None:
    daemons = [DAEMONS[agent]() for agent in options.agents if agent in DAEMONS]
    print("; ".join(f"{daemon.name} {daemon.version}" for daemon in daemons), file=sys.stderr)
    for job in (PACED_JOBS[name] for name in options.jobs):
        agents: dict[str, RunAgent] = {
            label: partial(run_runnel, text)
            for label, text in job.pipelines.items()
            if ("no-linger" if "--linger 0" in text else "runnel") in options.agents
        }
        for daemon in daemons:
            if daemon.has_config(job):
                agents[daemon.name] = partial(run_daemon, daemon, job)
        run_job(job, agents, options)


if __name__ == "__main__":
    parser = script.make_parser(__doc__, events=None, runs=3)
    script.add_subset_option(parser, "--jobs", list(PACED_JOBS))
    script.add_subset_option(parser, "--agents", ["runnel", "no-linger", *DAEMONS])
    parser.add_argument(
        "--rates",
        type=lambda text: [int(word) for word in text.split(",")],
        default=[3000, 15_000, 40_000],
        metavar="A,B",
        help="events per second (default: 3000,15000,40000)",
    )
    parser.add_argument(
        "--seconds", type=int, default=4, metavar="N", help="of each run (default: %(default)s)"
    )
    script.run_main(parser, run_benchmark)
