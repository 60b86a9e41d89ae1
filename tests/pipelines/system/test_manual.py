"""Runs each example of the README and the manual against local Kafka and HDFS services.

An example must exit with status 0, by itself or after a stop signal, and all its tools must have
received records. test_manual_output.py runs the examples that show their output, and
test_real_senders.py runs the proxy configs.
"""

import contextlib
import os
import re
import signal
import textwrap
from pathlib import Path

import pytest

from harness import (
    BIN_DIRECTORY,
    REPOSITORY,
    TOOLS,
    format_record,
    read_metrics,
    run_shell,
    send_tcp,
    wait_until,
)
from network import find_free_ports, make_certificate, send_udp
from real_services import make_unique_name

TOOL_PATTERN = rf"(?<![\w-])(?:{'|'.join(TOOLS)})(?= |$)"
TIMESTAMPS = "2026-06-15 08:00:00,000 2026/06/15 08:00:00 [15/Jun/2026:08:00:00 +0000]"
LINE = f"{TIMESTAMPS} ERROR time=1781481600\n"
EVENT = '{"ts":1781481600123,"id":1}\n'
RECORDS = format_record(EVENT.strip(), timestamp="1781481600123", origin="10.2.0.7", app="search")
MARKED_RECORDS = RECORDS.replace('"body"', '"error": "x: y", "body"')
FILES = {
    **dict.fromkeys(["app.log", "access.log", "firewall.log", "log/app/a.log"], LINE * 2),
    **dict.fromkeys(["saved.jsonl", "app.jsonl"], RECORDS),
    **dict.fromkeys(["out/_rejected/day/part", "kafka-rejects.jsonl"], MARKED_RECORDS),
    "log/pods/shop_web_1/web/0.log": f"2026-06-15T08:00:00Z stdout F {LINE}",
    "sample.jsonl": EVENT,
    "owners.csv": "cidr,app,owner\n127.0.0.0/8,checkout,payments-team\n",
    "users.csv": "session,user\ns1,u1\n",
    "order.avsc": '{"type":"record","name":"Order","fields":'
    '[{"name":"ts","type":"long"},{"name":"id","type":"long"}]}',
}


def extract_examples(path):
    """Yields each script block as one example, and each command of other blocks separately."""
    text = re.sub(r"^ *```(console|text)\n.*?^ *```", "", path.read_text(), flags=re.M | re.DOTALL)
    blocks = re.findall(r"^```sh\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    blocks += map(textwrap.dedent, re.findall(r"(?<=\n\n)(?: {4}.*\n)+", text))
    for block in blocks:
        is_script = re.match(r"(for|set|export|mkfifo|mv) ", block)
        for example in [block] if is_script else re.split(r"(?<!\\)\n", block):
            if re.search(TOOL_PATTERN, example, re.MULTILINE) and not block.startswith("docker"):
                yield pytest.param(example, id=f"{path.name} {' '.join(example.split())[:60]}")


EXAMPLES = [
    example
    for path in [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("man/*.md"))]
    for example in extract_examples(path)
]


def create_input_files(example):
    for name, text in FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    if "host.crt" in example:
        make_certificate("host", "host")
    if "flume-import" in example:
        Path("agent.conf").write_text(
            "a.sources = r\na.channels = c\na.sinks = k\na.channels.c.type = memory\n"
            "a.sources.r.type = exec\na.sources.r.command = cat sample.jsonl\n"
            "a.sources.r.channels = c\na.sinks.k.type = logger\na.sinks.k.channel = c\n"
            + "a.sources.r.interceptors = i\n"
            "a.sources.r.interceptors.i.type = com.example.TimeInterceptor\n"
            * ("--interceptor" in example)
        )
    if re.match("ev-spool", example):
        run_shell("ev-spool spool | ev-cat", RECORDS)


