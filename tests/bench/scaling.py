#!/usr/bin/env python3
"""Measure how cost scales with connections, writes, open buckets, partitions and group members.

Each case runs on --events events and on a tenth of them. Growth is the CPU time of the large run
divided by ten times that of the small run.
"""

import argparse
import itertools
import os
import resource
import shlex
import signal
import socket
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import broker
import events
import pipeline
import script
from errors import BenchmarkError
from memory import TMPFS
from records import write_records
from shell import run_shell

LINES_PER_WRITE = 200
KEY_FLAGS = "-k '%{remote_port}'"
GROUP_JOIN_SECONDS = 6

# A case returns the CPU seconds for the `count` events in a directory.
Case = Callable[[Path, int], float]


def measure_listener(
    command: str,
    directory: Path,
    count: int,
    connections: int,
    lines_per_write: int = LINES_PER_WRITE,
) -> float:
    """Sends the file `lines` round-robin over the connections, and returns the CPU seconds."""
    port_file = directory / "port"
    port_file.unlink(missing_ok=True)
    arguments = [*shlex.split(command), "0", "--port-file", "port", "--count", str(count)]
    with pipeline.run_pipeline([arguments, ["dd", "bs=128K", "of=/dev/null"]], directory) as stages:
        address = ("127.0.0.1", pipeline.wait_for_port(port_file, stages))
        with ExitStack() as stack, (directory / "lines").open("rb") as lines:
            clients = [
                stack.enter_context(socket.create_connection(address)) for _ in range(connections)
            ]
            for client in clients:
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for client in itertools.cycle(clients):
                if not (block := b"".join(itertools.islice(lines, lines_per_write))):
                    break
                client.sendall(block)
        return stages[0].wait_for_exit(600).cpu_seconds


def measure_pipe_writes(command: str, lines_per_write: int, directory: Path, count: int) -> float:
    fifo = directory / "fifo"
    fifo.unlink(missing_ok=True)
    os.mkfifo(fifo)
    run_shell("rm -rf out", directory)
    stage = ["sh", "-c", f"exec {command} < fifo > /dev/null"]
    with pipeline.run_pipeline([stage], directory) as (process,):
        with fifo.open("wb", buffering=0) as pipe, (directory / "records").open("rb") as records:
            while block := b"".join(itertools.islice(records, lines_per_write)):
                pipe.write(block)
        return process.wait_for_exit(600).cpu_seconds


def count_published_lines(root: str, directory: Path) -> int:
    """Returns the number of lines in the published files under `root`."""
    published = f"find {root} -name '[_.]*' -prune -o -type f -exec cat {{}} +"
    return int(run_shell(f"{published} | wc -l", directory).stdout)


def measure_open_buckets(bucket_count: int, directory: Path, count: int) -> float:
    generator = events.RandomFields()
    with (directory / "records").open("rb") as records, (directory / "spread").open("wb") as spread:
        for line in records:
            spread.write(
                b'{"headers":{"app":"a%d",%s' % (generator.draw_int(bucket_count), line[12:])
            )
    run_shell("rm -rf out", directory)
    seconds = run_shell("hdfs-bucket 'out/%{app}' < spread", directory).cpu_seconds
    if count_published_lines("out", directory) != count:
        raise BenchmarkError(f"the buckets do not contain exactly {count} events")
    return seconds


def measure_kafka_partitions(
    kafka: broker.Broker,
    partitions: int,
    is_reading: bool,
    put_flags: str,
    directory: Path,
    count: int,
) -> float:
    with kafka.create_topic(partitions) as topic_flags:
        put_result = run_shell(
            f"kafka-put {topic_flags} {put_flags} --rejects rejects < records", directory
        )
        get_result = run_shell(f"kafka-get {topic_flags} -e > got", directory)
    if int(run_shell("wc -l < got; rm got", directory).stdout) != count:
        raise BenchmarkError(f"the topic does not contain exactly {count} events")
    return (get_result if is_reading else put_result).cpu_seconds


