"""Reloads of the two halves of a pipeline, with the commands of their systemd units.

systemd itself does not run here, so the test starts each unit, and restarts the delivery half.
"""

import collections
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import (
    REPOSITORY,
    connect_tcp,
    list_visible_files,
    read_ports,
    run_shell,
    send_tcp,
    wait_until,
)
from network import find_free_ports

UNITS = REPOSITORY / "examples/systemd"
SENDER_COUNT = 200


class Unit:
    def __init__(self, start_job, half, pipeline):
        self.start_job, self.script = start_job, Path(f"job-{half}.sh")
        self.script.write_text(pipeline)
        text = (UNITS / f"runnel-{half}@.service").read_text().replace("\\\n", " ")
        self.text = text.replace("$$", "$").replace("/etc/runnel/%i", "./job")
        self.start_unit()

    def start_unit(self):
        self.job = self.start_job("exec " + re.search("^ExecStart=(.*)", self.text, re.M)[1])

    def reload_unit(self, status=0):
        commands = " && ".join(re.findall("^ExecReload=(.*)", self.text, re.MULTILINE))
        return run_shell(f"export MAINPID={self.job.process.pid}; {commands}", status=status)

    def stop_unit(self):
        self.job.send_signal()
        return self.job.run_to_completion()


def send_numbered_lines(clients, is_finished):
    """Each write ends inside a line, so every connection has a partial line at each reload."""
    for index, client in enumerate(clients):
        client.sendall(b"PROXY TCP4 10.0.0.%d 10.0.0.1 1 2\r\n%d:" % (index, index))
    line_count = 0
    while not is_finished.wait(0.02):
        for index, client in enumerate(clients):
            client.sendall(b"%d\n%d:" % (line_count, index))
        line_count += 1
    for client in clients:
        client.sendall(b"%d\n" % line_count)
        client.close()
    return line_count + 1


@pytest.mark.parametrize("reload_count", [3, pytest.param(100, marks=pytest.mark.long_running)])
def test_reloads_under_load_lose_and_duplicate_nothing(start_job, reload_count):
    (port,) = find_free_ports(1)
    listener = Unit(
        start_job,
        "listen",
        f"pp-listen {port} --take-over --proxy 127.0.0.1 --port-file port"
        " | tag-origin | ev-spool spool --put",
    )
    delivery = Unit(
        start_job,
        "deliver",
        "ev-spool spool --follow | ev-edit --body '%{origin} %{@body}'"
        " | hdfs-bucket out --roll-interval 50ms",
    )
    read_ports()
    clients, is_finished = [connect_tcp(port) for _ in range(SENDER_COUNT)], threading.Event()
    with ThreadPoolExecutor() as pool:
        sender = pool.submit(send_numbered_lines, clients, is_finished)
        try:
            for count in range(1, reload_count + 1):
                delivery.job.read_line()
                Path("port").unlink()
                listener.reload_unit()
                delivery.reload_unit()
                delivery.job.run_to_completion()
                delivery.start_unit()
                read_ports()
                wait_until(lambda: listener.job.stderr.count("with 200 connections") == count)
        finally:
            is_finished.set()
    assert "warning" not in listener.stop_unit().stderr
    wait_until(lambda: b'"records":0,' in run_shell("ev-spool spool --status").stdout)
    lines = collections.Counter(
        line for path in list_visible_files() for line in path.read_text().splitlines()
    )
    lines.subtract(
        f"10.0.0.{index} {index}:{number}"
        for index in range(SENDER_COUNT)
        for number in range(sender.result())
    )
    assert (len(-lines), len(+lines)) == (0, 0), "(lost, duplicated)"


def test_a_reload_of_an_invalid_script_fails_and_leaves_the_listener_running(start_job):
    (port,) = find_free_ports(1)
    listener = Unit(start_job, "listen", f"pp-listen {port} --take-over --port-file port -r")
    read_ports()
    listener.script.write_text(f"pp-listen {port} --take-over | tag-origin --map missing.csv")
    assert "missing.csv" in listener.reload_unit(status=1).stderr
    send_tcp(port, b"still here\n")
    assert listener.job.read_line() == b"still here\n"
    listener.stop_unit()


def test_the_listener_unit_exits_with_the_status_of_a_failed_pipeline(start_job):
    assert Unit(start_job, "listen", "pp-listen --no-such-flag | cat").job.wait_for_exit() == 2
