"""dir-tail: file discovery, rotation and multiline events."""

import io
import json
import os
import resource
import shutil
import signal
import time
from pathlib import Path

import pytest

from harness import (
    make_numbered_lines,
    parse_bodies,
    parse_records,
    read_buckets,
    read_metrics,
    run_shell,
    wait_until,
)

SINK = " | ev-cat --ack -r"


def append_text(name, text):
    with open(name, "ab") as file:
        file.write(text.encode() if isinstance(text, str) else text)


def tail_once(glob="app.log*", flags=""):
    return run_shell(f"dir-tail '{glob}' --once --positions pos {flags}{SINK}").stdout.decode()


class TailFixture:
    """Runs dir-tail continuously if `is_running`, and otherwise once for each expectation."""

    def __init__(self, start_job, is_running, glob):
        self.glob = glob
        self.job = is_running and start_job(f"dir-tail '{glob}' --positions pos{SINK}")

    def expect_lines(self, *lines):
        if self.job:
            output = [self.job.read_line().decode().rstrip("\n") for _ in lines]
        else:
            output = tail_once(self.glob).splitlines()
        assert sorted(output) == sorted(lines)

    def expect_no_more_lines(self):
        if self.job:
            self.job.send_signal()
            assert self.job.run_to_completion().stdout == b""
        assert tail_once(self.glob) == ""


@pytest.fixture(
    params=[(is_running, glob) for is_running in (True, False) for glob in ("app.log*", "app.log")],
    ids=lambda param: f"{'running' if param[0] else 'stopped'}-{param[1]}",
)
def tail(request, start_job):
    return TailFixture(start_job, *request.param)


def test_rotation_by_rename_delivers_each_line_once(tail):
    append_text("app.log", "a\n")
    tail.expect_lines("a")
    os.rename("app.log", "app.log.1")
    append_text("app.log.1", "b\n")
    append_text("app.log", "c\n")
    tail.expect_lines("b", "c")
    tail.expect_no_more_lines()


def test_rotation_by_copytruncate_delivers_each_line_once(tail):
    append_text("app.log", "a\n")
    tail.expect_lines("a")
    append_text("app.log", "b\n")
    shutil.copy("app.log", "app.log.1")
    Path("app.log").write_text("c is longer\n")
    tail.expect_lines("b", "c is longer")
    tail.expect_no_more_lines()


def test_a_file_truncated_and_refilled_past_its_old_size_is_read_from_the_start(tail):
    append_text("app.log", "old-1\nold-2\n")
    tail.expect_lines("old-1", "old-2")
    Path("app.log").write_text("new-1\nnew-2\nnew-3\n")
    tail.expect_lines("new-1", "new-2", "new-3")
    tail.expect_no_more_lines()


def test_a_sparse_hole_from_a_writer_without_o_append_is_skipped(tail):
    with open("app.log", "wb", buffering=0) as writer:
        for text in "x" * 10_000, "after", "again":
            writer.truncate(0)
            writer.write(text.encode() + b"\n")
            tail.expect_lines(text)
    tail.expect_no_more_lines()


def test_a_copy_shorter_than_the_checkpoint_is_not_reread():
    append_text("app.log", make_numbered_lines(1000))
    shutil.copy("app.log", "app.log.1")
    append_text("app.log", "between the copy and the truncation\n")
    assert len(tail_once("app.log").splitlines()) == 1001
    Path("app.log").write_text("new\n")
    assert tail_once() == "new\n" and tail_once() == ""


def test_files_with_a_common_prefix_are_all_read():
    for name, text in {
        "a.log.1": "banner\nold\n",
        "a.log": "banner\n",
        "b.log": "banner\n",
    }.items():
        append_text(name, text)
    assert sorted(tail_once("*.log*").split()) == ["banner"] * 3 + ["old"]


def test_headers_are_set_and_a_bom_and_empty_lines_are_skipped():
    append_text("app.log", b"\xef\xbb\xbfone\r\n\r\n\xb4\xed")
    records = parse_records(
        run_shell("dir-tail '*' --once --end-after 0s --positions a.pos | ev-cat --ack").stdout
    )
    assert [
        (record["headers"]["file"], record["headers"]["byteoffset"], record["body"])
        for record in records
    ] == [
        (os.path.abspath("app.log"), "0", "one"),
        (os.path.abspath("app.log"), "10", {"base64": "tO0="}),
    ]
    append_text("gbk", b"\xb4\xed\n")
    assert run_shell("dir-tail gbk --once --charset GBK -r").stdout.decode() == "错\n"


