#!/usr/bin/env python3
"""Measure the fixed costs of a pipeline: startup time, memory, idle CPU and latency.

The latency test sends --events events at 10,000 per second, with and without --linger, and then
single events.
"""

import argparse
import os
import signal
import socket
import statistics
import time
from pathlib import Path

import broker
import hdfs
import pipeline
import scaling
import script
from errors import BenchmarkError
from jobs import expand_template
from memory import TMPFS
from process import get_cpu_seconds
from records import write_records

FILTERS = [
    "ev-cat",
    "tag-origin",
    "ts-extract --json ts",
    "ev-check --json",
    "ev-grep ts",
    "ev-edit --set a=b",
    "ev-route --to cat",
]
PIPELINES = [
    "pp-listen 0 --port-file port | tag-origin | ev-spool spool | kafka-put @AT@",
    "kafka-get @AT@ -G lake | ts-extract --json ts | hdfs-bucket out/%F",
    "kafka-get @AT@ -G hdfs | ts-extract --json ts | @HDFS@/out/%F",
    "dir-tail lines --positions pos | ts-extract --json ts | hdfs-bucket out/%F",
]
BURST_EVENT_COUNT = 500_000
RATE = 10_000
LONE_RATE = 50
DRAIN_SECONDS = 8
IDLE_SECONDS = 10


def measure_startup(command: str, runs: int) -> float:
    """Returns the median milliseconds from spawn to exit, with empty input."""
    arguments = command.split()
    seconds = []
    for _ in range(20 * runs):
        started = time.perf_counter()
        os.waitpid(
            os.posix_spawnp(
                arguments[0],
                arguments,
                os.environ,
                file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
            ),
            0,
        )
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds) * 1000


def measure_filters(directory: Path, runs: int) -> None:
    print(f"{'':<24} {'start-up ms':>12} {'peak MiB':>9}")
    for command in FILTERS:
        stages = pipeline.parse_stages(f"cat records | {command} | ev-cat -r | wc -l")
        with pipeline.run_pipeline(stages, directory) as processes:
            peak = [stage.wait_for_exit(60) for stage in processes][1].peak_bytes
        print(f"{command:<24} {measure_startup(command, runs):>12.1f} {peak / 2**20:>9.1f}")


def measure_pipelines(directory: Path, settings: dict[str, str]) -> None:
    """Prints each pipeline's peak memory and idle CPU, after BURST_EVENT_COUNT events."""
    print(f"\n{'peak MiB':>8} {'idle CPU %':>11}")
    for text in PIPELINES:
        stages = pipeline.parse_stages(expand_template(text, settings))
        with pipeline.run_pipeline(stages, directory) as processes:
            if "pp-listen" in text:
                port = pipeline.wait_for_port(directory / "port", processes)
                with socket.create_connection(("127.0.0.1", port)) as client:
                    client.sendall((directory / "lines").read_bytes())
            time.sleep(DRAIN_SECONDS)
            before = sum(get_cpu_seconds(stage.pid) for stage in processes)
            time.sleep(IDLE_SECONDS)
            idle = sum(get_cpu_seconds(stage.pid) for stage in processes) - before
            for stage in processes:
                stage.send_signal(signal.SIGTERM)
            peak = sum(stage.wait_for_exit(60).peak_bytes for stage in processes)
        print(f"{peak / 2**20:>8.1f} {idle / IDLE_SECONDS * 100:>11.3f}  {text}", flush=True)


def measure_latency(directory: Path, rate: int, count: int, flags: str = "") -> None:
    """Prints the latency percentiles for `count` events at `rate` per second.

    One process sends, receives and busy-waits, so that its own wakeup latency is excluded.
    """
    (directory / "port").unlink()
    os.mkfifo(directory / "fifo")
    output = os.open(directory / "fifo", os.O_RDONLY | os.O_NONBLOCK)
    stages = pipeline.parse_stages(
        f"pp-listen 0 --port-file port {flags} | tag-origin"
        " | sh -c 'exec ts-extract --json ts -r > fifo'"
    )
    sent: list[float] = []
    delays: list[float] = []
    with pipeline.run_pipeline(stages, directory) as processes:
        port = pipeline.wait_for_port(directory / "port", processes)
        with socket.create_connection(("127.0.0.1", port)) as client:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            started = time.perf_counter()
            while len(delays) < count:
                now = time.perf_counter()
                if now > started + count / rate + 10:
                    raise BenchmarkError(f"timed out after {len(delays)} of {count} events")
                if len(sent) < min(count, (now - started) * rate):
                    sent.append(now)
                    client.sendall(b'{"ts":1772323200000}\n')
                try:
                    received_count = os.read(output, 1 << 16).count(b"\n")
                except BlockingIOError:
                    continue
                now = time.perf_counter()
                delays += [
                    now - send_time
                    for send_time in sent[len(delays):len(delays) + received_count]
                ]
        processes[0].send_signal(signal.SIGTERM)
        cpu = sum(stage.wait_for_exit(60).cpu_seconds for stage in processes)
    os.close(output)
    (directory / "fifo").unlink()
    percentiles = [quantile * 1000 for quantile in statistics.quantiles(delays, n=100)]
    print(
        f"\n{rate:,} events a second through pp-listen {flags} | tag-origin | ts-extract: median"
        f" {percentiles[49]:.2f} ms, 99th percentile {percentiles[98]:.2f} ms,"
        f" worst {max(delays) * 1000:.2f} ms; {cpu / count * 1e6:.0f} µs of CPU each"
    )


def run_benchmark(options: argparse.Namespace) -> None:
    with script.create_scratch_directory(TMPFS) as work_directory:
        directory = work_directory / "data"
        directory.mkdir()
        write_records(directory, BURST_EVENT_COUNT)
        measure_filters(directory, options.runs)
        with (
            broker.Broker(work_directory).run_broker() as kafka,
            kafka.create_topic() as topic_flags,
            hdfs.run_hdfs(directory) as sink,
        ):
            measure_pipelines(directory, {"AT": topic_flags, "HDFS": sink})
            hdfs.check_line_count(directory, "out", BURST_EVENT_COUNT)
        if scaling.count_published_lines("out", directory) != 2 * BURST_EVENT_COUNT:
            raise BenchmarkError(f"the local buckets do not contain {2 * BURST_EVENT_COUNT} events")
        measure_latency(directory, RATE, options.events)
        measure_latency(directory, RATE, options.events, "--linger 0")
        measure_latency(directory, LONE_RATE, 5 * LONE_RATE)


if __name__ == "__main__":
    script.run_main(script.make_parser(__doc__, events=100_000, runs=5), run_benchmark)
