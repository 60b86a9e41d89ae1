"""Creates and inspects the spool in the directory `spool`."""

import json
from pathlib import Path

from harness import run_shell, wait_until

DRAIN_COMMAND = "ev-spool spool < /dev/null | ev-cat --ack -r"


def get_status():
    return (
        json.loads(run_shell("ev-spool spool --status").stdout)
        if Path("spool/lock").exists()
        else {}
    )


def list_segments():
    return sorted(Path("spool").glob("*.segment"))


def fill_spool(start_job, *chunks):
    """Creates an unacknowledged backlog, with at least one frame for each chunk."""
    job = start_job("ev-spool -R spool --put")
    count = get_status().get("records", 0)
    for chunk in chunks:
        job.write_stdin(chunk)
        count += chunk.count(b"\n")
        wait_until(lambda: get_status().get("records") == count)
    job.kill_group()
    wait_until_unlocked()


def wait_until_unlocked():
    """Waits until the processes of a killed job have exited."""
    run_shell("flock spool/lock true")


def put_lines(lines, directory="spool"):
    run_shell(f"ev-spool -R {directory} --put", lines)


def list_state_lines(keyword):
    lines = Path("spool/state").read_text().splitlines()
    return [line for line in lines if line.startswith(f"{keyword} ")]


def read_output():
    return Path("output").read_bytes() if Path("output").exists() else b""
