"""ev-check: UTF-8, JSON, pattern and Avro schema checks."""

import json
import random
from pathlib import Path

import avro.io
import avro.schema
import pytest

from harness import decode_value, format_record, parse_records, run_shell, wait_until

SCHEMA = {
    "type": "record",
    "name": "Order",
    "fields": [
        {"name": "id", "type": "int"},
        {"name": "state", "type": {"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]}},
        {"name": "note", "type": ["null", "string", "long"], "default": None},
        {"name": "sums", "type": {"type": "map", "values": {"type": "array", "items": "double"}}},
        {"name": "parent", "type": ["null", "Order"], "default": None},
    ],
}


def test_avro_validation_matches_the_apache_avro_library():
    generator = random.Random(5)

    def maybe_corrupt(value):
        invalid_values = [None, 7, 2**31, 2**63, 1.5, "PAID", "x", [], [1], {}, {"a": ["x"]}]
        return generator.choice(invalid_values) if generator.random() < 0.08 else value

    def generate_order():
        fields = {
            "id": 1,
            "state": "NEW",
            "note": "x",
            "sums": {"a": maybe_corrupt([maybe_corrupt(2.5)])},
        }
        fields["parent"] = generate_order() if generator.random() < 0.4 else None
        return {
            name: maybe_corrupt(value)
            for name, value in fields.items()
            if generator.random() < 0.97
        }

    orders = [generate_order() for _ in range(3000)]
    Path("order.avsc").write_text(json.dumps(SCHEMA))
    output = run_shell(
        "ev-check -R --avro-schema order.avsc", "\n".join(map(json.dumps, orders))
    ).stdout
    schema = avro.schema.parse(json.dumps(SCHEMA))
    expected = [avro.io.validate(schema, item) for item in orders]
    assert ["error" not in item for item in parse_records(output)] == expected
    assert 1000 < sum(expected) < 2000


def test_an_invalid_default_is_reported_and_its_field_is_required():
    field = {"name": "user", "type": "string", "default": None}
    Path("s.avsc").write_text(json.dumps({"type": "record", "name": "R", "fields": [field]}))
    result = run_shell("ev-check -R --avro-schema s.avsc", '{}\n{"user":"a"}\n')
    assert "not a valid string, in field 'user'; Avro's Java library refuses" in result.stderr
    assert [record.get("error") for record in parse_records(result.stdout)] == [
        "ev-check: field 'user' is missing",
        None,
    ]


def test_the_first_failed_check_marks_the_record_and_preserves_the_body():
    sent = [b'{"id":1}', b'{"id":"\xff"}', b"[]", b'{"id":1', b'{"x":1}']
    stdin = "".join(format_record(body, origin="a") for body in sent) + '{"body":null}\n'
    records = parse_records(run_shell("ev-check --require id --match '^{' --utf8", stdin).stdout)
    assert [record.get("error", "").removeprefix("ev-check: ") for record in records] == [
        "",
        "the body is not UTF-8",
        "the body does not match '^{'",
        "not JSON: it is cut short, or text follows it",
        "field 'id' is missing",
        "",
    ]
    assert [decode_value(record["body"]) for record in records[:-1]] == sent and records[-1][
        "body"
    ] is None


def test_strict_fails_if_a_record_is_marked():
    run_shell("ev-check -R --json --strict", "{}\n[1]\n")
    assert (
        '1 x "ev-check: not JSON'
        in run_shell("ev-check -R --json --strict", "{}\n{\n", status=1).stderr
    )


@pytest.mark.parametrize(
    "command, status",
    [
        ("ev-check", 2),
        ("ev-check --require a..b", 2),
        ("ev-check --avro-schema none", 1),
    ],
)
def test_invalid_arguments_print_one_error_line(command, status):
    assert run_shell(command, status=status).stderr.count("\n") == 1


def test_a_template_selects_the_schema_and_a_changed_file_is_reloaded(start_job):
    def find_error(app, body="1"):
        job.write_stdin(format_record(body, **({"app": app} if app else {})))
        return json.loads(job.read_line()).get("error")

    Path("schemas").mkdir()
    for path in "schemas/pay.avsc", "outside.avsc":
        Path(path).write_text('"int"')
    job = start_job("ev-check --avro-schema 'schemas/%{app}.avsc'")
    assert find_error("pay") is None and find_error(None) == "ev-check: no header 'app'"
    for app in "shop", "../outside", "x" * 10_000:
        assert (
            find_error(app) == "ev-check: schemas/%{app}.avsc has no valid schema for this record"
        )

    Path("schemas/shop.avsc").write_text('"long"')
    Path("schemas/pay.avsc").write_text('"str')
    wait_until(lambda: find_error("pay") is None and "previous schema stays" in job.stderr)
    wait_until(lambda: find_error("shop") is None)
    Path("schemas/pay.avsc").write_text('"string"')
    wait_until(lambda: find_error("pay"))
    assert find_error("pay", '"text"') is None
    assert "missing is not" in run_shell("ev-check --avro-schema missing/%{app}", status=1).stderr