def measure_consumer_group(
    kafka: broker.Broker, member_count: int, directory: Path, count: int
) -> float:
    """Runs w2 from Kafka.

    The members join before any event is produced. Otherwise one member could consume the whole
    topic before the first rebalance.
    """
    with kafka.create_topic(8) as topic_flags, ExitStack() as stack:
        run_shell("rm -rf out member-*; mkdir out", directory)
        member = pipeline.parse_stages(
            f"kafka-get {topic_flags} -G {topic_flags.split()[-1]} | tag-origin | ts-extract"
            " --json ts | hdfs-bucket ../out/%F --roll-interval 2s"
        )
        member_directories = [directory / f"member-{number}" for number in range(member_count)]
        stages = []
        for member_directory in member_directories:
            member_directory.mkdir()
            stages += stack.enter_context(pipeline.run_pipeline(member, member_directory))
        time.sleep(GROUP_JOIN_SECONDS)
        run_shell(f"kafka-put {topic_flags} {KEY_FLAGS} --rejects rejects < records", directory)
        deadline = time.monotonic() + 120
        while count_published_lines("out", directory) < count and time.monotonic() < deadline:
            time.sleep(1)
        for stage in stages:
            stage.send_signal(signal.SIGTERM)
        seconds = sum(stage.wait_for_exit(60).cpu_seconds for stage in stages)
    if not all(
        (member_directory / "stdout").read_text() for member_directory in member_directories
    ):
        raise BenchmarkError(f"not all of {member_count} members published events")
    day_program = """'{ print strftime("%F", substr($0, length($0) - 13, 10), 1), $0 }'"""
    expected = run_shell(f"mawk {day_program} lines | sort | cksum", directory).stdout
    actual = run_shell(
        """mawk '{ print substr(FILENAME, 5, 10), $0 }' out/2*/* | sort | cksum""", directory
    )
    if actual.stdout != expected:
        raise BenchmarkError(
            f"{member_count} members did not publish each event once in its bucket"
        )
    return seconds


def build_cases(kafka: broker.Broker) -> dict[str, dict[str, Case]]:
    """Returns the cases by family. The first case of each family is its baseline."""
    families: dict[str, dict[str, Case]] = {
        "pp-listen": {
            f"{number:,} connection(s), {size} line(s) per write": partial(
                measure_listener, "pp-listen", connections=number, lines_per_write=size
            )
            for number, size in ((8, 200), (1, 200), (5000, 20), (1, 1), (5000, 1))
        },
        "hdfs-bucket": {
            f"{number:,} open bucket(s)": partial(measure_open_buckets, number)
            for number in (10, 1, 5000)
        },
        "group": {
            f"{number} member(s)": partial(measure_consumer_group, kafka, number)
            for number in (1, 2, 8)
        },
    }
    for name, is_reading, flags in (
        ("kafka-put", False, ""),
        ("kafka-put -k", False, KEY_FLAGS),
        ("kafka-get", True, KEY_FLAGS),
    ):
        families[name] = {
            f"{number:,} partition(s)": partial(
                measure_kafka_partitions, kafka, number, is_reading, flags
            )
            for number in (4, 1, 1000)
        }
    for command in "tag-origin", "ts-extract --json ts", "hdfs-bucket out/%F", "ev-top":
        families[f"{command} <"] = {
            f"{size} record(s) per write": partial(measure_pipe_writes, command, size)
            for size in (LINES_PER_WRITE, 1)
        }
    return families


def run_benchmark(options: argparse.Namespace) -> None:
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    print(f"{'':<64} {'ns/event':>9} {'vs baseline':>11} {'growth':>7}")
    with (
        script.create_scratch_directory(TMPFS) as work_directory,
        broker.Broker(work_directory).run_broker() as kafka,
    ):
        sizes = {
            work_directory / "all": options.events,
            work_directory / "tenth": options.events // 10,
        }
        for directory, count in sizes.items():
            directory.mkdir()
            write_records(directory, count)
        for family, family_cases in build_cases(kafka).items():
            baseline = None
            for name, case in family_cases.items() if options.only in family else ():
                large, small = (
                    statistics.median(case(*size) for _ in range(options.runs))
                    for size in sizes.items()
                )
                baseline = baseline or large
                print(
                    f"{f'{family} {name}':<64} {large / options.events * 1e9:>9,.0f}"
                    f" {large / baseline:>11.1f} {large / small / 10:>7.1f}",
                    flush=True,
                )


if __name__ == "__main__":
    parser = script.make_parser(__doc__, events=1_000_000, runs=1)
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="run only the families whose name contains TEXT"
    )
    script.run_main(parser, run_benchmark)
