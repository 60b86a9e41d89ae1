"""Checks every tool against the common contract in runnel(7).

A new tool fails here until it has an entry in ARGUMENTS.
"""

import re
import signal
import time
from pathlib import Path

import pytest

from harness import (
    REPOSITORY,
    TOOLS,
    format_record,
    read_metrics,
    read_ports,
    run_shell,
    send_tcp,
    wait_until,
)
from redis_server import RedisServer

EVENT = '{"ts":1781481600123}'
AGENT_CONFIG = """a.sources = r\na.channels = c\na.sinks = k\na.channels.c.type = memory
a.sources.r.type = netcat\na.sources.r.bind = 127.0.0.1\na.sources.r.port = 1
a.sources.r.channels = c\na.sinks.k.type = null\na.sinks.k.channel = c\n"""
ARGUMENTS = {
    "dir-tail": "in",
    "ev-cat": "",
    "ev-check": "--json",
    "ev-edit": "--json at=ts --uuid id",
    "ev-expect": "-e ''",
    "ev-grep": "''",
    "ev-limit": "--rate 1000000",
    "ev-lookup": "--redis 127.0.0.1:{redis_port} --key %{{@error:-k}} --set user",
    "ev-mask": "--detect card",
    "ev-ps": "",
    "ev-route": "--by app --case pay cat",
    "ev-spool": "spool",
    "ev-stats": "",
    "ev-tap": "1",
    "ev-top": "",
    "flume-import": "in",
    "hdfs-bucket": "out",
    "kafka-get": "-t {topic}",
    "kafka-put": "-t {topic}",
    "pp-listen": "0 --port-file port",
    "tag-origin": "",
    "ts-extract": "--json ts",
}
SOURCES = "dir-tail", "kafka-get", "pp-listen"
INSPECTORS = "ev-ps", "ev-tap"  # Their input is another process, which their own tests start.


class ToolRunner:
    """Starts one tool under a memory limit, and sends it events through its type of input."""

    def __init__(self, tool, start_job, kafka):
        self.tool, self.start_job, self.kafka = tool, start_job, kafka
        self.topic = kafka.auto_create_topic() if "kafka" in tool else None
        # The limit also counts stacks and buffers that are mapped but never touched.
        self.memory_limit_mib = 384 if self.topic else 256
        self.brokers = f"RUNNEL_BROKERS={kafka.address}" if self.topic else ""
        redis_port = RedisServer(start_job).port if tool == "ev-lookup" else None
        self.command = (
            f"{self.brokers} prlimit --data={self.memory_limit_mib << 20} {tool}"
            " --metrics-file metrics"
            f" {ARGUMENTS[tool].format(topic=self.topic, redis_port=redis_port)}"
        )

    def start_tool(self, redirection=""):
        """Starts the tool, sends it one event, and returns the Job."""
        run_shell("rm -rf metrics port spool; : > in")
        job = self.start_job(f"{self.command} {redirection}")
        wait_until(Path("metrics").exists)
        self.send_events(job, 1)
        return job

    def send_events(self, job, count):
        lines = f"{EVENT}\n" * count
        if self.tool == "pp-listen":
            send_tcp(read_ports()[0], lines.encode())
        elif self.tool == "dir-tail":
            run_shell("cat >> in", lines)
        elif self.tool == "kafka-get":
            run_shell(f"{self.brokers} kafka-put -R -t {self.topic}", lines)
        else:
            job.write_stdin(format_record(EVENT) * count)

    def wait_for_metrics(self, job, condition):
        def is_condition_met():
            job.signal_stage(self.tool, signal.SIGUSR1)
            return condition(read_metrics("metrics"))

        wait_until(is_condition_met, "the metrics")


def check_help_and_usage(tool):
    help_text = run_shell(f"{tool} --help").stdout.decode()
    options, _ = help_text.split("Examples:")
    flags = re.findall(r"^ +(?:-\w, *)?(--[\w-]+)", options, re.MULTILINE)
    assert len(flags) > 5
    page = (REPOSITORY / f"man/{tool}.1.md").read_text()
    shared_page = (REPOSITORY / "man/runnel.7.md").read_text()
    assert [flag for flag in flags if not re.search(rf"{flag}(?![\w-])", page + shared_page)] == []
    documented_flags = re.findall(r"^`-.*(?=\n: )", page, re.MULTILINE)
    assert set(re.findall(r"`(--[\w-]+)`", "".join(documented_flags))) <= set(flags)

    release, *libraries = run_shell(f"{tool} --version").stdout.decode().splitlines()
    assert re.fullmatch(rf"{tool} \(Runnel\) \d+\.\d+\.\d+", release)
    names = {re.fullmatch(r"(\S+) \d+\.\d.*", line)[1] for line in libraries}
    assert "CLI11" in names and ("librdkafka" in names) == ("kafka" in tool)
    assert re.fullmatch(f"{tool}: .*--help\n", run_shell(f"{tool} --no-such-flag", status=2).stderr)


def check_validation(runner):
    """--check must return while stdin is open, and must create no file."""
    Path("in").write_text(AGENT_CONFIG)
    commands = [f"RUNNEL_CHECK=1 {runner.command}", f"{runner.command} --check"]
    for command in commands[:1] if runner.tool == "ev-ps" else commands:
        job = runner.start_job(command)
        assert (job.wait_for_exit(), job.process.stdout.read()) == (0, b""), job.stderr
        assert [path.name for path in Path().iterdir()] == ["in"]
        assert ("RUNNEL_CHECK=1 is set" in job.stderr) == command.startswith("RUNNEL_CHECK")


