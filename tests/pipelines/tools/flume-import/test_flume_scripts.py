"""Imported scripts at run time: features that Flume lacks, shutdown and failures."""

import gzip
import os
import signal
import socket
from pathlib import Path

import pytest

from flume_agents import CONFIG_DIRECTORY, AgentEnvironment, import_config, stop_job
from harness import (
    REPOSITORY,
    format_record,
    make_numbered_lines,
    parse_records,
    run_shell,
    send_tcp,
    wait_until,
)
from network import find_free_ports, make_certificates, make_rsa_certificate, send_tls, send_udp
from real_services import Kafka, Service


def list_command_lines(job):
    """Returns the command line of each process in the job's session."""
    command_lines = []
    for directory in Path("/proc").glob("[0-9]*"):
        try:
            if os.getsid(int(directory.name)) == job.process.pid:
                command_lines.append((directory / "cmdline").read_bytes())
        except OSError:
            pass  # The process has exited.
    return [line for line in command_lines if line]


def test_senders_behind_nginx_are_identified_in_kafka(start_job, kafka):
    env = AgentEnvironment("agent", kafka)
    job = start_job(env.build_script_command("sender-address.conf", "--proxy 127.0.0.1"))
    with Service("nginx", env.directory, env.wait_for_port(1)) as nginx:
        send_tcp(int(nginx.address.split(":")[1]), b"hello\n", source="127.0.0.7")
        assert env.read_messages(1) == [(None, {"origin": "127.0.0.7"}, b"hello")]
    stop_job(job)


def test_a_command_replaces_a_java_interceptor_and_buckets_by_event_time(start_job, kafka, hdfs):
    env = AgentEnvironment(
        "agent", kafka, HADOOP_CONF_DIR=str(hdfs.directory / "hdfs/conf"), TZ="UTC"
    )
    events = [b'{"ts":1781452799000}', b'{"ts":1781452800000}'] * 2
    env.produce_messages("".join(format_record(event.decode(), key="k") for event in events))
    interceptor_command = "jq -c --unbuffered . | ts-extract --json ts # any shell text"
    job = start_job(
        env.build_script_command(
            "midnight.conf", f"--interceptor 'com.example.TimeInterceptor={interceptor_command}'"
        )
    )
    job.read_line()
    stop_job(job)
    days = {}
    for path, data in hdfs.read_files("/origin_data").items():
        if "_runnel" not in path:
            assert path.split("/")[3].startswith("log-.") and path.endswith(".gz")
            days.setdefault(path.split("/")[2], []).extend(gzip.decompress(data).split())
    assert days == {"2026-06-14": events[::2], "2026-06-15": events[1::2]}
    assert not (env.directory / "data").exists()  # Kafka can replay, so the script needs no spool.


def test_tls_works_and_the_password_is_absent_from_command_lines(start_job, tmp_path):
    make_certificates()
    make_rsa_certificate(tmp_path, "broker")
    (port,) = find_free_ports(1)
    with Kafka(
        tmp_path,
        "listeners=PLAINTEXT://127.0.0.1:@BROKER_PORT@,CONTROLLER://127.0.0.1:@CONTROLLER_PORT@"
        f",SASL_SSL://localhost:{port}",
        "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
        "ssl.keystore.type=PEM",
        f"ssl.keystore.location={tmp_path}/broker.pem",
        "sasl.enabled.mechanisms=PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain"
        r'.PlainLoginModule required user_etl="login\\\\test-secret";',
    ) as kafka:
        env = AgentEnvironment("agent", kafka, FLUME_R1_CERT="host.crt", FLUME_R1_KEY="host.key")
        env.variables |= {"KAFKA": f"localhost:{port}", "FLUME_K1_CA": "broker.crt"}
        script = env.build_script_command("secured.conf")
        assert "FLUME_K1_SASL_PASSWORD: must be set" in run_shell(script, status=1).stderr
        Path("password").write_text(r"login\test-secret")
        job = start_job(f"export FLUME_K1_SASL_PASSWORD=$(<password); {script}")
        send_tls(env.wait_for_port(1), b"hello\n", source="127.0.0.7")
        env.variables["KAFKA"] = kafka.address
        assert env.read_messages(1) == [
            (str(env.wait_for_port(1)), {"sender": "127.0.0.7"}, b"hello")
        ]
        command_lines = b"\n".join(list_command_lines(job))
        stop_job(job)
    assert b"kafka-put" in command_lines and b"secret" not in command_lines
    result = run_shell(f"flume-import {CONFIG_DIRECTORY}/secured.conf")
    assert "secret" not in result.stdout.decode() + result.stderr + job.stderr