def test_new_directories_are_discovered_and_a_partial_line_is_buffered(start_job):
    job = start_job("dir-tail 'logs/*/*.log' -r")
    job.wait_for_message("no file matches yet")
    os.makedirs("logs/web")
    append_text("logs/web/a.log", "one\nha")
    assert job.read_line() == b"one\n"
    append_text("logs/web/a.log", "lf\n")
    assert job.read_line() == b"half\n"


def test_from_end_applies_only_to_a_first_run():
    append_text("app.log", "old\nunfinis")
    assert tail_once(flags="--from end --end-after 0s") == "unfinis\n"
    append_text("app.log.new", "appeared while stopped\n")
    assert tail_once(flags="--from end") == "appeared while stopped\n"


def test_a_large_file_does_not_starve_a_small_one():
    append_text("a.log", make_numbered_lines(1_000_000))
    append_text("b.log", "small\n")
    assert run_shell("dir-tail '*.log' --once -r").stdout.splitlines().index(b"small") < 50_000


def test_an_oversized_line_is_split_into_marked_fragments():
    append_text("app.log", b"x" * 9_000_000 + b"\nnext\n")
    output = run_shell("dir-tail app.log --once").stdout
    assert b"".join(parse_bodies(output)[:3]) == b"x" * 9_000_000
    assert ["error" in record for record in parse_records(output)] == [True, True, True, False]


def test_a_multiline_event_at_the_end_of_an_idle_file_is_replayed_identically_after_a_crash(
    start_job,
):
    append_text("app.log", "E one\r\nE boom\r\n  at a\r\n  at b\r\n")
    source = "dir-tail app.log --multiline '^E' --positions pos"
    job = start_job(source)
    first_records = [parse_records(job.read_line())[0] for _ in range(2)]
    assert [record["body"] for record in first_records] == ["E one", "E boom\n  at a\n  at b"]
    job.send_signal(signal.SIGKILL)
    job.wait_for_exit()
    append_text("app.log", "  late\n")
    replayed_records = parse_records(
        run_shell(f"{source} --once | tee received | ev-cat --ack > /dev/null; cat received").stdout
    )
    assert [record["body"] for record in replayed_records] == [
        record["body"] for record in first_records
    ] + ["  late"]
    assert [record["cursor"][9:] for record in replayed_records[:2]] == [
        record["cursor"][9:] for record in first_records
    ]


def test_reading_resumes_from_flume_positions():
    append_text("a=1.log", "sent\nunsent\n")
    append_text("b.log", "unknown to flume\n")
    entries = [
        {"inode": os.stat(name).st_ino, "pos": 5, "file": os.path.abspath(recorded_name)}
        for name, recorded_name in (("a=1.log", "a=1.log"), ("b.log", "deleted.log"))
    ]
    Path("flume.json").write_text(json.dumps(entries).replace("=", "\\u003d"))
    flags = "--flume-positions flume.json"
    assert sorted(tail_once("*.log", flags).splitlines()) == ["unknown to flume", "unsent"]
    assert tail_once("*.log", flags) == ""
    Path("flume.json").write_text('[{"inode":1,')
    assert "not a complete Taildir" in run_shell(f"dir-tail x --once {flags}", status=1).stderr


def test_flume_positions_override_from_end_and_may_be_missing():
    append_text("known.log", "sent\nunsent\n")
    append_text("other.log", "old\n")
    entry = {"inode": os.stat("known.log").st_ino, "pos": 5, "file": os.path.abspath("known.log")}
    Path("flume.json").write_text(json.dumps([entry]))
    assert tail_once("*.log", "--flume-positions flume.json --from end") == "unsent\n"
    result = run_shell("dir-tail other.log --once --flume-positions none.json -r")
    assert result.stdout == b"old\n" and "none.json does not exist" in result.stderr


def test_name_selects_files_and_end_after_emits_an_unterminated_line(start_job):
    append_text("a1.log", "first\n")
    append_text("ab.log", "excluded\n")
    job = start_job(r"dir-tail '*' --name '^a\d\.log$' --end-after 100ms -r")
    assert job.read_line() == b"first\n"
    append_text("ac.log", "excluded\n")
    append_text("a2.log", "no line end")
    assert job.read_line() == b"no line end\n"
    job.send_signal()
    assert job.run_to_completion().stdout == b""


