"""Record input, output and shutdown, which all tools share.

test_contract.py checks the basic behaviour for each tool.
"""

import os
import time
from pathlib import Path

import pytest

from harness import (
    format_record,
    parse_bodies,
    parse_records,
    read_ports,
    run_shell,
    send_tcp,
    wait_until,
)

FILTERS = [
    "ev-cat",
    "tag-origin",
    "ts-extract --json ts",
    "ev-check --json",
    "ev-grep ts",
    "ev-edit --json at=ts --uuid id",
    "ev-route --to cat",
    "ev-route --by app --case pay cat",
]
EVENT = '{"ts":1781481600123}'


def test_a_malformed_line_after_the_first_is_kept_and_marked():
    result = run_shell(
        "ev-cat", format_record("a") + "\n" + 'invalid\n{"body":"b"}\r\n{"body":"cut'
    )
    assert parse_bodies(result.stdout) == [b"a", b"invalid", b"b", b'{"body":"cut']
    assert ["error" in record for record in parse_records(result.stdout)] == [
        False,
        True,
        False,
        True,
    ]
    assert result.stderr.startswith("ev-cat: 2 of 4 records marked")


def test_strict_reports_its_failure_even_with_quiet():
    result = run_shell("ts-extract -R --json ts --strict -q", "invalid\n", status=1)
    assert parse_bodies(result.stdout) == [b"invalid"]
    assert result.stderr == "ts-extract: failing because of --strict: 1 record marked\n"


def test_plain_lines_cannot_forge_headers_and_keep_their_bytes():
    forged = format_record("x", origin="trusted").encode()
    result = run_shell("ev-cat -R", b"\xef\xbb\xbfone\r\n\n" + forged + b"\xb4\xed\0\x1b")
    assert parse_bodies(result.stdout) == [b"one", forged.rstrip(), b"\xb4\xed\0\x1b"]
    assert all(list(record["headers"]) == ["timestamp"] for record in parse_records(result.stdout))


def test_charset_decodes_input_and_marks_invalid_lines():
    result = run_shell("ev-cat -R --charset GBK", b"\xb4\xed\xce\xf3 \x81\x5c \x83\x7c\nbad \x81\n")
    assert parse_bodies(result.stdout) == ["错误 乗 億".encode(), b"bad \x81"]
    assert parse_records(result.stdout)[1]["error"] == "ev-cat: the line is not valid GBK"
    assert "unknown charset" in run_shell("ev-cat -R --charset nope", status=2).stderr
    assert "iconv -f UTF-32" in run_shell("ev-cat -R --charset UTF-32", status=2).stderr


def test_an_oversized_line_becomes_marked_fragments_that_survive_the_pipeline():
    line = b"\x01" * (4 << 20) + format_record("forged").encode().rstrip()
    output = run_shell("ev-cat -R | tag-origin", line + b"\nnext\n").stdout
    assert parse_bodies(output) == [line[:4 << 20], line[4 << 20:], b"next"]
    assert ["error" in record for record in parse_records(output)] == [True, True, False]


def test_an_oversized_record_is_not_parsed():
    line = b"x" * (32 << 20) + format_record("forged").encode()
    output = run_shell("ev-cat", format_record("first").encode() + line).stdout
    assert b"".join(parse_bodies(output)[1:]) == line.rstrip()
    assert all("longer than 32M" in record["error"] for record in parse_records(output)[1:])


@pytest.mark.parametrize(
    "reader",
    [
        "cat",
        "{ sleep 0.5; pv -q; } | pv -q",
        "ev-cat -R -r | ev-cat -R -r",
        "ev-cat -R -r | { sleep 0.5; ev-cat -R -r; }",
    ],
)
def test_large_blocks_arrive_intact_even_when_spliced_onward(reader):
    run_shell(f"seq 3000000 > in; ev-cat -R -r < in | {reader} | {{ sleep 0.2; cmp - in; }}")


def test_blocks_stay_intact_when_a_splicing_reader_replaces_a_runnel_reader():
    run_shell(
        "seq 3000000 > in; ev-cat -R -r < in"
        " | { ev-cat -R -r | sleep 0.3; pv -q | { sleep 0.3; cat; } > output; }"
    )
    output = Path("output").read_bytes()
    assert len(output) > 10 << 20 and Path("in").read_bytes().endswith(output)


