"""ev-edit's operations on JSON, compared with jq, and --split."""

import json
import random
import signal
from pathlib import Path

import pytest

from harness import (
    find_paths,
    format_record,
    parse_bodies,
    parse_records,
    read_buckets,
    run_shell,
    wait_until,
)

WITHHELD_FILE = Path("state/runnel/withheld/ev-edit.jsonl")
JQ_ITEMS = "def items: recurse(arrays | .[]) | objects;"  # A key applies to each item of an array.
SOURCE = "dir-tail in --once --positions pos"


def generate_value(generator, depth):
    def generate_space():
        return generator.choice(["", "", " ", "\n\t"])

    def join_children(children):
        return generate_space() + ",".join(
            generate_space() + c + generate_space() for c in children
        )

    kind = generator.choice(["scalar", "array", "object", "object"]) if depth < 4 else "scalar"
    if kind == "scalar" and depth > 0:
        return generator.choice(
            [
                "null",
                "true",
                "1.50",
                "-2e3",
                "0",
                '""',
                '"a\\"}],"',
                '"\\\\"',
                '"\\u9519错\\ud83d\\ude00"',
            ]
        )
    if kind == "array" and depth > 0:
        items = [generate_value(generator, depth + 1) for _ in range(generator.randrange(4))]
        return f"[{join_children(items)}]"
    keys = [generator.choice(["a", "\\u0061"]), "b", "ab", "", 'x\\":']
    members = [
        f'"{key}"{generate_space()}:{generate_space()}{generate_value(generator, depth + 1)}'
        for key in generator.sample(keys, generator.randrange(len(keys)))
    ]
    return f"{{{join_children(members)}}}"


def load_ordered(text):
    return json.loads(text, object_pairs_hook=lambda pairs: {"pairs": pairs})


# Each filter of jq yields an array of the new documents. It fails where ev-edit must mark.
@pytest.mark.parametrize(
    "operations, jq_filter",
    [
        ("--json-set 'a=x\"y'", '[.a = "x\\"y"]'),
        ("--json-set 'a.b.c:=[1, {}]'", "[.a.b.c = [1, {}]]"),
        ("--json-unset a", "[del(.a)]"),
        ("--json-unset a.b --json-unset ab", "[del(.ab, (.a | items | .b))]"),
        ("--json-unset b.1", "[del(.b | arrays | .[1])]"),
        ("--json-unset 'a.*'", "[del(.a | iterables | .[])]"),
        ("--json-unset 'b.*.a'", "[del(.b | iterables | .[] | items | .a)]"),
        ("--json-unwrap a", '[if has("a") then .a else . end]'),
        ("--split a", 'if .a == null then [.] else (.a | arrays) // error("type") end'),
    ],
)
def test_an_edit_agrees_with_jq_on_generated_documents(operations, jq_filter):
    generator = random.Random(operations)
    documents = [generate_value(generator, 0) for _ in range(2000)]
    jq_lines = run_shell(
        f"jq -c '{JQ_ITEMS} try ({jq_filter}) catch null'", "\n".join(documents)
    ).stdout
    stdin = "".join(format_record(text, n=str(n)) for n, text in enumerate(documents))
    actual = [[] for _ in documents]
    for record in parse_records(run_shell(f"ev-edit {operations}", stdin).stdout):
        actual[int(record["headers"]["n"])].append(record)
    changed_count = 0
    for document, line, records in zip(documents, jq_lines.splitlines(), actual, strict=True):
        expected = load_ordered(line)
        if expected is None:
            assert [(r["body"], "error" in r) for r in records] == [(document, True)]
            continue
        changed_count += expected != [load_ordered(document)]
        for value, record in zip(expected, records, strict=True):
            body = record["body"] if isinstance(value, str) else load_ordered(record["body"])
            assert (body, record.get("error")) == (value, None), document
    assert changed_count > 20


@pytest.mark.parametrize(
    "operations, body, expected",
    [
        ("--json-set b=%{h}", '{ "a" : 1.50, "b" : 1E400 }', '{ "a" : 1.50, "b" : "\\",\\"x" }'),
        (
            "--json-set c.d:=7",
            '{"n":12345678901234567890123}',
            '{"n":12345678901234567890123,"c":{"d":7}}',
        ),
        (
            "--json-set 'l.*.n:=0' --json-set l.2:=2",
            '{"l":[{},{"n":1}]}',
            '{"l":[{"n":0},{"n":0},2]}',
        ),
        ("--json-set p=x", '{"p":"one","\\u0070":"two"}', '{"p":"x","\\u0070":"x"}'),
        ("--json-unset p", 'INFO {"p":1, "a":"\\u00e9", "p":2}', 'INFO {"a":"\\u00e9"}'),
        ("--json-unwrap payload --json-unset b", '{"payload":{"a":1.0,"b":2}}', '{"a":1.0}'),
        ("--json-unwrap log --json-unset b", '{"log":"{\\"a\\":1,\\"b\\":2}"}', '{"a":1}'),
    ],
)
def test_an_edit_keeps_all_other_bytes(operations, body, expected):
    result = run_shell(f"ev-edit --strict {operations}", format_record(body, h='","x'))
    assert parse_bodies(result.stdout) == [expected.encode()]