def test_a_locked_or_malformed_positions_file_is_rejected(start_job):
    start_job("dir-tail app.log --positions pos")
    wait_until(Path("pos").exists)
    assert "another dir-tail" in run_shell("dir-tail app.log --positions pos", status=75).stderr
    Path("notes").write_text("mine\n")
    result = run_shell("dir-tail app.log --positions notes", status=1)
    assert f"cannot parse {Path('notes').resolve()}, line 1" in result.stderr


def test_a_thousand_files_are_each_read_once():
    for number in range(1000):
        append_text(f"{number}.log", make_numbered_lines(1, number))
    for _ in range(2):
        run_shell("ulimit -Sn 100; dir-tail '*.log' --once --positions pos | hdfs-bucket out")
    assert sorted(read_buckets()["."].splitlines()) == sorted(
        make_numbered_lines(1000).splitlines()
    )


def rotate_log_twice():
    for number, text in (2, "middle\n"), (1, "last\n"):
        os.rename("app.log", f"app.log.{number}")
        time.sleep(0.05)
        append_text("app.log", text)
        time.sleep(0.2)


def test_two_consecutive_rotations_deliver_each_line_once(tail):
    append_text("app.log", "first\n")
    append_text("app-errors.log", "another log\n")
    tail.expect_lines("first")
    rotate_log_twice()
    tail.expect_lines("middle", "last")
    tail.expect_no_more_lines()


def test_rotated_files_are_opened_while_stdout_is_blocked(start_job):
    append_text("app.log", make_numbered_lines(200_000))
    job = start_job("dir-tail app.log -r")
    job.read_line()
    rotate_log_twice()
    dir_tail_pid = job.get_stage_pids()["dir-tail"]
    wait_until(
        lambda: any(
            link.resolve().name == "app.log.1"
            for link in Path(f"/proc/{dir_tail_pid}/fd").iterdir()
        )
    )
    os.remove("app.log.1")
    reader = io.BufferedReader(job.process.stdout)
    assert {b"middle\n", b"last\n"} <= {reader.readline() for _ in range(200_001)}


def test_a_small_file_that_grew_between_copy_and_truncation_is_not_reread(start_job):
    tail = TailFixture(start_job, True, "app.log*")
    append_text("app.log", "1\n2\n")
    tail.expect_lines("1", "2")
    shutil.copy("app.log", "app.log.1")
    append_text("app.log", "3\n")
    tail.expect_lines("3")
    Path("app.log").write_text("new\n")
    tail.expect_lines("new")
    tail.expect_no_more_lines()


def test_a_file_replaced_by_a_longer_copy_resumes_at_its_offset(tail):
    append_text("app.log", "a\n")
    tail.expect_lines("a")
    append_text(".draft", "a\nb\n")
    os.rename(".draft", "app.log")
    tail.expect_lines("b")
    tail.expect_no_more_lines()


def test_a_file_moved_to_another_directory_is_reported():
    append_text("app.log", "a\n")
    tail_once()
    os.renames("app.log", "archive/2026/app.log.1")
    result = run_shell("dir-tail app.log --once --positions pos")
    assert "moved to another directory" in result.stderr


def test_no_copies_reads_files_with_identical_content():
    command = "dir-tail 'a*' --once --no-copies --positions pos | ev-cat --ack -r"
    assert run_shell(f"echo same | tee a.log > a.log.2; {command}").stdout == b"same\n" * 2
    assert run_shell(f"rm a.log; echo same > a.new; {command}").stdout == b"same\n"


def create_log_files(count):
    for index in range(count):
        Path(f"{index}.log").write_text(f"file {index}\n")


def test_more_files_than_descriptors_are_all_read():
    create_log_files(1100)
    command = "prlimit --nofile=1024 dir-tail '*.log' --once --positions pos" + SINK
    result = run_shell(command)
    assert len(set(result.stdout.splitlines())) == 1100 and result.stderr == ""
    assert run_shell(command).stdout == b""