def install_metrics_shims(monkeypatch):
    """Wraps each tool on PATH so that it writes its metrics to metrics/NAME.PID."""
    for directory in "shims", "metrics":
        Path(directory).mkdir()
    for tool in TOOLS:
        shim = Path("shims", tool)
        metrics_path = Path("metrics", tool).resolve()
        shim.write_text(
            f'#!/bin/sh\nexec {BIN_DIRECTORY}/{tool} --metrics-file {metrics_path}.$$ "$@"\n'
        )
        shim.chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}/shims:{os.environ['PATH']}")


def localize_example(example, request, ports):
    for placeholder, replacement in {
        r"^\.\.\. \| | \| \.\.\.$| --keytab \S+| --metrics-file \S+": "",
        r"/var/spool/runnel|/var/lib/runnel/ingest/spool": "spool",
        r"/var/log/": "log/",
        r"~/.local/state/runnel/": "",
        r"(0\.0\.0\.0:)?\b(5240|514)\b": str(ports[0]),
        r"0\.0\.0\.0:6514": str(ports[1]),
    }.items():
        example = re.sub(placeholder, replacement, example)
    if "kafka-" in example:
        kafka, topic = request.getfixturevalue("kafka"), make_unique_name()
        os.environ["RUNNEL_BROKERS"] = kafka.address
        run_shell(f"kafka-put -t {topic}", RECORDS)
        example = re.sub(r"\w+:9092", kafka.address, example)
        example = re.sub(r"(kafka-get [^|]*-t )\w+", rf"\g<1>{topic}", example)
        example = re.sub(r"(kafka-put [^|]*-t )\w+", rf"\g<1>{topic}-out", example)
        example = re.sub(r"-G \w+", f"-G {topic}", example)
    if "cache:6379" in example:
        example = example.replace(
            "cache:6379", f"127.0.0.1:{request.getfixturevalue('redis').port}"
        )
    if "hdfs://" in example:
        url = request.getfixturevalue("hdfs").build_url(f"/{make_unique_name()}")
        example = re.sub("webhdfs://nn:9870|hdfs://prod", url, example)
    return example


def list_tools_without_records(example):
    """Skips the tools after ev-route or ev-grep, which may correctly receive no records."""
    checked_prefix = re.split(r"(?<=ev-grep )|(?<=ev-route )", example)[0]
    counts = {name: 0 for name in re.findall(TOOL_PATTERN, checked_prefix, re.MULTILINE)}
    for path in Path("metrics").iterdir():
        if path.suffix != ".tmp" and path.stem in counts:
            counts[path.stem] += read_metrics(path)["records_in_total"]
            counts[path.stem] += read_metrics(path)["records_out_total"]
    return [] if "flume-import" in example else [name for name in counts if not counts[name]]


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_runs(example, request, start_job, monkeypatch):
    monkeypatch.setenv("RUNNEL_BROKERS", "")
    ports = find_free_ports(2) if "pp-listen" in example else [0, 0]
    create_input_files(example)
    command = localize_example(example, request, ports)
    install_metrics_shims(monkeypatch)
    job = start_job(f"trap '' USR1; set -e\n{command}")
    with contextlib.suppress(BrokenPipeError), job.process.stdin:
        job.write_stdin(RECORDS)
    if re.match(r"pp-listen (?!0 )", example):
        job.wait_for_message("listening on")
        send_event = send_udp if example.startswith("pp-listen udp") else send_tcp
        send_event(ports[0], EVENT.encode())
    if re.search(r"pp-listen (?!0 )|--follow|dir-tail|kafka-get (?![^|]*-e\b)", example):

        def have_all_tools_received_records():
            assert job.process.poll() is None, job.stderr
            if any(Path("metrics").iterdir()):
                job.send_signal(signal.SIGUSR1)
            return not list_tools_without_records(example)

        wait_until(have_all_tools_received_records, "records in every stage")
        job.send_signal()
    has_stopped_jq = "dir-tail" in example and "| jq" in example
    assert job.wait_for_exit() == (128 + signal.SIGTERM if has_stopped_jq else 0), job.stderr
    assert list_tools_without_records(example) == []
