"""Permissions, encryption zones, refusals and stalls, on a real HDFS whose umask is 007."""

import contextlib
import os
import random
import shutil
import signal
import time
from pathlib import Path

import pytest

from bucket_helpers import format_event
from harness import STORED_FORMATS, read_metrics, read_ports, run_shell, send_tcp
from secured_hdfs import SecuredHdfs
from webhdfs import WebHdfsAdmin

pytestmark = pytest.mark.long_running

HIVE_ACL = "user:hive:r-x,default:user:hive:r-x"
ZONE_PATHS = "/zones/secret", "/nested", "/nested/inner", "/upgraded/secret"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with SecuredHdfs(tmp_path_factory.mktemp("secured")) as service:
        WebHdfsAdmin(service.address).set_mode("/", "755")
        yield service


@pytest.fixture(scope="module")
def admin(cluster):
    return WebHdfsAdmin(cluster.address)


@pytest.fixture(scope="module")
def zones(cluster, admin):
    for path in ZONE_PATHS:
        admin.create_directory(path, owner="writer")
        cluster.create_encryption_zone(path)
    admin.create_directory("/zones", owner="writer")


def kill_stages(job):
    """Returns once bash has seen each stage end, so that their locks are released."""
    for pid in job.list_pids():
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    job.wait_for_exit()


def format_app_events(*apps):
    return "".join(format_event(f"for {app}", app=app) for app in apps)


def build_command(cluster, root, template="%{app}"):
    return f"hdfs-bucket '{cluster.build_url(root)}/{template}' --user writer"


def test_files_and_directories_get_the_attributes_that_the_hadoop_client_gives(
    cluster, admin, monkeypatch
):
    monkeypatch.setenv("HADOOP_CONF_DIR", "missing")  # so the umask must come from the server
    apps = "plain", "acl", "group"
    admin.create_directory("/modes", owner="writer", group="users")
    admin.create_directory("/modes/plain", owner="writer")
    admin.create_directory("/modes/acl", owner="writer", acl=HIVE_ACL)
    admin.create_directory("/modes/group", "750", owner="writer", group="finance")
    for template in "%{app}", "%{app}/new":
        run_shell(build_command(cluster, "/modes", template), format_app_events(*apps))
    published_paths = [path for path in admin.list_files("/modes") if "/_runnel/" not in path]
    cluster.run_fs_shell("-mkdir", *(f"/modes/{app}/reference" for app in apps))
    cluster.run_fs_shell("-touchz", *(f"/modes/{app}/reference.txt" for app in apps))

    def get_attributes(path):
        return admin.get_acl_status(path) | {"owner": None}

    assert len(published_paths) == 6
    for path in published_paths:
        directory = "/".join(path.split("/")[:3])
        assert get_attributes(path) == get_attributes(f"{directory}/reference.txt")
        assert get_attributes(f"{directory}/new") == get_attributes(f"{directory}/reference")
    assert admin.get_acl_status("/modes/plain/reference.txt")["permission"] == "660"


def test_the_umask_of_the_client_configuration_is_preferred(cluster, admin):
    Path("core-site.xml").write_text(
        '<configuration><property name="fs.permissions.umask-mode" value="027"/></configuration>'
    )
    result = run_shell(f"HADOOP_CONF_DIR=. hdfs-bucket -R {cluster.build_url('/client')}", "a\n")
    path = result.stdout.decode().strip().removeprefix(cluster.build_url(""))
    assert admin.get_acl_status(path)["permission"] == "640"


@pytest.mark.usefixtures("zones")
def test_a_record_for_an_encryption_zone_is_never_stored_in_clear_text(cluster, admin):
    admin.create_directory("/zones/secret/locked", "555", owner="writer")
    stdin = "".join(
        format_event(f"{app}-payload-{day}", app=app, day=day)
        for app in ("secret", "public")
        for day in ("open", "locked")
    )
    run_shell(build_command(cluster, "/zones", "%{app}/%{day}"), stdin)
    assert admin.read_buckets("/zones") == {
        "secret/open": ["secret-payload-open"],
        "secret/_rejected/unplaced": ["secret-payload-locked"],
        "public/open": ["public-payload-open"],
        "public/locked": ["public-payload-locked"],
    }
    assert cluster.has_block_containing(b"public-payload")
    assert not cluster.has_block_containing(b"secret-payload")


