"""Time a shell pipeline."""

import resource
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from errors import BenchmarkError


@dataclass(frozen=True)
class ShellResult:
    cpu_seconds: float
    wall_seconds: float
    stdout: str


def run_shell(command: str, directory: Path) -> ShellResult:
    def get_child_cpu_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    cpu, wall = get_child_cpu_seconds(), time.monotonic()
    result = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command], cwd=directory, text=True, capture_output=True
    )
    if result.returncode != 0:
        raise BenchmarkError(f"{command} failed: {result.stderr}")
    return ShellResult(get_child_cpu_seconds() - cpu, time.monotonic() - wall, result.stdout)
