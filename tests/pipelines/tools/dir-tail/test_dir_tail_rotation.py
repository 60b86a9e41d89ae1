"""dir-tail under real logrotate, and under a model of the kubelet's rotation."""

import gzip
import os
import random
import re
import shutil
import signal
import time
from collections import Counter
from pathlib import Path

import pytest

from harness import STORED_FORMATS, read_buckets, run_shell, wait_until

LOGROTATE_MODES = [
    "create",
    "nocreate",
    "copytruncate",
    "create,compress",
    "copytruncate,compress",
    "create,compress,delaycompress",
    "copytruncate,compress,delaycompress",
    "create,dateext,compress",
    "create,addextension .old,compress",
    "create,olddir old",
    "copytruncate,compress,olddir old",
    "create,extension .log,compress,compresscmd /usr/bin/zstd,compressext .zst",
]


class Logrotate:
    path = "logs/app.log"
    flags = ""

    def __init__(self, mode, kept_count=1000):
        self.directives = [f"rotate {kept_count}", "missingok", *mode.split(",")]
        self.rotation_count = 0
        os.makedirs("logs/old", mode=0o755)
        os.chmod("logs", 0o755)
        Path(self.path).touch()

    def write_lines(self, numbers):
        with open(self.path, "a") as file:
            file.writelines(f"event {number} {'x' * 60}\n" for number in numbers)

    def rotate_log(self):
        self.rotation_count += 1
        directives = [*self.directives, f"dateformat -{20270100 + self.rotation_count}"]
        Path("rotate.conf").write_text(
            "\n".join([f"{os.path.abspath(self.path)} {{", *directives, "}\n"])
        )
        os.chmod("rotate.conf", 0o644)
        run_shell("PATH=$PATH:/usr/sbin logrotate -f -s rotate.state rotate.conf")


