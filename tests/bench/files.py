#!/usr/bin/env python3
"""Measure the cost of reading gzip, and of following and replacing many idle files."""

import argparse
import os
import shutil
import statistics
from pathlib import Path

import script
from dataset import prepare_dataset
from delivery import quote_input_files
from errors import BenchmarkError
from jobs import JOBS
from memory import TMPFS
from shell import run_shell

GZIP_READERS = ["zcat in.gz | ev-cat -R", "ev-cat -R in.gz", "dir-tail in.gz --once"]
FOLLOW_COMMAND = "dir-tail 'logs/*' -q --positions pos"
IDLE_SECONDS = 30


def measure_gzip_readers(directory: Path, event_count: int, runs: int) -> None:
    dataset = prepare_dataset(directory, JOBS["w3"].format_line, JOBS["w3"].buckets, event_count)
    run_shell(f"cat {quote_input_files(dataset)} | gzip > in.gz", directory)
    for command in GZIP_READERS:
        if int(run_shell(f"{command} | wc -l", directory).stdout) != event_count:
            raise BenchmarkError(f"{command} did not write {event_count} records")
    seconds = [
        [run_shell(f"{command} > /dev/null", directory).cpu_seconds for command in GZIP_READERS]
        for _ in range(runs)
    ]
    for command, samples in zip(GZIP_READERS, zip(*seconds)):
        print(f"{command}: {statistics.median(samples):.2f} CPU-s", flush=True)


def replace_log_files(directory: Path, file_count: int, text: str) -> None:
    shutil.rmtree(directory / "logs", ignore_errors=True)
    (directory / "logs").mkdir()
    for index in range(file_count):
        path = directory / "logs" / f"{index}.log"
        path.write_text(f"{text} {index}\n")
        os.utime(path, (1e9, 1e9))


def measure_many_files(directory: Path, file_count: int) -> None:
    (directory / "pos").unlink(missing_ok=True)
    for text in "old", "new":
        replace_log_files(directory, file_count, text)
        restart = run_shell(f"{FOLLOW_COMMAND} --once | ev-cat --ack > /dev/null", directory)
    read_ticks = "awk '{ print $14 + $15 }' /proc/$!/stat"
    idle = run_shell(
        f"{FOLLOW_COMMAND} > /dev/null & sleep 5; {read_ticks}; sleep {IDLE_SECONDS};"
        f" {read_ticks}; kill $!; wait",
        directory,
    )
    first_ticks, last_ticks = map(int, idle.stdout.split())
    idle_share = (last_ticks - first_ticks) / os.sysconf("SC_CLK_TCK") / IDLE_SECONDS
    print(
        f"{file_count:,} files: {restart.cpu_seconds:.2f} CPU-s for a run after all were replaced;"
        f" {idle_share:.1%} of a core while idle",
        flush=True,
    )


def run_benchmark(options: argparse.Namespace) -> None:
    with script.create_scratch_directory(TMPFS) as directory:
        measure_gzip_readers(directory, options.events, options.runs)
        for file_count in 1000, 10_000:
            measure_many_files(directory, file_count)


if __name__ == "__main__":
    script.run_main(script.make_parser(__doc__, events=1_000_000, runs=5), run_benchmark)
