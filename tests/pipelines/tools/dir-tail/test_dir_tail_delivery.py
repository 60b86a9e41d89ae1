"""dir-tail: copied, restored and damaged state, losses, unreadable paths and retired streams."""

import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from harness import (
    STORED_FORMATS,
    make_numbered_lines,
    parse_records,
    read_buckets,
    read_metrics,
    run_shell,
    wait_until,
)

SOURCE = "dir-tail app.log --once --positions pos"
ACK_SINK = "ev-cat --ack -r"
# Root ignores permissions unless it drops these capabilities.
UNPRIVILEGED = "setpriv --bounding-set=-dac_override,-dac_read_search " if os.geteuid() == 0 else ""


def append_lines(path, count, first):
    with open(path, "ab") as file:
        file.write(make_numbered_lines(count, first))


def read_published_numbers():
    return sorted(int(line.split()[1]) for line in read_buckets()["."].splitlines())


def read_newest_commit():
    return max(Path("out/_runnel/log").glob("[0-9]*")).read_text()


def emit_without_acks(start_job, line_count, glob="app.log"):
    """Kills dir-tail after `line_count` records, so that only its journal has their range."""
    job = start_job(f"exec dir-tail '{glob}' --positions pos")
    records = [parse_records(job.read_line())[0] for _ in range(line_count)]
    job.send_signal(signal.SIGKILL)
    job.wait_for_exit()
    return records


@pytest.mark.parametrize("has_unacked_lines", [False, True])
@pytest.mark.parametrize("method", ["clone", "restore", "restore-in-place"])
def test_copies_of_a_log_and_its_positions_each_deliver_their_own_lines(method, has_unacked_lines):
    def publish_lines(directory):
        run_shell(f"(cd {directory}; exec {SOURCE}) | hdfs-bucket out")

    os.mkdir("host")
    append_lines("host/app.log", 1000, 1000)
    if has_unacked_lines:
        run_shell(f"cd host; {SOURCE} | {ACK_SINK} > /dev/full", status=1)
    else:
        publish_lines("host")
    run_shell("cp -a host backup")
    append_lines("host/app.log", 1000, 2000)
    publish_lines("host")
    copy_directory = "backup" if method == "clone" else "host"
    if method == "restore":
        run_shell("rm -r host; cp -r backup host")
    elif method == "restore-in-place":
        run_shell("cp backup/* host")
    append_lines(f"{copy_directory}/app.log", 1000, 3000)
    publish_lines(copy_directory)
    assert read_published_numbers() == list(range(1000, 4000))


def test_a_log_that_is_truncated_and_grows_again_repeats_few_lines_and_skips_none():
    append_lines("app.log", 2000, 1000)
    run_shell(f"{SOURCE} | hdfs-bucket out")
    os.truncate("app.log", len(make_numbered_lines(1990, 1000)))
    append_lines("app.log", 100, 3000)
    run_shell(f"{SOURCE} | hdfs-bucket out")
    numbers = read_published_numbers()
    assert set(numbers) == set(range(1000, 3100)) and len(numbers) < 2100 + 200


def test_after_a_kill_only_the_emitted_lines_are_replayed_in_their_stream(start_job):
    append_lines("app.log", 3, 0)
    cursors = [record["cursor"][9:] for record in emit_without_acks(start_job, 3)]
    append_lines("app.log", 1, 3)
    replayed_cursors = [record["cursor"][9:] for record in emit_without_acks(start_job, 4)]
    assert replayed_cursors[:3] == cursors and replayed_cursors[3][:16] != cursors[0][:16]


@pytest.mark.parametrize("fixture", ["stored-1-mid-flight", "stored-3"])
def test_stored_positions_behind_the_sink_continue_exactly_once(fixture):
    """The sink has published 1,500 of the log's 1,600 lines, and the source has acks for 1,000."""
    shutil.copytree(STORED_FORMATS / fixture / "positions", ".", dirs_exist_ok=True)
    for first in 1600, 1610:
        append_lines("app.log", 10, first)
        run_shell(f"{SOURCE} | hdfs-bucket out")
    assert read_published_numbers() == list(range(1620))


