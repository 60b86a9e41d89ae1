"""ev-route: branch selection, acks and shutdown. test_crashes.py covers random kills."""

import signal
import time
from pathlib import Path

import pytest

from harness import (
    STORED_FORMATS,
    find_paths,
    format_record,
    make_numbered_lines,
    parse_bodies,
    parse_records,
    read_buckets,
    run_shell,
    wait_until,
)

SOURCE = "dir-tail in --once --positions pos | ev-edit --extract '(?<digit>.)$'"
MIDNIGHT = 1781481600


@pytest.fixture(autouse=True)
def source_file(sandbox):
    Path("in").write_bytes(make_numbered_lines(20))


def read_unacked_lines():
    return run_shell(f"{SOURCE} | ev-cat --ack -r").stdout


def test_to_copies_all_records_and_does_not_interleave_output_lines():
    lines = make_numbered_lines(300_000)
    branches = "--to 'ev-cat -r | tee a' --to 'ev-cat -r' --to 'printf end; cat >b'"
    result = run_shell(f"ev-route -R {branches}", lines)
    assert Path("a").read_bytes() == lines and len(parse_records(Path("b").read_bytes())) == 300_000
    assert sorted(result.stdout.splitlines()) == sorted(lines.splitlines() * 2 + [b"end"])


def test_by_selects_branches_by_header_value():
    stdin = "".join(
        format_record(app, app=app) for app in ("a", "b", "", "A", "$(id)")
    ) + format_record("none")
    cases = "--case a 'cat > one' --case b 'cat > one' --case b 'cat > two'"
    cases += " --case '' 'echo hi; cat'"
    result = run_shell(f"ev-route --by app {cases}", stdin)
    assert parse_bodies(Path("one").read_bytes()) == [b"a", b"b"]
    assert parse_bodies(Path("two").read_bytes()) == [b"b"]
    assert parse_bodies(result.stdout) == [b"A", b"$(id)", b"none"] and result.stderr.startswith(
        "hi\n"
    )
    result = run_shell("ev-route --by app --case a 'cat > one' --default 'ev-cat -r'", stdin)
    assert result.stdout == b"b\n\nA\n$(id)\nnone\n"


@pytest.mark.parametrize(
    "route",
    [
        "--to 'hdfs-bucket out' --to 'ev-spool spool | ev-cat --ack'",
        "--by digit --case 1 'hdfs-bucket out' --case never cat | hdfs-bucket out",
        "--by digit --case 1 'ev-edit --set a=b' --default cat | hdfs-bucket out",
        "--to \"ev-route --by digit --case 1 'hdfs-bucket out' --default 'hdfs-bucket out'\"",
        "--to 'hdfs-bucket out' --to 'ev-grep 3 | ev-cat --ack'",
    ],
)
def test_acks_propagate_through_branches(route):
    assert run_shell(f"{SOURCE} | ev-route {route}").stderr.count("no sink") == 0
    assert sorted(read_buckets()["."].splitlines()) == sorted(make_numbered_lines(20).splitlines())
    assert read_unacked_lines() == b""


@pytest.mark.parametrize(
    "route, name",
    [
        ("--case 5 'cat > copy' --default 'hdfs-bucket out'", "--case '5'"),
        ("--case 0 'hdfs-bucket out' > copy", "stdout"),
    ],
)
def test_a_branch_without_a_sink_blocks_the_checkpoint_at_its_first_record(route, name):
    result = run_shell(f"{SOURCE} | ev-route --by digit {route}")
    assert f"no sink acknowledges the records for {name}" in result.stderr
    assert read_unacked_lines().endswith(make_numbered_lines(15, 5))


def test_a_branch_deduplicates_a_replay_unless_the_routing_changed():
    def run_route(second_branch, status):
        run_shell(
            f"{SOURCE} | ev-route --to 'hdfs-bucket out' --to '{second_branch}'", status=status
        )

    flaky_branch = "if [[ -e up ]]; then hdfs-bucket copy; else cat > /dev/null; exit 75; fi"
    run_route(flaky_branch, 75)
    run_route(flaky_branch, 75)
    assert read_buckets() == {".": make_numbered_lines(20)}
    Path("up").touch()
    run_route(flaky_branch + " ", 0)
    assert read_buckets() == {".": make_numbered_lines(20) * 2}
    assert read_buckets("copy") == {".": make_numbered_lines(20)}


def test_derived_stream_ids_match_earlier_releases():
    """Sinks persist these ids, so a change would break deduplication after an upgrade."""
    run_shell(f"cp -r '{STORED_FORMATS}/stored-1/spool' .")
    result = run_shell(
        "ev-spool spool | ev-route --by a --case b cat --default 'tee got | ev-cat --ack'"
    )
    assert result.stdout and {
        record["cursor"][9:25] for record in parse_records(Path("got").read_bytes())
    } == {"df93ecdd9f05cca0"}


@pytest.mark.parametrize(
    "command, status",
    [("exit 3", 1), ("exit 75", 75), ("ev-cat --nope", 2), ("false | true", 1), ("true", 1)],
)
def test_a_branch_exit_stops_the_route_even_while_idle(start_job, command, status):
    job = start_job(f"ev-route -R --to 'hdfs-bucket out' --to 'read -r; {command} # secret'")
    job.write_stdin("one\n")
    assert job.wait_for_exit() == status and read_buckets() == {".": b"one\n"}
    assert "--to number 2" in job.stderr and "secret" not in job.stderr