@pytest.mark.usefixtures("zones")
def test_a_scattered_record_for_an_encryption_zone_is_not_bundled(cluster, start_job):
    job = start_job(build_command(cluster, "/zones", "%{app}/%{day}") + " --roll-count 2")
    job.write_stdin(
        "".join(format_event("bundled", app=f"{n}", day="d") for n in range(40))
        + format_event("scattered-secret", app="secret", day="d") * 2
    )
    assert b"/zones/secret/d/" in job.read_line()
    assert cluster.has_block_containing(b"runnel-bundle")
    assert not cluster.has_block_containing(b"scattered-secret")


@pytest.mark.usefixtures("zones")
def test_a_zone_inside_the_zone_of_the_root_gets_its_own_uploads(cluster, admin):
    run_shell(build_command(cluster, "/nested"), format_app_events("inner", "outer"))
    assert admin.read_buckets("/nested") == {"inner": ["for inner"], "outer": ["for outer"]}
    assert any(path.startswith("/nested/inner/.runnel-") for path in cluster.list_written_paths())


@pytest.mark.usefixtures("zones")
def test_an_upload_that_the_previous_release_could_not_move_into_a_zone_is_published(
    cluster, admin
):
    shutil.copytree(STORED_FORMATS / "stored-1-mid-flight/refused-upload", "_runnel")
    cluster.run_fs_shell("-put", Path("_runnel").resolve(), "/upgraded")
    run_shell(f"hdfs-bucket {cluster.build_url('/upgraded')}")
    assert admin.read_buckets("/upgraded") == {"secret": ["refused"]}
    assert admin.list_files("/upgraded/_runnel/uploads") == {}


@pytest.mark.parametrize("group", ["supergroup", "finance"])  # uploads are central, or adjacent
def test_read_only_and_over_quota_directories_are_quarantined(cluster, admin, group):
    root = f"/refusing-{group}"
    admin.create_directory(root, owner="writer")
    for app, mode in ("locked", "555"), ("names", "755"), ("bytes", "755"):
        admin.create_directory(f"{root}/{app}", mode, owner="writer", group=group)
    admin.set_quota(f"{root}/names", name_count=1)
    admin.set_quota(f"{root}/bytes", byte_count=1)
    large_event = format_event("x" * 999, app="bytes")
    command = build_command(cluster, root)
    result = run_shell(
        f"{command} --metrics-file metrics",
        format_app_events("locked", "names", "good") + large_event * 10_000,
    )
    assert "is quarantined as" in result.stderr
    assert read_metrics("metrics")["files_quarantined_total"] == 3
    assert run_shell(command, format_app_events("good")).stderr == ""
    assert admin.read_buckets(root) == {
        "good": ["for good"] * 2,
        "_rejected/unplaced": ["for locked", "for names"] + ["x" * 999] * 10_000,
    }


