#!/usr/bin/env python3
"""Measure JSON edits beside jq, ev-mask beside Perl, and ev-lookup beside redis-benchmark.

Each pair is timed on the same plain lines, where their outputs are compared. It is also timed on
the same records, as in a pipeline, where jq must decode and encode each body.
The peak memory is measured on the input, and on ten times the input.
"""

import argparse
import json
import os
import shlex
import socket
import statistics
import time
from pathlib import Path

import events
import pipeline
import script
from errors import BenchmarkError
from memory import TMPFS
from process import Process, Usage
from shell import run_shell

SESSION_COUNT = 10_000
PLAIN_PATTERNS = [
    r"(?<!\d)1[3-9]\d{9}(?!\d)",
    r"(?<!\d)[1-9]\d{5}(?:19|20)\d{9}[\dXx](?!\d)",
    r"(?<!\d)[3-6]\d{15}(?!\d)",
    r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+",
    r"(?<!\d)(?:\d{1,3}\.){3}\d{1,3}(?!\d)",
]
PERL = "perl -pe " + shlex.quote(
    ";".join(f"s/{pattern}/****/g" for pattern in PLAIN_PATTERNS).replace("@", r"\@")
)
DETECT = "ev-mask --detect cn-phone,cn-id,card,email,ipv4"
# Each has a name, Runnel's command, and the baseline's.
PAIRS = [
    ("--json-set", "ev-edit --json-set user.geo.env=prod", """jq -c '.user.geo.env = "prod"'"""),
    ("--json-unset", "ev-edit --json-unset user.id", "jq -c 'del(.user.id)'"),
    ("--json-unwrap", "ev-edit --json-unwrap http", "jq -c .http"),
    ("--split", "ev-edit --split user.groups", "jq -r '.user.groups[]'"),
    ("ev-mask --detect", DETECT, PERL),
    (
        "ev-mask --pattern",
        "ev-mask" + "".join(f" --pattern {shlex.quote(p)}" for p in PLAIN_PATTERNS),
        PERL,
    ),
]


def write_input(directory: Path, count: int) -> None:
    """Every fourth event has a phone number, and every tenth an email address."""
    generator = events.RandomFields()
    with (directory / "serialized").open("w") as file:
        for index, (_, body) in enumerate(events.generate_events(events.format_json_line, count)):
            personal_data = b"tel 138%08d " % generator.draw_int(10**8) * (index % 4 == 0)
            personal_data += b"to user%d@example.org " % index * (index % 10 == 0)
            headers = events.make_typical_headers(generator)
            headers["session"] = str(generator.draw_int(SESSION_COUNT))
            file.write(
                events.format_record(headers, body.replace(b'"msg":"', b'"msg":"' + personal_data))
            )
    run_shell("ev-cat serialized > records; ev-cat -r records > lines; rm serialized", directory)


def measure_command(command: str, source: str, directory: Path, repeat_count: int = 1) -> Usage:
    stages = [
        ["cat", *[source] * repeat_count],
        shlex.split(command),
        ["dd", "bs=128K", "status=none", "of=/dev/null"],
    ]
    with pipeline.run_pipeline(stages, directory) as processes:
        return [process.wait_for_exit(600) for process in processes][1]


def measure_wall_seconds(command: str, directory: Path) -> float:
    start_time = time.monotonic()
    run_shell(command, directory)
    return time.monotonic() - start_time


def format_memory(command: str, directory: Path) -> str:
    peaks = (measure_command(command, "records", directory, count).peak_bytes for count in (1, 10))
    return " and ".join(f"{peak / 2**20:.0f}" for peak in peaks) + " MiB"


