"""Output on a terminal: escaping, colours, hints and the progress bar."""

import contextlib
import os
import pty
import re
import shlex

import pytest

from harness import REPOSITORY, format_record, run_shell

ERASE_LINE = "\x1b[K"
CONTROL_TEXT = "\x1b]0;x\x07\x9b错"
ESCAPED = "\\u001b]0;x\\u0007\\u009b错"


@pytest.fixture(autouse=True)
def xterm_environment(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)


def run_on_terminal(command, keys="", after=""):
    """Runs `command` on a new pty and returns its output. Sends `keys` once `after` appears."""
    child_pid, master_fd = pty.fork()
    if child_pid == 0:
        os.execlp("timeout", "timeout", "--foreground", "60", "bash", "-c", command)
    output = b""
    while after.encode() not in output:
        output += os.read(master_fd, 1 << 16)
    os.write(master_fd, keys.encode())
    with contextlib.suppress(OSError):  # Reading the master fails with EIO once the pty is closed.
        while block := os.read(master_fd, 1 << 16):
            output += block
    os.close(master_fd)
    assert os.waitpid(child_pid, 0)[1] == 0, output
    return output.decode().replace("\r\n", "\n")


def pipe_to_terminal(line, command):
    return run_on_terminal(f"printf %s {shlex.quote(line)} | {command}").replace(ERASE_LINE, "")


def test_control_sequences_from_a_sender_are_escaped():
    assert pipe_to_terminal(format_record(CONTROL_TEXT), "ev-cat -r") == f"{ESCAPED}\n"
    assert "\x1b" not in run_shell("ev-cat", '{"body":"","error":"\\u001b[2J"}').stderr


def test_ev_cat_prints_human_readable_records_on_a_terminal():
    line = format_record(
        f"a\n{CONTROL_TEXT}", timestamp="1781481600123", **{CONTROL_TEXT: CONTROL_TEXT}
    )
    line = line.replace('"body"', '"error":"x: \\u001b[2J","body"')
    plain = f"2026-06-15 00:00:00.123 a\n    {ESCAPED}  {ESCAPED}={ESCAPED}  [x: \\u001b[2J]\n"
    assert (
        pipe_to_terminal(line, "NO_COLOR=1 ev-cat -q")
        == pipe_to_terminal(line, "TERM=dumb ev-cat -q")
        == plain
    )
    coloured = pipe_to_terminal(line, "ev-cat -q")
    assert "\x1b[1;31m  [x: " in coloured and re.sub("\x1b\\[[\\d;]+m", "", coloured) == plain
    assert pipe_to_terminal(line, "ev-cat -q | cat").startswith('{"headers"')


def test_a_tool_without_input_reports_what_it_waits_for(kafka):
    assert "tag-origin: waiting for input from the keyboard" in run_on_terminal(
        "tag-origin", "\x04"
    )
    topic = kafka.auto_create_topic()
    for source, expected in {
        "dir-tail in --from end": "new lines in 1 file",
        f"kafka-get -b {kafka.address} -t {topic}": f"messages in {topic}",
    }.items():
        command = f"echo old > in; {source} & read -r; kill $!; wait"
        assert f"waiting for {expected}" in run_on_terminal(command, "\n", after="waiting for")


def test_the_container_entry_point_lets_a_tool_read_the_terminal():
    command = f"exec {REPOSITORY}/examples/container/entrypoint.sh 'ev-cat -R -r | tr a-z A-Z'"
    assert "HELLO" in run_on_terminal(command, "hello\n\x04")


def test_a_slowly_read_file_shows_a_progress_bar():
    run_shell("seq 1000000 > in")
    command_template = "ev-cat -R -r in {} | pv -q -L 3M > /dev/null"
    output = run_on_terminal(command_template.format(""))
    assert re.search(r"ev-cat: \[#+\.+\] \d\d%  \d+\.\d MiB/s  0:\d\d left\r", output)
    assert output.endswith(f"{ERASE_LINE}\r") and "\n" not in output
    assert (
        run_on_terminal(
            f"stty -icanon; {command_template.format('')} & {command_template.format('-q')}; wait"
        )
        == ""
    )
