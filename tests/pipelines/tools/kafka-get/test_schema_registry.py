"""kafka-get --schema-registry and --topic-regex, with real Kafka and Avro's Java library.

Confluent's registry is in neither Maven Central nor Debian, so a mock serves its REST API.
"""

import base64
import http.server
import itertools
import json
import random
import ssl
import struct
import subprocess
import threading
import uuid
from decimal import Decimal
from pathlib import Path

import pytest

from harness import decode_value, format_record, parse_records, run_shell, wait_until
from network import make_rsa_certificate
from real_services import make_unique_name, run_services_script

PRIMITIVES = ["null", "boolean", "int", "long", "float", "double", "string", "bytes"]
USER_SCHEMA = {"type": "record", "name": "a.User", "fields": [{"name": "id", "type": "long"}]}


class MockRegistry(http.server.ThreadingHTTPServer):
    def __init__(self, certificate=None):
        self.responses, self.paths, self.status, self.authorization = {}, [], None, None
        super().__init__(("127.0.0.1", 0), RegistryHandler)
        self.url = f"http{'s' if certificate else ''}://localhost:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def add_schema(self, path, schema, **members):
        self.responses[path] = {"schema": json.dumps(schema), **members}

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class RegistryHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        error_code = 40403 if self.path.startswith("/s") else 404
        response = self.server.responses.get(self.path, {"error_code": error_code})
        status = self.server.status or (200 if "schema" in response else 404)
        if self.headers["Authorization"] != self.server.authorization:
            status, response = 401, {"error_code": 401}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(response).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def registry():
    with MockRegistry() as server:
        server.add_schema("/schemas/ids/1", USER_SCHEMA)
        yield server


def frame_datum(schema_id, datum):
    return struct.pack(">bi", 0, schema_id) + datum


def produce_records(kafka, *records):
    """Returns the -b and -t flags of a new topic. One key keeps the records in order."""
    flags = f"-b {kafka.address} -t {kafka.auto_create_topic()}"
    run_shell(f"kafka-put {flags} -k key", "".join(records))
    return flags


def generate_schema(generator, names, depth=0):
    kind = (
        generator.choice(["leaf", "leaf", "array", "map", "union", "record"]) if depth else "record"
    )
    name = f"T{next(names)}"
    if kind == "leaf" or depth > 3:
        decimal = {"logicalType": "decimal", "precision": 38, "scale": generator.choice([0, 2, 38])}
        return generator.choice(
            [
                *PRIMITIVES,
                {"type": "enum", "name": name, "symbols": ["A", "B", "C"]},
                {"type": "fixed", "name": name, "size": 3},
                {"type": "fixed", "name": name, "size": 16, **decimal},
                {"type": "bytes", **decimal},
            ]
        )
    if kind == "union":
        return [*generator.sample(PRIMITIVES, 2), generate_schema(generator, names)][::-1]
    if kind == "record":
        types = [
            generate_schema(generator, names, depth + 1) for _ in range(generator.randrange(6))
        ]
        fields = [{"name": f"f{n}", "type": field_type} for n, field_type in enumerate(types)]
        return {"type": "record", "name": name, "fields": fields}
    child = generate_schema(generator, names, depth + 1)
    return {"type": kind, "items" if kind == "array" else "values": child}


def is_same_value(actual, expected):
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(is_same_value, actual, expected))
    if not isinstance(expected, dict):
        return actual == expected and isinstance(actual, bool) == isinstance(expected, bool)
    for key in {"$f", "$d"} & expected.keys():
        return struct.pack(key[1], float(actual)) == struct.pack(key[1], float(expected[key]))
    return actual.keys() == expected.keys() and all(
        is_same_value(actual[k], expected[k]) for k in actual
    )


