"""End to end: from senders, through real nginx and real Kafka, into real HDFS."""

import json

import pytest

from harness import parse_bodies, parse_records, read_ports, run_shell, send_tcp
from real_services import Service

MIDNIGHT = 1781452800000  # 2026-06-15 00:00 in Shanghai, long before the arrival time of any event.
GBK = b"\xb4\xed\xce\xf3 \x81\x5c \x83\x7c"
CLIENTS = ["127.0.0.21", "127.0.0.22", "127.0.0.23", "::1"]
INVALID_LINE = b"\x1b[2Jnot JSON " + GBK
JQ_STAGE = """ | jq -c 'select(.body != "excluded")'"""


def generate_events(client):
    """Yields (expected day, line) pairs for `client`."""
    for number in range(500):
        millis = MIDNIGHT - 1000 if number % 5 == 0 else MIDNIGHT + number
        text = (
            GBK if number % 7 == 0 else json.dumps('say "错"\t\\', ensure_ascii=False)[1:-1].encode()
        )
        yield (
            "2026-06-14" if millis < MIDNIGHT else "2026-06-15",
            b'{"from":"%s","n":%d,"text":"%s","ts":%d}' % (client.encode(), number, text, millis),
        )


@pytest.mark.parametrize("middle_stage", ["", JQ_STAGE], ids=["plain", "jq between all tools"])
def test_events_pass_from_nginx_through_kafka_to_hdfs(
    kafka, hdfs, start_job, tmp_path, middle_stage
):
    topic = kafka.create_topic(partitions=4)
    sent = {client: [line for _, line in generate_events(client)] for client in CLIENTS}
    sent["127.0.0.22"].insert(250, INVALID_LINE)
    total = sum(map(len, sent.values()))
    filtered_lines = [b"excluded"] if middle_stage else []

    ingest = start_job(
        f"pp-listen 0 --port-file port --proxy 127.0.0.1"
        f" --count {total + len(filtered_lines) * len(CLIENTS)}{middle_stage}"
        f" | tag-origin{middle_stage}"
        f" | kafka-put -b {kafka.address} -t {topic}"
    )
    with Service("nginx", tmp_path, read_ports()[0]) as nginx:
        for client, events in sent.items():
            send_tcp(
                int(nginx.address.split(":")[1]),
                b"\n".join(filtered_lines + events) + b"\n",
                client,
            )
        ingest.run_to_completion()

    received = {client: [] for client in CLIENTS}
    for line in kafka.consume_messages(topic, total, "headers"):
        header_text, _, body = line.partition(b"\t")
        headers = dict(header.split(":", 1) for header in header_text.decode().split(","))
        assert (headers["origin"], headers["proxy_address"]) == (
            headers["remote_address"],
            "127.0.0.1",
        )
        received[headers["remote_address"]].append(body)
    assert {client: sorted(bodies) for client, bodies in received.items()} == {
        client: sorted(events) for client, events in sent.items()
    }

    root = f"/{topic}/origin_data"
    run_shell(
        f"kafka-get -b {kafka.address} -t {topic} -o beginning -e{middle_stage}"
        " | ts-extract --json ts"
        f"{middle_stage} | hdfs-bucket '{hdfs.build_url(root)}/%Y-%m-%d' --tz Asia/Shanghai"
    )
    for day in "2026-06-14", "2026-06-15":
        expected = [
            line
            for client in CLIENTS
            for event_day, line in generate_events(client)
            if event_day == day
        ]
        assert sorted(hdfs.run_fs_shell("-cat", f"{root}/{day}/*").split(b"\n")[:-1]) == sorted(
            expected
        )
    rejected = hdfs.run_fs_shell("-cat", f"{root}/_rejected/*/*")
    assert parse_bodies(rejected) == [INVALID_LINE]
    assert parse_records(rejected)[0]["headers"]["origin"] == "127.0.0.22"
    assert len([path for path in hdfs.read_files(root) if "/_runnel/" not in path]) == 3
