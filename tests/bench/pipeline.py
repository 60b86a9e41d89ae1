"""Measure one Runnel pipeline. Its CPU time includes the start-up and exit of every stage."""

import fcntl
import itertools
import os
import shlex
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from dataset import Dataset
from errors import BenchmarkError
from jobs import expand_template
from outputs import Output
from process import Measurement, Process
from sender import TIMEOUT_SECONDS, Transport, make_certificate, make_log_directories, send_dataset


def parse_stages(pipeline: str) -> list[list[str]]:
    groups = itertools.groupby(shlex.split(pipeline), lambda word: word == "|")
    return [list(words) for is_pipe, words in groups if not is_pipe]


def expand_stages(pipeline: str, settings: dict[str, str]) -> list[list[str]]:
    return [[expand_template(word, settings) for word in stage] for stage in parse_stages(pipeline)]


def measure_pipeline(
    pipeline: str, transport: Transport | None, dataset: Dataset, output: Output, directory: Path
) -> Measurement:
    """If `transport` is None, the pipeline reads the dataset from stdin."""
    port_file = directory / "port"
    settings = output.settings | {"PORT_FILE": str(port_file), "COUNT": str(dataset.count)}
    if transport == "tls":
        settings |= make_certificate(directory)
    if transport == "file":
        settings |= make_log_directories(directory)
        dataset.copy_to_log(Path(settings["IN"]))
    commands = expand_stages(pipeline, settings)
    source = None if transport else dataset.concatenate_files()
    started = time.monotonic()
    with run_pipeline(commands, directory, source) as stages:
        if transport and transport != "file":
            port = wait_for_port(port_file, stages)
            started = time.monotonic()
            send_dataset(dataset, port, transport, as_proxy="--proxy" in commands[0])
        usage = {
            f"{number} {stage.name}": stage.wait_for_exit(TIMEOUT_SECONDS)
            for number, stage in enumerate(stages, 1)
        }
        seconds = time.monotonic() - started
    return Measurement(seconds, usage)


@contextmanager
def run_pipeline(
    commands: list[list[str]], directory: Path, source: Path | None = None
) -> Iterator[list[Process]]:
    """Starts `commands` as a pipeline, whose last stage writes to the file `stdout`.

    Every pipe gets the 1 MiB capacity that Runnel sets, so that baselines have the same buffers.
    """
    env = {
        "TZ": "UTC",
        "HOME": str(directory),
        "XDG_STATE_HOME": str(directory / "state"),
        "PATH": os.environ["PATH"],
    }
    descriptors = [os.open(source or os.devnull, os.O_RDONLY)]
    for _ in commands[1:]:
        descriptors += reversed(os.pipe())
        fcntl.fcntl(descriptors[-1], fcntl.F_SETPIPE_SZ, 1 << 20)
    descriptors.append(os.open(directory / "stdout", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644))
    with ExitStack() as stack:
        try:
            stages = [
                stack.enter_context(Process(command, directory, env, stdin, stdout))
                for command, stdin, stdout in zip(commands, descriptors[::2], descriptors[1::2])
            ]
        finally:
            for descriptor in descriptors:
                os.close(descriptor)
        yield stages


def wait_for_port(port_file: Path, stages: list[Process]) -> int:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not port_file.exists():
        for stage in stages:
            stage.check_running()
        if time.monotonic() > deadline:
            raise BenchmarkError(f"{stages[0].name} wrote no port file")
        time.sleep(0.01)
    return int(port_file.read_text())
