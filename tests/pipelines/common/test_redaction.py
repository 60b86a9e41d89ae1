"""A filter that was asked to remove data, and cannot, does not pass that data on."""

import resource
from pathlib import Path

import pytest

from harness import format_record, parse_bodies, parse_records, read_metrics, run_shell

GOOD_RECORD = format_record("good", name="a")
BACKTRACKING_TEXT = "a" * 80 + "! hunter2"
FRAGMENT = '{"headers":{},"body":"hunter2","error":"pp-listen: a piece of an event"}\n'
UNPARSED_LINE = '{"headers":{"token":"hunter2"},"body":}\n'
FAILURES = {
    "size": (
        r"ev-edit --replace 'pw=\d' 'pw=[hidden]'",
        format_record("pw=1 " * 700_000 + "hunter2"),
    ),
    "match-limit": ("ev-edit --replace '^(a|aa)+$|hunter2' x", format_record(BACKTRACKING_TEXT)),
    "earlier-mark": (
        "ev-edit --set 'copy=%{nope:-}%F' | ev-edit --replace '^(a|aa)+$|hunter2' x --clear-error",
        format_record(BACKTRACKING_TEXT),
    ),
    "header": (
        "ev-edit --in token --replace '^(a|aa)+$|hunter2' x",
        format_record("", token=BACKTRACKING_TEXT),
    ),
    "header-name": (
        "ev-edit --unset-matching '(a|aa)+[bc]|.*!'",
        format_record("", **{"a" * 80 + "!": "hunter2"}),
    ),
    "new-body": ("ev-edit --body 'good%{name}'", format_record("hunter2")),
    "new-header": ("ev-edit --set 'token=%{name}'", format_record("", token="hunter2")),
    "replace-fragment": (r"ev-edit --replace 'pw=\w+' x", FRAGMENT),
    "cleared-fragment": (r"ev-edit --clear-error --replace 'pw=\w+' x", FRAGMENT),
    "extract": (
        "ev-edit --in card --extract '^(?<card>(a|aa)+)$'",
        format_record("", card=BACKTRACKING_TEXT),
    ),
    "deny-unparsed-body": ("ev-grep -v '^DEBUG'", UNPARSED_LINE),
    "unset-unparsed": ("ev-edit --unset token", UNPARSED_LINE),
    "deny": ("ev-grep -v '^(a|aa)+$|hunter2'", format_record(BACKTRACKING_TEXT)),
    "allow": ("ev-grep '^(a|aa)+$|^good'", format_record(BACKTRACKING_TEXT)),
    "deny-fragment": ("ev-grep -v pw=", FRAGMENT),
    "deny-unparsed": ("ev-grep -v -H token=", UNPARSED_LINE),
}


@pytest.mark.parametrize("name", FAILURES)
def test_a_record_that_cannot_be_redacted_goes_only_to_a_private_file(name):
    command, bad_record = FAILURES[name]
    result = run_shell(f"{command} --metrics-file m", GOOD_RECORD + bad_record + GOOD_RECORD)
    assert [body[:4] for body in parse_bodies(result.stdout)] == [b"good", b"good"]
    assert "withheld a record in" in result.stderr and "hunter2" not in result.stderr
    assert read_metrics("m")["records_withheld_total"] == 1
    (path,) = Path("state/runnel/withheld").iterdir()
    assert path.stat().st_mode & 0o777 == 0o600
    assert b"hunter2" in path.read_bytes() and len(parse_records(path.read_bytes())) == 1


@pytest.mark.parametrize(
    "flags, line",
    [
        ("", b"a" * ((4 << 20) - 3) + b"pw=hunter2"),
        ("--charset GBK", "密码=hunter2".encode("gbk") + b"\xff"),
    ],
    ids=["split", "unconverted"],
)
def test_a_line_that_a_source_could_not_read_whole_is_withheld_again_on_a_retry(flags, line):
    redaction = r"ev-edit -q -r --replace '(pw|密码)=\w+' x"
    result = run_shell(f"ev-cat -R {flags} | {redaction}", line + b"\n")
    assert result.stdout == b"" and "withheld a record in" in result.stderr
    retry = run_shell(f"mv state/runnel/withheld/ev-edit.jsonl old; {redaction} < old")
    assert retry.stdout == b""


def test_a_withheld_record_is_acknowledged_and_fails_a_strict_run():
    Path("in").write_text(BACKTRACKING_TEXT + "\n")
    redaction = "ev-edit --replace '^(a|aa)+$' x"
    for _ in range(2):
        run_shell(f"dir-tail in --once --positions pos | {redaction} | ev-cat --ack")
    assert len(parse_records(Path("state/runnel/withheld/ev-edit.jsonl").read_bytes())) == 1
    assert run_shell(f"{redaction} -R --strict < in", status=1).stdout == b""


def test_a_record_that_cannot_be_withheld_either_is_reported_as_lost():
    Path("state").touch()
    stdin = f"{BACKTRACKING_TEXT}\ngood\n"
    result = run_shell("ev-grep -q -R -r -v '^(a|aa)+$|hunter2'", stdin, status=1)
    assert result.stdout == b"good\n" and "lost 1 record of stdin" in result.stderr


def test_a_replayable_record_that_cannot_be_withheld_is_not_acknowledged():
    Path("state").touch()
    Path("in").write_text("secret\n")
    source = "dir-tail in --once --positions pos"
    result = run_shell(f"{source} | ev-edit --body '%{{nope}}' | ev-cat --ack", status=75)
    assert result.stdout == b"" and "lost" not in result.stderr
    assert run_shell(f"{source} | ev-cat --ack -r").stdout == b"secret\n"


@pytest.mark.parametrize(
    "pattern", [r"(\w|-)+\.exe\b", r"(*UCP)(*UTF)(\w|-)+\.exe\b", r"^(?:a(?=.*z))*y"]
)
def test_a_quadratic_search_is_abandoned_and_the_next_record_is_processed(pattern):
    start_seconds = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    stdin = "a" * 200_000 + "z" + " y" * 100_000 + " .exe\ny.exe\n"
    result = run_shell(f"ev-grep -R -r '{pattern}'", stdin)
    assert result.stdout == b"y.exe\n" and "exceeded the PCRE2 match limit" in result.stderr
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - start_seconds < 5


@pytest.mark.parametrize(
    "command", ["ev-edit --in '*' --replace a b", "ev-route --by @error --case a cat"]
)
def test_a_header_name_that_cannot_match_is_a_usage_error(command):
    assert "header name" in run_shell(command, status=2).stderr