def test_decoding_agrees_with_the_java_library_and_ev_check_accepts_it(kafka):
    generator, names = random.Random(1), itertools.count()
    schemas = [json.dumps(generate_schema(generator, names)) for _ in range(200)]
    Path("schemas").mkdir()
    for schema_id, schema in enumerate(schemas, 1):
        Path(f"schemas/{schema_id}.avsc").write_text(schema)
    class_path = run_services_script("classpath", "avro").decode().strip()
    program = Path(__file__).parent / "AvroSamples.java"
    output = subprocess.check_output(
        ["java", "-XX:TieredStopAtLevel=1", "-cp", class_path, program],
        input="\n".join(schemas).encode(),
    )
    samples = [line.decode().split(" ", 2) for line in output.split(b"\n")[:-1]]
    values = (frame_datum(int(number), bytes.fromhex(datum)) for number, datum, _ in samples)
    flags = produce_records(kafka, *map(format_record, values))
    result = run_shell(
        f"kafka-get {flags} -e --schema-registry schemas --strict"
        " | ev-check --avro-schema 'schemas/%{schema_id}.avsc' --strict"
    )
    assert len(samples) == 4000
    for record, (schema_id, _, text) in zip(parse_records(result.stdout), samples, strict=True):
        assert record["headers"]["schema_id"] == schema_id
        actual, expected = (
            json.loads(item, parse_float=Decimal) for item in (record["body"], text)
        )
        assert is_same_value(actual, expected), (record["body"], text)


def test_each_kind_of_value_is_decoded_marked_or_passed(kafka, registry):
    guid = uuid.UUID(int=0xABC << 100)
    registry.add_schema(f"/schemas/guids/{guid}", USER_SCHEMA)
    registry.add_schema("/schemas/ids/2", {"type": "object"}, schemaType="JSON")
    registry.add_schema("/schemas/ids/3", "syntax", schemaType="PROTOBUF")
    registry.add_schema("/schemas/ids/4", "bytes")
    references = [{"name": "a.User", "subject": "a/user", "version": 2}] * 2
    registry.add_schema("/schemas/ids/5", ["null", "a.User"], references=references)
    registry.add_schema("/subjects/a%2Fuser/versions/2?deleted=true", USER_SCHEMA)
    registry.add_schema("/schemas/ids/6", {"type": "nonsense"})
    cases = [
        (frame_datum(1, b"\x0e"), b'{"id":7}'),
        (frame_datum(2, b'{"a": 1}'), b'{"a": 1}'),
        (frame_datum(2, b"\x0e"), "not JSON: it is other text"),
        (frame_datum(3, b"\0"), "its schema is not Avro or JSON"),
        (frame_datum(4, b"a\xff"), '"aÿ"'.encode()),
        (frame_datum(5, b"\x02\x0e"), b'{"id":7}'),
        (frame_datum(6, b""), "its schema is invalid"),
        (frame_datum(9, b"\x0e"), "its schema is unknown"),
        (frame_datum(1, b"\x80"), "the datum is truncated or malformed"),
        (frame_datum(1, b"\x0e\x0e"), "bytes follow the datum"),
        (b"plain text", b"plain text"),
    ]
    guid_header = {"__value_schema_id": {"base64": base64.b64encode(b"\x01" + guid.bytes).decode()}}
    flags = produce_records(
        kafka,
        *(format_record(value) for value, _ in cases),
        format_record(b"\x0e", **guid_header),
        '{"body":null}\n',
    )
    output = run_shell(f"kafka-get {flags} -e --schema-registry {registry.url}/").stdout
    *records, by_guid, tombstone = parse_records(output)
    for record, (value, expected) in zip(records, cases, strict=True):
        error = (
            f"kafka-get: cannot decode the value: {expected}" if isinstance(expected, str) else None
        )
        assert (decode_value(record["body"]), record.get("error")) == (
            value if error else expected,
            error,
        )
    assert (by_guid["body"], by_guid["headers"]["schema_id"]) == ('{"id":7}', str(guid))
    assert "__value_schema_id" not in by_guid["headers"] and tombstone["body"] is None
    assert registry.paths.count("/schemas/ids/1") == 1
    assert run_shell(f"kafka-get {flags} -e").stderr.count("add --schema-registry") == 1


def test_a_producers_mark_does_not_hide_an_undecoded_value_from_ev_mask(kafka, registry):
    guid_header = {"__value_schema_id": "\x01" + "a" * 16}
    flags = produce_records(
        kafka, json.dumps({"headers": guid_header, "error": "x: y", "body": "z"})
    )
    command = f"kafka-get {flags} -e --schema-registry {registry.url} | ev-mask --detect card"
    assert run_shell(command).stdout == b""
    (record,) = parse_records(Path("state/runnel/withheld/ev-mask.jsonl").read_bytes())
    assert record["error"].endswith("its schema is unknown; earlier: x: y")