def compare_outputs(command: str, baseline: str, directory: Path) -> None:
    actual = run_shell(
        f"head -n 1000 lines | {command} -R -r --strict", directory
    ).stdout.splitlines()
    expected = run_shell(f"head -n 1000 lines | {baseline}", directory).stdout.splitlines()
    # Perl also masks the digits in a few trace ids, which --detect leaves alone.
    equal_count = sum(
        a == b or (a[0] == "{" and json.loads(a) == json.loads(b)) for a, b in zip(actual, expected)
    )
    if len(actual) != len(expected) or equal_count < 0.99 * len(expected):
        raise BenchmarkError(f"the output of '{command}' differs from that of '{baseline}'")


def adapt_to_records(baseline: str) -> str:
    program, _, expression = shlex.split(baseline)
    if program != "jq":
        return baseline
    return shlex.join(["jq", "-c", f".body = (.body | fromjson | {expression} | tostring)"])


def measure_pairs(options: argparse.Namespace, directory: Path) -> None:
    for name, command, baseline in PAIRS:
        compare_outputs(command, baseline, directory)
        cases = [(f"{command} -R -r", "lines"), (baseline, "lines")]
        cases += [(command, "records"), (adapt_to_records(baseline), "records")]
        runs = [
            [measure_command(text, source, directory).cpu_seconds for text, source in cases]
            for _ in range(options.runs)
        ]
        rates = [options.events / statistics.median(times) for times in zip(*runs)]
        print(
            f"{name:<20} lines {rates[0]:,.0f}/CPU-s, {rates[0] / rates[1]:.1f}x;"
            f" records {rates[2]:,.0f}/CPU-s, {rates[2] / rates[3]:.1f}x;"
            f" {format_memory(command, directory)}",
            flush=True,
        )


def measure_lookups(options: argparse.Namespace, directory: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with Process(server, directory, dict(os.environ)):
        run_shell(
            f"for _ in {{1..100}}; do redis-cli -p {port} ping && break; sleep 0.1; done;"
            f" seq 0 {SESSION_COUNT} | sed 's/.*/SET session:& user-&/' | redis-cli -p {port};"
            f" redis-benchmark -p {port} -t set -r {SESSION_COUNT} -n {10 * SESSION_COUNT} -P 64",
            directory,
        )
        cached = f"ev-lookup --redis 127.0.0.1:{port} --key session:%{{session}} --set user"
        uncached = f"{cached} --cache-ttl 0"
        if run_shell(f"head -n 1000 records | {cached}", directory).stdout.count('"user-') != 1000:
            raise BenchmarkError("ev-lookup did not set the header of every record")
        baseline = f"redis-benchmark -p {port} -t get -r {SESSION_COUNT} -n 2000000 -P 64 --csv"
        repeat_count = 20  # so that the misses of the cold cache are a small part
        # With cat and dd around it, ev-lookup would share the cores with more than Redis.
        run_shell(f"cat {'records ' * repeat_count} > repeated", directory)
        runs = [
            (
                measure_command(cached, "records", directory, repeat_count).cpu_seconds,
                measure_wall_seconds(f"{uncached} < repeated > /dev/null", directory),
                float(run_shell(baseline, directory).stdout.splitlines()[-1].split('"')[3]),
            )
            for _ in range(options.runs)
        ]
        cpu_seconds, wall_seconds, baseline_rate = map(statistics.median, zip(*runs))
        count = repeat_count * options.events
        cached_rate, rate = count / cpu_seconds, count / wall_seconds
        print(f"ev-lookup, cached    {cached_rate:,.0f}/CPU-s; {format_memory(cached, directory)}")
        print(
            f"ev-lookup, no cache  {rate:,.0f}/s, {rate / baseline_rate:.2f}x;"
            f" {format_memory(uncached, directory)}"
        )


def run_benchmark(options: argparse.Namespace) -> None:
    with script.create_scratch_directory(TMPFS) as directory:
        write_input(directory, options.events)
        measure_pairs(options, directory)
        measure_lookups(options, directory)


if __name__ == "__main__":
    script.run_main(script.make_parser(__doc__, events=200_000, runs=5), run_benchmark)
