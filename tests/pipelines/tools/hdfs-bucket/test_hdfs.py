"""hdfs-bucket on real HDFS."""

import socket

from bucket_helpers import count_staged_bytes, format_event
from harness import (
    connect_tcp,
    find_paths,
    format_record,
    make_numbered_lines,
    read_ports,
    run_shell,
    wait_until,
)
from webhdfs import WebHdfsAdmin


def read_published_buckets(hdfs, root):
    """Returns {directory: contents}. Fails if a temporary upload remains."""
    contents = {}
    for path, data in sorted(hdfs.read_files(root).items()):
        assert "/_runnel/uploads/" not in path
        if "/_runnel/" not in path:
            directory = path.removeprefix(root + "/").rpartition("/")[0]
            contents[directory] = contents.get(directory, b"") + data
    return contents


def test_many_files_with_special_characters_and_a_large_file_are_published(hdfs):
    stdin = "".join(format_event(f"event {n}", app=f"错 {n}") for n in range(40))
    stdin += format_event("x" * 999, app="large") * 20_000
    result = run_shell(
        f"hdfs-bucket '{hdfs.build_url('/special; +name')}/app=%{{app}}/100%%'", stdin
    )
    assert read_published_buckets(hdfs, "/special; +name") == {
        "app=large/100%": (b"x" * 999 + b"\n") * 20_000,
        **{f"app=错 {n}/100%": b"event %d\n" % n for n in range(40)},
    }
    assert result.stdout.count(hdfs.build_url("/special; +name/app=").encode()) == 41
    assert count_staged_bytes("state") == 0


def test_a_missing_permission_is_reported_before_input_is_read(hdfs, start_job):
    job = start_job(f"hdfs-bucket {hdfs.build_url('/denied/%F')} --user nobody")
    assert job.wait_for_exit() == 1
    assert "Permission denied: user=nobody" in job.stderr and "--user" in job.stderr


def test_a_denied_batch_stays_staged_for_the_next_start(hdfs):
    admin = WebHdfsAdmin(hdfs.address)
    admin.create_directory("/restricted/_runnel", owner="writer")  # but not the root, or _rejected
    command = (
        f"HADOOP_USER_NAME=writer hdfs-bucket {hdfs.build_url('/restricted/%F')} --scratch scratch"
    )
    stdin = format_event("locked out") + format_event("let in", 1781568000000)
    assert "Permission denied" in run_shell(command, stdin, status=1).stderr
    admin.create_directory("/restricted", owner="writer")
    run_shell(command)
    assert read_published_buckets(hdfs, "/restricted") == {
        "2026-06-15": b"locked out\n",
        "2026-06-16": b"let in\n",
    }


def test_the_rpc_port_is_diagnosed_as_the_wrong_port(hdfs):
    ports = dict(line.split("=") for line in (hdfs.directory / "hdfs/ports").read_text().split())
    message = run_shell(f"hdfs-bucket webhdfs://127.0.0.1:{ports['RPC_PORT']}/x", status=1).stderr
    assert "NameNode's HTTP port" in message


def test_an_outage_is_retried_and_staged_files_survive_a_stop(hdfs, start_job):
    retrying_job = start_job(f"hdfs-bucket {hdfs.build_url('/retrying')} --roll-count 1")
    stopped_job = start_job(
        f"hdfs-bucket {hdfs.build_url('/stopped')} --roll-count 1 --stop-timeout 4s"
    )
    for job in retrying_job, stopped_job:
        job.write_stdin(format_record("before"))
        job.read_line()
    hdfs.stop_service()
    try:
        for job in retrying_job, stopped_job:
            job.write_stdin(format_record("during"))
            job.wait_for_message("waiting for")
        stopped_job.send_signal()
        assert (
            "next start"
            in stopped_job.run_to_completion(format_record("last").encode(), status=75).stderr
        )
    finally:
        hdfs.start_service()
    assert retrying_job.run_to_completion().stderr.count("storage is available again") == 1
    assert read_published_buckets(hdfs, "/retrying") == {"": b"before\nduring\n"}
    run_shell(f"hdfs-bucket {hdfs.build_url('/stopped')}")
    assert sorted(read_published_buckets(hdfs, "/stopped")[""].split()) == [
        b"before",
        b"during",
        b"last",
    ]


