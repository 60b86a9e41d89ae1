"""hdfs-bucket keeps its HTTP connections to a real NameNode open between commits."""

import contextlib
import re
import selectors
import socket
import socketserver
import threading

import pytest
from bucket_helpers import format_event
from harness import run_shell


class RelayHandler(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.client_sockets.append(self.request)
        with (
            socket.create_connection(self.server.target_address) as target,
            selectors.DefaultSelector() as selector,
            contextlib.suppress(OSError),
        ):
            selector.register(self.request, selectors.EVENT_READ, target)
            selector.register(target, selectors.EVENT_READ, self.request)
            drops_response = False
            while True:
                for key, _ in selector.select():
                    if not (data := key.fileobj.recv(65536)) or drops_response:
                        return
                    drops_response = self.server.should_drop_response(data)
                    key.data.sendall(data)


class CountingRelay(socketserver.ThreadingTCPServer):
    """Forwards TCP connections from a loopback port to `target`, and records each one."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), RelayHandler)
        host, _, port = target.rpartition(":")
        self.target_address = host, int(port)
        self.client_sockets = []
        self.drop_pattern = None

    def should_drop_response(self, request):
        """Returns True for the first `request` that matches `drop_pattern`, and then clears it."""
        if self.drop_pattern and re.search(self.drop_pattern, request):
            self.drop_pattern = None
            return True
        return False

    def build_url(self, path):
        return f"webhdfs://127.0.0.1:{self.server_address[1]}{path}"


@pytest.fixture
def name_node_relay(hdfs):
    with CountingRelay(hdfs.address) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        yield relay
        relay.shutdown()


def commit_batch(job, directory_count):
    """Publishes one file in each of `directory_count` directories. Requires --roll-count 2."""
    job.write_stdin("".join(format_event("x", app=f"{n}") for n in [*range(directory_count), 0]))
    for _ in range(directory_count):
        assert job.read_line().startswith(b"webhdfs://"), job.stderr


@pytest.mark.parametrize("directory_count", [1, 4])
def test_the_connection_count_does_not_grow_with_the_commit_count(
    name_node_relay, start_job, directory_count
):
    url = name_node_relay.build_url(f"/reuse-{directory_count}")
    job = start_job(f"hdfs-bucket '{url}/%{{app}}' --roll-count 2")
    for _ in range(6):
        commit_batch(job, directory_count)
    job.run_to_completion()
    assert 1 <= len(name_node_relay.client_sockets) <= directory_count


def test_a_connection_that_closes_between_commits_is_replaced_without_a_warning(
    hdfs, name_node_relay, start_job
):
    job = start_job(f"hdfs-bucket {name_node_relay.build_url('/reconnect')} --roll-count 2")
    commit_batch(job, 1)
    name_node_relay.client_sockets[0].shutdown(socket.SHUT_RDWR)
    commit_batch(job, 1)
    assert "waiting for" not in job.run_to_completion().stderr
    assert len(name_node_relay.client_sockets) == 2
    files = hdfs.read_files("/reconnect")
    assert [data for path, data in files.items() if "/_runnel/" not in path] == [b"x\nx\n"] * 2


@pytest.mark.parametrize("directory", ["drafts", "uploads"])
def test_a_file_is_published_and_printed_once_if_a_rename_response_is_lost(
    hdfs, name_node_relay, directory
):
    name_node_relay.drop_pattern = rb"PUT \S+/_runnel/%b/\S+op=RENAME" % directory.encode()
    url = name_node_relay.build_url(f"/lost-{directory}")
    printed = run_shell(f"hdfs-bucket {url}", format_event("x")).stdout.splitlines()
    assert name_node_relay.drop_pattern is None
    files = hdfs.read_files(f"/lost-{directory}")
    published = {path: data for path, data in files.items() if "/_runnel/" not in path}
    assert list(published.values()) == [b"x\n"]
    assert printed == [name_node_relay.build_url(path).encode() for path in published]
