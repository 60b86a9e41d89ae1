"""The quickstart and the example interceptors."""

import json
import sys
from pathlib import Path

import pytest

from harness import (
    BIN_DIRECTORY,
    REPOSITORY,
    format_record,
    parse_bodies,
    parse_records,
    read_buckets,
    run_shell,
)
from network import find_free_ports
from real_services import make_unique_name

INTERCEPTORS = [
    pytest.param(f"'{REPOSITORY}/examples/{name}'", id=name)
    for name in ("interceptor-jq.sh", "interceptor.py")
]


def test_the_quickstart_prints_its_senders_and_buckets():
    output = run_shell(
        f"RUNNEL_BIN='{BIN_DIRECTORY}' '{REPOSITORY}/examples/quickstart.sh'"
    ).stdout.decode()
    for expected in (
        "192.0.2.10 (checkout, payments-team)",
        "198.51.100.7 (firewall, network-team)",
        "2026-06-14/",
        "2026-06-15/",
        "_rejected/",
    ):
        assert expected in output


@pytest.mark.parametrize("interceptor", INTERCEPTORS)
def test_an_interceptor_preserves_cursors_and_marks_failed_records(interceptor):
    Path("in").write_bytes(b'{"user":"ann"}\n\xb4\xed\nplain\n{}\n{"user":"\\u9519"}\n')
    source = "dir-tail in --once --positions pos"
    run_shell(f"{source} | {interceptor} | hdfs-bucket 'out/%{{user}}'")
    buckets = read_buckets()
    assert parse_bodies(buckets.pop("_rejected")) == [b"\xb4\xed", b"plain", b"{}"]
    assert buckets == {"ann": b'{"user":"ann"}\n', "错": b'{"user":"\\u9519"}\n'}
    assert run_shell(f"{source} | ev-cat --ack").stdout == b""

    marked = parse_records(
        run_shell(interceptor, '{"error":"first","body":null}\n' + format_record("x")).stdout
    )
    assert marked[0]["error"] == "first" and marked[1]["error"].startswith("interceptor")


@pytest.mark.parametrize("interceptor", INTERCEPTORS)
def test_an_interceptor_drains_after_the_stop_signal(start_job, interceptor):
    job = start_job(interceptor)
    job.write_stdin(format_record('{"user":1}'))
    assert parse_records(job.read_line())[0]["headers"] == {"user": "1"}
    job.send_signal()
    assert (
        len(
            parse_records(job.run_to_completion(format_record('{"user":2}').encode() * 5000).stdout)
        )
        == 5000
    )


def test_the_python_interceptor_waits_through_an_outage_of_its_service(start_job):
    (port,) = find_free_ports(1)
    Path("plans").mkdir()
    Path("plans/ann").write_text("gold")
    command = f"'{REPOSITORY}/examples/interceptor.py' http://127.0.0.1:{port}/plans/"
    Path("in").write_text('{"user":"ann"}\n{"user":"unknown"}\n')
    pipeline = f"dir-tail in --once --positions pos | {command} | ev-cat --ack"
    stopped = start_job(pipeline)
    stopped.wait_for_message("waiting for the service: ConnectionRefusedError")
    stopped.send_signal()
    assert stopped.run_to_completion(status=75).stdout == b""

    job = start_job(pipeline)
    job.wait_for_message("waiting for the service")
    start_job(f"{sys.executable} -m http.server --bind 127.0.0.1 {port}")
    known, unknown = parse_records(job.run_to_completion().stdout)
    assert (known["headers"]["plan"], known.get("error")) == ("gold", None)
    assert unknown["error"] == "interceptor.py: HTTPError"


def test_the_session_example_adds_the_user_to_each_request(redis):
    redis.run_commands(("SET", "session:a+b", "ann"))
    line = '::1 - - [15/Jun/2026:08:00:00 +0000] "GET %s HTTP/1.1" 200 5 "-" "-"\n'
    Path("in").write_text("".join(line % path for path in ("/?sid=a%2Bb", "/?sid=old", "/")))
    run_shell(
        f"dir-tail in --once --positions pos | '{REPOSITORY}/examples/session-to-user.sh'"
        f" {redis.url} | ts-extract --json time | hdfs-bucket 'out/%F'"
    )
    events = parse_records(read_buckets()["2026-06-15"])
    assert [event["user_id"] for event in events] == ["ann", "anonymous", "anonymous"]


def test_the_masking_example_hashes_phone_numbers_and_hides_cards():
    run_shell("openssl rand -hex 32 > key")
    stdin = format_record('{"a":13812345678,"b":"+86 138 1234 5678","c":4111111111111111}')
    (body,) = parse_bodies(
        run_shell(f"'{REPOSITORY}/examples/mask-personal-data.sh' key", stdin).stdout
    )
    event = json.loads(body)
    assert len(event["a"]) == 32 and (event["b"], event["c"]) == (f"+86 {event['a']}", "****")


def test_the_cdc_example_files_changes_by_table_and_day(kafka):
    prefix = make_unique_name()
    change = '{"op":"c","source":{"db":"shop","table":"%s","ts_ms":%d},"ts_ms":1781481700000}'
    orders, users = change % ("orders", 1781481599000), change % ("users", 1781481600000)
    for table, body in ("orders", f'{{"schema":{{}},"payload":{orders}}}'), ("users", users):
        topic = kafka.auto_create_topic(f"{prefix}.shop.{table}")
        run_shell(
            f"kafka-put -b {kafka.address} -t {topic}", format_record(body) + '{"body":null}\n'
        )
    for _ in range(2):
        run_shell(f"'{REPOSITORY}/examples/cdc-by-table.sh' {prefix} out -b {kafka.address} -e")
    assert read_buckets() == {
        "shop/orders/2026-06-14": orders.encode() + b"\n",
        "shop/users/2026-06-15": users.encode() + b"\n",
    }