def test_an_outage_of_the_registry_delays_the_messages_and_marks_none(kafka, registry, start_job):
    flags = produce_records(kafka, format_record("plain"), format_record(frame_datum(1, b"\x0e")))
    command = f"kafka-get {flags} -G {make_unique_name()} -e --schema-registry {registry.url}"
    registry.status = 503
    stopped = start_job(f"{command} | ev-cat --ack -r")
    stopped.wait_for_message("HTTP status 503; retrying")
    stopped.send_signal()
    assert stopped.run_to_completion().stdout == b"plain\n"
    job = start_job(f"{command} | ev-cat --ack -r --strict")
    job.wait_for_message("HTTP status 503; retrying")
    registry.status = None
    assert job.run_to_completion().stdout == b'{"id":7}\n'


def test_https_and_a_password_reach_the_registry_and_wrong_options_fail(kafka):
    make_rsa_certificate(".", "registry")
    flags = produce_records(kafka, format_record(frame_datum(1, b"\x0e")))
    Path("auth").write_text("app:s3cret\r\n")
    with MockRegistry("registry.pem") as server:
        server.add_schema("/schemas/ids/1", USER_SCHEMA)
        server.authorization = "Basic " + base64.b64encode(b"app:s3cret").decode()
        command = f"kafka-get {flags} -e -r --schema-registry {server.url}"
        options = "--registry-ca registry.crt --registry-auth-file auth"
        assert run_shell(f"{command} {options}").stdout == b'{"id":7}\n'
        for failing_command, status, message in (
            (f"{command} --registry-auth-file auth", 1, "cannot verify the certificate"),
            (
                f"RUNNEL_REGISTRY_AUTH=app:s3cre {command} --registry-ca registry.crt",
                1,
                "status 401",
            ),
            (f"{command}/wrong {options}", 1, "status 404; check the URL"),
            (command.replace("//", "//app:s3cret@"), 2, "--registry-auth-file"),
        ):
            stderr = run_shell(failing_command, status=status).stderr
            assert message in stderr and "s3cre" not in stderr


@pytest.mark.parametrize("has_group", [False, True])
def test_a_pattern_follows_new_topics_from_their_beginning(kafka, start_job, has_group):
    prefix = make_unique_name()
    command = f"kafka-get -b {kafka.address} --topic-regex '{prefix}[.]\\w+'"
    command += f" -G {prefix}" * has_group
    assert "matches the whole name of no topic" in run_shell(f"{command} -e", status=1).stderr
    job = start_job(f"{command} -o end | ev-cat --ack -r")
    job.wait_for_message("matches the whole name of no topic yet")
    for name in "first", "second":
        for topic in f"{prefix}.{name}-other", f"{prefix}.{name}":
            run_shell(f"kafka-put -R -b {kafka.address} -t {kafka.auto_create_topic(topic)}", topic)
        assert job.read_line().decode() == f"{prefix}.{name}\n"
        if name == "first" and not has_group:
            kafka.run_tool("TopicCommand", "--delete", "--topic", f"{prefix}.{name}")
    job.send_signal()
    assert job.run_to_completion().stdout == b""
    expected = b"" if has_group else f"{prefix}.second\n".encode()
    assert run_shell(f"{command} -e | ev-cat --ack -r").stdout == expected


@pytest.mark.long_running
def test_a_deleted_topic_does_not_hold_back_a_group_with_a_pattern(kafka, start_job):
    prefix = make_unique_name()
    for name in "ab":
        topic = kafka.auto_create_topic(f"{prefix}.{name}")
        run_shell(f"kafka-put -R -b {kafka.address} -t {topic}", '{"ts":1781481599}')
    job = start_job(
        f"kafka-get -b {kafka.address} --topic-regex '{prefix}.*' -G {prefix}"
        " | ts-extract --json ts | hdfs-bucket 'out/%F' --complete-after 1h --roll-interval 100ms"
    )
    wait_until(
        lambda: sum(p.read_text().count("\n") for p in Path("out").glob("2026-06-14/*")) == 2
    )
    kafka.run_tool("TopicCommand", "--delete", "--topic", f"{prefix}.a")
    run_shell(f"kafka-put -R -b {kafka.address} -t {prefix}.b", '{"ts":1781489999}')
    wait_until(Path("out/2026-06-14/_SUCCESS").exists)
    job.send_signal()
    job.run_to_completion()
