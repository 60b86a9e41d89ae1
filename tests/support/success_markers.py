"""Events around one midnight, and the state of the root "out", for tests of --complete-after."""

import contextlib
from pathlib import Path

from harness import find_paths

MIDNIGHT = 1781481600  # 2026-06-15
DAY, NEXT_DAY = Path("out/2026-06-14"), Path("out/2026-06-15")
SINK = "ts-extract --json ts | hdfs-bucket out/%F --complete-after 10m --roll-interval 200ms"
BACKLOG_POLL_WAIT = 2.5  # Seconds; long enough for several backlog reports.


def format_events(*offsets):
    return "".join(f'{{"ts":{MIDNIGHT + offset}}}\n' for offset in offsets)


def list_completed_buckets():
    return sorted(str(path.parent.relative_to("out")) for path in find_paths("out", "_SUCCESS"))


def count_lines(directory):
    return sum(path.read_bytes().count(b"\n") for path in directory.glob("part-*"))


def read_newest_entry():
    """Returns the text of the commit log's newest entry, or "" if there is none."""
    while entries := list(Path("out/_runnel/log").glob("*")):
        with contextlib.suppress(FileNotFoundError):  # A running writer has pruned it.
            return max(entries).read_text()
    return ""
