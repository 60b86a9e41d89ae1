"""ev-lookup, against a real Redis."""

import json
import random
import signal
import threading
import time
from pathlib import Path

import pytest

from harness import (
    collect_headers,
    format_record,
    parse_records,
    read_metrics,
    run_shell,
    wait_until,
)
from network import find_free_ports, make_certificate, make_rsa_certificate
from redis_server import RedisServer


def build_command(url, flags=""):
    return f"ev-lookup --redis {url} --key 'session:%{{sid}}' --set user {flags}"


def look_up_user(job, sid):
    job.write_stdin(format_record("event", sid=sid))
    return json.loads(job.read_line())["headers"].get("user")


def test_strings_set_a_header_and_other_records_pass_unchanged(redis):
    injection = "x\r\nFLUSHALL\r\n %s *"
    redis.run_commands(
        ("SET", "session:a", "ann"),
        ("SET", "session:empty", ""),
        ("SET", "session:binary", b"\xff\0"),
        ("SET", f"session:{injection}", "literal"),
    )
    sids = ["a", injection, "missing", "empty", "binary", "a"]
    stdin = format_record("none") + "".join(format_record("x", sid=sid) for sid in sids)
    result = run_shell(build_command(redis.url, "--metrics-file metrics --strict"), stdin)
    users = [record["headers"].get("user") for record in parse_records(result.stdout)]
    assert users == [None, "ann", "literal", None, "", {"base64": "/wA="}, "ann"]
    metrics = read_metrics("metrics")
    assert (metrics["lookup_hits_total"], metrics["lookup_misses_total"]) == (5, 1)
    assert 0 < metrics["lookup_latency_seconds_total"] < 60 * metrics["lookup_requests_total"]


def test_the_fields_of_a_hash_set_several_headers(redis):
    redis.run_commands(("SELECT", 3), ("HSET", "u", "plan", "gold", "cc", "NZ"))
    command = f"ev-lookup --redis {redis.url}/3 --key %{{k}} --set p=plan --set x=none --set c=cc"
    assert collect_headers(
        command, format_record("", k="u", p="old") + format_record("", k="v")
    ) == [
        {"k": "u", "p": "gold", "c": "NZ"},
        {"k": "v"},
    ]


def test_a_template_that_fits_no_record_gets_a_warning(redis):
    stderr = run_shell(build_command(redis.url), format_record("", session="a") * 1500).stderr
    assert stderr == "ev-lookup: warning: --key gave no key for 1000 records: no header 'sid'\n"


@pytest.mark.parametrize("cache_ttl", ["0", "1m"])
def test_large_values_behind_a_miss_take_bounded_memory(redis, cache_ttl):
    redis.run_commands(("SET", "session:large", "x" * 60_000))
    stdin = format_record("", sid="missing") + format_record("", sid="large") * 5000
    command = build_command(redis.url, f"--retry-miss 1s --cache-ttl {cache_ttl} -r")
    assert run_shell(f"prlimit --data={150 << 20} {command} | wc -l", stdin).stdout == b"5001\n"


def test_a_bad_key_marks_only_its_record(redis):
    redis.run_commands(
        ("HSET", "session:hash", "a", "b"),
        ("SET", "session:large", "x" * 70_000),
        ("SET", "session:good", "ann"),
    )
    stdin = "".join(format_record("", sid=sid) for sid in ("hash", "large", "k" * 5000, "good"))
    records = parse_records(run_shell(build_command(redis.url), stdin).stdout)
    assert [record.get("error") for record in records] == [
        "ev-lookup: the key is not a string; for a hash, use --set HEADER=FIELD",
        "ev-lookup: the value in Redis is longer than 64K",
        "ev-lookup: the key is longer than 4K",
        None,
    ]