def test_stored_positions_of_an_archive_continue_exactly_once():
    """The sink has published 1,500 of the archive's 1,600 lines. The source has acks for 1,000."""
    shutil.copytree(STORED_FORMATS / "stored-4/positions", ".", dirs_exist_ok=True)
    append_lines("app.log", 10, 1600)
    run_shell("dir-tail 'app.log*' --once --positions pos | hdfs-bucket out")
    assert read_published_numbers() == list(range(1610))


@pytest.mark.parametrize("version", [1, 3])
def test_a_changed_offset_is_reported_as_damage(version):
    if version == 1:
        shutil.copy(STORED_FORMATS / "stored-1/app.pos", "pos")
    else:
        Path("app.log").write_text("read\n")
        run_shell(f"{SOURCE} | {ACK_SINK}")
    Path("app.log").write_text("read\nunread\n")
    Path("pos").write_text(Path("pos").read_text().replace(" 5 ", " 12 ", 1))
    assert re.search("pos, line .*corrupt", run_shell(SOURCE, status=1).stderr)


def read_source_id():
    run_shell(f"{SOURCE} | {ACK_SINK}")
    return re.search(r"^source (\w+)", Path("pos").read_text(), re.MULTILINE)[1]


@pytest.mark.parametrize("deleted_file", ["pos.lock", "pos"])
def test_the_source_id_of_an_earlier_release_survives_a_deleted_file(deleted_file):
    shutil.copytree(STORED_FORMATS / "stored-1-mid-flight/positions", ".", dirs_exist_ok=True)
    source_id = read_source_id()
    assert source_id == "8de2eea5e151988d"  # The XXH3 of the lock file.
    os.remove(deleted_file)
    assert read_source_id() == source_id


def test_the_source_id_survives_the_deletion_of_all_state():
    source_id = read_source_id()
    run_shell("rm pos pos.lock")
    assert read_source_id() == source_id


def test_from_end_skips_nothing_after_the_positions_file_is_deleted():
    append_lines("app.log", 1, 0)
    command = f"{SOURCE} --from end | {ACK_SINK}"
    result = run_shell(command)
    assert result.stdout == b"" and "8 bytes of existing lines are skipped" in result.stderr
    append_lines("app.log", 1, 1)
    os.remove("pos")
    result = run_shell(command)
    assert result.stdout == make_numbered_lines(2) and "shows an earlier run" in result.stderr


def test_from_end_skips_nothing_if_the_sink_knows_the_source(start_job):
    append_lines("app.log", 1, 0)
    run_shell(f"{SOURCE} | hdfs-bucket out; rm pos pos.lock")
    append_lines("app.log", 1, 1)
    start_job("dir-tail app.log --positions pos --from end | hdfs-bucket out --roll-interval 100ms")
    wait_until(lambda: 1 in read_published_numbers())


def test_unacknowledged_lines_of_a_deleted_file_are_reported_as_lost_once(start_job):
    append_lines("app.log", 3, 0)
    emit_without_acks(start_job, 3)
    os.remove("app.log")
    result = run_shell(f"{SOURCE} -q --metrics-file metrics", status=1)
    assert f"lost 24 bytes of {Path('app.log').resolve()}" in result.stderr
    assert read_metrics("metrics")["data_loss_total"] == 1
    assert run_shell(f"{SOURCE} -q").stderr == ""


def test_a_truncation_behind_a_blocked_reader_is_reported_as_a_loss(start_job):
    append_lines("app.log", 200_000, 0)
    job = start_job("dir-tail app.log --once -r")
    job.read_line()
    os.truncate("app.log", 0)
    result = job.run_to_completion(status=1)
    lost_size = int(re.search(r"lost ([\d,]+) bytes", result.stderr)[1].replace(",", ""))
    assert len(b"event 0\n" + result.stdout) + lost_size == len(make_numbered_lines(200_000))


@pytest.mark.parametrize("change", ["rm app.log", ": > app.log", "mv app.log app.log.done"])
@pytest.mark.parametrize("flags", ["", "--no-copies"])
def test_removing_a_delivered_file_is_no_loss(change, flags):
    append_lines("app.log", 3, 0)
    command = f"dir-tail 'app.log*' --once --positions pos {flags} | {ACK_SINK}"
    run_shell(command)
    result = run_shell(f"{change}; {command}")
    assert result.stdout == b"" and not re.search("warning|lost", result.stderr)


