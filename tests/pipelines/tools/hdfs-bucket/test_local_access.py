"""Groups, ACLs and refusals on the local filesystem."""

import os
import shutil
import struct
import tempfile
from pathlib import Path

import pytest

from bucket_helpers import count_staged_bytes, format_event
from harness import (
    STORED_FORMATS,
    list_leftover_files,
    list_visible_files,
    make_numbered_lines,
    read_buckets,
    read_metrics,
    run_shell,
    wait_until,
)

# Root ignores permissions unless it lacks these capabilities.
UNPRIVILEGED = "setpriv --bounding-set=-dac_override,-dac_read_search " * (os.geteuid() == 0)


def set_default_acl(directory, reader_id):
    """Sets "u::rwx,u:READER:r-x,g::---,m::r-x,o::---", in the format of the kernel."""
    entries = (0x01, 7, -1), (0x02, 5, reader_id), (0x04, 0, -1), (0x10, 5, -1), (0x20, 0, -1)
    value = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    os.setxattr(directory, "system.posix_acl_default", value)


def set_inherited_group(directory):
    groups = {54321} if os.geteuid() == 0 else set(os.getgroups()) - {os.getegid()}
    if not groups:
        pytest.skip("the user has only one group")
    os.chown(directory, -1, min(groups))
    os.chmod(directory, 0o2775)


def get_attributes(path):
    acl_names = [name for name in os.listxattr(path) if "posix_acl" in name]
    acls = {name: os.getxattr(path, name) for name in acl_names}
    return path.stat().st_mode, path.stat().st_gid, acls


@pytest.mark.parametrize("flags", ["", "--compress gzip"])
@pytest.mark.parametrize("directory", ["out", "out/a"])
@pytest.mark.parametrize(
    "configure_directory",
    [set_inherited_group, lambda directory: set_default_acl(directory, 54321)],
    ids=["setgid", "acl"],
)
def test_files_get_the_attributes_of_any_new_file_in_their_directory(
    configure_directory, directory, flags
):
    run_shell("umask 027; mkdir -p out/a; hdfs-bucket out")  # _runnel exists before the change
    configure_directory(directory)
    run_shell(
        f"umask 027; hdfs-bucket 'out/%{{app}}/%F' {flags}"
        " && for app in a b; do mkdir out/$app/reference; touch out/$app/reference/file; done",
        format_event("x", app="a") + format_event("x", app="b"),
    )
    for app_directory in Path("out/a"), Path("out/b"):
        (path,) = (app_directory / "2026-06-15").iterdir()
        assert get_attributes(path) == get_attributes(app_directory / "reference/file")
        assert get_attributes(path.parent) == get_attributes(app_directory / "reference")
    assert list_leftover_files() == []


@pytest.mark.parametrize("mode", [0o555, 0o000])
def test_a_directory_that_denies_writes_is_quarantined_and_blocks_no_writer(mode):
    Path("out/locked").mkdir(parents=True)
    Path("out/locked").chmod(mode)
    command = f"{UNPRIVILEGED}hdfs-bucket 'out/%{{app}}/%F' --complete-after 1s"
    result = run_shell(
        f"{command} --metrics-file metrics",
        format_event("late", app="locked") + format_event("a", app="good"),
    )
    assert "a file for out/locked/2026-06-15 is quarantined as" in result.stderr
    assert read_metrics("metrics")["files_quarantined_total"] == 1
    run_shell(command, format_event("b", app="good"))
    Path("out/locked").chmod(0o755)
    assert read_buckets() == {"_rejected": b"late\n", "good/2026-06-15": b"a\nb\n"}
    assert list_visible_files()[0].name.startswith("locked%2F2026-06-15%2Fpart-")
    assert (list_visible_files()[0].stat().st_mode & 0o077 == 0) == (mode == 0)


def test_a_directory_on_another_mount_gets_its_files():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other_mount:
        Path("out").mkdir()
        Path("out/far").symlink_to(other_mount)
        result = run_shell("hdfs-bucket 'out/%{app}'", format_event("a", app="far"))
        assert read_buckets(other_mount) == {".": b"a\n"} and result.stderr == ""


