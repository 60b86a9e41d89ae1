"""hdfs-bucket on an HA pair, through HttpFS, and with Kerberos and HTTPS."""

import re
import time
from pathlib import Path

import pytest

from ha_hdfs import USER, HaHdfsCluster
from harness import format_record, make_numbered_lines, run_shell


@pytest.fixture(scope="module")
def plain_cluster(tmp_path_factory):
    with HaHdfsCluster(tmp_path_factory.mktemp("plain"), is_secure=False) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def shared_secure_cluster(tmp_path_factory):
    with HaHdfsCluster(tmp_path_factory.mktemp("secure"), is_secure=True) as cluster:
        yield cluster


@pytest.fixture
def secure_cluster(shared_secure_cluster, monkeypatch):
    """Returns the secure cluster, with the Kerberos environment set and no ticket cached."""
    monkeypatch.setenv("KRB5_CONFIG", shared_secure_cluster.kerberos_environment["KRB5_CONFIG"])
    monkeypatch.setenv("KRB5CCNAME", "FILE:tickets")
    monkeypatch.setenv("HADOOP_CONF_DIR", str(shared_secure_cluster.config_directory))
    for name in "host.crt", "user.keytab":
        Path(name).symlink_to(shared_secure_cluster.directory / name)
    return shared_secure_cluster


def read_lines(cluster, root):
    return sorted(cluster.run_fs_shell("-cat", f"{root}/part-*").split(b"\n")[:-1])


def publish_record(job, body):
    job.write_stdin(format_record(body))
    return job.read_line().decode()


def test_a_single_standby_address_suggests_listing_all_name_nodes(plain_cluster, start_job):
    job = start_job(f"hdfs-bucket webhdfs://{plain_cluster.get_address('two')}/standby")
    job.wait_for_message("is a standby NameNode; list all NameNodes")


def test_writes_are_retried_during_safe_mode(plain_cluster, start_job):
    job = start_job(f"hdfs-bucket webhdfs://{plain_cluster.get_address('one')}/safe --roll-count 1")
    publish_record(job, "before")
    plain_cluster.run_tool("hdfs.tools.DFSAdmin", "-safemode", "enter")
    job.write_stdin(format_record("during"))
    job.wait_for_message("safe mode")
    plain_cluster.run_tool("hdfs.tools.DFSAdmin", "-safemode", "leave")
    job.run_to_completion()
    assert read_lines(plain_cluster, "/safe") == [b"before", b"during"]


def test_publishing_through_httpfs_is_exactly_once(plain_cluster):
    Path("in").write_bytes(make_numbered_lines(50_000))
    url = f"webhdfs://localhost:{plain_cluster.ports['httpfs']}"
    for _ in range(2):  # The second run reads the commit log and publishes nothing.
        run_shell(
            f"dir-tail in --once --positions pos | hdfs-bucket {url}/gateway/%Y --roll-count 20000"
            " --complete-after 1s"
        )
    assert read_lines(plain_cluster, "/gateway/*") == sorted(
        make_numbered_lines(50_000).splitlines()
    )
    assert (
        "Permission denied" in run_shell(f"hdfs-bucket {url}/denied --user nobody", status=1).stderr
    )


@pytest.mark.long_running
def test_an_observer_that_is_listed_first_is_skipped(plain_cluster):
    plain_cluster.run_tool("hdfs.tools.DFSHAAdmin", "-transitionToObserver", "two")
    try:
        name_nodes = f"{plain_cluster.get_address('two')},{plain_cluster.get_address('one')}"
        assert run_shell(f"hdfs-bucket -R webhdfs://{name_nodes}/observed", "a\n").stderr == ""
    finally:
        plain_cluster.transition_to_standby("two")
    assert read_lines(plain_cluster, "/observed") == [b"a"]


def test_a_failover_while_writing_loses_and_duplicates_nothing(
    plain_cluster, start_job, monkeypatch
):
    monkeypatch.setenv("HADOOP_CONF_DIR", str(plain_cluster.config_directory))
    name_nodes = f"{plain_cluster.get_address('two')},{plain_cluster.get_address('one')}"
    urls = [
        "hdfs://prod",
        "hdfs://",
        "webhdfs://prod",
        f"webhdfs://{name_nodes}",
        f"hdfs://localhost:{plain_cluster.ports['two_rpc']}",
    ]
    jobs = [start_job(f"hdfs-bucket -R {url}/ha --roll-count 5") for url in urls]
    sent = []

    def send_events():
        for job in jobs:
            sent.append(make_numbered_lines(15, 15 * len(sent)))
            job.write_stdin(sent[-1])

    send_events()
    assert jobs[0].read_line().startswith(b"hdfs://prod/ha/part-")
    plain_cluster.daemons["one"].kill_group()
    send_events()
    jobs.append(start_job("hdfs-bucket -R hdfs://prod/ha --roll-count 5"))
    jobs[-1].wait_for_message("is a standby NameNode")
    plain_cluster.transition_to_active("two")
    plain_cluster.start_name_node("one")
    send_events()
    plain_cluster.transition_to_standby("two")
    plain_cluster.transition_to_active("one")
    send_events()
    for job in jobs:
        job.run_to_completion()
    assert read_lines(plain_cluster, "/ha") == sorted(b"".join(sent).splitlines())