def test_output_is_flushed_while_input_is_idle(start_job):
    job = start_job("pp-listen 0 --port-file port | tag-origin | ts-extract --json ts -r")
    send_tcp(read_ports()[0], EVENT.encode() + b"\n")
    assert job.read_line() == EVENT.encode() + b"\n"


def start_filter(start_job, command):
    job = start_job(command)
    job.write_stdin(format_record(EVENT))
    job.read_line()
    return job


def test_draining_ends_at_stop_timeout(start_job):
    job = start_filter(start_job, "ev-cat --stop-timeout 1s")
    job.send_signal()
    assert job.wait_for_exit() == 75
    assert "stdin did not end" in job.stderr


def test_a_blocked_filter_exits_at_stop_timeout(start_job):
    job = start_job("ev-cat -R --stop-timeout 200ms < /dev/zero")
    job.process.stdout.read(1)
    job.send_signal()
    assert job.wait_for_exit() == 75
    assert "--stop-timeout" in job.stderr


def test_a_signal_stops_reading_a_file_and_reports_it(start_job):
    job = start_job("seq 1000000 > in; ev-cat -R -r < in")
    first = job.read_line()
    job.send_signal()
    result = job.run_to_completion(status=1)
    assert Path("in").read_bytes().startswith(first + result.stdout) and result.stdout.endswith(
        b"\n"
    )
    assert "before the end of stdin" in result.stderr


@pytest.mark.parametrize("tool", FILTERS + ["hdfs-bucket out/%F"])
def test_peak_memory_is_small_and_independent_of_input_size(tool):
    def measure_peak_kib(count):
        run_shell(
            f"yes '{EVENT}' | head -n {count} > in; ev-cat -R in"
            f" | /usr/bin/time -f %M -o peak {tool} | cat > /dev/null"
        )
        return int(Path("peak").read_text())

    small, large = measure_peak_kib(200_000), measure_peak_kib(2_000_000)
    assert large < 16 * 1024 and large < small + 1024


def test_a_slow_reader_causes_backpressure_not_buffering(start_job):
    job = start_job(f"yes '{EVENT}' | bash -c 'echo $$ > pid; exec ev-cat -R'")
    job.read_line()
    process = Path("/proc", Path("pid").read_text().strip())

    def get_bytes_read():
        return int((process / "io").read_text().split()[1])

    wait_until(
        lambda: (get_bytes_read(), time.sleep(0.3))[0] == get_bytes_read(), "the filter to block"
    )
    assert get_bytes_read() < 4 << 20


def test_cr_only_line_endings_mark_the_record():
    assert (
        "end in CR alone" in parse_records(run_shell("ev-cat -R", "one\rtwo\r").stdout)[0]["error"]
    )


def test_the_records_of_several_writers_to_one_pipe_stay_whole():
    for name in "abc":
        Path(name).write_bytes(b"".join(b"%s %d\n" % (name.encode(), n) for n in range(100_000)))
    result = run_shell("{ ev-cat -R a & ev-cat -R b & ev-cat -R c & wait; } | ev-cat -r --strict")
    lines = result.stdout.splitlines(keepends=True)
    for name in "abc":
        own_lines = [line for line in lines if line.startswith(name.encode())]
        assert b"".join(own_lines) == Path(name).read_bytes()


def test_many_stages_leave_the_default_pipe_size_to_other_programs(start_job):
    # The limit is per real user id, and either of these capabilities exempts a process from it.
    unprivileged = "setpriv --ruid=65533 --bounding-set=-sys_resource,-sys_admin "
    prefix = unprivileged if os.geteuid() == 0 else ""
    limit = int(Path("/proc/sys/fs/pipe-user-pages-soft").read_text()) * os.sysconf("SC_PAGESIZE")
    stages = " | ".join(["ev-cat"] * min(limit // (1 << 20) + 6, 100))
    job = start_job(f"{prefix}bash -p -c '{stages}'")
    job.write_stdin(format_record("a"))
    job.read_line()
    print_size = "import fcntl, os; print(fcntl.fcntl(os.pipe()[0], fcntl.F_GETPIPE_SZ))"
    size = int(run_shell(f"{prefix}/usr/bin/python3 -c '{print_size}'").stdout)
    assert size == 16 * os.sysconf("SC_PAGESIZE")
