"""dir-tail --container: the logs of Kubernetes and Docker."""

import json
import os
from pathlib import Path

import pytest

from harness import parse_bodies, parse_records, read_buckets, run_shell

TIME = "2026-06-15T10:00:00.123456789+02:00"
CONTAINER_ID = "0123456789abcdef" * 4
POD_LOG = "pods/shop_web-5d9c_0b1c-77aa/nginx-sidecar/0.log"
PIECES = [("stdout", '{"m":"ab', True), ("stderr", "warn", False), ("stdout", 'cd"}', False)]


def format_cri_line(stream, text, is_partial=False):
    return f"{TIME} {stream} {'P' if is_partial else 'F'} {text}\n"


def format_docker_line(stream, text, is_partial=False):
    fields = {"log": text if is_partial else text + "\n", "stream": stream, "attrs": {"a": "b"}}
    return json.dumps(fields | {"time": TIME}) + "\n"


def append_log(path, text):
    os.makedirs(Path(path).parent, exist_ok=True)
    with open(path, "a") as file:
        file.write(text)


@pytest.mark.parametrize("format_line", [format_cri_line, format_docker_line])
def test_partial_lines_are_joined_for_each_stream(format_line):
    append_log("0.log", "".join(format_line(*piece) for piece in PIECES))
    records = parse_records(run_shell("dir-tail 0.log --once --container").stdout)
    assert [(record["headers"]["stream"], record["body"]) for record in records] == [
        ("stderr", "warn"),
        ("stdout", '{"m":"abcd"}'),
    ]
    assert {record["headers"]["timestamp"] for record in records} == {"1781510400123"}
    assert records[0]["headers"]["time_trust"] == "offset"


@pytest.mark.parametrize(
    "path, expected_names",
    [
        (POD_LOG, ["shop", "web-5d9c", "nginx-sidecar"]),
        (POD_LOG + ".20260615-080000", ["shop", "web-5d9c", "nginx-sidecar"]),
        (f"containers/web-5d9c_shop_nginx-a-{CONTAINER_ID}.log", ["shop", "web-5d9c", "nginx-a"]),
        (f"containers/{CONTAINER_ID}/{CONTAINER_ID}-json.log.1", [None, None, CONTAINER_ID]),
        ("other/app.log", [None, None, None]),
    ],
)
def test_the_path_gives_the_names(path, expected_names):
    append_log(path, format_cri_line("stdout", "a"))
    (record,) = parse_records(run_shell(f"dir-tail {path} --once --container").stdout)
    headers = record["headers"]
    assert [headers.get(name) for name in ("namespace", "pod", "container")] == expected_names


def test_a_stack_trace_is_joined_across_lines_of_the_other_stream():
    lines = [("stderr", "ERROR a"), ("stdout", "INFO b"), ("stderr", ""), ("stderr", " at a")]
    append_log("0.log", "".join(format_cri_line(*line) for line in lines))
    output = run_shell("dir-tail 0.log --once --container --multiline '^[A-Z]'").stdout
    assert parse_bodies(output) == [b"INFO b", b"ERROR a\n\n at a"]


def test_a_line_that_the_container_wrote_much_later_is_not_joined():
    late_line = format_cri_line("stdout", " late").replace("T10", "T12")
    append_log("0.log", format_cri_line("stdout", "ERROR a") + late_line)
    output = run_shell("dir-tail 0.log --once --container --multiline '^[A-Z]'").stdout
    assert parse_bodies(output) == [b"ERROR a", b" late"]


def test_an_ack_does_not_pass_a_piece_that_is_still_held():
    source = "dir-tail 0.log --once --container --positions pos"
    append_log("0.log", "".join(format_cri_line(*piece) for piece in PIECES[:2]))
    run_shell(f"{source} | hdfs-bucket out")
    append_log("0.log", format_cri_line(*PIECES[2]))
    run_shell(f"{source} | sed -n 1p | hdfs-bucket out")
    assert read_buckets() == {".": b"warn\n"}
    run_shell(f"{source} | hdfs-bucket out")
    assert sorted(read_buckets()["."].splitlines()) == [b"warn", b'{"m":"abcd"}']


def test_a_piece_without_its_end_and_a_foreign_line_are_marked():
    append_log("0.log", "plain line\n" + format_cri_line(*PIECES[0]))
    records = parse_records(run_shell("dir-tail 0.log --once --container").stdout)
    assert [record["body"] for record in records] == ["plain line", '{"m":"ab']
    assert "--container expects" in records[0]["error"] and "a piece of" in records[1]["error"]


def test_a_line_that_spans_a_rotation_is_a_marked_piece_and_an_unmarked_remainder():
    append_log("0.log.20260615-080000", format_cri_line(*PIECES[0]))
    append_log("0.log", format_cri_line(*PIECES[2]))
    records = parse_records(run_shell("dir-tail '0.log*' --once --container").stdout)
    is_marked_by_body = {record["body"]: "error" in record for record in records}
    assert is_marked_by_body == {'{"m":"ab': True, 'cd"}': False}
