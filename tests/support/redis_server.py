"""A real Redis on loopback, and a minimal client for it."""

import signal
import socket
import tempfile
from pathlib import Path

from harness import TIMEOUT_SECONDS
from network import find_free_ports, wait_for_port


class RedisServer:
    """`flags` may use {tls_port}. The data survives restart_server()."""

    def __init__(self, start_job, flags=""):
        self.port, self.tls_port = find_free_ports(2)
        self.url = f"redis://127.0.0.1:{self.port}"
        self._start_job = start_job
        # Some tests require their own directory to be empty.
        directory = tempfile.mkdtemp(dir=Path.cwd().parent)
        self._command = (
            f"exec redis-server --bind 127.0.0.1 --port {self.port} --dir {directory} --save 3600 1"
            f" --logfile log {flags.format(tls_port=self.tls_port)}"
        )
        self.start_server()

    def start_server(self):
        self.job = self._start_job(self._command)
        wait_for_port(self.job, self.port)

    def stop_server(self):
        self.job.send_signal(signal.SIGTERM)
        self.job.wait_for_exit()

    def run_commands(self, *commands):
        """Each command is a sequence of arguments, and must have a reply of one line."""
        with socket.create_connection(("127.0.0.1", self.port), TIMEOUT_SECONDS) as connection:
            for command in commands:
                parts = [
                    part if isinstance(part, bytes) else str(part).encode() for part in command
                ]
                encoded = b"".join(b"$%d\r\n%s\r\n" % (len(part), part) for part in parts)
                connection.sendall(b"*%d\r\n%s" % (len(parts), encoded))
            with connection.makefile("rb") as replies:
                lines = [replies.readline() for _ in commands]
        assert all(line[:1] in (b"+", b":") for line in lines), lines
