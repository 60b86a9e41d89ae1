"""ev-spool, with and without a real broker downstream."""

import signal
import threading
import time
from pathlib import Path

import pytest

from harness import (
    TIMEOUT_SECONDS,
    connect_tcp,
    make_numbered_lines,
    read_buckets,
    read_ports,
    run_shell,
    wait_until,
)
from spool_helpers import (
    DRAIN_COMMAND,
    fill_spool,
    get_status,
    list_segments,
    put_lines,
    read_output,
    wait_until_unlocked,
)


def test_records_pass_through_and_their_space_is_freed():
    data = make_numbered_lines(500_000)
    assert run_shell("ev-spool -R spool --max-size 2M | ev-cat --ack -r", data).stdout == data
    assert get_status() == {"records": 0, "first_timestamp": None, "segments": 0, "bytes": 0}
    assert run_shell(DRAIN_COMMAND).stdout == b""


def test_a_blocked_sink_does_not_slow_input_and_the_backlog_can_be_inspected(start_job):
    job = start_job("ev-spool -R spool | sleep 600")
    job.write_stdin(make_numbered_lines(500_000))
    wait_until(lambda: get_status().get("records") == 500_000)
    assert run_shell("ev-spool spool --dump | ev-cat -r").stdout == make_numbered_lines(500_000)
    assert "another ev-spool" in run_shell("ev-spool spool", status=75).stderr
    job.kill_group()
    wait_until_unlocked()
    assert run_shell(DRAIN_COMMAND).stdout == make_numbered_lines(500_000)


@pytest.mark.long_running
def test_a_full_spool_blocks_and_warns_when_no_ack_can_arrive(start_job):
    job = start_job(
        "{ seq 1000000; touch read-all; } | ev-spool -R spool --max-size 1M"
        " | grep nothing | ev-cat --ack"
    )
    job.wait_for_message("filter before the spool")
    job.wait_for_message("waiting for space in spool: it has reached --max-size=1M")
    assert not Path("read-all").exists() and get_status()["bytes"] < 3 << 20


def test_a_full_spool_requests_a_commit_from_the_sink():
    run_shell(
        "ev-spool -R spool --max-size 1M | hdfs-bucket out --roll-interval 1h",
        make_numbered_lines(60_000),
    )
    assert read_buckets() == {".": make_numbered_lines(60_000)}


def test_a_stop_signal_spools_the_input_even_if_the_reader_has_exited(start_job):
    job = start_job("ev-spool -R spool --max-size 1M | cat")
    job.write_stdin(make_numbered_lines(1))
    job.read_line()
    job.send_signal()
    job.run_to_completion(make_numbered_lines(200_000, 1), status=128 + signal.SIGTERM)
    assert run_shell(DRAIN_COMMAND).stdout == make_numbered_lines(200_001)


def test_a_replay_into_the_spool_is_deduplicated(start_job):
    Path("in").write_bytes(make_numbered_lines(10))
    source = "dir-tail in --once --positions pos -q"
    run_shell(f"{source} | head -c 1 > /dev/null; cp pos before")
    run_shell(f"{source} | ev-spool spool | ev-cat --ack -r > output; cp before pos")
    Path("in").write_bytes(make_numbered_lines(12))
    run_shell(f"{source} | ev-spool spool | ev-cat --ack -r >> output")
    assert Path("output").read_bytes() == make_numbered_lines(12)


def test_new_records_do_not_reuse_the_positions_of_a_truncated_tail(start_job):
    fill_spool(start_job, b"one\n", b"two\n")
    run_shell(
        "cp -r spool before; ev-spool spool < /dev/null | hdfs-bucket out;"
        " rm -r spool; mv before spool"
    )
    data = list_segments()[0].read_bytes()
    list_segments()[0].write_bytes(data[:data.rindex(b"\xffRS\x01")])
    run_shell("ev-spool -R spool | hdfs-bucket out", "new\n", status=1)
    assert read_buckets() == {".": b"one\ntwo\nnew\n"}


