"""The Debian package, shell completions, the systemd unit and the container entry point."""

import os
import re
import shlex
import signal
import time
from pathlib import Path

import pytest

from harness import (
    BIN_DIRECTORY,
    REPOSITORY,
    TOOLS,
    make_numbered_lines,
    read_buckets,
    read_ports,
    run_shell,
    send_tcp,
    wait_until,
)
from network import TLS_FLAGS, make_certificates, send_tls

UNIT = REPOSITORY / "examples/systemd/runnel@.service"
ENTRY_POINT = REPOSITORY / "examples/container/entrypoint.sh"
AS_PID_1 = f"exec unshare --user --map-root-user --pid --fork --kill-child setsid {ENTRY_POINT}"
# The delay before the sink keeps the pipeline draining well after the stop signal.
PIPELINE = (
    "pp-listen 0 --port-file port | tag-origin"
    " | (trap '' INT TERM; cat > buffered; sleep 0.5; cat buffered) | hdfs-bucket out"
)
STATUS_BY_SCRIPT = {
    f"{PIPELINE}; sleep 999": 0,
    f"{PIPELINE} | (trap '' TERM; cat; exit 75)": 75,
    f"{PIPELINE} & wait": 128 + signal.SIGTERM,
}


def test_the_package_contains_all_files_and_declares_its_dependencies(tmp_path):
    run_shell(
        f"cpack --config {BIN_DIRECTORY.parent}/CPackConfig.cmake -B {tmp_path}"
        " && dpkg-deb -x *.deb root"
    )
    dependencies = run_shell("dpkg-deb -f *.deb Depends").stdout.decode()
    assert all(
        name in dependencies for name in ("librdkafka1 (>=", "libsimdjson", "libcurl", "tzdata")
    )
    for tool in TOOLS:
        for path in (
            f"bin/{tool}",
            f"share/man/man1/{tool}.1.gz",
            f"share/bash-completion/completions/{tool}",
            f"share/zsh/vendor-completions/_{tool}",
        ):
            assert Path("root/usr", path).stat().st_size > 0
    assert Path("root/usr/lib/systemd/system", UNIT.name).exists()
    assert run_shell("root/usr/bin/ev-cat -R -r", "works\n").stdout == b"works\n"


def test_bash_and_zsh_complete_flags_and_values():
    run_shell(f"for tool in {' '.join(TOOLS)}; do $tool --completion bash > $tool.bash; done")
    run_shell("shellcheck *.bash")

    def complete_in_bash(previous_word, word):
        call = f"_ts_extract ts-extract '{word}' {previous_word}; echo ${{COMPREPLY[*]}}"
        return run_shell(f". ts-extract.bash; {call}").stdout.split()

    assert complete_in_bash("x", "--not") == [b"--not-before", b"--not-after"]
    assert complete_in_bash("--on-miss", "") == [b"mark", b"keep", b"drop", b"fail"]

    run_shell(f"for tool in {' '.join(TOOLS)}; do $tool --completion zsh > _$tool; done")
    Path(".zshrc").write_text("fpath+=($PWD); autoload compinit; compinit -u -D\n")
    tmux = "tmux -u -S tmux"
    run_shell(f"{tmux} new-session -d -x 100 -y 50 'ZDOTDIR=$PWD zsh -d'")
    try:
        for tool, typed, expected in [
            ("ts-extract", "--on-miss k", "--on-miss keep"),
            ("pp-listen 5240", "--prox", "--proxy"),
            ("hdfs-bucket", ".zs", ".zshrc"),
            *((tool, "--metr", "--metrics-file") for tool in TOOLS),
        ]:
            run_shell(f"{tmux} send-keys C-u '{tool} {typed}' Tab")
            wait_until(
                lambda: f"{tool} {expected}"
                in run_shell(f"{tmux} capture-pane -p").stdout.decode(),
                tool,
            )
    finally:
        run_shell(f"{tmux} kill-server")


def test_flags_override_brokers_and_properties_from_the_environment(kafka):
    topic = kafka.auto_create_topic()
    Path("file").write_text(f"bootstrap.servers={kafka.address}\n")
    run_shell(f"RUNNEL_PROPERTIES=file kafka-put -R -t {topic}", "a\n")
    command = f"kafka-get -t {topic} -e -r"
    assert (
        run_shell(f"RUNNEL_PROPERTY_BOOTSTRAP_SERVERS={kafka.address} {command}").stdout
        == b"a\n"
    )
    assert run_shell(f"RUNNEL_BROKERS=, {command} -F file").stdout == b"a\n"
    stderr = run_shell(
        f"RUNNEL_PROPERTY_SASL_PASWORD=secret {command} -F file", status=2
    ).stderr
    assert "sasl.pasword" in stderr and "secret" not in stderr
    assert "secret" not in run_shell(f"{command} -X sasl.password secret", status=2).stderr


