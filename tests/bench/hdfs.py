"""A real HDFS on loopback."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from broker import SERVICES_SCRIPT
from errors import BenchmarkError, capture_output
from shell import run_shell


@contextmanager
def run_hdfs(directory: Path, *properties: str) -> Iterator[str]:
    """Starts HDFS, and yields an hdfs-bucket command to which the caller appends a path."""
    try:
        address = capture_output(SERVICES_SCRIPT, "start", "hdfs", directory, *properties).strip()
        yield f"hdfs-bucket --scratch scratch webhdfs://{address}"
    finally:
        capture_output(SERVICES_SCRIPT, "stop", directory)


def check_line_count(directory: Path, root: str, count: int) -> None:
    shell = f"{SERVICES_SCRIPT} java hdfs . org.apache.hadoop.fs.FsShell"
    if int(run_shell(f"{shell} -cat '/{root}/2*/*' | wc -l", directory).stdout) != count:
        raise BenchmarkError(f"/{root} does not contain {count} events")
