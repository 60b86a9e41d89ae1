"""The error that benchmarks report without a traceback, and command helpers that raise it."""

import shutil
import subprocess
from pathlib import Path


class BenchmarkError(Exception):
    """A dependency is missing, a program failed, or an output failed verification."""


def require_program(program: str, package: str) -> None:
    if not shutil.which(program):
        raise BenchmarkError(f"{program} is missing; install the package {package}")


def capture_output(
    *command: str | Path, cwd: Path | None = None, env: dict[str, str] | None = None
) -> str:
    result = subprocess.run(
        command,
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if result.returncode != 0:
        raise BenchmarkError(
            f"{' '.join(map(str, command))} exited {result.returncode}:\n"
            f"{result.stdout}{result.stderr}".rstrip()
        )
    return result.stdout
