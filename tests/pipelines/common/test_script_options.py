"""The options with which a script bounds a run or validates a pipeline."""

from pathlib import Path

import pytest

from harness import make_numbered_lines, read_ports, run_shell, wait_until


def test_dir_tail_continues_after_its_count():
    Path("app.log").write_bytes(make_numbered_lines(100_000))
    command = "dir-tail app.log --positions positions"
    output = b"".join(
        run_shell(f"{command} {flags} | ev-cat --ack -r").stdout
        for flags in ("--count 3", "--count 50000", "--once")
    )
    assert output == make_numbered_lines(100_000)


def test_the_timeout_of_dir_tail_fails_only_below_the_count():
    Path("app.log").write_text("one\n")
    assert run_shell("dir-tail app.log -r --timeout 2s").stdout == b"one\n"
    result = run_shell("dir-tail app.log -r --timeout 2s --count 2", status=1)
    assert result.stdout == b"one\n" and "--timeout=2s expired after 1 of 2" in result.stderr


def test_the_timeout_ends_a_source_whose_output_is_blocked(start_job):
    Path("app.log").write_bytes(make_numbered_lines(100_000))
    assert start_job("dir-tail app.log --timeout 1s --stop-timeout 1s").wait_for_exit() == 75


@pytest.mark.parametrize("group", ["", "-G readers"])
def test_the_timeout_of_kafka_get_ends_the_wait_for_a_broker(unreachable_broker, group):
    command = f"kafka-get {unreachable_broker} {group} --timeout 500ms"
    assert "expired after 0 of 1" in run_shell(f"{command} -c 1", status=1).stderr
    assert "before the end of the input" in run_shell(f"{command} -e", status=1).stderr


def test_the_timeout_of_kafka_get_does_not_affect_a_completed_run(create_topic_flags):
    topic_flags = create_topic_flags()
    run_shell(f"kafka-put -R {topic_flags}", "one\n")
    assert run_shell(f"kafka-get {topic_flags} -r -e --timeout 1h").stdout == b"one\n"


def test_ev_grep_counts_and_stops(start_job):
    assert run_shell("ev-grep -R -c 7", make_numbered_lines(20)).stdout == b"2\n"
    assert run_shell("ev-grep -R -c x", make_numbered_lines(20)).stdout == b"0\n"
    job = start_job("ev-grep -R -r -m 2 1")
    job.write_stdin(make_numbered_lines(20))
    assert (job.wait_for_exit(), job.process.stdout.read()) == (0, b"event 1\nevent 10\n")


@pytest.mark.parametrize(
    "command, status, message",
    [
        ("tag-origin --map missing.csv", 1, "missing.csv"),
        ("ev-grep '('", 2, "("),
        ("ev-cat missing.jsonl", 1, "missing.jsonl"),
        ("ev-stats --metrics-file missing/stats.prom", 1, "missing/stats.prom"),
        ("ev-spool file/spool", 1, "Not a directory"),
        ("hdfs-bucket file/%F", 1, "Not a directory"),
        ("hdfs-bucket out/%F --tz Mars", 2, "Mars"),
        ("dir-tail app.log --positions file", 1, "file"),
        ("pp-listen tls:0 --cert file --key file", 1, "--cert"),
        ("kafka-put -b 127.0.0.1:1 -t events -X no.such=1", 2, "no.such"),
        ("kafka-get -b 127.0.0.1:1 -t events -G readers -X no.such=1", 2, "no.such"),
    ],
)
def test_check_finds_an_invalid_option_or_file(command, status, message):
    Path("file").write_text("not valid\n")
    assert message in run_shell(f"{command} --check", status=status).stderr


def test_check_passes_beside_the_running_pipeline_and_changes_no_file(start_job):
    script = (
        "pp-listen {} --port-file port --metrics-file metrics | ev-spool spool | ev-cat --ack &"
        " dir-tail -q app.log --positions positions | hdfs-bucket out && wait $!"
    )
    start_job(script.format(0))
    port = read_ports()[0]
    wait_until(Path("positions").exists)
    messages = run_shell("export RUNNEL_CHECK=1; " + script.format(port)).stderr.splitlines()
    assert messages and all("RUNNEL_CHECK=1 is set" in message for message in messages)
    Path("output").write_text("partial")
    run_shell("ev-cat --ack --check >> output")
    assert Path("output").read_text() == "partial"