class Kubelet:
    """A model, since no kubelet is packaged. It compresses all rotations but the newest."""

    path = "logs/0.log"
    flags = "--container"

    def __init__(self):
        self.rotation_count = 0
        os.mkdir("logs")
        Path(self.path).touch()

    def write_lines(self, numbers):
        with open(self.path, "a") as file:
            for number in numbers:
                file.write(f"2027-01-03T10:00:00Z stdout P event {number} \n")
                file.write(f"2027-01-03T10:00:00Z stdout F {'x' * 60}\n")

    def rotate_log(self):
        for rotated_path in Path("logs").glob("0.log.*[0-9]"):
            with gzip.open(f"{rotated_path}.tmp", "wb") as archive:
                contents = rotated_path.read_bytes()
                archive.write(contents[: len(contents) // 2])
                archive.flush()
                time.sleep(0.03)  # So that a scan may find the incomplete archive.
                archive.write(contents[len(contents) // 2:])
            os.rename(f"{rotated_path}.tmp", f"{rotated_path}.gz")
            rotated_path.unlink()
        self.rotation_count += 1
        os.rename(self.path, f"{self.path}.20270103-{100000 + self.rotation_count}")
        Path(self.path).touch()


def parse_numbers(data):
    return [int(number) for number in re.findall(rb"event (\d+)", data)]


def count_published_numbers():
    return Counter(parse_numbers(read_buckets().get(".", b"")))


class Pipeline:
    def __init__(self, start_job, log, glob):
        self.start_job = start_job
        self.source = f"dir-tail '{glob}' {log.flags} --positions pos 2>> messages"
        self.job = None
        run_shell(f"{self.source} --once | hdfs-bucket out")

    def start_stages(self):
        if self.job is None:
            self.job = self.start_job(f"{self.source} | hdfs-bucket out --roll-interval 100ms")
            wait_until(lambda: {"dir-tail", "hdfs-bucket"} <= self.job.get_stage_pids().keys())
        self.job.signal_stage("hdfs-bucket", signal.SIGCONT)

    def stall_sink(self):
        self.start_stages()
        self.job.signal_stage("hdfs-bucket", signal.SIGSTOP)

    def stop_stages(self, signal_number=signal.SIGTERM):
        if self.job is None:
            return
        if signal_number == signal.SIGKILL:
            self.job.kill_group()
        else:
            self.start_stages()
            self.job.signal_stage("dir-tail", signal_number)
            self.job.wait_for_exit()
        self.job = None
        run_shell("flock pos.lock true")


def run_random_steps(pipeline, log, seed, step_count):
    """Returns the number of lines that it has written."""
    generator = random.Random(seed)
    actions = {
        log.rotate_log: 6,
        pipeline.start_stages: 5,
        pipeline.stall_sink: 1,
        pipeline.stop_stages: 1,
        lambda: pipeline.stop_stages(signal.SIGKILL): 1,
    }
    line_count = 0
    for action in generator.choices(list(actions), list(actions.values()), k=step_count):
        count = generator.choice([0, 1, 10, 300, 3000])
        if count > 0:
            log.write_lines(range(line_count, line_count + count))
        line_count += count
        time.sleep(generator.choice([0, 0, 0.01, 0.1]))
        action()
    pipeline.stop_stages()
    # The status is 1 after a loss, which the caller finds in the messages.
    run_shell(f"{{ {pipeline.source} --once || true; }} | hdfs-bucket out")
    return line_count


def list_warnings():
    """Omits the message about a stalled sink, which a slow machine may cause."""
    messages = Path("messages").read_text().splitlines()
    return [line for line in messages if re.search("warning|lost", line) and "waiting" not in line]


@pytest.mark.parametrize(
    "seed, step_count", [(1, 15), pytest.param(2, 40, marks=pytest.mark.long_running)]
)
@pytest.mark.parametrize("index, mode", enumerate([*LOGROTATE_MODES, *["kubelet"] * 3]))
def test_each_line_is_published_once_through_rotations_and_faults(
    start_job, index, mode, seed, step_count
):
    seed += 100 * index + 10_000 * int(os.environ.get("RUNNEL_SEED", "0"))
    log = Kubelet() if mode == "kubelet" else Logrotate(mode)
    os.symlink(os.path.abspath(log.path), "link.log")
    glob = [log.path, "logs/*.log*", "link.log"][seed % 3]
    line_count = run_random_steps(Pipeline(start_job, log, glob), log, seed, step_count)
    published_numbers, expected_numbers = count_published_numbers(), Counter(range(line_count))
    assert (published_numbers - expected_numbers, expected_numbers - published_numbers) == ({}, {})
    assert list_warnings() == []


@pytest.mark.parametrize("index, mode", enumerate(LOGROTATE_MODES[:7]))
def test_with_few_rotations_each_line_on_disk_is_published_and_any_other_is_reported(
    start_job, index, mode
):
    log = Logrotate(mode, kept_count=2)
    log.write_lines([1_000_000])
    seed = 7 + 100 * index + 10_000 * int(os.environ.get("RUNNEL_SEED", "0"))
    line_count = run_random_steps(Pipeline(start_job, log, log.path), log, seed, 20)
    published_numbers = count_published_numbers()
    numbers_on_disk = parse_numbers(run_shell("find logs -type f | xargs -r zcat -f").stdout)
    assert set(published_numbers.values()) == {1}
    assert set(numbers_on_disk) <= published_numbers.keys()
    if len(published_numbers) <= line_count:
        assert any("lost" in line for line in list_warnings())


@pytest.mark.parametrize("mode", ["copytruncate,compress", "copytruncate", "create"])
def test_a_rotation_that_is_deleted_between_two_scans_is_reported(start_job, mode):
    log = Logrotate(mode, kept_count=1)
    pipeline = Pipeline(start_job, log, log.path)
    log.write_lines([0])
    log.rotate_log()
    pipeline.start_stages()
    wait_until(lambda: 0 in count_published_numbers(), "the line of the first rotation")
    assert list_warnings() == []
    pipeline.job.signal_stage("dir-tail", signal.SIGSTOP)
    for number in 1, 2:
        log.write_lines([number])
        log.rotate_log()
    pipeline.job.signal_stage("dir-tail", signal.SIGCONT)
    wait_until(lambda: 2 in count_published_numbers(), "the line of the last rotation")
    assert 1 in count_published_numbers() or "may be lost" in "".join(list_warnings())


def test_a_rotation_that_is_compressed_after_it_was_read_causes_no_warning(start_job):
    log = Logrotate("copytruncate")
    pipeline = Pipeline(start_job, log, log.path)
    log.write_lines([0])
    log.rotate_log()
    pipeline.start_stages()
    wait_until(lambda: 0 in count_published_numbers(), "the line of the rotation")
    time.sleep(1)  # A deleted file that has been idle this long is closed by the next scan.
    run_shell(f"touch {log.path}.1; sleep 0.1; gzip {log.path}.1")
    log.write_lines([1])
    wait_until(lambda: 1 in count_published_numbers(), "the line after the compression")
    pipeline.stop_stages()
    assert count_published_numbers() == {0: 1, 1: 1} and list_warnings() == []


@pytest.mark.parametrize("mode", ["create,compress", "copytruncate"])
def test_lines_that_rotation_deletes_before_their_delivery_are_reported(start_job, mode):
    log = Logrotate(mode, kept_count=1)
    pipeline = Pipeline(start_job, log, log.path)
    log.write_lines(range(10))
    job = start_job(f"exec {pipeline.source}")  # It has no sink.
    job.read_line()
    job.kill_group()
    for number in 10, 11:
        log.rotate_log()
        log.write_lines([number])
    run_shell(f"{pipeline.source} --once | hdfs-bucket out", status=1)
    assert count_published_numbers() == {10: 1, 11: 1}
    assert "lost 690 bytes" in Path("messages").read_text()


@pytest.mark.parametrize("glob", ["logs/app.log", "logs/app.log*", "link.log"])
@pytest.mark.parametrize("mode", ["create,compress,delaycompress", "copytruncate,compress"])
def test_rotations_during_a_stop_are_read_oldest_first(mode, glob):
    log = Logrotate(mode)
    os.symlink(log.path, "link.log")
    command = f"dir-tail '{glob}' --once --positions pos | ev-cat --ack -r"
    log.write_lines(range(100))
    run_shell(command)
    for first in range(100, 12_100, 3000):
        log.write_lines(range(first, first + 3000))
        log.rotate_log()
    log.write_lines([12_100])
    result = run_shell(command)
    assert parse_numbers(result.stdout) == list(range(100, 12_101)) and result.stderr == ""
    assert run_shell(command).stdout == b""


def test_a_link_that_points_to_each_file_in_turn_loses_none_of_them():
    command = "dir-tail app.log --once --positions pos | ev-cat --ack -r"
    write_day = "echo $day > app-202701$day.log; ln -sf app-202701$day.log app.log"
    run_shell(f"day=01; {write_day}; {command}")
    result = run_shell(f"for day in 02 03; do {write_day}; done; {command}")
    assert sorted(result.stdout.split()) == [b"02", b"03"]


def test_a_backlog_behind_a_stalled_sink_survives_copytruncate_and_compress(start_job):
    log = Logrotate("copytruncate,compress")
    pipeline = Pipeline(start_job, log, log.path)
    pipeline.stall_sink()
    for first in range(0, 90_000, 30_000):
        log.write_lines(range(first, first + 30_000))
        log.rotate_log()
    pipeline.start_stages()
    wait_until(lambda: len(count_published_numbers()) == 90_000)
    assert set(count_published_numbers().values()) == {1} and list_warnings() == []


def test_an_upgrade_does_not_read_the_archives_that_the_earlier_release_ignored():
    shutil.copytree(STORED_FORMATS / "stored-3/positions", ".", dirs_exist_ok=True)
    Path("app.log.2.gz").write_bytes(gzip.compress(b"old\n"))
    command = "dir-tail 'app.log*' --once --positions pos | ev-cat --ack -r"
    result = run_shell(command)
    assert b"old" not in result.stdout and "not reading 1 compressed file" in result.stderr
    Path("app.log.1.gz").write_bytes(gzip.compress(b"new\n"))
    assert run_shell(command).stdout == b"new\n"
