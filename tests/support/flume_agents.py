"""Runs a Flume config, either in real Flume or as the script that flume-import generates."""

import gzip
import io
import json
import re
import shlex
from collections import defaultdict
from pathlib import Path

import avro.io
import avro.schema

from harness import (
    REPOSITORY,
    decode_value,
    list_visible_files,
    parse_records,
    run_shell,
    wait_until,
)
from network import find_free_ports
from real_services import Flume, make_unique_name

CONFIG_DIRECTORY = REPOSITORY / "tests/pipelines/tools/flume-import/configs"
ENVELOPE_SCHEMA = avro.schema.parse(
    json.dumps(
        {
            "type": "record",
            "name": "AvroFlumeEvent",
            "fields": [
                {"name": "headers", "type": {"type": "map", "values": "string"}},
                {"name": "body", "type": "bytes"},
            ],
        }
    )
)


def import_config(config, flags=""):
    """Translates `config`, checks the script with shellcheck, and returns its path."""
    script = Path(f"{Path(config).stem}.sh").resolve()
    run_shell(f"flume-import {config} {flags} > {script} && shellcheck {script} >&2")
    return script


class AgentEnvironment:
    """A directory, ports and topics, which the configs refer to as environment variables."""

    def __init__(self, name, kafka=None, **variables):
        self.directory = Path(name).resolve()
        # Flume's file_roll sink does not create its directory.
        for directory in "in", "out/all", "out/pay":
            (self.directory / directory).mkdir(parents=True)
        self.ports = find_free_ports(4)
        self.variables = {f"PORT{n}": str(port) for n, port in enumerate(self.ports, 1)}
        self.variables |= {
            "HERE": str(self.directory),
            "GROUP": make_unique_name(),
            "TZ": "Asia/Shanghai",
        }
        if kafka:
            self.variables |= {name: kafka.auto_create_topic() for name in ("FROM", "TO")}
            self.variables["KAFKA"] = kafka.address
        self.variables |= variables

    def build_shell_command(self, command):
        exported = shlex.join(f"{name}={value}" for name, value in self.variables.items())
        return f"export {exported}; {command}"

    def start_flume(self, config):
        return Flume(self.directory, CONFIG_DIRECTORY / config, self.variables)

    def build_script_command(self, config, flags=""):
        return self.build_shell_command(
            f"exec bash {import_config(CONFIG_DIRECTORY / config, flags)}"
        )

    def append_input(self, name, text):
        with open(self.directory / "in" / name, "ab") as file:
            file.write(text.encode() if isinstance(text, str) else text)

    def wait_for_port(self, number, protocol="tcp"):
        """Returns PORT`number` once it is bound.

        Polls /proc, because a probe connection would reach the listener under test.
        """
        port = self.ports[number - 1]
        table = Path("/proc/net", protocol)
        wait_until(lambda: f":{port:04X} 00000000:0000 0" in table.read_text(), f"port {port}")
        return port

    def produce_messages(self, text, flags=""):
        run_shell(self.build_shell_command(f'kafka-put -b "$KAFKA" -t "$FROM" {flags}'), text)

    def read_output_lines(self):
        """Returns {path: sorted lines} of the closed output files.

        The unique part of each file name is replaced with "*".
        """
        lines_by_path = defaultdict(list)
        for path in list_visible_files(self.directory / "out"):
            if path.suffix == ".tmp" or not (data := path.read_bytes()):
                continue
            name = re.sub(
                r"\d{13}(-[0-9a-f]+)?", "*", str(path.relative_to(self.directory / "out"))
            )
            lines_by_path[name] += (
                gzip.decompress(data) if path.suffix == ".gz" else data
            ).splitlines()
        return {name: sorted(lines) for name, lines in lines_by_path.items()}

    def wait_for_lines(self, count):
        wait_until(
            lambda: sum(map(len, self.read_output_lines().values())) >= count, f"{count} lines"
        )

    def read_messages(self, count=None, topic='"$TO"'):
        """Returns the first `count` messages, or all, as sorted (key, headers, value) tuples."""
        limit = f"-c {count}" if count else "-e"
        records = parse_records(
            run_shell(self.build_shell_command(f'kafka-get -b "$KAFKA" -t {topic} {limit}')).stdout
        )
        for record in records:
            for header_name in "timestamp", "topic", "partition", "offset":
                del record["headers"][header_name]
        return sorted(
            (
                (
                    record["headers"].pop("key", None),
                    record["headers"],
                    decode_value(record["body"]),
                )
                for record in records
            ),
            key=repr,
        )

    def read_envelopes(self):
        """Returns each message as (key, headers, body), decoded by the Apache Avro library."""
        envelopes = []
        for key, kafka_headers, value in self.read_messages():
            assert kafka_headers == {}
            event = avro.io.DatumReader(ENVELOPE_SCHEMA).read(
                avro.io.BinaryDecoder(io.BytesIO(value))
            )
            envelopes.append((key, event["headers"], event["body"]))
        return sorted(envelopes, key=lambda event: (event[2], sorted(event[1])))


def stop_job(job):
    """Sends SIGTERM, asserts exit status 0, and returns the job's stdout."""
    job.send_signal()
    return job.run_to_completion().stdout
