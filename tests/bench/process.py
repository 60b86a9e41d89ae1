"""Run a program so that the kernel's CPU time and peak memory accounting cover only it."""

import ctypes
import os
import select
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType

from errors import BenchmarkError

LIBC = ctypes.CDLL(None, use_errno=True)
PR_SET_CHILD_SUBREAPER = 36

# A process inherits the peak RSS of its parent, even across exec, and VmHWM is unavailable after
# exit. So a small shell (about 1 MiB) forks the program and exits, and this process adopts the
# orphan as a subreaper.
LAUNCHER = 'pid_file=$1; shift; exec 3<&0; "$@" <&3 3<&- & echo $! >"$pid_file"'


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float  # user and system, all threads
    peak_bytes: int


@dataclass(frozen=True)
class Measurement:
    wall_seconds: float
    processes: dict[str, Usage]

    @property
    def total_usage(self) -> Usage:
        return Usage(
            sum(usage.cpu_seconds for usage in self.processes.values()),
            sum(usage.peak_bytes for usage in self.processes.values()),
        )


def get_cpu_seconds(pid: int) -> float:
    """Returns the CPU time of `pid` with nanosecond resolution; /proc has only 10 ms ticks."""
    clock = ctypes.c_int()
    if LIBC.clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
        raise BenchmarkError(f"process {pid} has exited")
    return time.clock_gettime(clock.value)


class Process:
    """A running program. Leaving its `with` block kills it if it has not exited."""

    def __init__(
        self,
        command: list[str],
        directory: Path,
        env: dict[str, str],
        stdin: int = subprocess.DEVNULL,
        stdout: int = subprocess.DEVNULL,
    ) -> None:
        if LIBC.prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0) != 0:
            raise BenchmarkError(
                f"cannot become a child subreaper: {os.strerror(ctypes.get_errno())}"
            )
        self.name = Path(command[0]).name
        self._log = directory / f"{self.name}.stderr"
        pid_file = directory / f"{self.name}.launched"
        with self._log.open("ab") as log:
            subprocess.run(
                ["/bin/sh", "-c", LAUNCHER, "sh", str(pid_file), *command],
                cwd=directory,
                env=env,
                stdin=stdin,
                stdout=stdout,
                stderr=log,
                check=True,
            )
        self.pid = int(pid_file.read_text())
        try:
            self._pidfd = os.pidfd_open(self.pid)
        except ProcessLookupError:
            raise BenchmarkError(
                f"{self.name} exited at startup:\n{self._read_stderr_tail()}"
            ) from None
        self._reaped = False

    def __enter__(self) -> "Process":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if not self._reaped:
            self.send_signal(signal.SIGKILL)
            os.waitpid(self.pid, 0)
        os.close(self._pidfd)
        # The first stage seen to fail is often not the cause, so attach the stderr of every stage.
        if isinstance(error, BenchmarkError) and (messages := self._read_stderr_tail()):
            error.add_note(messages)

    def send_signal(self, signal_number: signal.Signals) -> None:
        signal.pidfd_send_signal(self._pidfd, signal_number)

    def check_running(self) -> None:
        if self._poll_exit(0):
            raise BenchmarkError(f"{self.name} exited early")

    def wait_for_exit(self, timeout_seconds: float) -> Usage:
        """Waits for exit status 0, and returns the program's total resource usage."""
        if not self._poll_exit(timeout_seconds):
            raise BenchmarkError(f"{self.name} is still running after {timeout_seconds:.0f} s")
        _, status, usage = os.wait4(self.pid, 0)
        self._reaped = True
        if status != 0:
            raise BenchmarkError(
                f"{self.name} exited with status {os.waitstatus_to_exitcode(status)}"
            )
        return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)

    def _poll_exit(self, timeout_seconds: float) -> bool:
        return bool(select.select([self._pidfd], [], [], timeout_seconds)[0])

    def _read_stderr_tail(self) -> str:
        return "\n".join(self._log.read_text(errors="replace").splitlines()[-10:])
