#!/usr/bin/env python3
"""Run the same jobs through Runnel and its peers, check each output, and compare them.

CPU time is user plus system time of all of an agent's processes, without the sender and the
broker. Memory is the sum of their peak RSS. A ratio is Runnel's speed divided by that row's.
Flume runs once, since it takes minutes. The floor is a baseline that only copies the events, so
its output is not checked.

The daemons are unpacked from Debian's packages into $RUNNEL_TEST_CACHE (by default runnel-tests
in the XDG cache directory); nothing is installed. Kafka and Flume need kcat, Java and Maven.
"""

import argparse
import shutil
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import broker
import flume
import peer
import pipeline
import report
import script
from daemons import DAEMONS, Daemon
from dataset import Dataset, prepare_dataset
from errors import BenchmarkError, capture_output, require_program
from jobs import JOBS, Job
from memory import TMPFS, warm_memory
from outputs import DirectoryOutput, JsonLinesOutput, LinesOutput, Output, TopicOutput
from process import Measurement
from script import create_scratch_directory, format_error

AGENTS = ["runnel", *DAEMONS, "mawk", "kcat", "flume", "floor"]

MeasureAgent = Callable[[Dataset, Output, Path], Measurement]


def log_progress(message: str) -> None:
    print(message, file=sys.stderr)


def select_agents(job: Job, agents: list[str], daemons: list[Daemon]) -> dict[str, MeasureAgent]:
    measure_by_agent: dict[str, MeasureAgent] = {
        label: partial(pipeline.measure_pipeline, text, job.transport)
        for label, text in (job.pipelines | job.peer_pipelines).items()
    }
    for daemon in daemons:
        if daemon.has_config(job):
            measure_by_agent[daemon.name] = partial(peer.measure_daemon, daemon, job)
    if job.has_flume:
        measure_by_agent["flume"] = partial(flume.measure_flume, job)
    measure_by_agent["floor"] = partial(pipeline.measure_pipeline, job.floor, None)
    return {
        label: measure_agent
        for label, measure_agent in measure_by_agent.items()
        if label.startswith(tuple(agents))
    }


def run_agent(
    agent: str,
    measure_agent: MeasureAgent,
    dataset: Dataset,
    kafka: broker.Broker | TopicOutput | None,
) -> Measurement:
    """`kafka` is a broker to write to, or a topic to read."""
    with ExitStack() as stack:
        directory = stack.enter_context(create_scratch_directory(TMPFS))
        output: Output
        if isinstance(kafka, TopicOutput):
            output = LinesOutput(directory / "stdout", dataset)
            output.settings |= kafka.settings
        elif kafka:
            output = stack.enter_context(kafka.create_dataset_topic(dataset))
        elif dataset.by_directory:
            output = DirectoryOutput(directory / "out", dataset)
            if agent.startswith("mawk"):
                output.make_directories()
        else:
            output = JsonLinesOutput(directory / "stdout", dataset)
        stack.enter_context(warm_memory(3 * dataset.size))
        measurement = measure_agent(dataset, output, directory)
        if agent != "floor":
            output.check_events()
    return measurement


def run_job(
    name: str, measure_by_agent: dict[str, MeasureAgent], options: argparse.Namespace
) -> dict[str, list[Measurement] | None]:
    job = JOBS[name]
    results: dict[str, list[Measurement] | None] = {agent: [] for agent in measure_by_agent}
    with ExitStack() as stack:
        log_progress(f"{name}: preparing")
        data_directory = options.keep_data or stack.enter_context(create_scratch_directory(None))
        dataset = prepare_dataset(data_directory, job.format_line, job.buckets, options.events)
        # The factor of 3 allows for staged files in addition to published ones, or for headers.
        if shutil.disk_usage(TMPFS).free < 3 * dataset.size:
            raise BenchmarkError(
                f"{name} needs {3 * dataset.size >> 20} MiB in {TMPFS}; lower --events"
            )
        kafka: broker.Broker | TopicOutput | None = None
        if job.sink == "kafka" or job.reads_kafka:
            work_directory = stack.enter_context(create_scratch_directory(TMPFS))
            kafka = stack.enter_context(broker.Broker(work_directory).run_broker(warm_up=dataset))
            if job.reads_kafka:
                kafka = stack.enter_context(kafka.create_dataset_topic(dataset))
                kafka.fill_with_kcat()
        # Interleave the agents, so that a temporary slowdown of the machine affects all of them.
        for number in range(1, options.runs + 1):
            for agent, runs in results.items():
                if runs is None or (runs and agent == "flume"):
                    continue
                try:
                    runs.append(run_agent(agent, measure_by_agent[agent], dataset, kafka))
                    log_progress(
                        f"{name}: {agent}, run {number}:"
                        f" {runs[-1].total_usage.cpu_seconds:.2f} CPU-s"
                    )
                except BenchmarkError as error:
                    log_progress(f"{name}: {agent}, run {number} FAILED: {format_error(error)}")
                    results[agent] = None
    return results


def run_benchmark(options: argparse.Namespace) -> None:
    daemons = [DAEMONS[agent]() for agent in options.agents if agent in DAEMONS]
    measure_by_agent = {
        job: select_agents(JOBS[job], options.agents, daemons) for job in options.jobs
    }
    versions = [f"{daemon.name} {daemon.version} with jemalloc" for daemon in daemons]
    if "runnel" in options.agents:
        versions.insert(0, capture_output(options.bin / "pp-listen", "--version").splitlines()[0])
    if "flume" in options.agents:
        versions.append(flume.VERSION)
    if any(JOBS[job].sink == "kafka" or JOBS[job].reads_kafka for job in options.jobs):
        require_program("kcat", "kcat")
        versions.append(f"Kafka {broker.get_kafka_version()}")
    print("; ".join(versions), flush=True)
    passed = True
    for job in options.jobs:
        results = run_job(job, measure_by_agent[job], options)
        print(
            f"\n{job}: {JOBS[job].summary}\n{report.format_table(options.events, results)}",
            flush=True,
        )
        passed = passed and all(results.values())
    if not passed:
        raise BenchmarkError("some runs failed")


if __name__ == "__main__":
    parser = script.make_parser(__doc__, events=2_000_000, runs=3)
    script.add_subset_option(parser, "--jobs", list(JOBS))
    script.add_subset_option(parser, "--agents", AGENTS)
    parser.add_argument(
        "--keep-data",
        type=Path,
        metavar="DIR",
        help="cache the generated input in DIR",
    )
    script.run_main(parser, run_benchmark)