def check_signals(runner):
    for signal_number in signal.SIGINT, signal.SIGTERM:
        job = runner.start_tool("> output")
        runner.wait_for_metrics(job, lambda metrics: metrics["records_in_total"] > 0)
        job.send_signal(signal_number)
        if runner.tool in SOURCES:
            assert job.wait_for_exit() == 0
        else:
            runner.send_events(job, 5000)
            job.run_to_completion(status=int(runner.tool == "ev-expect"))
            assert read_metrics("metrics")["records_in_total"] == 5001
        metrics = read_metrics("metrics")
        if runner.tool == "ev-spool":  # Unacknowledged records stay in the spool.
            assert run_shell("ev-spool spool --dump").stdout.count(b"\n") == 5001
        else:
            assert metrics["records_out_total"] == metrics["records_in_total"]
        assert f"{runner.tool}: records_in_total=" in job.stderr
    if runner.tool not in SOURCES:  # A source exits at the first signal.
        job = runner.start_tool("> output")
        job.send_signal()
        job.wait_for_signal_delivery(runner.tool)
        time.sleep(0.5)  # Signals within 200 ms count as one.
        job.send_signal()
        assert job.wait_for_exit() == 128 + signal.SIGTERM


def check_stdout(runner):
    if runner.tool == "kafka-put":  # kafka-put never writes to stdout.
        run_shell(f"{runner.command} >&-", format_record(EVENT))
        return
    job = runner.start_tool("-q | until [[ -e stop ]]; do sleep 0.05; done")
    Path("stop").touch()
    assert (job.wait_for_exit(), job.stderr) == (128 + signal.SIGPIPE, "")
    for redirection in "> /dev/full", ">&-":
        job = runner.start_tool(redirection)
        assert "cannot write to stdout" in job.run_to_completion(status=1).stderr


def check_input(runner):
    if runner.tool != "ev-expect":  # Empty input fails it.
        result = run_shell(f"rm -rf spool; {runner.command}")
        assert (result.stdout.count(b"{"), result.stderr) == (0, "")
    stderr = run_shell(runner.command, "text\n", status=1).stderr
    assert re.search("line 1 of stdin is not a record.* -R ", stderr)


def check_oversized_event(runner):
    """An event larger than the memory limit must be split into marked fragments."""
    line = f"{{ head -c {runner.memory_limit_mib + 4}M /dev/zero | tr '\\0' x; echo; }}"
    fragment_count = (runner.memory_limit_mib + 4) // (1 if runner.tool == "pp-listen" else 4)
    # A broker rejects a message that large, so send one that only exceeds the 4M record limit.
    if runner.tool == "kafka-get":
        topic, fragment_count = runner.kafka.create_topic(max_message_bytes=8 << 20), 2
        produce_command = (
            f"kcat -P -b {runner.kafka.address} -t {topic} -X message.max.bytes={8 << 20}"
        )
        run_shell(f"head -c 5M /dev/zero | tr '\\0' x > in; {produce_command} in")
        run_shell(f"{runner.command.replace(runner.topic, topic)} -e > /dev/null")
    elif runner.tool == "pp-listen":
        Path("port").unlink()
        job = runner.start_job(f"{runner.command} --count {fragment_count} > /dev/null")
        run_shell(f"{line} > /dev/tcp/127.0.0.1/{read_ports()[0]}")
        job.run_to_completion()
    elif runner.tool == "dir-tail":
        run_shell(f"{line} > in; {runner.command} --once > /dev/null")
    else:
        run_shell(f"{{ cat; {line}; }} | {runner.command} > /dev/null", format_record(EVENT))
    counter = "records_withheld_total" if runner.tool == "ev-mask" else "records_marked_total"
    assert read_metrics("metrics")[counter] == fragment_count
    run_shell("rm -rf in out spool state")


def check_importer(runner):
    """flume-import is not a stream stage: it reads one small file and exits."""
    Path("in").write_text(AGENT_CONFIG)
    for redirection in "> /dev/full", ">&-":
        assert (
            "cannot write to stdout"
            in run_shell(f"{runner.command} {redirection}", status=1).stderr
        )
    for text in "", "no config\n":
        result = run_shell(f"cat > in; {runner.command}", text, status=1)
        assert "defines no Flume agent" in result.stderr
    assert "limit of 1M" in run_shell(f"truncate -s 1G in; {runner.command}", status=1).stderr


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tool_meets_the_common_contract(tool, start_job, request):
    runner = ToolRunner(
        tool, start_job, request.getfixturevalue("kafka") if "kafka" in tool else None
    )
    check_help_and_usage(tool)
    check_validation(runner)
    if tool in INSPECTORS:
        return
    if tool == "flume-import":
        return check_importer(runner)
    check_signals(runner)
    check_stdout(runner)
    if tool not in SOURCES:
        check_input(runner)
    check_oversized_event(runner)


def test_a_bracketed_argument_is_parsed_as_one_value(tmp_path):
    (tmp_path / "[a,b]").write_text("x,1\n")
    script = f"cd {tmp_path}; ev-cat -R '[a,b]' | ev-edit --replace '[a-z,]' '[]' | ev-cat -r"
    assert run_shell(script).stdout == b"[][]1\n"
