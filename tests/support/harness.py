"""Runs real pipelines under bash, and parses their output."""

import base64
import contextlib
import json
import os
import re
import select
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
BIN_DIRECTORY = Path(os.environ.get("RUNNEL_BIN", REPOSITORY / "build/bin")).resolve()
STORED_FORMATS = REPOSITORY / "tests/pipelines"  # The parent of stored-1 and stored-2.
TOOLS = sorted(path.name for path in (REPOSITORY / "tools").iterdir() if path.is_dir())
TIMEOUT_SECONDS = 60  # Only a failing test waits this long.


def build_bash_command(command):
    return ["bash", "-o", "pipefail", "-c", command]


def run_shell(command, stdin=b"", status=0):
    """Runs `command` to completion and asserts its exit status.

    The result has stdout as bytes and stderr as text.
    """
    job = Job(command)
    try:
        return job.run_to_completion(stdin.encode() if isinstance(stdin, str) else stdin, status)
    finally:
        job.kill_group()


def wait_until(condition, description="the condition"):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {description}"
        time.sleep(0.01)
    return result


def read_process_status(pid):
    """Parses /proc/`pid`/status into {field: text}. Returns {} if there is no such process."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text(errors="replace").splitlines()
    except OSError:
        return {}
    return {name: text.strip() for name, _, text in (line.partition(":") for line in lines)}


def is_running_in_group(pid, group_id):
    """A zombie counts as running until its other threads, which share its files, have exited."""
    status = read_process_status(pid)
    return status.get("NSpgid", "").split()[:1] == [str(group_id)] and (
        not status["State"].startswith("Z") or status["Threads"] != "1"
    )


class Job:
    """A pipeline in its own process group. After a signal, its bash waits for every stage."""

    def __init__(self, command):
        self._stderr = tempfile.TemporaryFile("a+b")
        self.process = subprocess.Popen(
            build_bash_command("trap : INT TERM; " + command),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            start_new_session=True,
            bufsize=0,
        )

    @property
    def stderr(self):
        return os.pread(self._stderr.fileno(), 1 << 20, 0).decode()

    def write_stdin(self, data):
        unwritten = memoryview(data.encode() if isinstance(data, str) else data)
        while unwritten:
            unwritten = unwritten[self.process.stdin.write(unwritten):]

    def read_line(self):
        assert select.select([self.process.stdout], [], [], TIMEOUT_SECONDS)[0], self.stderr
        return self.process.stdout.readline()

    def wait_for_message(self, text):
        try:
            wait_until(lambda: text in self.stderr)
        except AssertionError:
            raise AssertionError(f"no message {text!r} in: {self.stderr}") from None

    def send_signal(self, signal_number=signal.SIGTERM):
        os.killpg(self.process.pid, signal_number)

    def list_pids(self, name=None):
        """Returns the pids of all descendant processes, or of those whose command is `name`."""
        pids, parents = [], [self.process.pid]
        for parent in parents:
            with contextlib.suppress(OSError):
                for child in Path(f"/proc/{parent}/task/{parent}/children").read_text().split():
                    parents.append(int(child))
                    if name in (None, Path(f"/proc/{child}/comm").read_text().strip()):
                        pids.append(int(child))
        return pids

    def get_stage_pids(self):
        """Returns the pid of each running stage, keyed by command name."""
        pid_by_name = {}
        for pid in reversed(self.list_pids()):
            with contextlib.suppress(OSError):
                pid_by_name[Path(f"/proc/{pid}/comm").read_text().strip()] = pid
        return pid_by_name

    def signal_stage(self, name, signal_number):
        os.kill(wait_until(lambda: self.list_pids(name), name)[0], signal_number)

    def wait_for_signal_delivery(self, name):
        """Waits until stage `name` has no pending signal, which a second one would merge with."""
        wait_until(
            lambda: not any(
                int(read_process_status(pid).get("ShdPnd", "0"), 16) for pid in self.list_pids(name)
            ),
            "the delivery of the signal",
        )

    def wait_for_exit(self):
        """Waits for the job to exit while its stdin stays open, and returns the exit status."""
        return self.process.wait(TIMEOUT_SECONDS)

    def run_to_completion(self, stdin=b"", status=0):
        stdout, _ = self.process.communicate(stdin, timeout=TIMEOUT_SECONDS * 2)
        assert self.process.returncode == status, self.stderr
        return subprocess.CompletedProcess([], status, stdout, self.stderr)

    def kill_group(self):
        """Kills the process group, and waits until its stages have released their locks."""
        if self.process.poll() is None:
            pids = self.list_pids()
            with contextlib.suppress(ProcessLookupError):
                self.send_signal(signal.SIGKILL)
            self.process.wait()
            wait_until(
                lambda: not any(is_running_in_group(pid, self.process.pid) for pid in pids),
                "the killed stages to exit",
            )
        for stream in self.process.stdin, self.process.stdout:
            stream.close()


def read_ports(path="port"):
    wait_until(Path(path).exists, "the port file")
    return [int(line) for line in Path(path).read_text().split()]


def connect_tcp(port, source="127.0.0.1"):
    host = "::1" if ":" in source else "127.0.0.1"
    return socket.create_connection((host, port), TIMEOUT_SECONDS, source_address=(source, 0))


def send_tcp(port, data, source="127.0.0.1"):
    with connect_tcp(port, source) as client:
        client.sendall(data)


def format_record(body, **headers):
    """Returns one record as a JSON line. A bytes `body` is encoded as base64."""
    if isinstance(body, bytes):
        body = {"base64": base64.b64encode(body).decode()}
    return json.dumps({"headers": headers, "body": body}) + "\n"


def parse_records(data):
    return [json.loads(line) for line in data.split(b"\n")[:-1]]


def collect_headers(command, stdin):
    return [record["headers"] for record in parse_records(run_shell(command, stdin).stdout)]


def decode_value(value):
    return base64.b64decode(value["base64"]) if isinstance(value, dict) else value.encode()


def parse_bodies(data):
    return [decode_value(record["body"]) for record in parse_records(data)]


def find_paths(root, pattern):
    """Like Path.rglob, but skips a directory that a running tool removes during the search."""
    return [
        path
        for directory, subdirectory_names, file_names in os.walk(root)
        for name in subdirectory_names + file_names
        if (path := Path(directory, name)).relative_to(root).match(pattern)
    ]


def list_visible_files(root="out"):
    """Returns the published files under `root`, including rejected records."""
    return sorted(
        path for path in find_paths(root, "*") if "_runnel" not in path.parts and path.is_file()
    )


def read_buckets(root="out"):
    contents = {}
    for path in list_visible_files(root):
        directory = str(path.parent.relative_to(root))
        directory = "_rejected" if directory.startswith("_rejected/") else directory
        contents[directory] = contents.get(directory, b"") + path.read_bytes()
    return contents


def list_leftover_files(root="out"):
    """Returns the temporary files under `root`/_runnel, which a clean exit must remove."""
    return [
        path
        for path in find_paths(Path(root, "_runnel"), "*")
        if path.is_file() and path.parent.name != "log" and path.parent.name != "open"
    ]


def read_metrics(path):
    """Parses a --metrics-file into {name without the runnel_ prefix: value}."""
    samples = re.findall(r"^runnel_(\w+){.*} (\S+)$", Path(path).read_text(), re.MULTILINE)
    return {name: float(value) for name, value in samples}


def make_numbered_lines(count, first=0):
    return b"".join(b"event %d\n" % number for number in range(first, first + count))