@pytest.mark.parametrize("fault", ["Permission denied", "QuotaExceeded"])
def test_a_refusal_behind_a_spool_keeps_the_port_open_across_a_restart(
    cluster, admin, start_job, fault
):
    root = f"/waiting-{fault[0]}"
    admin.create_directory(root, owner="writer")

    def set_fault(is_enabled):
        if fault == "QuotaExceeded":
            admin.set_quota(root, name_count=1 if is_enabled else -1)
        else:
            for name in "uploads", "applied":
                admin.set_mode(f"{root}/_runnel/{name}", "500" if is_enabled else "770")

    def start_pipeline(line):
        Path("port").unlink(missing_ok=True)
        job = start_job(
            "pp-listen 0 --port-file port | ev-spool spool"
            f" | {build_command(cluster, root, '')} --roll-count 1"
        )
        send_tcp(read_ports()[0], line)
        return job

    job = start_pipeline(b"a\n")
    job.read_line()
    set_fault(True)
    send_tcp(read_ports()[0], b"b\n")
    job.wait_for_message(fault)
    assert f"waiting for {cluster.build_url(root)}" in job.stderr
    kill_stages(job)
    job = start_pipeline(b"c\n")
    job.wait_for_message(fault)
    send_tcp(read_ports()[0], b"d\n")
    set_fault(False)
    for _ in "bcd":
        job.read_line()
    assert admin.read_buckets(root) == {"": ["a", "b", "c", "d"]}


def test_a_wrong_user_fails_at_once_behind_a_spool(cluster, admin, start_job):
    admin.create_directory("/owned", owner="writer")
    run_shell(build_command(cluster, "/owned"), format_app_events("a"))
    admin.set_mode("/owned/_runnel", "755")
    for name in "log", "drafts", "uploads", "applied":
        admin.set_mode(f"/owned/_runnel/{name}", "755")
    for path in admin.list_files("/owned/_runnel/log"):
        admin.set_mode(path, "644")
    job = start_job(f"ev-spool spool | hdfs-bucket {cluster.build_url('/owned')} --user reader")
    assert job.wait_for_exit() != 0 and "Permission denied: user=reader" in job.stderr


def test_a_numeric_user_name_names_the_user_flag(cluster):
    """An account without a name has its id as its name, as this variable has."""
    command = f"HADOOP_USER_NAME=54321 hdfs-bucket {cluster.build_url('/numeric')}"
    assert "pass --user NAME" in run_shell(command, status=1).stderr


def test_a_stopped_data_node_and_the_root_are_named(cluster, admin, start_job):
    url = cluster.build_url("/stopped")
    job = start_job(f"hdfs-bucket -R {url} --roll-count 1")
    data_node_pid = cluster.get_data_node_pid()
    os.kill(data_node_pid, signal.SIGSTOP)
    try:
        job.write_stdin("a\n")
        job.wait_for_message(
            f"waiting for the DataNode {cluster.get_data_node_origin()} to respond, for {url}/"
        )
    finally:
        os.kill(data_node_pid, signal.SIGCONT)
    assert "no longer waiting" in job.run_to_completion().stderr
    assert admin.read_buckets("/stopped") == {"": ["a"]}


def test_scattered_directories_do_not_delay_a_healthy_file_or_complete_early(
    cluster, admin, start_job
):
    """The order of the files shows that the healthy one waited for none of the scattered ones."""
    admin.create_directory("/scatter", owner="writer")
    command = build_command(cluster, "/scatter", "%s") + " --round 10m --complete-after 1s"
    seconds = [600 * n for n in random.Random(1).sample(range(2_000_000, 2_900_000), 34)]
    stdin = "".join(format_event(f"at {second}", second * 1000) for second in sorted(seconds))
    job = start_job(f"{command} --roll-count 2")
    job.write_stdin(stdin + format_event("healthy", int(time.time() * 1000)) * 2)
    healthy_second = int(job.read_line().split(b"/")[-2])
    assert healthy_second not in seconds
    job.read_line()
    kill_stages(job)

    run_shell(command, format_event("healthy", healthy_second * 1000) * 2)
    assert admin.read_buckets("/scatter") == {
        str(healthy_second): ["healthy"] * 4,
        **{str(second): [f"at {second}"] for second in seconds},
    }
    statuses = admin.list_files("/scatter")
    assert not any("/bundles/" in path for path in statuses)
    for path, status in statuses.items():
        if "/part-" in path and str(healthy_second) not in path:
            marker_status = statuses[path.rpartition("/")[0] + "/_SUCCESS"]
            assert marker_status["fileId"] > status["fileId"]
