"""ev-edit: header and body operations, and lookup tables."""

import re
import time
import uuid
from pathlib import Path

import pytest

from harness import decode_value, format_record, parse_records, run_shell, wait_until


def edit_record(operations, body="text", **headers):
    (record,) = parse_records(
        run_shell(f"ev-edit {operations}", format_record(body, **headers)).stdout
    )
    return record


def edit_headers(operations, body="text", **headers):
    edited = edit_record(operations, body, **headers)
    assert "error" not in edited
    return edited["headers"]


def test_operations_apply_in_the_order_given():
    operations = "--set a=1 --default a=2 --set 'b=%{a}' --unset a --default a=3"
    operations += " --set c= --set d=x=y"
    assert edit_headers(operations) == {"b": "1", "a": "3", "c": "", "d": "x=y"}


def test_set_expands_the_time_zone_and_host_escapes():
    before = int(time.time() * 1000)
    headers = edit_headers(
        "--set day=%F --set 'now=%{@now}' --set 'host=%[localhost]' --tz Asia/Shanghai",
        timestamp="1781452800000",
    )
    assert before <= int(headers["now"]) <= time.time() * 1000
    assert (
        headers["day"] == "2026-06-15"
        and headers["host"] == run_shell("uname -n").stdout.decode().strip()
    )


def test_unset_removes_and_rename_moves_headers():
    stdin = (
        '{"headers":{"a":"1","a":"2","x.1":"","x.22":"","key":"k"},"body":""}\n'
        '{"headers":{"key":"k","x.1":"","b":"old"},"body":""}\n'
    )
    operations = "--unset 'x.?' --unset-matching 'k|x.\\d+' --rename a=b"
    records = parse_records(run_shell(f"ev-edit {operations}", stdin).stdout)
    assert [record["headers"] for record in records] == [
        {"key": "k", "b": "2"},
        {"key": "k", "b": "old"},
    ]


def test_uuid_adds_unique_version_4_ids_and_keeps_an_existing_one():
    records = parse_records(
        run_shell(
            "ev-edit --uuid id", format_record("a") * 999 + format_record("b", id="kept")
        ).stdout
    )
    ids = [item["headers"]["id"] for item in records]
    assert ids.pop() == "kept" and len(set(ids)) == 999
    assert all(str(uuid.UUID(item, version=4)) == item for item in ids)


def test_extract_sets_headers_from_named_groups():
    pattern = r"--extract '(?<level>ERROR|WARN)(?<code>\d+)? (?<first>.)'"
    assert edit_headers(pattern, "a WARN 错误 ERROR7 x") == {"level": "WARN", "first": "错"}
    assert edit_headers(f"{pattern} --default level=INFO") == {"level": "INFO"}
    extracted = edit_headers("--extract '=(?<rest>.*)'", b"a=\xb4\xedb")
    assert decode_value(extracted["rest"]) == b"\xb4\xedb"
    unmatched = run_shell(f"ev-edit {pattern}", format_record("x"))
    assert "found no match in 1 record" in unmatched.stderr


def test_json_sets_headers_from_field_paths():
    body = 'app: {"s":"a\\n","n":12345678901234567890,"t":true,"z":null,"o":{"l":[1, {}]}}'
    paths = {name: name for name in "sntzo"} | {"l": "/o/l", "i": "o.l.0", "m": "m.x"}
    assert edit_headers(
        " ".join(f"--json {name}={path}" for name, path in paths.items()), body
    ) == {
        "s": "a\n",
        "n": "12345678901234567890",
        "t": "true",
        "o": '{"l":[1, {}]}',
        "l": "[1, {}]",
        "i": "1",
    }
    gbk = '{"name":"错乗","id":7}'.encode("gbk")
    assert edit_headers("--json id=id", gbk) == {"id": "7"}
    assert "--charset" in edit_record("--json name=name", gbk)["error"]
    assert "not a JSON" in edit_record("--json id=id", '{"id":12')["error"]