def test_systemd_accepts_the_units():
    for path in UNIT.parent.iterdir():
        ports = "[Socket]\nListenStream=127.0.0.1:5240\n" if path.suffix == ".socket" else ""
        Path(path.name.replace("@", "@ingest")).write_text(path.read_text() + ports)
    result = run_shell("systemd-analyze verify --man=no ./runnel*")
    assert "runnel" not in result.stdout.decode() + result.stderr


def test_the_unit_isolates_instances_and_has_no_writable_temporary_directory():
    assert {
        "User=runnel-%i",
        "IgnoreSIGPIPE=no",
        "ReadOnlyPaths=/tmp /var/tmp -/dev/shm",
    } <= set(UNIT.read_text().splitlines())


def test_the_reload_command_of_the_unit_renews_the_certificates(start_job):
    make_certificates()
    job = start_job(build_unit_command(f"pp-listen tls:0 {TLS_FLAGS} --port-file port | cat"))
    read_ports()
    make_certificates()
    command = re.search("^ExecReload=(.*)", UNIT.read_text(), re.MULTILINE)[1]
    run_shell(f"MAINPID={job.process.pid} {command.replace('$$', '$')}")
    job.wait_for_message("reloaded the certificates")
    send_tls(read_ports()[0], b"renewed\n")
    assert b"renewed" in job.read_line()


def wait_for_all_stages(job, send_signal):
    def have_all_stages_reported():
        send_signal(signal.SIGUSR1)
        return len(set(re.findall(r"(\S+): records_in_total=", job.stderr))) == 3

    wait_until(have_all_stages_reported, "the metrics")


def build_unit_command(pipeline):
    Path("job.sh").write_text(pipeline)
    command = re.search("^ExecStart=(.*)", UNIT.read_text().replace("\\\n", " "), re.MULTILINE)[1]
    return "exec " + command.replace("$$", "$").replace("/etc/runnel/%i", "./job")


@pytest.mark.parametrize("script", STATUS_BY_SCRIPT, ids=["plain", "failing", "waiting"])
def test_the_unit_command_drains_when_all_its_processes_are_signalled(start_job, script):
    job = start_job(build_unit_command(script))
    send_tcp(read_ports()[0], make_numbered_lines(10_000))
    wait_for_all_stages(job, job.send_signal)
    job.send_signal(signal.SIGHUP)
    job.send_signal()
    assert job.wait_for_exit() == STATUS_BY_SCRIPT[script]
    assert read_buckets() == {".": make_numbered_lines(10_000)}


@pytest.mark.parametrize(
    "pipeline",
    ["pp-listen --no | ev-cat", "pp-listen 0 | ev-cat --no | ev-cat", "pp-listen 0 | ev-cat --no"],
)
def test_a_usage_error_in_any_stage_exits_with_the_no_restart_status(pipeline):
    assert "\nRestartPreventExitStatus=2 " in UNIT.read_text()
    run_shell(build_unit_command(pipeline), status=2)


@pytest.mark.parametrize("script", STATUS_BY_SCRIPT, ids=["plain", "failing", "waiting"])
def test_a_signal_to_pid_1_alone_drains_the_pipeline(start_job, script):
    job = start_job(f"{AS_PID_1} {shlex.quote(script)}")
    send_tcp(read_ports()[0], make_numbered_lines(10_000))
    init_pid = job.list_pids()[0]
    assert re.search(r"NSpid:.*\t1\n", Path(f"/proc/{init_pid}/status").read_text())
    wait_for_all_stages(job, lambda signal_number: os.kill(init_pid, signal_number))
    os.kill(init_pid, signal.SIGTERM)
    assert job.wait_for_exit() == STATUS_BY_SCRIPT[script]
    assert read_buckets() == {".": make_numbered_lines(10_000)}


def test_the_entry_point_waits_for_the_pipeline_after_two_signals_in_quick_succession(start_job):
    pipeline = "(trap '' TERM; echo ready; cat > /dev/null; exit 75)"
    # The second signal must arrive near the end of the first one's trap, so its delay is swept.
    for delay_microseconds in range(0, 1000, 10):
        job = start_job(f"exec {ENTRY_POINT} {shlex.quote(pipeline)}")
        assert job.read_line() == b"ready\n"
        time.sleep(0.003)
        os.kill(job.process.pid, signal.SIGUSR1)
        second_signal_time = time.perf_counter() + delay_microseconds / 1e6
        while time.perf_counter() < second_signal_time:
            pass
        os.kill(job.process.pid, signal.SIGTERM)
        time.sleep(0.01)
        job.run_to_completion(status=75)


def test_the_entry_point_forwards_stdin_arguments_and_exit_status():
    assert (
        run_shell(f"{AS_PID_1} ev-cat -R --format '$(x) %{{@body}}'", "a\n").stdout == b"$(x) a\n"
    )
    run_shell(f"{AS_PID_1} 'exit 75 | ev-cat'", status=75)
    assert "give a pipeline" in run_shell(AS_PID_1, status=2).stderr
