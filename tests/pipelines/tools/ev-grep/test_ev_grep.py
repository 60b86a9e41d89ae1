"""ev-grep: selection by body, header and mark."""

from pathlib import Path

import pytest

from harness import format_record, parse_bodies, parse_records, run_shell

SAMPLES = (
    format_record("disk Full", app="db", severity="3")
    + format_record("错误 a.b", app="web")
    + format_record(b"\xff full")
    + '{"body":"invalid","error":"ev-check: not JSON"}\n'
)


@pytest.mark.parametrize(
    "arguments, expected_indexes",
    [
        ("full", [2]),
        ("-i full", [0, 2]),
        ("-v -i full", [1, 3]),
        ("nothing", []),
        ("app", []),
        ("-F .", [1]),
        ("'^[错对]误'", [1]),
        ("'[误é]| full'", [1, 2]),
        ("'[误]$'", []),
        ("-H app=", [0, 1]),
        ("-H 'app=^db$' -H severity=3 disk", [0]),
        ("-H app=web disk", []),
        ("-v -H app=web", [0, 2, 3]),
        ("--errors", [3]),
        ("--error ts-extract", []),
        ("-v --error JSON", [0, 1, 2]),
    ],
)
def test_patterns_and_flags_select_the_matching_records(arguments, expected_indexes):
    assert parse_bodies(run_shell(f"ev-grep {arguments}", SAMPLES).stdout) == [
        parse_bodies(SAMPLES.encode())[n] for n in expected_indexes
    ]


def test_a_long_body_does_not_exceed_the_match_limit():
    assert (
        "error" not in parse_records(run_shell("ev-grep -R '^(a|b)+$'", "ab" * 200_000).stdout)[0]
    )


def test_the_source_checkpoints_past_dropped_records():
    Path("app.log").write_text("keep 1\ndrop\nkeep 2\ndrop\n")
    pipeline = "dir-tail app.log --positions pos --once | {} ev-cat --ack -r"
    assert run_shell(pipeline.format("ev-grep keep |")).stdout == b"keep 1\nkeep 2\n"
    assert run_shell(pipeline.format("")).stdout == b""


def test_a_unicode_pattern_matches_across_invalid_utf8():
    line = b"\xd6\xd0 ERROR " + "错".encode() + b"\xe9\n"
    assert run_shell("ev-grep -R -r '^.. ERROR 错.$'", line).stdout == line
    assert run_shell(r"ev-grep -R '(*UTF)^[\x00-\x7f]*$'", b"a\xffb\n").stdout == b""
    swapped = run_shell("ev-edit -R -r --replace '(.)错(.)' '$2$1'", line * 2).stdout
    assert swapped == b"\xd6\xd0 ERROR\xe9 \n" * 2
    assert run_shell("ev-edit -R -r --replace 'é?' -", b"\xff\xfd\n").stdout == b"-\xff-\xfd-\n"


@pytest.mark.parametrize(
    "command, status",
    [
        ("ev-grep", 2),
        ("ev-grep '('", 2),
        ("ev-grep -H app", 2),
        ("ev-grep a file", 2),
    ],
)
def test_invalid_arguments_print_one_error_line(command, status):
    assert run_shell(command, status=status).stderr.count("\n") == 1