def test_a_full_disk_blocks_input_and_acks_until_space_is_freed(start_job):
    Path("in").write_bytes(make_numbered_lines(20_000))
    Path("script").write_text(
        """
        mkdir disk; mount -t tmpfs -o size=16m tmpfs disk; cat /dev/zero > disk/filler 2> /dev/null
        truncate -s -200K disk/filler
        { read -r; rm disk/filler; } <&0 &
        dir-tail in --once --positions pos | ev-spool disk/spool | ev-cat --ack -r > output"""
    )
    job = start_job("unshare --map-root-user --mount bash -o pipefail script")
    job.wait_for_message("No space left on device; input is paused")
    acked_position = int(Path("pos").read_text().partition("\nfile ")[2].split()[5])
    assert acked_position < Path("in").stat().st_size
    job.run_to_completion(b"free space\n")
    assert Path("output").read_bytes() == make_numbered_lines(20_000)


def mount_disk(size, free_size=None):
    """Returns the start of a script that mounts a file system on `disk`."""
    script = f"mkdir disk; mount -t tmpfs -o size={size} tmpfs disk\n"
    if free_size is not None:
        script += "cat /dev/zero > disk/filler 2> /dev/null\n"
        script += f"truncate -s -{free_size} disk/filler\n"
    return "trap : TERM\n" + script


RUN_SCRIPT = "unshare --map-root-user --mount bash -o pipefail script"
HALVES_SCRIPT = """
    mkfifo delivered; ev-spool disk/spool --follow > delivered & follower=$!
    ev-cat --ack -r < delivered > output &
    seq 100000 | ev-spool -R disk/spool --put
    until [[ $(tail -n 1 output) == 100000 ]]; do sleep 0.05; done
    kill $follower; wait"""


@pytest.mark.parametrize(
    "size, free_size, script",
    [
        ("600k", None, HALVES_SCRIPT),
        *[
            (size, free_size, "seq 100000 | ev-spool -R disk/spool | ev-cat --ack -r > output")
            for size, free_size in [("600k", None), ("16m", "1M"), ("16m", "2M")]
        ],
    ],
    ids=["halves", "600K", "1M free", "2M free"],
)
def test_a_disk_with_little_free_space_is_reused(size, free_size, script):
    Path("script").write_text(mount_disk(size, free_size) + script)
    run_shell(RUN_SCRIPT)
    assert read_output() == run_shell("seq 100000").stdout


@pytest.mark.parametrize("free_size", ["0", "100K"])
def test_a_stop_with_a_full_disk_delivers_the_input(start_job, free_size):
    # The sink starts to read only after the stop, so the disk is still full then.
    Path("script").write_text(
        mount_disk("1m", free_size)
        + """ev-spool -R disk/spool | (trap '' TERM; touch ready
             until [[ -e stopped ]]; do sleep 0.05; done; exec ev-cat --ack -r > output)"""
    )
    job = start_job(RUN_SCRIPT)
    job.write_stdin(make_numbered_lines(3000))
    job.wait_for_message("No space left on device")
    wait_until(Path("ready").exists)
    job.send_signal()
    Path("stopped").touch()
    assert "lost" not in job.run_to_completion(make_numbered_lines(1000, 3000)).stderr
    assert read_output() == make_numbered_lines(4000)


@pytest.mark.long_running
def test_a_stop_with_a_full_disk_and_no_reader_reports_the_lost_records(start_job):
    Path("script").write_text(
        mount_disk("1m", "0") + "ev-spool -R disk/spool --put --stop-timeout 8s"
    )
    job = start_job(RUN_SCRIPT)
    job.write_stdin(make_numbered_lines(3000))
    job.wait_for_message("No space left on device")
    job.send_signal()
    assert "lost 3000 records of the input" in job.run_to_completion(status=75).stderr


def test_a_stop_delivers_a_short_backlog(start_job):
    job = start_job(
        "pp-listen 0 --port-file port | ev-spool spool | hdfs-bucket out --metrics-file metrics"
    )
    wait_until(Path("metrics").exists, "the sink to handle signals")
    with connect_tcp(read_ports()[0]) as client:
        client.sendall(make_numbered_lines(1))
        wait_until(lambda: get_status().get("records") == 1)
        client.sendall(make_numbered_lines(999, 1))
    job.send_signal()
    assert "stopped with" not in job.run_to_completion().stderr
    assert read_buckets() == {".": make_numbered_lines(1000)} and get_status()["segments"] == 0


