#!/usr/bin/env python3
"""Find performance cliffs: time each tool and main option on atypical records.

Each result is the CPU time relative to typical records, per byte or per record, whichever is less.
Growth is the time for an input divided by ten times that for a tenth of it. --events is the number
of typical records; the other inputs have the same size in bytes. The number of records in each
command's output is checked.
"""

import argparse
import json
import statistics
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import atypical_records
import broker
import scaling
import script
from errors import BenchmarkError
from memory import TMPFS
from shell import run_shell

TYPICAL_RECORD_SIZE = 600
SCHEMA = {
    "type": "record",
    "name": "Event",
    "fields": [
        {"name": "at", "type": "string"},
        {"name": "level", "type": "string"},
        {"name": "msg", "type": "string"},
        {"name": "ts", "type": "long"},
    ],
}
# Each reads the file `records`, or its bodies in `lines`. kafka-get reads what the kafka-put
# before it wrote. Descriptor 3 is a copy of stdout.
COMMANDS = [
    "ev-cat",
    "ev-cat -r",
    "ev-cat --format '%F %T %{origin} %{@body}'",
    "ev-cat -R lines",
    "ev-cat -R --charset GBK lines",
    "ev-cat -R --multiline '^.' lines",
    "dir-tail --once lines",
    "dir-tail --once lines --positions out/positions | ev-cat --ack",
    "dir-tail --once lines --multiline '^.'",
    "pp-listen",
    "pp-listen --syslog",
    "tag-origin",
    "tag-origin --map owners.csv",
    "ts-extract",
    "ts-extract --json ts",
    "ts-extract --header timestamp --not-before 2020-01-01",
    "ts-extract --format 'yyyy-MM-dd HH:mm:ss'",
    r"ts-extract --regex 'ts.:(\d+)'",
    "ev-check --json",
    "ev-check --utf8",
    "ev-check --require ts",
    "ev-check --match INFO",
    "ev-check --avro-schema event.avsc",
    "ev-grep 'ts.:1'",
    "ev-grep -i -v 'timed? ?out'",
    "ev-grep -H 'origin=^10'",
    "ev-edit --set a=b --unset 'remote_*'",
    "ev-edit --json level=level",
    r"ev-edit --extract 'ts.:(?<ts>\d+)'",
    r"ev-edit --replace '\d{13}' N",
    "ev-edit --body '%{origin} %{@body}'",
    "ev-route --by port --case 5241 'cat >&3'",
    "ev-top --json",
    "ev-top --json --by origin,remote_port",
    "ev-spool out | ev-cat --ack",
    "ev-spool out --put && ev-spool out --dump",
    "hdfs-bucket out/%F",
    "hdfs-bucket out/%F/%H%M --round 10m --tz Asia/Shanghai --complete-after 1h",
    "hdfs-bucket 'out/%{origin}'",
    "hdfs-bucket out/%F --format records",
    "hdfs-bucket out/%F --compress gzip",
    "hdfs-bucket out/%F --compress zstd",
    "kafka-put @AT@",
    "kafka-get -e @AT@",
    "kafka-put @AT@ -k '%{origin}' --flume-avro",
    "kafka-get -e @AT@ --flume-avro",
]


@dataclass(frozen=True)
class Cost:
    per_record: float
    per_byte: float
    growth: float

    def compute_ratio(self, baseline: "Cost") -> float:
        return min(self.per_record / baseline.per_record, self.per_byte / baseline.per_byte)


def count_output_records(command: str, directory: Path) -> int:
    """Runs `command` again, unless its last run has left its output in files."""
    counter = "wc -l"
    if command.startswith("hdfs-bucket"):
        command = "find out -name _runnel -prune -o -type f -size +0 -exec zstd -dcf {} +"
    else:
        run_shell("rm -rf out", directory)
    if command.startswith("ev-grep"):
        inverse = command.replace(" -v", "") if " -v" in command else f"{command} -v"
        command += f"; {inverse} < records"
    elif command.startswith("ev-top"):
        counter = "jq -s 'map(.events) | add'"
    return int(run_shell(f"{{ {command}; }} < records 3>&1 | {counter}", directory).stdout)


def measure_command(command: str, directory: Path, runs: int, count: int) -> float:
    def measure_single_run() -> float:
        run_shell("rm -rf out", directory)
        if command.startswith("pp-listen"):
            return scaling.measure_listener(command, directory, count, connections=1)
        return run_shell(f"{{ {command}; }} < records &> /dev/null 3>&1", directory).cpu_seconds

    seconds = statistics.median(
        measure_single_run() for _ in range(1 if "kafka-put" in command else runs)
    )
    # pp-listen exits only at its --count, and the next command reads what kafka-put wrote.
    if not command.startswith(("pp-listen", "kafka-put")):
        if (output_count := count_output_records(command, directory)) != count:
            raise BenchmarkError(f"{command} wrote {output_count} records instead of {count}")
    return seconds


def measure_commands(
    commands: list[str], directory: Path, kafka: broker.Broker, runs: int, count: int
) -> list[float]:
    seconds = []
    with ExitStack() as stack:
        topic_flags = ""
        for command in commands:
            if command.startswith("kafka-put"):
                topic_flags = stack.enter_context(kafka.create_topic())
            seconds.append(
                measure_command(command.replace("@AT@", topic_flags), directory, runs, count)
            )
    return seconds


def measure_costs(
    kind: str,
    commands: list[str],
    directory: Path,
    kafka: broker.Broker,
    options: argparse.Namespace,
) -> list[Cost]:
    count = atypical_records.write_records(
        kind, directory / "tenth", options.events * TYPICAL_RECORD_SIZE // 10
    )
    seconds = []
    for copies in 1, 10:
        run_shell(f"cat {'tenth ' * copies} > records; ev-cat -qr records > lines", directory)
        seconds.append(measure_commands(commands, directory, kafka, options.runs, count * copies))
    sizes = {name: (directory / name).stat().st_size for name in ("records", "lines")}
    return [
        Cost(
            large / count,
            large / sizes["lines" if "lines" in command or "listen" in command else "records"],
            large / small / 10,
        )
        for command, small, large in zip(commands, *seconds)
    ]


def run_benchmark(options: argparse.Namespace) -> None:
    commands = [
        command
        for command in COMMANDS
        if options.only in command or ("kafka" in options.only and command.startswith("kafka"))
    ]
    with (
        script.create_scratch_directory(TMPFS) as directory,
        broker.Broker(directory).run_broker() as kafka,
    ):
        (directory / "event.avsc").write_text(json.dumps(SCHEMA))
        (directory / "owners.csv").write_text(
            "cidr,owner\n" + "".join(f"10.0.0.{host},team-{host}\n" for host in range(250))
        )
        columns = [
            measure_costs(kind, commands, directory, kafka, options)
            for kind in atypical_records.KINDS
        ]
    print(f"{'':<44}{'ns':>6}", *(f"{kind:>8}" for kind in [*atypical_records.KINDS, "growth"][1:]))
    for command, (baseline, *others) in zip(commands, zip(*columns)):
        print(
            f"{command[:43]:<44}{baseline.per_record * 1e8:>6.0f}",
            *(f"{cost.compute_ratio(baseline):>8.1f}" for cost in others),
            f"{max(cost.growth for cost in (baseline, *others)):>8.1f}",
        )


if __name__ == "__main__":
    parser = script.make_parser(__doc__, events=200_000, runs=3)
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="run only the commands that contain TEXT"
    )
    script.run_main(parser, run_benchmark)
