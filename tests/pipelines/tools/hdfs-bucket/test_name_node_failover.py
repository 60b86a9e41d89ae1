"""Failover from a NameNode that is starting.

That state lasts only a moment on a real NameNode, so a mock sends its response.
"""

import http.server
import json
import threading

import pytest

from harness import run_shell

STARTING_EXCEPTIONS = {
    "SecurityException": "Failed to obtain user group information:"
    " org.apache.hadoop.ipc.RetriableException: NameNode still not started",
    "RetriableException": "Namenode is in startup mode",
}


class StartingNameNode(http.server.BaseHTTPRequestHandler):
    def send_exception(self):
        name = self.server.exception_name
        exception = {"exception": name, "message": STARTING_EXCEPTIONS[name]}
        body = json.dumps({"RemoteException": exception}).encode()
        self.send_response(403)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PUT = do_DELETE = send_exception


@pytest.mark.parametrize("exception_name", STARTING_EXCEPTIONS)
def test_a_starting_name_node_is_skipped(hdfs, exception_name):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), StartingNameNode) as server:
        server.exception_name = exception_name
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"webhdfs://127.0.0.1:{server.server_port},{hdfs.address}/{exception_name}"
        result = run_shell(f"hdfs-bucket -R {url}", "a\n")
        server.shutdown()
    files = hdfs.read_files(f"/{exception_name}")
    assert [data for path, data in files.items() if "/part-" in path] == [b"a\n"]
    assert result.stderr == ""