@pytest.mark.parametrize(
    "pattern, replacement, body, expected",
    [
        (r"(\d)(?<b>\d)?", "${b}$1$$\\", "a12 3", "a21$\\ 3$\\"),
        ("[a-z]", "", "a1b", "1"),
        (" ", "--", "a b", "a--b"),
        ("x*", "-", "错x", "-错--"),
        ("^(.{2}).*", "$1", "错误的", "错误"),
        ("^", ">", "a\nb", ">a\nb"),
        ("key=.*", "key=?", b"key=\xb4\xed secret", "key=?"),
        (r"^\xEF\xBB\xBF", "", "\ufeffa", "a"),
        ("a", "b", None, None),
    ],
)
def test_replace_substitutes_every_match(pattern, replacement, body, expected):
    assert edit_record(f"--replace '{pattern}' '{replacement}'", body)["body"] == expected


def test_replace_also_redacts_the_structured_data_of_a_syslog_message():
    edited = edit_record("--replace 'secret' x", "a secret", sd='[auth token="secret"]')
    assert edited == {"headers": {"sd": '[auth token="x"]'}, "body": "a x"}


def test_in_selects_the_target_of_later_operations():
    edited = edit_record(
        "--in file --replace '.*/' '' --in nope --json a=b --in @body --replace t T",
        file="/a/b.log",
    )
    assert edited == {"headers": {"file": "b.log"}, "body": "TexT"}


def test_a_failed_operation_marks_the_record_and_changes_nothing():
    large_body = "x" * (3 << 20)
    for operation, body, reason in [
        ("--body '%{nope} %{@body}'", "x", "no header 'nope'"),
        ("--set a=%F", "x", "no header 'timestamp'"),
        ("--body '%{@body}%{@body}'", large_body, "body would be longer than 4M"),
        ("--set 'a=%{@body}'", large_body, "header would be longer than 1M"),
        ("--extract '^(?<a>x+x+)+[yz]'", "x" * 5000, "exceeded the PCRE2 match limit"),
    ]:
        edited = edit_record(f"{operation} --set later=1", body)
        assert reason in edited.pop("error")
        assert edited == {"headers": {"later": "1"}, "body": body}
    assert "error" not in edit_record("--set 'a=%{nope}' --clear-error")
    assert "error" in edit_record("--clear-error --set 'a=%{nope}'")


def test_lookup_joins_by_key_and_reloads_the_table(start_job):
    Path("users.csv").write_bytes(b'\xef\xbb\xbfUsers\r\n\r\nUser;Session\r\n"a""n";s1\r\n;s2\r\n')
    job = start_job(
        "ev-edit -R -r --json session=sid --lookup session=users.csv"
        """ --body '{"user":%{@json:user:-unknown},"event":%{@body}}'"""
    )

    def look_up_user(session):
        job.write_stdin(f'{{"sid":"{session}"}}\n')
        (joined,) = parse_records(job.read_line())
        assert joined["event"] == {"sid": session}
        return joined["user"]

    assert [look_up_user(session) for session in ("s1", "s2", "S1")] == [
        'a"n',
        "unknown",
        "unknown",
    ]
    Path("users.csv").write_text("session,user\ns1,bob\n")
    wait_until(lambda: look_up_user("s1") == "bob")
    Path("users.csv").write_text("session,user\ns1,cat\ns1,dan\n")
    job.wait_for_message("lines 2 and 3 have the same key but different values")
    assert look_up_user("s1") == "bob"


def test_lookup_requires_the_key_header_and_column():
    Path("t.csv").write_text("id,name\n1,a\n")
    assert edit_record("--lookup id=t.csv")["error"] == "ev-edit: no header 'id'"
    assert edit_headers("--lookup ID=t.csv", ID="1", name="old") == {"ID": "1", "name": "a"}
    assert (
        "no header row with a 'sid' column"
        in run_shell("ev-edit --lookup sid=t.csv", status=1).stderr
    )


@pytest.mark.parametrize(
    "operations, message",
    [
        ("", "no operation is specified"),
        ("--set secret", "--set: expected K=TEMPLATE"),
        ("--rename a", "--rename: expected OLD=NEW"),
        ("--set @body=x", "invalid header name '@body'"),
        ("--body %q", "--body: unknown escape"),
        ("--extract '(a)'", "no named group"),
        ("--replace '(a)' '$2'", "no group '2'"),
        ("--replace a '5$'", r"use \$\$ for a dollar sign"),
        ("--replace a", "--replace"),
        ("--json a=b..c", "not a JSON field path"),
    ],
)
def test_invalid_operations_are_usage_errors(operations, message):
    assert re.search(message, run_shell(f"ev-edit {operations}", status=2).stderr)