def start_three_flows(start_job):
    env = AgentEnvironment("agent")
    job = start_job(env.build_script_command("three-flows.conf"))
    send_udp(env.wait_for_port(2, "udp"), b"datagram")
    env.wait_for_port(1)
    return env, job


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("send_signal", [os.kill, os.killpg])
def test_a_signal_to_the_script_or_its_group_drains_every_flow(
    start_job, send_signal, signal_number
):
    env, job = start_three_flows(start_job)
    ticks = parse_records(job.read_line() + job.read_line())
    assert [tick["body"] for tick in ticks if "body" in tick] == ["tick", "tick"]
    assert len({tick["headers"]["id"].removeprefix("tick-") for tick in ticks}) == 2
    send_tcp(env.wait_for_port(1), make_numbered_lines(20_000))
    send_signal(job.process.pid, signal_number)
    job.run_to_completion()
    assert list_command_lines(job) == []
    spooled = run_shell(
        "for spool in agent/data/*; do ev-spool $spool --dump | ev-cat -r; done"
    ).stdout
    assert sorted(env.read_output_lines().get("main/*", []) + spooled.splitlines()) == sorted(
        [b"datagram", *make_numbered_lines(20_000).splitlines()]
    )


def write_source_config(settings):
    Path("agent.conf").write_text(
        "a.sources = r\na.channels = c\na.sinks = k\na.channels.c.type = memory\n"
        "a.sinks.k.type = logger\na.sinks.k.channel = c\na.sources.r.channels = c\n"
        + "".join(f"a.sources.r.{setting}\n" for setting in settings)
    )
    return "agent.conf"


def test_repeated_signals_neither_abort_the_drain_nor_hide_its_failure(start_job):
    command = "command = tail -n +1 -f agent.conf"
    config = write_source_config(
        ["type = exec", command, "interceptors = i", "interceptors.i.type = X"]
    )
    slow_interceptor = (
        "touch started; cat > buffered; touch draining; read -r < go; ev-cat buffered; exit 5"
    )
    os.mkfifo("go")
    script = import_config(config, f"--interceptor 'X=read -r; {slow_interceptor}'")
    job = start_job(f"exec bash {script}")
    wait_until(Path("started").exists)
    job.send_signal()
    wait_until(Path("draining").exists)
    run_shell(
        f"sleep 0.3; kill -INT -{job.process.pid}; kill {job.process.pid}; sleep 0.1; echo > go"
    )
    records = parse_records(job.run_to_completion(status=5).stdout)
    assert len(records) == len(Path(config).read_text().splitlines()) - 1


def test_sigkill_of_the_script_terminates_every_flow(start_job):
    env, job = start_three_flows(start_job)
    env.wait_for_lines(1)
    job.send_signal(signal.SIGKILL)
    assert job.wait_for_exit() == -signal.SIGKILL
    assert wait_until(lambda: not list_command_lines(job))


def test_a_flow_that_fails_stops_the_others(start_job):
    env = AgentEnvironment("agent")
    with socket.create_server(("127.0.0.1", env.ports[0])):
        job = start_job(env.build_script_command("three-flows.conf"))
        assert job.wait_for_exit() != 0
    assert f"127.0.0.1:{env.ports[0]}" in job.stderr
    assert wait_until(lambda: not list_command_lines(job))