@pytest.mark.parametrize("mode, directory", [(0o755, "secret"), (0o555, "_rejected")])
def test_a_refused_upload_of_the_previous_release_is_published_once(mode, directory):
    shutil.copytree(STORED_FORMATS / "stored-1-mid-flight/refused-upload", "out/_runnel")
    Path("out/secret").mkdir(mode)
    for upload in Path("out/_runnel/uploads").iterdir():
        assert upload.read_bytes() == b"refused\n"
    for _ in range(2):
        run_shell(f"{UNPRIVILEGED}hdfs-bucket 'out/%{{app}}'")
    assert read_buckets() == {directory: b"refused\n"} and list_leftover_files() == []


def test_an_upload_that_is_deleted_after_its_commit_is_reported_as_lost():
    run_shell("hdfs-bucket out; chmod 555 out")  # so that the file can be placed nowhere
    result = run_shell(f"{UNPRIVILEGED}hdfs-bucket out/%F", format_event("a"), status=1)
    assert "the data is kept in out/_runnel/uploads/" in result.stderr
    run_shell("chmod 755 out; rm out/_runnel/uploads/*")
    result = run_shell("hdfs-bucket out/%F -q --metrics-file metrics", status=1)
    assert "lost 1 file of out/2026-06-15" in result.stderr
    assert read_metrics("metrics")["data_loss_total"] == 1


def test_files_that_a_reader_has_deleted_are_not_reported_as_lost():
    run_shell("hdfs-bucket out/%F --roll-count 1", format_event("a"))
    shutil.copytree("out/_runnel", "copy/_runnel")
    assert run_shell("hdfs-bucket copy/%F").stderr == ""


def test_a_read_only_root_behind_a_spool_is_retried_until_it_is_fixed(start_job):
    run_shell("hdfs-bucket out; chmod 555 out")
    job = start_job(f"ev-spool spool | {UNPRIVILEGED}hdfs-bucket out/%F --roll-count 1")
    job.write_stdin(format_event("a"))
    job.wait_for_message("waiting for out/")
    Path("out").chmod(0o755)
    job.run_to_completion(format_event("b").encode())
    assert read_buckets() == {"2026-06-15": b"a\nb\n"}


def test_a_stored_reference_and_bundle_are_published_once():
    shutil.copytree(STORED_FORMATS / "stored-3/uploads", "out")
    for _ in range(2):
        assert run_shell("hdfs-bucket 'out/%{app}'").stderr == ""
    assert read_buckets() == {"a": b"referenced\n", "c": b"second\n"}  # "b" was unpacked before
    assert list_leftover_files() == []


def test_staged_records_are_readable_only_by_their_owner(start_job):
    job = start_job("hdfs-bucket out/%F")
    job.write_stdin(format_event("a"))
    wait_until(count_staged_bytes)
    (directory,) = Path("out/_runnel/open").glob("*/000000000001")
    assert directory.parent.stat().st_mode & 0o077 == 0


def test_a_full_disk_behind_a_spool_is_retried_until_it_has_space(start_job):
    Path("script").write_text(
        "mkdir disk; mount -t tmpfs -o size=4m tmpfs disk\n"
        "head -c 3900000 /dev/zero > disk/filler\n"
        "(read -r _ < fixed; rm disk/filler) &\n"
        "ev-spool -R spool < in | hdfs-bucket disk/out && cat disk/out/part-* > copy"
    )
    Path("in").write_bytes(make_numbered_lines(40_000))
    os.mkfifo("fixed")
    job = start_job("unshare --map-root-user --mount bash -o pipefail script")
    job.wait_for_message("No space left on device")
    Path("fixed").write_text("\n")
    assert "waiting for disk/out/" in job.run_to_completion().stderr
    assert Path("copy").read_bytes() == Path("in").read_bytes()


def test_the_commit_entry_drops_the_streams_that_a_source_retires(start_job):
    for _ in range(20):  # each run starts a stream, and a spool retires all but the last 8
        run_shell("ev-spool -R spool --put", "old\n")
    job = start_job("ev-spool -R spool | hdfs-bucket out --roll-count 1")
    for _ in range(20):
        job.read_line()

    def commit_and_count_streams():
        job.write_stdin("new\n")
        job.read_line()
        return max(Path("out/_runnel/log").iterdir()).read_text().count("\nstream ")

    wait_until(lambda: commit_and_count_streams() <= 9)
    assert read_buckets()["."].count(b"old") == 20
