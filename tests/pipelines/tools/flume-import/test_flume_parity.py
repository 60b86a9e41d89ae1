"""Parity with real Flume: it and the imported script get the same input, or run alternately."""

import contextlib
import json
import time

import pytest

from flume_agents import AgentEnvironment, stop_job
from harness import format_record, make_numbered_lines, run_shell, send_tcp
from network import send_udp
from real_services import make_unique_name


@pytest.fixture
def run_script(start_job):
    """Returns a context manager that runs a config's script, like AgentEnvironment.start_flume."""

    @contextlib.contextmanager
    def enter_script(env, config):
        job = start_job(env.build_script_command(config))
        yield
        stop_job(job)

    return enter_script


@pytest.fixture
def run_both_agents(run_script):
    """Returns a function that runs a config in Flume and as a script.

    That function calls `send_input(env)` for each, and returns (flume_env, script_env).
    """

    def run_agents(config, send_input, kafka=None, **variables):
        flume_env = AgentEnvironment("flume", kafka, **variables)
        script_env = AgentEnvironment("script", kafka, **variables)
        with flume_env.start_flume(config), run_script(script_env, config):
            send_input(flume_env)
            send_input(script_env)
        return flume_env, script_env

    return run_agents


def assert_same_lines(flume_env, script_env):
    assert script_env.read_output_lines() == flume_env.read_output_lines()
    return script_env.read_output_lines()


def assert_same_envelopes(flume_env, script_env):
    """Compares the envelopes, ignoring arrival timestamps, which Flume may omit."""

    def normalize_envelopes(env):
        envelopes = env.read_envelopes()
        for _, headers, _ in envelopes:
            if abs(int(headers.get("timestamp", 0)) / 1000 - time.time()) < 600:
                del headers["timestamp"]
        return envelopes

    assert normalize_envelopes(script_env) == (expected := normalize_envelopes(flume_env))
    return expected


def test_syslog_to_kafka_records_the_sender_address(run_both_agents, kafka):
    def send_input(env):
        send_tcp(
            env.wait_for_port(1),
            b"<14>1 2026-06-15T08:00:00Z web1 app - - - hi\n",
            source="127.0.0.7",
        )
        send_tcp(env.wait_for_port(1), b'{"plain":"\xb4\xed"}\n', source="127.0.0.8")
        env.read_messages(2)

    flume_env, script_env = run_both_agents("sender-address.conf", send_input, kafka)
    assert script_env.read_messages() == flume_env.read_messages() == [
        (None, {"origin": "127.0.0.7", "host": "web1"}, b"app - - - hi"),
        (None, {"origin": "127.0.0.8"}, b'{"plain":"\xb4\xed"}'),
    ]


def test_timestamps_from_text_select_ten_minute_buckets(run_both_agents):
    def send_input(env):
        env.append_input("a.log", "2026/06/14 23:59:59 晚\r\n2026/06/15 00:00:00 b\n")
        env.append_input("b.log", "2026/06/15 00:09:59 c\n2026/06/15 00:10:00 d\n")
        env.append_input("a.log.txt", "2026/06/15 00:00:00 no match\n")
        env.wait_for_lines(4)

    lines = assert_same_lines(*run_both_agents("time-from-text.conf", send_input))
    assert {name: len(file_lines) for name, file_lines in lines.items()} == {
        "26-06-14/2350/events-.*": 1,
        "26-06-15/0000/events-.*": 2,
        "26-06-15/0010/events-.*": 1,
    }


def test_every_syslog_source_produces_the_same_headers_and_bodies_as_flume(run_both_agents, kafka):
    # Flume infers the correct year only for dates near the current time.
    yesterday = time.strftime("%b %e %H:%M:%S", time.gmtime(time.time() - 86400))
    if time.gmtime().tm_yday == 1:
        yesterday = time.strftime("%b %e %H:%M:%S", time.gmtime(time.time() + 86400))
    lines = [
        "not syslog",
        f"<134>{yesterday} web1 app[7]: hi 错误",
        f"<13>{yesterday} web-2.example  two  spaces",
        "<165>1 2026-03-09T07:05:03+08:00 db2 pg 41 ID9 [a@1 b=\"c\"] up",
        "<0>1 2026-03-09T07:05:03Z - pg - - - no host",
        "<14>1 - db3 pg - - - no time",
    ]

    def send_input(env):
        for number in 1, 2, 4:
            send_tcp(env.wait_for_port(number), "".join(line + "\n" for line in lines).encode())
        send_udp(env.wait_for_port(3, "udp"), *(line.encode() for line in lines))
        env.read_messages(4 * len(lines))

    assert len(
        assert_same_envelopes(*run_both_agents("syslog.conf", send_input, kafka))
    ) == 4 * len(lines)


def test_built_in_interceptors_produce_the_same_events_as_flume(run_both_agents, kafka):
    dropped = ["DeBug x", "-错-", "?!?! x", "a 心跳"]
    kept = ["user=a-b.c app=axb 12 at=2026-06-15T08:00:00", "card=12345678 <错错误>", "-ab- é"]

    def send_input(env):
        send_tcp(env.wait_for_port(1), "".join(line + "\n" for line in dropped + kept).encode())
        env.read_messages(len(kept))

    plain, replaced, extracted = assert_same_envelopes(
        *run_both_agents("interceptors.conf", send_input, kafka)
    )
    assert {plain[2], replaced[2]} == {"-ab- é".encode(), "$56780\\ 误错".encode()}
    assert extracted[0] == "a-b.c"
    assert extracted[1].items() >= {"app.name": "axb", "at": "1781481600000"}.items()
    assert extracted[1]["site"] == "it's 100% $(touch code) `touch code`"