def test_the_cache_has_no_miss_and_no_expired_key(redis, start_job):
    job = start_job(build_command(redis.url, "--cache-ttl 1h --metrics-file metrics"))
    assert look_up_user(job, "a") is None
    redis.run_commands(("SET", "session:a", "ann"), ("SET", "session:b", "bob", "PX", 1500))
    assert (look_up_user(job, "a"), look_up_user(job, "b")) == ("ann", "bob")
    redis.run_commands(("SET", "session:a", "other"))
    time.sleep(1.5)
    assert (look_up_user(job, "a"), look_up_user(job, "b")) == ("ann", None)
    job.run_to_completion()
    assert read_metrics("metrics")["lookup_cache_hits_total"] == 1


def test_a_changed_value_is_used_after_the_cache_ttl(redis, start_job):
    job = start_job(build_command(redis.url, "--cache-ttl 100ms"))
    for user in "ann", "bob":
        redis.run_commands(("SET", "session:a", user))
        assert look_up_user(job, "a") == user
        time.sleep(0.1)


def test_each_request_gets_its_user_while_sessions_are_created_and_expire(redis, start_job):
    """A session is used before it is created, while it lives, and after it has expired."""
    job = start_job(build_command(redis.url, "--retry-miss 3s > output"))
    expected = []

    def send_requests(sids, has_user):
        job.write_stdin("".join(format_record("", sid=sid) for sid in sids))
        expected.extend((sid, f"user-{sid}" if has_user else None) for sid in sids)

    generator, live_sids = random.Random(1), []
    for step in range(20):
        sids = [f"{step}-{number}" for number in range(50)]
        send_requests(sids, True)
        time.sleep(0.05)
        redis.run_commands(*(("SET", f"session:{sid}", f"user-{sid}", "PX", 3000) for sid in sids))
        live_sids = live_sids[-100:] + sids
        send_requests(generator.choices(live_sids, k=200), True)
        send_requests([f"never-{step}"], False)
    time.sleep(3)
    send_requests(live_sids, False)
    job.run_to_completion()
    headers = [record["headers"] for record in parse_records(Path("output").read_bytes())]
    assert [(entry["sid"], entry.get("user")) for entry in headers] == expected


@pytest.mark.parametrize("cache_ttl", ["0", "50ms"])
def test_restarts_of_redis_lose_reorder_and_mark_nothing(redis, start_job, cache_ttl):
    redis.run_commands(*(("SET", f"session:{n}", f"user-{n}") for n in range(1000)))
    job = start_job(build_command(redis.url, f"--cache-ttl {cache_ttl} --strict > output"))
    is_done, counts = threading.Event(), []

    def send_requests():
        block = "".join(format_record("", sid=str(n)) for n in range(1000))
        while not is_done.wait(0.01):
            job.write_stdin(block)
            counts.append(1000)

    sender = threading.Thread(target=send_requests)
    sender.start()
    try:
        for restart_count in range(1, 4):
            time.sleep(0.2)
            redis.stop_server()
            time.sleep(0.3)
            redis.start_server()
            wait_until(lambda: job.stderr.count("is available again") == restart_count)
    finally:
        is_done.set()
        sender.join()
    assert "is unavailable" in job.run_to_completion().stderr
    users = [record["headers"]["user"] for record in parse_records(Path("output").read_bytes())]
    assert users == [f"user-{n % 1000}" for n in range(sum(counts))]


def test_an_outage_blocks_the_source_and_ev_ps_names_redis(redis, start_job):
    redis.stop_server()
    job = start_job(
        f"""yes '{format_record("x" * 1000, sid="a").strip()}' | head -n 100000"""
        f" | {build_command(redis.url)} | wc -l"
    )
    expected = f"for Redis at 127.0.0.1:{redis.port}: Connection refused".encode()
    wait_until(lambda: expected in b" ".join(run_shell(f"ev-ps {job.process.pid}").stdout.split()))
    assert job.list_pids("head")
    redis.start_server()
    assert job.run_to_completion(status=141).stdout == b"100000\n"


