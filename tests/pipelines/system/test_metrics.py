"""The tool-specific metrics in --metrics-file."""

import signal
import time
from pathlib import Path

from harness import (
    connect_tcp,
    format_record,
    make_numbered_lines,
    read_metrics,
    read_ports,
    run_shell,
    wait_until,
)
from network import unpack_debian_program


def wait_for_metric(job, tool, name, condition):
    def is_condition_met():
        job.signal_stage(tool, signal.SIGUSR1)
        value = read_metrics(f"{tool}.prom").get(name)
        return value is not None and condition(value)

    wait_until(Path(f"{tool}.prom").exists)
    wait_until(is_condition_met, f"{name} of {tool}")


def add_metrics_flags(*stages):
    return " | ".join(f"{stage} --metrics-file {stage.split()[0]}.prom" for stage in stages)


def test_the_metrics_of_a_whole_pipeline_are_correct_and_pass_promtool(start_job, kafka):
    topic_flags = f"-b {kafka.address} -t {kafka.auto_create_topic()}"
    ingest_job = start_job(
        add_metrics_flags(
            "pp-listen 0 --port-file port", "ev-spool spool", f"kafka-put {topic_flags}"
        )
    )
    stages = (
        f"kafka-get {topic_flags} -G {topic_flags.split()[-1]}",
        "ev-grep -v no",
        "ts-extract --json ts",
    )
    bucket_job = start_job(add_metrics_flags(*stages, "hdfs-bucket out/%F --roll-interval 100ms"))
    with connect_tcp(read_ports()[0]) as client:
        client.sendall(b'no\njunk\n{"ts":%d}\n' % (time.time() - 3600))
        wait_for_metric(ingest_job, "pp-listen", "connections", lambda count: count == 1)
    wait_for_metric(ingest_job, "pp-listen", "connections", lambda count: count == 0)
    wait_for_metric(ingest_job, "kafka-put", "records_out_total", lambda count: count == 3)
    wait_for_metric(ingest_job, "ev-spool", "spool_bytes", lambda size: size == 0)
    wait_for_metric(bucket_job, "hdfs-bucket", "files_published_total", lambda count: count == 2)
    wait_for_metric(bucket_job, "kafka-get", "consumer_lag_records", lambda lag: lag == 0)
    for job in ingest_job, bucket_job:
        job.send_signal()
        job.run_to_completion()

    def read_record_counts(tool):
        metrics = read_metrics(f"{tool}.prom")
        return [
            metrics[f"records_{counter}_total"] for counter in ("in", "out", "marked", "dropped")
        ]

    assert (
        read_record_counts("pp-listen")
        == read_record_counts("ev-spool")
        == read_record_counts("kafka-get")
        == [3, 3, 0, 0]
    )
    assert read_record_counts("ev-grep") == [3, 2, 0, 1]
    assert read_record_counts("ts-extract") == read_record_counts("hdfs-bucket") == [2, 2, 1, 0]
    for tool in "ts-extract", "hdfs-bucket":
        assert 3600 <= read_metrics(f"{tool}.prom")["event_time_lag_seconds"] < 3700
    for tool in "ev-spool", "kafka-put", "kafka-get", "hdfs-bucket":
        assert 0 <= read_metrics(f"{tool}.prom")["last_commit_age_seconds"] < 100
    run_shell("""dir-tail port --once --positions pos --metrics-file 'a"\\b.prom' | ev-cat --ack""")
    assert read_metrics('a"\\b.prom')["files"] == 1
    promtool = unpack_debian_program("prometheus", "promtool")
    run_shell(f'for file in *.prom; do {promtool} check metrics < "$file" || exit; done')


def test_the_lag_grows_while_the_consumer_is_blocked(start_job, kafka):
    topic_flags = f"-b {kafka.address} -t {kafka.auto_create_topic()}"
    run_shell(f"kafka-put -R {topic_flags}", make_numbered_lines(100_000))
    for number, group in enumerate(["", f"-G {topic_flags.split()[-1]}"]):
        job = start_job(f"{add_metrics_flags(f'kafka-get {topic_flags} {group}')} | sleep 100")
        wait_for_metric(job, "kafka-get", "records_out_total", lambda count: count > 1000)
        run_shell(f"kafka-put -R {topic_flags}", make_numbered_lines(100_000))
        total = 100_000 * (number + 2)
        wait_for_metric(
            job, "kafka-get", "consumer_lag_records", lambda lag: total - 30_000 < lag < total
        )
        job.kill_group()
        Path("kafka-get.prom").unlink()


def test_commit_age_and_spool_size_show_a_stalled_sink(start_job):
    sink = "{ until [[ -e go ]]; do sleep 0.05; done; exec ev-cat --ack > /dev/null; }"
    Path("in").write_text(("x" * 1000 + "\n") * 100)
    job = start_job(f"dir-tail in --positions pos | {add_metrics_flags('ev-spool spool')} | {sink}")
    wait_for_metric(job, "ev-spool", "spool_bytes", lambda size: size > 100_000)
    wait_for_metric(job, "ev-spool", "last_commit_age_seconds", lambda age: age > 1)
    Path("go").touch()
    start_time = time.monotonic()
    wait_for_metric(
        job, "ev-spool", "last_commit_age_seconds", lambda age: age < time.monotonic() - start_time
    )
    wait_for_metric(job, "ev-spool", "spool_bytes", lambda size: size == 0)


def test_the_metrics_file_is_updated_periodically_and_a_write_error_drops_no_record(start_job):
    assert "no/x" in run_shell("ev-cat --metrics-file no/x", status=1).stderr
    assert run_shell("ev-cat --metrics-file ''; ls -A").stdout == b""
    job = start_job("mkdir directory; ev-cat --metrics-file directory/x")
    job.write_stdin(format_record("a"))
    job.read_line()
    wait_until(lambda: read_metrics("directory/x")["records_out_total"] == 1)
    Path("directory").rename("moved")  # A removal would fail if the tool created a file meanwhile.
    result = job.run_to_completion(format_record("b").encode())
    assert b'"b"' in result.stdout and "--metrics-file: cannot" in result.stderr


def test_metrics_files_with_one_name_in_two_directories_have_distinct_series():
    run_shell("mkdir a b; ev-cat --metrics-file a/x.prom; cd b; ev-cat --metrics-file x.prom")
    for name in "ab":
        series = f'records_in_total{{tool="ev-cat",stage="x",directory="{Path.cwd() / name}"}} 0'
        assert series in Path(name, "x.prom").read_text()