def test_input_is_staged_when_the_server_never_responds(start_job):
    with socket.create_server(("127.0.0.1", 0)) as unresponsive_server:
        job = start_job(
            f"hdfs-bucket webhdfs://127.0.0.1:{unresponsive_server.getsockname()[1]}/x"
            " --stop-timeout 4s"
        )
        with unresponsive_server.accept()[0]:
            job.send_signal()
            job.run_to_completion(format_record("kept").encode(), status=75)
    wait_until(lambda: count_staged_bytes("state") == 5)


def test_a_regular_file_in_a_bucket_path_does_not_block_other_buckets(hdfs):
    hdfs.run_fs_shell("-mkdir", "/blocked")
    hdfs.run_fs_shell("-touchz", "/blocked/README")
    for template in "%{app}", "%{app}/deeper":
        run_shell(
            f"hdfs-bucket '{hdfs.build_url('/blocked')}/{template}'",
            format_event("a", app="README") + format_event("b", app="ok"),
        )
    assert read_published_buckets(hdfs, "/blocked") == {
        "": b"",
        "_rejected/unplaced": b"a\na\n",
        "ok": b"b\n",
        "ok/deeper": b"b\n",
    }


def test_a_stop_during_an_outage_stages_all_records_buffered_in_the_pipeline(start_job):
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        job = start_job(
            "pp-listen 0 --port-file port --stop-timeout 6s | tag-origin --stop-timeout 6s"
            f" | hdfs-bucket webhdfs://127.0.0.1:{bound_socket.getsockname()[1]}/x"
            " --stop-timeout 6s"
        )
        job.wait_for_message("waiting for")
        sent = make_numbered_lines(80_000)
        with connect_tcp(read_ports()[0]) as client:
            client.sendall(sent)
        job.send_signal()
        job.run_to_completion(status=75)
    assert [path.read_bytes() for path in find_paths("state", "own/0")] == [sent]


def test_the_hadoop_client_reads_gzip_files_and_the_success_marker(hdfs):
    stdin = format_event("x" * 999) * 5000 + format_event("next day", 1781571600000)
    run_shell(
        f"hdfs-bucket {hdfs.build_url('/gzip/%F')} --compress gzip --complete-after 1h", stdin
    )
    assert hdfs.run_fs_shell("-text", "/gzip/2026-06-15/*") == (b"x" * 999 + b"\n") * 5000
    assert [path for path in hdfs.read_files("/gzip") if "_SUCCESS" in path] == [
        "/gzip/2026-06-15/_SUCCESS"
    ]


def test_input_is_read_during_an_upload(hdfs, start_job):
    """The root's name is also the text of a fatal error, which safe mode must not be taken for."""
    job = start_job(f"hdfs-bucket {hdfs.build_url('/user.name')} --roll-count 2 -R")
    job.write_stdin("a\nb\n")
    job.read_line()
    hdfs.run_java("org.apache.hadoop.hdfs.tools.DFSAdmin", "-safemode", "enter")
    try:
        job.write_stdin("c\nd\n")
        job.wait_for_message("safe mode")
        job.write_stdin("read meanwhile\n")
        wait_until(lambda: count_staged_bytes("state") == len("c\nd\nread meanwhile\n"))
    finally:
        hdfs.run_java("org.apache.hadoop.hdfs.tools.DFSAdmin", "-safemode", "leave")
    job.run_to_completion()
    assert read_published_buckets(hdfs, "/user.name") == {"": b"a\nb\nc\nd\nread meanwhile\n"}