@pytest.mark.long_running
def test_a_server_that_stops_replying_is_an_outage(redis, start_job):
    redis.run_commands(("SET", "session:b", "bob"))
    job = start_job(build_command(redis.url))
    assert look_up_user(job, "a") is None
    redis.job.send_signal(signal.SIGSTOP)
    job.write_stdin(format_record("", sid="b"))
    job.wait_for_message("no reply for 5s")
    redis.job.send_signal(signal.SIGCONT)
    assert json.loads(job.read_line())["headers"]["user"] == "bob"


def test_a_stop_in_an_outage_marks_only_the_records_that_cannot_be_replayed(start_job):
    command = build_command(f"127.0.0.1:{find_free_ports(1)[0]}", "--stop-timeout 2s")
    job = start_job(command)
    job.write_stdin(format_record("only copy", sid="a"))
    job.wait_for_message("is unavailable")
    job.send_signal()
    (record,) = parse_records(job.run_to_completion().stdout)
    assert record["body"] == "only copy" and "Redis was unavailable" in record["error"]

    Path("in").write_text("a\n")
    source = "dir-tail in --positions pos --once | ev-edit --set 'sid=%{@body}'"
    job = start_job(f"{source} | {command} --metrics-file metrics | ev-cat --ack")
    wait_until(lambda: Path("metrics").exists() and read_metrics("metrics")["records_in_total"])
    job.send_signal()
    assert job.run_to_completion(status=75).stdout == b""
    assert run_shell(f"{source} | ev-cat --ack -r").stdout == b"a\n"


def test_the_password_comes_from_a_file_or_the_environment_and_is_never_logged(start_job):
    server = RedisServer(start_job, "--requirepass s3cret --user app on '>0ther' '~session:a' +get")
    server.run_commands(("AUTH", "s3cret"), ("SET", "session:a", "ann"))
    stdin = format_record("", sid="a")
    Path("password").write_bytes(b"\xef\xbb\xbfs3cret\r\n")
    app_url = server.url.replace("//", "//app@")
    for command in (
        build_command(server.url, "--password-file password"),
        "RUNNEL_REDIS_PASSWORD=0ther " + build_command(app_url),
    ):
        assert collect_headers(command, stdin)[0]["user"] == "ann"
    for command, status, message in (
        (build_command(server.url), 1, "requires a password"),
        ("RUNNEL_REDIS_PASSWORD=s3cre " + build_command(server.url), 1, "refuses the user"),
        (build_command(server.url.replace("//", "//:s3cret@")), 2, "--password-file"),
    ):
        stderr = run_shell(command + " --verbose", stdin, status).stderr
        assert message in stderr and "s3cre" not in stderr


def test_tls_verifies_the_server_and_presents_a_client_certificate(start_job):
    make_rsa_certificate(".", "server")
    make_certificate("client", "client")
    server = RedisServer(
        start_job,
        f"--tls-port {{tls_port}} --tls-cert-file {Path.cwd()}/server.crt"
        f" --tls-key-file {Path.cwd()}/server.key --tls-ca-cert-file {Path.cwd()}/client.crt",
    )
    server.run_commands(("SET", "session:a", "ann"))
    stdin = format_record("", sid="a")
    url, identity = (
        f"rediss://localhost:{server.tls_port}",
        "--cert client.crt --cert-key client.key",
    )
    headers = collect_headers(build_command(url, f"--ca server.crt {identity}"), stdin * 20_000)
    assert [entry["user"] for entry in headers] == ["ann"] * 20_000
    for command in (
        build_command(url, identity),
        build_command(url.replace("localhost", "127.0.0.1"), f"--ca server.crt {identity}"),
    ):
        assert "cannot verify its certificate" in run_shell(command, stdin, status=1).stderr


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("--redis http://host --key %{a} --set b", "expected redis://"),
        ("--redis host --key fixed --set b", "has no text of the record"),
        ("--redis host --key %{a} --set b --set c=d", "HEADER=FIELD"),
        ("--redis host --key %{a} --set b --ca file", "rediss://"),
    ],
)
def test_a_usage_error_names_the_fix(arguments, message):
    assert message in run_shell(f"ev-lookup --check {arguments}", status=2).stderr