@pytest.mark.parametrize("glob", ["*/*.log", "*/app.log"])
@pytest.mark.parametrize("unreadable_path", ["private", "private/app.log"])
def test_an_unreadable_path_is_named_and_resumed_while_the_rest_are_read(glob, unreadable_path):
    command = f"{UNPRIVILEGED}dir-tail '{glob}' --once --positions pos | {ACK_SINK}"
    run_shell(f"mkdir private public; echo first > private/app.log; {command}")
    run_shell("echo second >> private/app.log; echo other > public/app.log")
    os.chmod(unreadable_path, 0)
    result = run_shell(command, status=1)
    os.chmod(unreadable_path, 0o700)
    assert result.stdout == b"other\n" and re.search("private.*: Permission denied", result.stderr)
    assert run_shell(command).stdout == b"second\n"


def test_an_unreadable_directory_is_not_mistaken_for_an_empty_one():
    os.mkdir("logs", 0)
    result = run_shell(f"{UNPRIVILEGED}dir-tail 'logs/*' --once", status=1)
    os.rmdir("logs")
    assert "logs: Permission denied" in result.stderr and "no file matches" not in result.stderr


def test_a_dangling_link_is_named():
    os.symlink("absent", "app.log")
    assert "app.log is a link to a file that does not exist" in run_shell(SOURCE).stderr


def test_a_file_that_returns_to_an_empty_directory_is_not_reread():
    command = f"dir-tail 'logs/*' --once --positions pos | {ACK_SINK}"
    run_shell(f"mkdir logs; echo first > logs/app.log; {command}")
    run_shell(f"mv logs/app.log .; {command}")
    assert run_shell(f"echo second >> app.log; mv app.log logs; {command}").stdout == b"second\n"


def test_a_copy_and_its_original_are_not_both_read():
    append_lines("app.log", 1000, 0)
    shutil.copy("app.log", "app.log.1")
    os.utime("app.log.1", (1, 1))
    append_lines("app.log", 1, 1000)
    command = f"dir-tail 'app.log*' --once --positions pos | {ACK_SINK}"
    assert run_shell(command).stdout == make_numbered_lines(1001)
    assert run_shell(f"echo new > app.log; {command}").stdout == b"new\n"


def replace_log_files(count, first):
    shutil.rmtree("logs", ignore_errors=True)
    os.mkdir("logs")
    for number in range(first, first + count):
        append_lines(f"logs/{number}.log", 1, number)


@pytest.mark.parametrize(
    "batch_size, batch_count", [(100, 3), pytest.param(5000, 10, marks=pytest.mark.long_running)]
)
def test_stored_state_follows_the_live_files_across_runs(batch_size, batch_count):
    pipeline = "dir-tail 'logs/*' --once --positions pos | ev-spool spool | hdfs-bucket out"
    file_count = 0
    for count in [batch_size] * batch_count + [1, 1]:
        replace_log_files(count, file_count)
        file_count += count
        run_shell(pipeline)
    assert read_published_numbers() == list(range(file_count))
    sizes = len(read_newest_commit()), os.path.getsize("pos"), os.path.getsize("spool/state")
    assert max(sizes) < 1000, sizes


def test_stored_state_follows_the_live_files_within_a_run(start_job):
    replace_log_files(100, 0)
    job = start_job("dir-tail 'logs/*' --positions pos | hdfs-bucket out --roll-interval 100ms")
    wait_until(lambda: len(read_buckets().get(".", b"").splitlines()) == 100)
    replace_log_files(0, 0)
    wait_until(lambda: os.path.getsize("pos") < 200, "an empty positions file")
    job.send_signal()
    assert "lost" not in job.run_to_completion().stderr
    assert len(read_newest_commit()) < 1000


def test_a_file_that_has_grown_before_a_crash_is_not_reported_as_a_copy(start_job):
    Path("app.log").write_bytes(make_numbered_lines(1000))
    command = "dir-tail app.log --positions positions -r"
    job = start_job(f"{command} > output")
    wait_until(lambda: Path("output").exists() and Path("output").stat().st_size > 0)
    time.sleep(0.05)  # The modification time must differ.
    with open("app.log", "ab") as log:
        log.write(b"last\n")
    wait_until(lambda: Path("output").read_bytes().endswith(b"last\n"))
    job.kill_group()
    job = start_job(f"{command} --once > replayed")
    wait_until(lambda: Path("replayed").exists() and Path("replayed").stat().st_size > 0)
    assert "was modified" not in job.stderr