def test_multiplexing_routes_by_file_group_headers(run_both_agents):
    def send_input(env):
        for name in "noise.log", "web-1.log", "web-x.log", "pay.log", "unmapped.log":
            env.append_input(name, f"from {name}\n")
        env.wait_for_lines(4)

    flume_env, script_env = run_both_agents("multiplexing.conf", send_input)
    # Flume writes an empty partition value, which Hive and Spark refuse.
    (directory,) = script_env.directory.rglob("app=__HIVE_DEFAULT_PARTITION__")
    directory.rename(directory.with_name("app="))
    assert assert_same_lines(flume_env, script_env) == {
        "all/app=web/FlumeData.*": [b"from web-1.log"],
        "all/app=pay/FlumeData.*": [b"from pay.log"],
        "all/app=/FlumeData.*": [b"from unmapped.log"],
        "pay/pay-*.txt": [b"from pay.log"],
    }


def test_a_spooling_directory_is_replicated(run_both_agents):
    def send_input(env):
        env.append_input("old.COMPLETED", "read long ago\n")
        env.append_input("draft.tmp", "not ready\n")
        env.append_input("a.tmp", "错误\nno line end".encode("gbk"))
        (env.directory / "in/a.tmp").rename(env.directory / "in/a.log")
        env.wait_for_lines(4)

    expected_lines = [b"no line end", "错误".encode()]
    assert assert_same_lines(*run_both_agents("spooldir.conf", send_input)) == {
        "all/*": expected_lines,
        "by-name/a.log/part.*.txt": expected_lines,
    }


def test_exec_sources_run_with_and_without_a_shell(run_both_agents):
    def send_input(env):
        env.append_input("app.log", "one\ntwo\n")
        env.wait_for_lines(4)

    assert assert_same_lines(*run_both_agents("exec.conf", send_input, WORD="x y")) == {
        "all/*": [b"A X Y X Y", b"B X Y X Y", b"one", b"two"]
    }


def test_a_kafka_channel_is_relayed_to_the_same_topic_as_in_flume(run_both_agents, kafka):
    def send_input(env):
        env.variables["OTHER"] = make_unique_name()
        events = format_record("plain", app="shop", key="k") + format_record(
            "own", topic=env.variables["OTHER"]
        )
        run_shell(env.build_shell_command('kcat -L -b "$KAFKA" -t "$OTHER"'))
        env.produce_messages(events, "--flume-avro")
        env.read_messages(2, '"$TO,$OTHER"')

    for env in run_both_agents("relay.conf", send_input, kafka):
        assert env.read_messages() == [("k", {"application": "shop", "copied-key": "k"}, b"plain")]
        assert env.read_messages(topic='"$OTHER"') == [(None, {}, b"own")]


def test_flume_and_the_script_decode_each_others_envelopes(run_both_agents, run_script, kafka):
    def send_input(env):
        env.append_input("app.log", b"one\n\xb4\xed\n")
        env.read_messages(2)

    flume_env, script_env = run_both_agents("first-tier.conf", send_input, kafka)
    assert len(assert_same_envelopes(flume_env, script_env)) == 2
    flume_env.variables["FROM"], script_env.variables["FROM"] = (
        script_env.variables["TO"],
        flume_env.variables["TO"],
    )
    with flume_env.start_flume("second-tier.conf"), run_script(script_env, "second-tier.conf"):
        flume_env.wait_for_lines(2)
        script_env.wait_for_lines(2)
    assert assert_same_lines(flume_env, script_env) == {
        "shop/0/FlumeData.*": [b"one"],
        "shop/4/FlumeData.*": [b"\xb4\xed"],
    }


def read_all_lines(env):
    return sorted(line for lines in env.read_output_lines().values() for line in lines)


def test_the_script_resumes_from_taildir_positions(run_script):
    env = AgentEnvironment("agent")
    lines = [b"2026/06/15 08:00:00 " + line for line in make_numbered_lines(400).splitlines(True)]
    env.append_input("a.log", b"".join(lines[:100]))
    with env.start_flume("time-from-text.conf"):
        env.wait_for_lines(100)
    assert [
        entry["pos"] for entry in json.loads((env.directory / "positions.json").read_text())
    ] == [len(b"".join(lines[:100]))]
    env.append_input("a.log", b"".join(lines[100:200]))
    env.append_input("new.log", b"".join(lines[200:300]))
    with run_script(env, "time-from-text.conf"):
        env.wait_for_lines(300)
    env.append_input("a.log", b"".join(lines[300:]))
    with run_script(env, "time-from-text.conf"):
        env.wait_for_lines(400)
    assert read_all_lines(env) == sorted(b"".join(lines).splitlines())


def test_flume_and_the_script_resume_from_each_others_group_offsets(
    run_script, kafka
):
    env = AgentEnvironment("agent", kafka)
    for iteration, start_agent in enumerate(
        [AgentEnvironment.start_flume, run_script, AgentEnvironment.start_flume]
    ):
        env.produce_messages(make_numbered_lines(100, 100 * iteration), "-R")
        with start_agent(env, "group.conf"):
            env.wait_for_lines(100 * (iteration + 1))
    assert read_all_lines(env) == sorted(make_numbered_lines(300).splitlines())
    assert list(env.read_output_lines()) == [f"{env.variables['FROM']}/FlumeData.*"]
