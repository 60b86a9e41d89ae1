#!/usr/bin/env python3
"""Measure each ev-edit operation, ev-stats, ev-limit and ev-route, relative to cat."""

import argparse
import statistics
from pathlib import Path

import events
import script
import stage
from errors import BenchmarkError
from memory import TMPFS
from records import write_records
from shell import run_shell

USER_COUNT = 100_000
DISCARD = "'cat > /dev/null'"
# Each case has a name, a command, and text that its output must contain.
CASES = [
    ("cat", "cat", '"origin"'),
    ("--set", "ev-edit --set env=prod", '"env":"prod"'),
    ("--set, with escapes", "ev-edit --set 'at=%{origin}/%F'", '"at":"10.'),
    ("--default", "ev-edit --default env=prod", '"env":"prod"'),
    ("--unset", "ev-edit --unset 'remote_*'", '"headers":{"timestamp":"1772323200000","port"'),
    ("--unset-matching", "ev-edit --unset-matching 'remote_.*'", '200000","port"'),
    ("--rename", "ev-edit --rename origin=from", '"from":"10.'),
    ("--uuid", "ev-edit --uuid id", '"id":"'),
    ("--clear-error", "ev-edit --clear-error", '"origin"'),
    (f"--lookup, {USER_COUNT:,} rows", "ev-edit --lookup session=users.csv", '"user":"user-'),
    ("--extract", r"""ev-edit --extract '"status":(?<status>\d+)'""", '"status":"'),
    ("--json", "ev-edit --json status=http.status", '"status":"'),
    ("--replace", r"ev-edit --replace 'baskets/\d+' baskets/N", "baskets/N"),
    ("--body", "ev-edit --body '%{origin} %{@body}'", '"body":"10.'),
    ("ev-stats", "ev-stats --by origin", '"origin"'),
    ("ev-limit --rate", "ev-limit --rate 1000000000", '"origin"'),
    ("ev-limit --sample", "ev-limit --sample 10", '"origin"'),
    ("ev-limit --unique", "ev-limit --unique '%{session}' --window 1ms", '"origin"'),
    ("ev-route --by, one cat", f"ev-route --by port --case 5241 {DISCARD}", '"port":"5240"'),
    ("ev-route --to, two cats", f"ev-route --to {DISCARD} --to {DISCARD}", ""),
]


def write_input(directory: Path, count: int) -> None:
    rows = "".join(f"s{number:07},user-{number}\n" for number in range(USER_COUNT))
    (directory / "users.csv").write_text("session,user\n" + rows)
    write_records(
        directory,
        count,
        lambda generator: (
            events.make_typical_headers(generator)
            | {"session": f"s{generator.draw_int(USER_COUNT):07}"}
        ),
    )
    run_shell("head -n 1000 records > sample", directory)


def run_benchmark(options: argparse.Namespace) -> None:
    with script.create_scratch_directory(TMPFS) as directory:
        write_input(directory, options.events)
        for name, command, expected_text in CASES:
            output = run_shell(f"{command} < sample", directory).stdout
            if expected_text not in output or '"error"' in output:
                raise BenchmarkError(f"{name}: the output has a mark or lacks {expected_text!r}")
        # Interleave the cases, so that a temporary slowdown of the machine affects all of them.
        iterations = [
            [
                stage.measure_stage(command, directory / "records", directory).cpu_seconds
                for _, command, _ in CASES
            ]
            for _ in range(options.runs)
        ]
    seconds = [statistics.median(runs) for runs in zip(*iterations)]
    print(f"{'':<26} {'events/CPU-s':>13} {'times cat':>10}")
    for (name, _, _), cpu_seconds in zip(CASES, seconds):
        print(
            f"{name:<26} {options.events / cpu_seconds:>13,.0f} {cpu_seconds / seconds[0]:>10.2f}"
        )


if __name__ == "__main__":
    script.run_main(script.make_parser(__doc__, events=1_000_000, runs=5), run_benchmark)
