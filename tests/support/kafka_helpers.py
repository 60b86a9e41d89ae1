"""Events and paths that the kafka-get and kafka-put tests share."""

import signal
from pathlib import Path

from harness import find_paths, run_shell, wait_until

REJECTS_FILE = Path("state/runnel/kafka-rejects.jsonl")


def make_numbered_events(count, first=0):
    return [b"event %d" % number for number in range(first, first + count)]


def join_lines(events):
    return b"\n".join(events) + b"\n"


def read_topic(kafka, topic, count=None):
    """Returns the values in `topic`, as kcat reads them. With `count`, waits for that many."""
    limit = f"-c {count}" if count else "-e"
    command = f"kcat -C -q -b {kafka.address} -t {topic} -X fetch.wait.max.ms=20 {limit}"
    return run_shell(command).stdout.splitlines()


def publish_without_offset_commit(start_job, command, event_count):
    """Kills kafka-get once the sink has its records, which the sink then publishes."""
    job = start_job(f"{command} | tee received | hdfs-bucket out --roll-interval 0")
    wait_until(lambda: find_paths("out", "replayed"))
    wait_until(lambda: count_lines("received") == event_count)
    job.signal_stage("kafka-get", signal.SIGKILL)
    job.wait_for_exit()


def count_lines(path):
    return Path(path).read_bytes().count(b"\n") if Path(path).exists() else 0
