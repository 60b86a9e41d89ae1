"""Options, scratch directories and error handling that the benchmark scripts share."""

import argparse
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import report
from errors import BenchmarkError


def make_parser(description: str | None, events: int | None, runs: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    if events:
        parser.add_argument(
            "--events",
            type=partial(_parse_bounded_int, 1000),
            default=events,
            metavar="N",
            help="events per run (default: %(default)s)",
        )
    parser.add_argument(
        "--runs",
        type=partial(_parse_bounded_int, 1),
        default=runs,
        metavar="N",
        help="number of runs; the median is reported (default: %(default)s)",
    )
    parser.add_argument(
        "--bin",
        type=lambda name: Path(name).resolve(),
        metavar="DIR",
        default=Path(__file__).resolve().parents[2] / "build/bin",
        help="Runnel's binaries (default: build/bin)",
    )
    return parser


def add_subset_option(parser: argparse.ArgumentParser, option: str, choices: list[str]) -> None:
    def parse_subset(text: str) -> list[str]:
        names = text.split(",")
        if not set(names) <= set(choices):
            raise argparse.ArgumentTypeError(f"choose from {','.join(choices)}")
        return [name for name in choices if name in names]

    parser.add_argument(
        option,
        type=parse_subset,
        default=choices,
        metavar="A,B",
        help=f"any of {','.join(choices)} (default: all)",
    )


def _parse_bounded_int(minimum: int, text: str) -> int:
    if int(text) < minimum:
        raise argparse.ArgumentTypeError(f"must be at least {minimum}")
    return int(text)


def format_error(error: BenchmarkError) -> str:
    return "\n".join([str(error), *getattr(error, "__notes__", [])])


@contextmanager
def create_scratch_directory(parent: Path | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="runnel-bench-", dir=parent) as name:
        yield Path(name)


def run_main(
    parser: argparse.ArgumentParser, run_benchmark: Callable[[argparse.Namespace], None]
) -> None:
    options = parser.parse_args()
    os.environ.update(
        PATH=f"{options.bin}:{options.bin}/../tests/bench:{os.environ['PATH']}",
        TZ="UTC",
        LC_ALL="C.UTF-8",
    )
    # Unwind as on Ctrl-C, which stops the agents and the broker and frees the tmpfs.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    event_count = f"{options.events:,} events; " if "events" in options else ""
    print(f"{report.describe_machine()}\n{event_count}median of {options.runs} run(s)", flush=True)
    try:
        run_benchmark(options)
    except BenchmarkError as error:
        sys.exit(f"{parser.prog}: {format_error(error)}")
    except KeyboardInterrupt:
        sys.exit(130)
