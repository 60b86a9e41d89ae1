#!/usr/bin/env python3
"""Measure the cost of acks, the spool's throughput, and its memory under a large backlog."""

import argparse
import json
import statistics
from pathlib import Path

import broker
import script
from dataset import Dataset, prepare_dataset
from errors import BenchmarkError
from jobs import JOBS
from memory import TMPFS, warm_memory
from outputs import DirectoryOutput
from script import create_scratch_directory
from shell import run_shell

SINK_STAGES = "ts-extract --json ts | hdfs-bucket out/%Y-%m-%d > /dev/null"


def quote_input_files(dataset: Dataset) -> str:
    return " ".join(f"'{path.resolve()}'" for path in dataset.files.values())


def compare_ack_cost(source: str, checkpoint_flags: str, dataset: Dataset, runs: int) -> None:
    seconds: dict[str, list[float]] = {"": [], checkpoint_flags: []}
    for number in range(runs):
        for flags, samples in sorted(seconds.items(), reverse=number % 2 == 1):
            with create_scratch_directory(TMPFS) as directory, warm_memory(2 * dataset.size):
                output = DirectoryOutput(directory / "out", dataset)
                command = f"{source} {flags.replace('@RUN@', str(number))} | {SINK_STAGES}"
                samples.append(run_shell(command, directory).cpu_seconds)
                output.check_events()
    without_acks, with_acks = (statistics.median(samples) for samples in seconds.values())
    # The two runs of a pair are adjacent, so a slow period of the machine affects both.
    ratios = [after / before for before, after in zip(*seconds.values())]
    margin = 2 * statistics.stdev(ratios) / runs**0.5 if runs > 1 else float("nan")
    print(
        f"{source.split()[0]} | ts-extract | hdfs-bucket: {dataset.count / without_acks:,.0f}"
        f" events/CPU-s without acks, {dataset.count / with_acks:,.0f} with; "
        f"acks cost {statistics.geometric_mean(ratios) - 1:.1%} +- {margin:.1%}",
        flush=True,
    )


def measure_ack_cost(dataset: Dataset, runs: int) -> None:
    compare_ack_cost(
        f"dir-tail --once {quote_input_files(dataset)}", "--positions pos", dataset, runs
    )
    with (
        create_scratch_directory(TMPFS) as work_directory,
        broker.Broker(work_directory).run_broker(warm_up=dataset) as kafka,
        kafka.create_dataset_topic(dataset) as topic,
    ):
        topic_flags = f"-b {topic.settings['BROKER']} -t {topic.settings['TOPIC']}"
        run_shell(
            f"cat {quote_input_files(dataset)} | kafka-put -R {topic_flags} --rejects rejects",
            work_directory,
        )
        compare_ack_cost(f"kafka-get {topic_flags} -e", "-G group@RUN@", dataset, runs)


def measure_spool_throughput(records: Path, count: int, disk: Path, runs: int) -> None:
    cpu, wall, floor = [], [], []
    for _ in range(runs):
        with create_scratch_directory(disk) as directory, warm_memory(2 * records.stat().st_size):
            result = run_shell(
                f"cat '{records}' | /usr/bin/time -f '%U %S' -o time ev-spool spool"
                " | ev-cat --ack -r | wc -l",
                directory,
            )
            if int(result.stdout) != count:
                raise BenchmarkError(f"the spool passed {result.stdout.strip()} of {count} events")
            cpu.append(sum(map(float, (directory / "time").read_text().split())))
            wall.append(result.wall_seconds)
            floor.append(
                run_shell(f"dd if='{records}' of=copy bs=1M conv=fdatasync", directory).wall_seconds
            )
    rates = [count / statistics.median(seconds) for seconds in (cpu, wall, floor)]
    print(
        "ev-spool, in and out: {:,.0f} events/CPU-s, {:,.0f} events/s; "
        "dd conv=fdatasync of the same bytes: {:,.0f} events/s".format(*rates),
        flush=True,
    )


def measure_spool_memory(records: Path, disk: Path, gigabytes: int) -> None:
    for copies in 1, -(-(gigabytes << 30) // records.stat().st_size):
        with create_scratch_directory(disk) as directory:
            spool_command = "/usr/bin/time -f %M -a -o peak ev-spool spool -q --max-size 1T"
            # The reader starts only after all input is in the spool.
            result = run_shell(
                f"mkfifo stored; {{ for _ in $(seq {copies}); do cat '{records}'; done;"
                f" ev-spool spool --status > stored; }} | {spool_command}"
                " | { cat stored > status; ev-cat --ack -r | wc -l; }",
                directory,
            )
            backlog_bytes = json.loads((directory / "status").read_text())["bytes"]
            print(
                f"ev-spool with a backlog of {backlog_bytes / 2**30:.1f} GiB"
                f" ({int(result.stdout):,} events), "
                f"filled and drained: peak {int((directory / 'peak').read_text()) / 1024:.1f} MiB",
                flush=True,
            )


def run_benchmark(options: argparse.Namespace) -> None:
    with create_scratch_directory(TMPFS) as directory:
        json_events, syslog_events = (
            prepare_dataset(
                options.keep_data or directory, job.format_line, job.buckets, options.events
            )
            for job in (JOBS["w2"], JOBS["w4"])
        )
        measure_ack_cost(json_events, options.runs)
        run_shell(f"ev-cat -R {quote_input_files(syslog_events)} > records", directory)
        measure_spool_throughput(directory / "records", options.events, options.disk, options.runs)
        measure_spool_memory(directory / "records", options.disk, options.backlog)


if __name__ == "__main__":
    parser = script.make_parser(__doc__, events=2_000_000, runs=5)
    parser.add_argument("--backlog", type=int, default=10, metavar="GIB")
    parser.add_argument(
        "--disk",
        type=Path,
        default=Path("/var/tmp"),
        metavar="DIR",
        help="parent directory of the spool (default: %(default)s)",
    )
    parser.add_argument("--keep-data", type=Path, metavar="DIR")
    script.run_main(parser, run_benchmark)