def test_each_missing_credential_error_names_its_fix(secure_cluster):
    address = secure_cluster.get_address("one")
    assert "--cacert" in run_shell("hdfs-bucket hdfs://prod/x", status=1).stderr
    assert "run kinit" in run_shell("hdfs-bucket hdfs://prod/x --cacert host.crt", status=1).stderr
    result = run_shell("SSL_CERT_FILE=host.crt hdfs-bucket hdfs://prod/x", status=1)
    assert "run kinit" in result.stderr
    assert "use swebhdfs://" in run_shell(f"hdfs-bucket webhdfs://{address}/x", status=1).stderr
    assert (
        "defines no web address for hdfs://other"
        in run_shell("hdfs-bucket hdfs://other/x", status=2).stderr
    )


def test_https_to_an_http_port_suggests_webhdfs(plain_cluster):
    assert (
        "use webhdfs://"
        in run_shell(
            f"hdfs-bucket swebhdfs://{plain_cluster.get_address('one')}/x", status=1
        ).stderr
    )


def test_kerberos_authenticates_by_ticket_or_keytab_and_as_a_proxy_user(secure_cluster):
    command = "hdfs-bucket -R hdfs://prod/kerberos --cacert host.crt --verbose"
    result = run_shell(f"{command} --keytab user.keytab", "keytab\n")
    assert "got a delegation token" in result.stderr and not re.search(r"[\w-]{60}", result.stderr)
    run_shell(f"kinit -kt user.keytab $(id -un) && {command}", "ticket\n")
    assert (
        "Permission denied: user=nobody"
        in run_shell(f"{command} --user nobody", "x\n", status=1).stderr
    )
    assert read_lines(secure_cluster, "/kerberos") == [b"keytab", b"ticket"]


def test_a_token_file_is_reloaded_and_never_logged(secure_cluster, start_job):
    def run_token_fetcher(*flags):
        secure_cluster.run_tool(
            "hdfs.tools.DelegationTokenFetcher", *flags, Path("token").resolve()
        )

    renewer = f"--renewer={USER}"
    run_token_fetcher(renewer)
    job = start_job(
        "hdfs-bucket hdfs://prod/token --cacert host.crt --token-file token --roll-count 1"
    )
    publish_record(job, "first token")
    run_shell(
        "HADOOP_TOKEN_FILE_LOCATION=token hdfs-bucket -R hdfs://prod/token --cacert host.crt",
        "as in YARN\n",
    )
    run_token_fetcher("--cancel")
    result = run_shell(
        "hdfs-bucket hdfs://prod/token --cacert host.crt --token-file token", status=1
    )
    assert "rejected the token in token" in result.stderr
    run_token_fetcher(renewer)
    publish_record(job, "second token")
    job.run_to_completion()
    assert read_lines(secure_cluster, "/token") == [b"as in YARN", b"first token", b"second token"]

    Path("token").write_text("Secret" * 20)
    assert (
        "Secret"
        not in run_shell(
            "hdfs-bucket hdfs://prod/token --cacert host.crt --token-file token --verbose", status=1
        ).stderr
    )


@pytest.mark.long_running
def test_a_refused_login_behind_a_spool_is_retried_until_it_is_fixed(secure_cluster, start_job):
    def run_token_fetcher(*flags):
        secure_cluster.run_tool("hdfs.tools.DelegationTokenFetcher", *flags, Path("t").resolve())

    run_token_fetcher(f"--renewer={USER}")
    job = start_job(
        "ev-spool spool"
        " | hdfs-bucket hdfs://prod/login --cacert host.crt --token-file t --roll-count 1"
    )
    publish_record(job, "before")
    run_token_fetcher("--cancel")
    job.write_stdin(format_record("during"))
    job.wait_for_message("rejected the token in t")
    run_token_fetcher(f"--renewer={USER}")
    assert "waiting for hdfs://prod/login/" in job.run_to_completion().stderr
    assert read_lines(secure_cluster, "/login") == [b"before", b"during"]


def test_an_expired_token_is_replaced_on_httpfs(secure_cluster, start_job):
    job = start_job(
        f"hdfs-bucket swebhdfs://localhost:{secure_cluster.ports['httpfs']}/expiring"
        " --cacert host.crt"
        " --keytab user.keytab --roll-count 1 --verbose"
    )
    publish_record(job, "before")
    time.sleep(6)
    publish_record(job, "after")
    assert job.run_to_completion().stderr.count("got a delegation token") >= 2
    assert read_lines(secure_cluster, "/expiring") == [b"after", b"before"]


def test_a_token_stays_valid_after_a_failover(secure_cluster, start_job):
    job = start_job(
        "hdfs-bucket hdfs://prod/moved --cacert host.crt --keytab user.keytab --roll-count 1"
    )
    publish_record(job, "before")
    secure_cluster.transition_to_standby("one")
    secure_cluster.transition_to_active("two")
    publish_record(job, "after")
    job.run_to_completion()
    assert read_lines(secure_cluster, "/moved") == [b"after", b"before"]
