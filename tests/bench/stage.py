"""Measure one stage by itself, between two pipes."""

import shlex
from pathlib import Path

import pipeline
from process import Usage


def measure_stage(command: str, source: Path, directory: Path) -> Usage:
    """Returns the usage of `command`, including that of the child processes it waits for."""
    commands = [
        ["cat", str(source)],
        shlex.split(command),
        ["dd", "bs=128K", "status=none", "of=/dev/null"],
    ]
    with pipeline.run_pipeline(commands, directory) as stages:
        return [stage.wait_for_exit(600) for stage in stages][1]