def test_a_stop_counts_the_records_that_stay(start_job):
    put_lines(make_numbered_lines(7))
    put_lines(make_numbered_lines(3, 7))
    job = start_job(
        "ev-spool spool --follow"
        " | (trap '' TERM; head -n 2 | ev-cat --ack > /dev/null; touch acked; cat > /dev/null)"
    )
    wait_until(Path("acked").exists)
    job.send_signal()
    assert "stopped with 8 unacknowledged records in spool" in job.run_to_completion().stderr


class LoadGenerator:
    """Sends numbered lines from a thread until stop_sending() is called."""

    def __init__(self):
        self.count, self._is_running = 0, True
        self.max_count = 3_000_000  # Sending pauses here unless the limit is raised.
        self._thread = threading.Thread(target=self._send_lines, args=read_ports(), daemon=True)
        self._thread.start()

    def _send_lines(self, port):
        with connect_tcp(port) as client:
            deadline = time.monotonic() + 5 * TIMEOUT_SECONDS  # in case the test has failed
            while self._is_running and time.monotonic() < deadline:
                if self.count < self.max_count:
                    client.sendall(make_numbered_lines(1000, self.count))
                    self.count += 1000
                time.sleep(0.005)

    def stop_sending(self):
        self._is_running = False
        self._thread.join()
        return self.count


@pytest.fixture
def kafka_pipeline(kafka):
    topic_flags = f"-b {kafka.address} -t {kafka.create_topic(partitions=4)}"

    def drain_and_read_topic():
        run_shell(f"ev-spool spool < /dev/null | kafka-put {topic_flags}")
        return run_shell(f"kafka-get {topic_flags} -e -r").stdout.splitlines()

    return (
        f"pp-listen 0 --port-file port | ev-spool spool | kafka-put {topic_flags}",
        drain_and_read_topic,
    )


def test_a_broker_outage_and_then_a_stop_under_load_lose_nothing(kafka, start_job, kafka_pipeline):
    pipeline, drain_and_read_topic = kafka_pipeline
    job = start_job(pipeline)
    load = LoadGenerator()
    wait_until(lambda: load.count > 50_000)
    kafka.stop_service()
    try:
        before = load.count
        load.max_count += before  # A slow stop of the broker must not use up the load.
        wait_until(lambda: load.count > before + 300_000, "input to be accepted during the outage")
    finally:
        kafka.start_service()
    job.wait_for_message("Kafka is reachable again")
    job.send_signal()
    sent = load.stop_sending()
    job.run_to_completion()
    assert sorted(drain_and_read_topic()) == sorted(make_numbered_lines(sent).splitlines())


def test_sigkill_loses_nothing_that_was_spooled(start_job, kafka_pipeline):
    pipeline, drain_and_read_topic = kafka_pipeline
    job = start_job(pipeline)
    load = LoadGenerator()
    wait_until(lambda: load.count > 50_000)
    job.signal_stage("kafka-put", signal.SIGSTOP)
    wait_until(lambda: get_status()["records"] > 100_000)
    load.stop_sending()
    job.kill_group()
    spooled = run_shell("ev-spool spool --dump | ev-cat -r").stdout.splitlines()
    count = int(spooled[-1].split()[1]) + 1
    assert set(drain_and_read_topic()) == set(make_numbered_lines(count).splitlines())


def test_a_disk_smaller_than_a_segment_is_reused():
    Path("script").write_text(
        """
        mkdir disk; mount -t tmpfs -o size=8m tmpfs disk
        seq 400000 | ev-spool -R disk/spool | ev-cat --ack -r | cmp - <(seq 400000)"""
    )
    run_shell("unshare --map-root-user --mount bash -o pipefail script")


def test_a_huge_malformed_line_does_not_affect_other_records():
    invalid_data = b"\x01" * (12 << 20)
    result = run_shell(
        "ev-spool spool | ev-cat --ack -r", b'{"body":"a"}\n' + invalid_data + b'\n{"body":"b"}\n'
    )
    assert result.stdout.replace(b"\n", b"") == b"a" + invalid_data + b"b"
