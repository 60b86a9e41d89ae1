"""ev-tap on running pipelines."""

import os
import re
import shutil
import signal
from pathlib import Path

from harness import (
    BIN_DIRECTORY,
    format_record,
    make_numbered_lines,
    parse_records,
    read_buckets,
    read_metrics,
    run_shell,
    wait_until,
)


def find_stage(job, name):
    """Returns the pid of the stage, once it has a control socket."""
    pid = wait_until(lambda: job.list_pids(name), name)[0]
    wait_until(lambda: len(os.listdir(f"/proc/{pid}/task")) > 1, "the metrics thread")
    return pid


def attach_tap(start_job, job, name, flags=""):
    tap = start_job(f"ev-tap {find_stage(job, name)} {flags}")
    tap.wait_for_message("attached to")
    return tap


def test_a_filter_shows_its_output_and_a_sink_its_input_without_cursors(start_job):
    Path("app.log").touch()
    job = start_job("dir-tail app.log --positions positions | ev-grep keep | hdfs-bucket out")
    taps = [attach_tap(start_job, job, name) for name in ("dir-tail", "ev-grep", "hdfs-bucket")]
    Path("app.log").write_text("drop\nkeep\n")
    first_lines = [tap.read_line() for tap in taps]
    job.send_signal()
    job.run_to_completion()
    results = [tap.run_to_completion() for tap in taps]
    records = [parse_records(line + result.stdout) for line, result in zip(first_lines, results)]
    assert [[record["body"] for record in part] for part in records] == [
        ["drop", "keep"],
        ["keep"],
        ["keep"],
    ]
    assert all(set(record) == {"headers", "body"} for part in records for record in part)
    assert all("has exited" in result.stderr for result in results)
    assert read_buckets() == {".": b"keep\n"}


def test_count_errors_and_header_select_the_records(start_job):
    job = start_job("ev-check -q --json > /dev/null")
    tap = attach_tap(start_job, job, "ev-check", "--errors -H app=^shop -c 2 -r")
    for body, app in [("{}", "shop"), ("a", "ads"), ("b", "shop"), ("c", "shop"), ("d", "shop")]:
        job.write_stdin(format_record(body, app=app))
    assert tap.run_to_completion().stdout == b"b\nc\n"
    tap = attach_tap(start_job, job, "ev-check", "-c 1 --timeout 200ms")
    assert "expired after 0 of 1" in tap.run_to_completion(status=1).stderr


def test_a_stopped_or_killed_tap_delays_nothing_and_missed_records_are_counted(start_job):
    job = start_job("tag-origin -R -r > output")
    stopped_tap = attach_tap(start_job, job, "tag-origin", "-r --metrics-file metrics > tapped")
    killed_tap = attach_tap(start_job, job, "tag-origin")
    stopped_tap.send_signal(signal.SIGSTOP)
    lines = make_numbered_lines(300_000)
    job.write_stdin(lines)
    killed_tap.kill_group()
    job.run_to_completion(lines)
    assert Path("output").read_bytes() == lines * 2
    stopped_tap.send_signal(signal.SIGCONT)
    stderr = stopped_tap.run_to_completion().stderr
    missed_count = int(re.findall(r"missed (\d+) records", stderr)[-1])
    assert lines.startswith(tapped := Path("tapped").read_bytes())
    assert tapped.count(b"\n") + missed_count == 600_000
    assert read_metrics("metrics")["records_missed_total"] == missed_count


def test_a_name_selects_a_stage_only_if_it_is_unique(start_job):
    name = f"stage-{os.getpid()}"  # Other tests run the tools under their own names.
    shutil.copy(BIN_DIRECTORY / "tag-origin", name)
    assert "no running Runnel tool" in run_shell(f"ev-tap {name}", status=1).stderr
    first_pid = find_stage(start_job(f"./{name}"), name)
    assert f"({first_pid})" in run_shell(f"ev-tap {name} --timeout 100ms").stderr
    second_pid = find_stage(start_job(f"./{name}"), name)
    stderr = run_shell(f"ev-tap {name}", status=1).stderr
    assert str(first_pid) in stderr and str(second_pid) in stderr


def test_a_fifth_tap_is_refused_until_one_has_left(start_job):
    job = start_job("tag-origin")
    taps = [attach_tap(start_job, job, "tag-origin") for _ in range(4)]
    command = f"ev-tap {find_stage(job, 'tag-origin')} --timeout 100ms"
    assert "already has 4 taps" in run_shell(command, status=1).stderr
    taps[0].kill_group()
    wait_until(lambda: "attached" in run_shell(f"{command} || true").stderr)
    job.kill_group()
    assert "ended abruptly" in taps[1].run_to_completion().stderr