@pytest.mark.parametrize(
    "operations, body, is_withheld",
    [
        ("--json-unset pin", "plain text", True),
        ("--json-unset u.pin", '{"u":"{\\"pin\\":12}"}', True),
        ("--json-set u.pin=x", '{"u":[{"pin":12}]}', True),
        ("--parse logfmt --json-unset pin", 'pin=12 data={"a": "b c"}', True),
        ("--json-set pin=x", "pin=12 args={}", True),
        ("--json-set pin=x", '{"pin":12', True),
        ("--json-set pin=%{missing}", '{"pin":12}', True),
        ("--split users --json-unset pin", '{"users":{"pin":12}}', True),
        ("--json-set host=x", "plain text", False),
        ("--json-set n:=%{@body}x", "{}", False),
        ("--json-unwrap payload", "plain text", False),
        ("--split users", '{"users":{}}', False),
        ("--split .", "[" + "0," * 65535 + "0]", False),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_failure_withholds_a_record_only_if_data_may_remain(operations, body, is_withheld):
    output = run_shell(f"ev-edit {operations}", format_record(body)).stdout
    assert WITHHELD_FILE.exists() == is_withheld == (output == b"")
    (record,) = parse_records(WITHHELD_FILE.read_bytes() if is_withheld else output)
    assert record["body"] == body and record["error"].startswith("ev-edit: ")


def test_the_operations_after_a_split_apply_to_each_item():
    body = '{"id":7,"orders":[{"lines":[{"q":1},{"q":2}]},{"lines":[]},{"lines":[{"q":3}]}]}'
    command = "ev-edit --json id=id --split orders --split lines --json q=q --json-set id:=%{id}"
    records = parse_records(run_shell(command, format_record(body)).stdout)
    assert records == [
        {"headers": {"id": "7", "q": str(q)}, "body": f'{{"q":{q},"id":7}}'} for q in (1, 2, 3)
    ]


@pytest.mark.parametrize("splits", ["--split . --split .", "--split . | ev-edit --split ."])
def test_a_replay_skips_exactly_the_items_that_are_stored(splits):
    Path("in").write_text("[[1,2],[3]]\n[[4,5],[6,7]]\n[]\n[[8]]\n[]\n")
    pipeline = f"{SOURCE} | ev-edit {splits}"
    run_shell(f"{pipeline} | head -n 5 | hdfs-bucket out; true")
    assert read_buckets() == {".": b"1\n2\n3\n4\n5\n"}
    run_shell(f"{pipeline} | hdfs-bucket out")
    assert sorted(read_buckets()["."].split()) == [b"%d" % n for n in range(1, 9)]
    assert run_shell(f"{SOURCE} | ev-cat --ack").stdout == b""


def test_without_a_sink_nothing_is_committed():
    Path("in").write_text("[]\n[1]\n[]\n")
    assert "no sink acknowledges" in run_shell(f"{SOURCE} | ev-edit --split . | cat").stderr
    assert run_shell(f"{SOURCE} | ev-cat --ack -r").stdout == Path("in").read_bytes()


@pytest.mark.parametrize("source_type", ["files", "kafka"])
def test_directories_are_completed_behind_a_split(request, start_job, source_type):
    Path("in").write_text('[{"ts":1781481590},{"ts":1781481599}]\n[{"ts":1781489999}]\n[]\n')
    source = "dir-tail in --positions pos"
    if source_type == "kafka":
        kafka = request.getfixturevalue("kafka")
        topic = kafka.auto_create_topic()
        run_shell(f"kafka-put -R -b {kafka.address} -t {topic} < in")
        source = f"kafka-get -b {kafka.address} -t {topic} -G {topic}"
    job = start_job(
        f"{source} | ev-edit --split . | ts-extract --json ts"
        " | hdfs-bucket out/%F --complete-after 1h --roll-interval 100ms"
    )
    wait_until(lambda: find_paths("out", "2026-06-14/_SUCCESS"))
    assert read_buckets()["2026-06-14"].count(b"\n") == 2
    job.send_signal(signal.SIGTERM)
    job.run_to_completion()
