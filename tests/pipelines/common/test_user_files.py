"""The tables, schemas and properties files that users write, as Windows tools save them."""

from pathlib import Path

import pytest

from harness import collect_headers, format_record, run_shell

RECORD = format_record('"é"', origin="10.1.2.3", team="#sales")
FLUME_CONFIG = """a.sources = r
a.channels = c
a.sinks = k
a.channels.c.type = memory
a.sources.r.type = exec
a.sources.r.command = cat café.log
a.sources.r.channels = c
a.sinks.k.type = logger
a.sinks.k.channel = c
"""
# Each case has a command, the text of its file, and a text that shows that the file was decoded.
CASES = [
    ("tag-origin --map file", "cidr\towner\n10.0.0.0/8\tJosé 😀\n", '"owner":"José 😀"'),
    ("ev-edit --lookup team=file", 'team,lead\n"#sales",José\n', '"lead":"José"'),
    ("ev-check --strict --avro-schema file", '{"type":"enum","name":"E","symbols":["é"]}', "é"),
    ("flume-import file", FLUME_CONFIG, "café.log"),
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("command, text, expected", CASES, ids=[case[0] for case in CASES])
def test_a_file_with_a_bom_and_crlf_is_read(command, text, expected, encoding):
    Path("file").write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode(encoding))
    assert expected in run_shell(command, RECORD).stdout.decode()


@pytest.mark.parametrize("command", [case[0] for case in CASES] + ["kafka-put -t t -F file"])
@pytest.mark.parametrize(
    "contents, expected",
    [
        ("a=b\n".encode("utf-16-le"), "line 1 has a NUL byte"),
        ("a=b\n".encode("utf-16")[:-1], "UTF-16 is invalid or incomplete at byte 8"),
    ],
)
def test_the_error_for_an_undecodable_file_names_the_cause(command, contents, expected):
    Path("file").write_bytes(contents)
    assert expected in run_shell(command, status=1).stderr


def test_a_lookup_table_may_have_row_numbers_and_a_total():
    Path("file").write_text(",team,size\n0,#sales,3\n1,ops,4\nTotal,,7\n")
    assert collect_headers("ev-edit --lookup team=file", RECORD) == [
        {"origin": "10.1.2.3", "team": "#sales", "size": "3"}
    ]
    assert run_shell("ev-edit --lookup team=file", RECORD).stderr == ""


def test_a_comment_that_may_be_a_row_is_reported():
    Path("file").write_text("team,size\nops,4\n#sales,3\n")
    stderr = run_shell("ev-edit --lookup team=file", RECORD).stderr
    assert "file line 3: ignoring a row that starts with '#'" in stderr


def test_integer_keys_that_were_exported_as_decimals_are_reported():
    Path("file").write_text("team,size\n1.0,4\n2.0,3\n")
    assert "every key ends in '.0'" in run_shell("ev-edit --lookup team=file", RECORD).stderr


@pytest.mark.parametrize(
    "value, expected",
    [('"hunter2"', "includes its quotes"), ("hunter2 # a note", "includes the '#'")],
)
def test_quotes_or_a_comment_in_a_kafka_property_are_reported_without_the_value(value, expected):
    Path("file").write_text(f"sasl.password={value}\n")
    stderr = run_shell("kafka-put -t t -F file", status=2).stderr  # It has no brokers.
    assert f"line 1: the value of sasl.password {expected}" in stderr and "hunter2" not in stderr