def test_a_branch_that_fails_at_the_end_of_its_input_fails_the_route():
    assert "status 4" in run_shell("ev-route -R --to 'cat; exit 4'", "a\n", status=1).stderr


def test_external_programs_in_a_branch_drain_after_the_stop_signal(start_job):
    job = start_job("ev-route -R --to 'jq -c . | gzip > copy.gz' --to cat")
    job.write_stdin("first\n")
    job.read_line()
    job.send_signal(signal.SIGINT)
    job.run_to_completion(make_numbered_lines(5000))
    assert len(parse_records(run_shell("zcat copy.gz").stdout)) == 5001


def test_a_commit_request_reaches_the_branches():
    sinks = " ".join(f"--to 'hdfs-bucket {root} --roll-interval 0'" for root in ("out", "copy"))
    run_shell(f"seq 60000 | ev-spool -R spool --max-size 1M | ev-route {sinks}")
    assert read_buckets() == read_buckets("copy") and read_buckets()["."].count(b"\n") == 60_000


def build_completing_sink(root):
    return f"hdfs-bucket {root}/%F --complete-after 10m --roll-interval 200ms"


def write_events(name, *offsets):
    Path(name).write_text("".join(f'{{"ts":{MIDNIGHT + offset}}}\n' for offset in offsets))


def test_buckets_complete_in_branches_and_on_stdout_when_the_source_finishes():
    write_events("in", -2, -1, 3601, 3602)
    run_shell(
        "dir-tail in --once --positions pos | ts-extract --json ts"
        " | ev-edit --extract '(?<digit>.)}'"
        f" | ev-route --by digit --case 9 '{build_completing_sink('a')}'"
        f" --case 1 '{build_completing_sink('a')}'"
        f" | {build_completing_sink('b')}"
    )
    assert [path.parent.as_posix() for path in sorted(Path().glob("?/*/_SUCCESS"))] == [
        "a/2026-06-14",
        "b/2026-06-14",
    ]


def test_an_unread_event_blocks_completion_through_a_branch(start_job):
    write_events("new.log", -5, 3600, 3601)
    write_events("old.log", -1)
    file_filter = 'jq -c --unbuffered "select(.headers.file | test(\\"$PASSED\\"))"'
    pipeline = (
        "dir-tail '*.log' --positions pos | ts-extract --json ts"
        f" | ev-route --to '{file_filter}"
        f" | {build_completing_sink('out')}' --to 'ev-cat --ack > /dev/null'"
    )
    job = start_job(f"export PASSED=new; {pipeline}")
    wait_until(lambda: len(read_buckets()) == 2)
    time.sleep(2.5)  # Long enough for several backlog reports.
    assert find_paths("out", "_SUCCESS") == []
    job.kill_group()
    start_job(f"export PASSED=log; {pipeline}")
    wait_until(Path("out/2026-06-14/_SUCCESS").exists)
    assert read_buckets()["2026-06-14"].count(b"\n") == 2


def test_two_branches_cannot_complete_one_root():
    route = (
        f"ev-route --to '{build_completing_sink('out')}' --to '{build_completing_sink('./out')}'"
    )
    assert "write to the same root" in run_shell(f"{SOURCE} | {route}", status=2).stderr


@pytest.mark.parametrize(
    "options",
    ["", "--by a", "--case a cat", "--to cat --by a --case b cat", "--to ' '", "--to cat -r"],
)
def test_invalid_options_print_one_usage_error_line(options):
    assert run_shell(f"ev-route {options}", status=2).stderr.count("\n") == 1


@pytest.mark.parametrize(
    "route",
    ["| hdfs-bucket out", "--to 'hdfs-bucket out'", "--by digit --case 7 cat | hdfs-bucket out"],
)
def test_errors_gets_the_marked_records_and_no_other_branch_does(route):
    run_shell(
        f"{SOURCE} | ev-check --match '[^7]$' | ev-route --errors 'ev-cat --ack > dead' {route}"
    )
    assert parse_bodies(Path("dead").read_bytes()) == [b"event 7", b"event 17"]
    assert read_buckets()["."].count(b"\n") == 18 and read_buckets().keys() == {"."}
    assert read_unacked_lines() == b""


def test_a_branch_completes_its_buckets_although_another_sink_attaches_late():
    write_events("in", -2, -1, 3601, 3602)
    run_shell(
        "dir-tail in --once --positions pos | ts-extract --json ts"
        " | ev-edit --extract '(?<digit>.)}'"
        f" | ev-route --by digit --case 9 '{build_completing_sink('a')}'"
        f" --case 1 '{build_completing_sink('a')}' | {{ sleep 1; ev-cat --ack; }}"
    )
    assert Path("a/2026-06-14/_SUCCESS").exists()


def test_a_record_that_loses_its_mark_after_a_crash_is_not_skipped(start_job):
    route = "ev-route --errors 'hdfs-bucket dead' | hdfs-bucket out --roll-interval 100ms"
    job = start_job(f"dir-tail in --positions pos | ev-check --match '[^7]$' | {route}")
    wait_until(lambda: read_buckets().get(".", b"").count(b"\n") == 18)
    job.kill_group()
    run_shell(f"dir-tail in --positions pos --once | {route}")
    assert set(read_buckets()["."].splitlines()) == set(Path("in").read_bytes().splitlines())