def test_a_file_without_a_descriptor_is_followed_through_a_rotation(start_job):
    create_log_files(100)
    job = start_job("prlimit --nofile=40 dir-tail '*.log' -r")
    assert len({job.read_line() for _ in range(100)}) == 100
    for index in range(100):
        append_text(f"{index}.log", f"last {index}\n")
        os.rename(f"{index}.log", f"{index}.log.1")
        append_text(f"{index}.log", f"first {index}\n")
    lines = {job.read_line().decode() for _ in range(200)}
    assert lines == {f"{word} {index}\n" for word in ("last", "first") for index in range(100)}
    job.send_signal()
    result = job.run_to_completion()
    assert result.stdout == b"" and "warning" not in result.stderr


def test_short_lived_files_do_not_exhaust_the_descriptors(start_job):
    job = start_job("prlimit --nofile=40 dir-tail '*.log' -r")
    for index in range(60):
        append_text(f"{index}.log", f"file {index}\n")
        assert job.read_line() == b"file %d\n" % index
        os.remove(f"{index}.log")
    assert "warning" not in job.stderr


def test_a_double_star_matches_any_depth_but_no_hidden_directory_or_link(start_job):
    for directory in "pods", "pods/a/b/c", "pods/.hidden", "elsewhere":
        os.makedirs(directory, exist_ok=True)
        append_text(f"{directory}/0.log", directory + "\n")
    os.symlink("..", "pods/loop")
    assert sorted(tail_once("pods/**/*.log").split()) == ["pods", "pods/a/b/c"]
    job = start_job("dir-tail 'pods/**' --positions pos" + SINK)
    os.makedirs("pods/x/y")
    append_text("pods/x/y/0.log", "new\n")
    assert job.read_line() == b"new\n"


def test_strict_fails_if_no_file_matches():
    assert "no file matches" in run_shell("dir-tail 'nothing*' --once --strict", status=1).stderr
    run_shell("dir-tail 'nothing*' --once")


def test_once_leaves_a_line_that_is_being_written_for_the_next_run():
    append_text("app.log", "one\ntw")
    result = run_shell(f"dir-tail app.log --once --positions pos{SINK}")
    assert result.stdout == b"one\n" and "the next run reads its last 2 bytes" in result.stderr
    append_text("app.log", "o\nthree")
    assert tail_once() == "two\n"
    os.utime("app.log", (0, 0))
    with open("app.log", "a"):
        assert tail_once() == ""
    assert tail_once() == "three\n"


def test_a_new_file_with_the_banner_of_a_deleted_one_is_read_whole():
    banner = "#" * 5000 + "\n"
    append_text("mon.csv", banner + "monday\n" * 100)
    tail_once("*.csv")
    os.remove("mon.csv")
    append_text("tue.csv", banner + "tuesday\n" * 50)
    assert tail_once("*.csv").count("tuesday") == 50


def test_a_file_that_is_replaced_by_the_same_bytes_is_reported():
    append_text("app.log", "same\n")
    os.utime("app.log", (1, 1))
    tail_once()
    result = run_shell("rm app.log; echo same > app.log; dir-tail app.log --once --positions pos")
    assert "has the bytes that were read" in result.stderr


def test_a_shutdown_at_the_descriptor_limit_writes_the_buffered_records(start_job):
    Path("large.log").write_bytes(make_numbered_lines(100_000))
    reader = "(trap '' TERM; until [[ -e go ]]; do sleep 0.05; done; wc -l)"
    job = start_job(f"prlimit --nofile=64 dir-tail '*.log' --metrics-file metrics | {reader}")
    wait_until(lambda: Path("metrics").exists() and read_metrics("metrics")["records_out_total"])
    create_log_files(100)
    wait_until(lambda: read_metrics("metrics")["files"] == 101)
    job.signal_stage("dir-tail", signal.SIGTERM)
    time.sleep(0.5)  # The shutdown must begin while the output is blocked.
    Path("go").touch()
    assert int(job.run_to_completion().stdout) == read_metrics("metrics")["records_out_total"]


def test_an_ack_connection_is_reported_and_retried_at_the_descriptor_limit(start_job):
    Path("first.log").write_text("first\n")
    sink = "{ until [[ -e go ]]; do sleep 0.05; done; exec ev-cat --ack -r; }"
    job = start_job(f"dir-tail first.log --positions pos --metrics-file metrics | {sink}")
    wait_until(lambda: Path("metrics").exists() and read_metrics("metrics")["records_out_total"])
    (pid,) = job.list_pids("dir-tail")
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    Path("go").touch()
    job.wait_for_message("cannot accept an ack connection: Too many open files; retrying")
    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
    assert job.read_line() == b"first\n"