@pytest.mark.parametrize("status", [0, 3])
def test_an_exec_flow_exits_with_the_status_of_its_command(status):
    config = write_source_config(
        ["type = exec", "shell = sh -c", f"command = echo done; exit {status}"]
    )
    assert (
        parse_records(run_shell(f"bash {import_config(config)}", status=status).stdout)[0]["body"]
        == "done"
    )


def test_each_restart_of_a_command_without_a_newline_is_one_event(start_job):
    settings = ["type = exec", "command = printf up", "restart = true", "restartThrottle = 50"]
    job = start_job(f"exec bash {import_config(write_source_config(settings))}")
    assert [record["body"] for record in parse_records(job.read_line() + job.read_line())] == [
        "up",
        "up",
    ]
    stop_job(job)


def test_a_failed_stage_terminates_an_idle_command():
    config = write_source_config(
        ["type = exec", "command = sleep 999", "interceptors = i", "interceptors.i.type = X"]
    )
    script = import_config(config, "--interceptor 'X=exit 7'")
    assert run_shell(f"bash {script}", status=7).stdout == b""


SHELL_INJECTIONS = [
    "$(touch code)",
    "`touch code`",
    "'; touch code; '",
    '"; touch code; "',
    "\\",
    "%Y*~!#",
]


@pytest.mark.parametrize(
    "text", [*SHELL_INJECTIONS, "a\ntouch code", "a\x1b[2J", "‘a’ “b”", "done", "-x"]
)
def test_config_text_and_variables_are_never_executed(monkeypatch, text):
    def escape_unicode(value):
        return "".join(f"\\u{ord(character):04x}" for character in value)

    monkeypatch.setenv("SET", "$(touch code) 'a'")
    values = {
        "plain": escape_unicode(text),
        "joined": f"{escape_unicode(text)}${{env:SET}}.",
        "fallback": f"${{env:UNSET:-{escape_unicode(text)}}}",
    }
    settings = [
        "type = exec",
        f"command = echo {escape_unicode(text)}",
        f"{escape_unicode(text)} = unknown",
    ]
    settings.append(f"interceptors = {' '.join(values)}")
    for name, value in values.items():
        settings += [
            f"interceptors.{name}.{setting}" for setting in ("type = static", f"key = {name}")
        ]
        settings.append(f"interceptors.{name}.value = {value}")
    (record,) = parse_records(
        run_shell(f"bash {import_config(write_source_config(settings))}").stdout
    )
    assert record["body"] == " ".join(text.split())
    assert [record["headers"][name] for name in values] == [text, text + "$(touch code) 'a'.", text]
    assert not Path("code").exists()


def test_a_variable_is_not_interpolated_into_shell_code(monkeypatch):
    monkeypatch.setenv("SET", "'; touch code; $(touch code)")
    config = write_source_config(
        ["type = exec", "shell = sh -c", "command = echo ${env:SET} '${env:SET}'"]
    )
    (record,) = parse_records(run_shell(f"bash {import_config(config)}").stdout)
    assert record["body"] == " ".join([os.environ["SET"]] * 2) and not Path("code").exists()


def test_a_line_without_a_timestamp_is_rejected_not_bucketed_by_arrival_time(start_job):
    env = AgentEnvironment("agent")
    env.append_input("a.log", "2026/06/15 08:00:00 fine\nno time\n")
    job = start_job(env.build_script_command("time-from-text.conf"))
    env.wait_for_lines(2)
    stop_job(job)
    assert [name.split("/")[0] for name in sorted(env.read_output_lines())] == [
        "26-06-15",
        "_rejected",
    ]


@pytest.mark.parametrize("name", ["interceptor-jq.sh", "interceptor.py"])
def test_an_example_interceptor_marks_a_null_or_imprecise_user(name):
    events = format_record('{"user":null}') + format_record('{"user":1234567890123456789}')
    null, long = parse_records(run_shell(f"'{REPOSITORY}/examples/{name}'", events).stdout)
    assert "error" in null
    assert "error" in long or long["headers"]["user"] == "1234567890123456789"
