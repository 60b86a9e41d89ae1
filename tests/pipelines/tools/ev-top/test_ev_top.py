"""ev-top's reports, and its live view in a real terminal."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import format_record, parse_records, read_ports, run_shell, send_tcp, wait_until

CONTROL_TEXT = "\x1b]0;title\x07\x1b[2J\x9b\u202e错误"


def format_marked_record(body, error, **headers):
    return json.dumps(json.loads(format_record(body, **headers)) | {"error": error}) + "\n"


def make_events():
    start_millis = int(time.time() * 1000) - 3_600_000
    shop = {"origin": "10.0.0.9", "app": "shop", "owner": "payments"}
    return (
        "".join(
            format_record("x" * 10, timestamp=start_millis + 500 * n, **shop) for n in range(21)
        )
        + format_marked_record("first", "t: rare", remote_address="10.0.0.10")
        + format_marked_record(CONTROL_TEXT, "t: common", remote_address="10.0.0.10") * 2
        + format_record("good", remote_address="10.0.0.10")
    )


def test_json_reports_the_statistics_of_each_sender():
    failing_sender, shop = parse_records(run_shell("ev-top --json", make_events()).stdout)
    assert abs(failing_sender.pop("last_seen_ms") / 1000 - time.time()) < 600
    assert failing_sender == {
        "by": {"origin": "10.0.0.10", "app": None, "owner": None},
        "name": None,
        "events": 4,
        "bytes": 9 + 2 * len(CONTROL_TEXT.encode()),
        "marked": 3,
        "marked_share": 0.75,
        "rate": 4,
        "lag_ms": None,
        "worst_lag_ms": None,
        "reason": "t: common",
        "sample": CONTROL_TEXT,
        "exact": True,
    }
    assert (shop["by"]["owner"], shop["events"], shop["bytes"], shop["rate"]) == (
        "payments",
        21,
        210,
        2,
    )
    assert 3_590_000 <= shop["lag_ms"] < 3_700_000 and shop["worst_lag_ms"] >= shop["lag_ms"] + 9000


def test_the_text_report_has_aligned_columns_and_escaped_samples():
    result = run_shell("ev-top", make_events())
    report = result.stdout.decode().replace("1.0h", " 60m")
    assert result.stderr == "" and re.sub(r"\ds\n", "0s\n", report).splitlines() == [
        "ORIGIN    APP  OWNER     EVENTS BYTES  RATE  MARKED SHARE    LAG LAST SEEN",
        "10.0.0.10 -    -              4   59B     4       3   75%      -        0s",
        "    reason: t: common (2 of 3)",
        "    sample: \\u001b]0;title\\u0007\\u001b[2J\\u009b\\u202e错误",
        "10.0.0.9  shop payments      21  210B     2       0    0%    60m        0s",
        "in all: 2 senders, 25 events, 269B, 3 marked (12%)",
    ]


def test_expected_senders_that_never_came_get_rows():
    Path("owners.csv").write_text("cidr,app,owner\n10.0.0.9,shop,payments\n10.9.0.0/16,ads,growth")
    command = "ev-top --expect owners.csv --sort seen"
    rows = run_shell(command, make_events()).stdout.decode().splitlines()
    assert rows[1].split() == "- ads growth 0 0B 0 0 0% - never".split()
    assert rows[-1].endswith(", 1 never seen")
    rows = parse_records(run_shell(f"{command} --json").stdout)
    assert [(row["by"]["app"], row["last_seen_ms"]) for row in rows] == [
        ("ads", None),
        ("shop", None),
    ]


def test_by_sort_and_top_group_order_and_limit_rows():
    first, remainder = parse_records(
        run_shell("ev-top --json --by owner --sort events -n 1", make_events()).stdout
    )
    assert (first["by"], remainder["by"], remainder["events"]) == ({"owner": "payments"}, None, 4)
    assert run_shell("ev-top").stdout == b"no events\n" and run_shell("ev-top --json").stdout == b""


def test_a_million_senders_use_bounded_memory_and_the_failing_one_ranks_first():
    line = '{"headers":{"origin":"%s"},"error":"t: %s","body":"' + "x" * 250 + '"}'
    program = r"""BEGIN { for (n = 0; n < 1000000; n++) { printf line "\n", "s" n, n
        if (n > 500000 && n % 1000 == 0) printf line "\n", "bad", "invalid" } }"""
    run_shell(
        f"awk -v line='{line}' '{program}'"
        " | /usr/bin/time -f %M -o peak ev-top --json -n 3 > output"
    )
    rows = parse_records(Path("output").read_bytes())
    assert (rows[0]["by"]["origin"], rows[0]["reason"], rows[0]["exact"]) == (
        "bad",
        "t: invalid",
        False,
    )
    assert sum(row["events"] for row in rows) == 1_000_499
    assert int(Path("peak").read_text()) < 32 * 1024


class Terminal:
    """A private tmux server with one window."""

    def __init__(self, width, command):
        self.run_tmux(
            "-f", "/dev/null", "new-session", "-d", "-x", width, "-y", 24, "bash", "-c", command
        )

    def run_tmux(self, *arguments):
        return subprocess.check_output(
            ["tmux", "-u", "-S", "tmux", *map(str, arguments)], text=True
        )

    def wait_for_screen(self, pattern):
        wait_until(
            lambda: re.search(pattern, self.run_tmux("capture-pane", "-p"), re.DOTALL), pattern
        )
        return self.run_tmux("capture-pane", "-p")


@pytest.mark.parametrize("width, quit_key", [(80, "q"), (200, "C-c")])
def test_the_live_view_handles_keys_and_resizing_and_restores_the_terminal(width, quit_key):
    Path("events").write_text(make_events())
    terminal = Terminal(
        width,
        "trap : INT; stty -g > before; while cat events; do sleep 0.2; done | ev-top;"
        ' echo "status $?"; stty -g | cmp - before && echo restored; sleep 60',
    )
    try:
        screen = terminal.wait_for_screen(
            r"▼MARKED.*\n10\.0\.0\.10 .*[▁-▇].*\n10\.0\.0\.9 +shop +payments.*q quit"
        )
        assert ("REASON" in screen) == (width == 200) and "sample: \\u001b]0;title" in screen
        assert "title" not in terminal.run_tmux("display-message", "-p", "#{pane_title}")
        terminal.run_tmux("send-keys", "Enter")
        terminal.wait_for_screen(r"origin +10\.0\.0\.10.*t: common.*t: rare.*first")
        terminal.run_tmux("send-keys", "Enter", "Left", "Left", "Left")
        terminal.wait_for_screen(r"▼EVENTS.*\n10\.0\.0\.9 .*\n10\.0\.0\.10 ")
        terminal.run_tmux("resize-window", "-x", 70, "-y", 10)
        terminal.wait_for_screen(r"^\n2 senders(?:[^\n]*\n){7}[^\n]*q quit\n\n$")
        terminal.run_tmux("send-keys", quit_key)
        terminal.wait_for_screen(r"in all: 2 senders.*status 0\nrestored")
    finally:
        terminal.run_tmux("kill-server")


def test_the_final_report_fits_the_terminal():
    Path("events").write_text(format_record("one", origin="10.0.0.1", app="a" * 60, owner="o" * 60))
    terminal = Terminal(80, "ev-top < events; sleep 60")
    try:
        screen = terminal.wait_for_screen("in all: 1 sender")
        assert re.search(r"LAG.*\n10\.0\.0\.1 .*….*\nin all", screen)
    finally:
        terminal.run_tmux("kill-server")


def test_upstream_stderr_is_visible_during_and_after_the_live_view():
    Path("map.csv").write_text("cidr,owner\n127.0.0.1,us\n")
    terminal = Terminal(
        140,
        "(pp-listen 0 --port-file port --count 3; until [ -e go ]; do sleep 0.1; done;"
        " printf other: >&2; sleep 1; echo ' failed' >&2; sleep 1)"
        " | tag-origin --map map.csv | ev-top; sleep 60",
    )
    try:
        (port,) = read_ports()
        send_tcp(port, b"one\n")
        terminal.wait_for_screen("q quit")
        send_tcp(port, b"PROXY TCP4 192.0.2.1 192.0.2.2 1 2\r\ntwo\n")
        warning_pattern = r"\npp-listen: [^\n]*add --proxy 127\.0\.0\.1\n"
        terminal.wait_for_screen(warning_pattern + r".*3 events.*q quit")
        Path("go").touch()
        terminal.wait_for_screen(r"\nother: failed\n\n1 sender.*q quit")
        terminal.wait_for_screen("in all: 1 sender")
        history = terminal.run_tmux("capture-pane", "-p", "-S", "-")
        assert re.search(warning_pattern + r".*other: failed\n.*in all", history, re.DOTALL)
        assert "TREND" not in history and "q quit" not in history
    finally:
        terminal.run_tmux("kill-server")


def test_the_live_view_releases_the_terminal_while_the_job_is_stopped():
    Path("events").write_text(make_events())
    terminal = Terminal(80, "PS1='$ ' HISTFILE= bash --norc")
    try:
        terminal.run_tmux(
            "send-keys", "(echo $BASHPID > job; cat events; sleep 60) | ev-top", "Enter"
        )
        terminal.wait_for_screen("q quit")
        terminal.run_tmux("send-keys", "C-z")
        assert "q quit" not in terminal.wait_for_screen(r"Stopped.*\n\$")
        terminal.run_tmux("send-keys", "bg; sleep 1; jobs", "Enter")
        assert "q quit" not in terminal.wait_for_screen(r"Running.*\n\$")
        terminal.run_tmux("send-keys", "fg", "Enter")
        terminal.wait_for_screen("q quit")
        os.killpg(int(Path("job").read_text()), signal.SIGSTOP)
        terminal.wait_for_screen(r"Stopped.*\n\$")
        terminal.run_tmux("send-keys", "clear; echo back; fg", "Enter")
        terminal.wait_for_screen("^back.*q quit")
        terminal.run_tmux("send-keys", "q")
        assert "q quit" not in terminal.wait_for_screen("in all: 2 senders")
    finally:
        terminal.run_tmux("kill-server")


def test_the_live_view_exits_when_its_terminal_closes():
    Path("events").write_text(make_events())
    terminal = Terminal(
        80, "trap '' HUP; while cat events; do sleep 0.2; done | ev-top; echo $? > ended"
    )
    try:
        terminal.wait_for_screen("q quit")
    finally:
        terminal.run_tmux("kill-server")
    wait_until(Path("ended").exists, "ev-top to exit")
