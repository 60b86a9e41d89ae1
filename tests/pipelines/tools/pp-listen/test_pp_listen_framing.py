"""Framing that pp-listen detects from the first bytes of a TCP connection."""

import pytest

from harness import connect_tcp, parse_records, read_ports, send_tcp


def get_bodies_and_marks(output):
    return [(record["body"], "error" in record) for record in parse_records(output)]


@pytest.mark.parametrize("separator", [b"", b" "])
def test_json_objects_without_a_delimiter_get_their_own_timestamps(start_job, separator):
    job = start_job("pp-listen 0 --port-file port --count 2 | ts-extract")
    objects = [b'{"ts":1781481599,"text":"}{"}', b'{"ts":1781481601}']
    send_tcp(read_ports()[0], separator.join(objects))
    output = job.run_to_completion().stdout
    assert get_bodies_and_marks(output) == [(body.decode(), False) for body in objects]
    timestamps = [record["headers"]["timestamp"] for record in parse_records(output)]
    assert timestamps == ["1781481599000", "1781481601000"]


def test_a_nul_terminated_first_message_in_one_segment_is_one_event(start_job):
    job = start_job("pp-listen 0 --port-file port --count 2")
    send_tcp(read_ports()[0], b"<14>failed\n  at A\0<14>next\n  at B\0")
    assert get_bodies_and_marks(job.run_to_completion().stdout) == [
        ("<14>failed\n  at A", False),
        ("<14>next\n  at B", False),
    ]


def test_a_nul_terminated_first_message_in_two_segments_is_marked(start_job):
    job = start_job("pp-listen 0 --port-file port --count 3")
    with connect_tcp(read_ports()[0]) as client:
        client.sendall(b"<14>failed\n  at")
        # The first record shows that the first segment was read before the second is sent.
        assert get_bodies_and_marks(job.read_line()) == [("<14>failed", False)]
        client.sendall(b" A\0<14>next\n  at B\0")
        output = job.run_to_completion().stdout
    assert get_bodies_and_marks(output) == [("  at A", True), ("<14>next\n  at B", False)]
    assert "--framing nul" in parse_records(output)[0]["error"]
