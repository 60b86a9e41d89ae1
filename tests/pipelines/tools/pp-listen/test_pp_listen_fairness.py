"""How pp-listen shares a slow reader among its senders.

The test is the reader, so delays are measured in bytes of output and not in time.
"""

import contextlib
import signal

import pytest

from harness import connect_tcp, read_ports, send_tcp, wait_until
from network import TLS_FLAGS, make_certificates, send_udp, wrap_tls

# One second for a reader of 5 MB/s. The pipe alone holds 1 MiB.
MAX_PRECEDING_SIZE = 5_000_000


def read_output(job, size):
    chunks = []
    while size > 0:
        chunks.append(job.process.stdout.read(size))
        assert chunks[-1], job.stderr
        size -= len(chunks[-1])
    return b"".join(chunks)


def send_available(clients, data):
    """Sends as much of `data` on each client as its socket accepts without blocking."""
    for client in clients:
        client.setblocking(False)
        with contextlib.suppress(OSError):
            client.send(data)


@pytest.mark.parametrize("transport, sender_count", [("", 5), ("", 40), ("tls:", 5)])
def test_floods_of_short_lines_hardly_delay_an_idle_sender(start_job, transport, sender_count):
    if transport:
        make_certificates()
    job = start_job(f"pp-listen {transport}0 0 {TLS_FLAGS if transport else ''} --port-file port")
    flood_port, idle_port = read_ports()
    with contextlib.ExitStack() as stack:
        flooders = [stack.enter_context(connect_tcp(flood_port)) for _ in range(sender_count)]
        if transport:
            flooders = [stack.enter_context(wrap_tls(flooder)) for flooder in flooders]
        send_available(flooders, b"x\n" * 100_000)
        read_output(job, MAX_PRECEDING_SIZE)
        send_tcp(idle_port, b"idle sender\n")
        assert b"idle sender" in read_output(job, MAX_PRECEDING_SIZE)


def test_interleaved_floods_keep_every_line_in_order(start_job):
    lines = [b"%d\n" % number for number in range(20_000)]
    job = start_job(f"pp-listen 0 --port-file port --max-buffered 1M -r --count {8 * len(lines)}")
    (port,) = read_ports()
    job.signal_stage("pp-listen", signal.SIGSTOP)
    for prefix in b"abcdefgh":
        send_tcp(port, b"".join(bytes([prefix]) + line for line in lines))
    job.signal_stage("pp-listen", signal.SIGCONT)
    output = job.run_to_completion().stdout.splitlines(keepends=True)
    for prefix in b"abcdefgh":
        assert [line[1:] for line in output if line[0] == prefix] == lines


def test_datagrams_are_read_before_tcp_floods(start_job):
    """50 datagrams per 400 kB of output are 5,000 a second for a reader of 40 MB/s."""
    job = start_job("pp-listen 0 udp:0 --port-file port")
    tcp_port, udp_port = read_ports()
    step_count, output = 40, []
    with contextlib.ExitStack() as stack:
        flooders = [stack.enter_context(connect_tcp(tcp_port)) for _ in range(10)]
        for step in range(step_count + MAX_PRECEDING_SIZE // 400_000):
            send_available(flooders, (b"x" * 199 + b"\n") * 1000)
            if step < step_count:
                send_udp(udp_port, *[b"datagram"] * 50)
            output.append(read_output(job, 400_000))
    assert b"".join(output).count(b"datagram") == 50 * step_count


def test_a_udp_flood_does_not_starve_tcp(start_job):
    job = start_job("pp-listen 0 udp:0 --framing lf --port-file port")
    tcp_port, udp_port = read_ports()
    job.signal_stage("pp-listen", signal.SIGSTOP)
    send_udp(udp_port, *[b"x\n" * 4000] * 20)
    with connect_tcp(tcp_port) as client:
        client.sendall(b"tcp sender\n")
        job.signal_stage("pp-listen", signal.SIGCONT)
        assert b"tcp sender" in read_output(job, MAX_PRECEDING_SIZE)


@pytest.mark.long_running
def test_floods_that_a_stop_cuts_off_are_reported_as_a_loss(start_job):
    job = start_job("pp-listen 0 --port-file port -q > /dev/null")
    (port,) = read_ports()
    flood = b"x\n" * 2_000_000
    with contextlib.ExitStack() as stack:
        # The send buffers of several senders keep the flood going if the test is descheduled.
        flooders = [stack.enter_context(connect_tcp(port)) for _ in range(8)]
        send_available(flooders, flood)
        job.send_signal()
        wait_until(lambda: send_available(flooders, flood) or job.process.poll() is not None)
    assert "lost an unknown number of events of sender 127.0.0.1" in job.run_to_completion().stderr
