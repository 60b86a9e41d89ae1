#!/usr/bin/env python3
"""Measure ts-extract on each timestamp format, and hdfs-bucket with each codec and on HDFS."""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import events
import hdfs
import script
from errors import BenchmarkError
from memory import TMPFS, warm_memory
from shell import ShellResult, run_shell

CLOSE_DELAY_PROPERTY = "dfs.client.block.write.locateFollowingBlock.initial.delay.ms"

TimeFormatter = Callable[[int], str]


def make_time_formatter(pattern: str) -> TimeFormatter:
    return lambda millis: events.format_utc_time(pattern, millis)


def format_chinese_time(millis: int) -> str:
    clock = time.gmtime(millis // 1000)
    day_period = "上午" if clock.tm_hour < 12 else "下午"
    return time.strftime(f"%Y年%-m月%-d日 {day_period}%-I:%M:%S", clock)


TEXT_TEMPLATE = "app-{host} [{time}] INFO {message}"
JSON_TEMPLATE = '{{"host":"app-{host}","msg":"{message}","ts":{time}}}'
format_iso_time = make_time_formatter("%FT%TZ")
# Each case has a name, a line template, a timestamp formatter, and the flags for ts-extract.
TIMESTAMP_CASES: list[tuple[str, str, TimeFormatter, str]] = [
    (
        "numbers",
        TEXT_TEMPLATE,
        make_time_formatter("%F %T,000"),
        "--format 'yyyy-MM-dd HH:mm:ss,SSS'",
    ),
    (
        "month name, offset",
        TEXT_TEMPLATE,
        make_time_formatter("%d/%b/%Y:%T +0000"),
        "--format '%d/%b/%Y:%T %z'",
    ),
    ("no year", TEXT_TEMPLATE, make_time_formatter("%b %e %T"), "--format 'MMM d HH:mm:ss'"),
    (
        "weekday, zone name",
        TEXT_TEMPLATE,
        make_time_formatter("%a %b %d %T WET %Y"),
        "--format 'EEE MMM dd HH:mm:ss z yyyy' --tz Europe/Lisbon",
    ),
    ("Chinese, 12 hours", TEXT_TEMPLATE, format_chinese_time, "--format 'yyyy年M月d日 ah:mm:ss'"),
    ("epoch by regex", TEXT_TEMPLATE, lambda millis: str(millis // 1000), r"--regex '\[(\d+)\]'"),
    ("JSON, epoch", JSON_TEMPLATE, lambda millis: str(millis // 1000), "--json ts"),
    ("JSON, ISO 8601", JSON_TEMPLATE, lambda millis: f'"{format_iso_time(millis)}"', "--json ts"),
    ("no options, text", TEXT_TEMPLATE, make_time_formatter("%F %T,000"), ""),
    ("no options, JSON", JSON_TEMPLATE, lambda millis: f'"{format_iso_time(millis)}"', ""),
]


def write_records(path: Path, template: str, format_time: TimeFormatter, count: int) -> int:
    """Writes `count` records to `path`, and returns the sum of their timestamps in milliseconds."""

    def format_line(generator: events.RandomFields, millis: int) -> str:
        message = generator.draw_phrase(70, 150).replace('"', "")
        return template.format(
            host=generator.draw_int(500), time=format_time(millis), message=message
        )

    total = 0
    with path.with_name("lines").open("wb") as file:
        for millis, text in events.generate_events(format_line, count):
            total += millis - millis % 1000
            file.write(text + b"\n")
    run_shell(f"ev-cat -R lines > {path.name}; rm lines", path.parent)
    return total


def print_row(name: str, count: int, runs: list[ShellResult], suffix: str = "") -> None:
    cpu = statistics.median(result.cpu_seconds for result in runs)
    wall = statistics.median(result.wall_seconds for result in runs)
    print(f"{name:<22} {count / cpu:>13,.0f} {count / wall:>13,.0f}  {suffix}".rstrip(), flush=True)


def measure_timestamp_formats(directory: Path, count: int, runs: int) -> None:
    commands = {}
    for number, (name, template, format_time, flags) in enumerate(TIMESTAMP_CASES):
        total = write_records(directory / f"kind-{number}", template, format_time, count)
        commands[name] = f"ts-extract --strict --now 2026-03-05 {flags} < kind-{number}"
        output_lines = run_shell(commands[name], directory).stdout.splitlines()
        if sum(int(json.loads(item)["headers"]["timestamp"]) for item in output_lines) != total:
            raise BenchmarkError(f"{name}: the extracted timestamps differ from the input")
    # Interleave the cases, so that a temporary slowdown of the machine affects all of them.
    iterations = [
        [run_shell(f"{item} > /dev/null", directory) for item in commands.values()]
        for _ in range(runs)
    ]
    for name, results in zip(commands, zip(*iterations)):
        print_row(name, count, list(results))
    run_shell(f"{commands['numbers']} > records; rm kind-*", directory)


def measure_codecs(directory: Path, count: int, runs: int) -> None:
    expected = run_shell("ev-cat -r records | sort | cksum", directory).stdout
    sizes = {}
    for codec, reader in ("none", "cat"), ("gzip", "gzip -dc"), ("zstd", "zstd -dc"):
        results = []
        for _ in range(runs):
            run_shell("rm -rf out", directory)
            with warm_memory(2 * (directory / "records").stat().st_size):
                results.append(
                    run_shell(f"hdfs-bucket out/%F --compress {codec} < records", directory)
                )
        if run_shell(f"{reader} out/2*/* | sort | cksum", directory).stdout != expected:
            raise BenchmarkError(f"{codec}: the published lines differ from the input")
        sizes[codec] = sum(path.stat().st_size for path in directory.glob("out/2*/*"))
        print_row(
            f"local, {codec}", count, results, f"{sizes[codec] / sizes['none']:.0%} of the size"
        )


def measure_webhdfs(directory: Path, count: int, runs: int) -> None:
    with hdfs.run_hdfs(directory) as sink:
        # The first run warms the JVMs up.
        results = [run_shell(f"{sink}/large-{n}/%F < records", directory) for n in range(runs + 1)]
        hdfs.check_line_count(directory, f"large-{runs}", count)
    print_row("WebHDFS", count, results[1:])

    lines = "".join(f"{events.FIRST_MS + minute * 60_000}\n" for minute in range(1000))
    (directory / "minutes").write_text(lines)
    for delay in 400, 20:  # 400 is Hadoop's default.
        with hdfs.run_hdfs(directory, f"{CLOSE_DELAY_PROPERTY}={delay}") as sink:
            result = run_shell(f"ts-extract -R < minutes | {sink}/small-{delay}/%F-%H%M", directory)
            hdfs.check_line_count(directory, f"small-{delay}", 1000)
        print(
            f"1,000 small files, with {CLOSE_DELAY_PROPERTY}={delay}: {result.wall_seconds:.1f} s"
        )


def run_benchmark(options: argparse.Namespace) -> None:
    print(f"{'':<22} {'events/CPU-s':>13} {'events/s':>13}")
    with script.create_scratch_directory(TMPFS) as directory:
        for measure_part in measure_timestamp_formats, measure_codecs, measure_webhdfs:
            measure_part(directory, options.events, options.runs)


if __name__ == "__main__":
    script.run_main(script.make_parser(__doc__, events=1_000_000, runs=5), run_benchmark)
