"""Senders' text in directory names, and on a terminal."""

import os
import pty

import pytest

from harness import format_record, read_buckets, run_shell

# The escapes are those of FileUtils.escapePathName in Hive.
PARTITIONS = {
    "a=b": "k=a%3Db",
    "2001:db8::1": "k=2001%3Adb8%3A%3A1",
    "my app": "k=my app",
    "": "k=__HIVE_DEFAULT_PARTITION__",
    "../_x": "k=..%2F_x",
    "100%41+a;b&c~,(错)": "k=100%2541+a;b&c~,(错)",
    "\"#'*?\\{[]^}\n\x7f": "k=%22%23%27%2A%3F%5C%7B%5B%5D%5E}%0A%7F",
    "a\u202eb": "k=a%E2%80%AEb",
}


@pytest.mark.parametrize(
    "storage", ["local", pytest.param("hdfs", marks=pytest.mark.long_running)]
)
def test_a_partition_value_is_escaped_as_hive_does(request, storage):
    hdfs = request.getfixturevalue("hdfs") if storage == "hdfs" else None
    root = hdfs.build_url("/partitions") if hdfs else "out"
    records = "".join(format_record(name, k=value) for value, name in PARTITIONS.items())
    run_shell(f"hdfs-bucket '{root}/t/k=%{{k}}'", records)
    if hdfs:
        listing = hdfs.run_fs_shell("-ls", "-C", "/partitions/t/*/part*").decode().splitlines()
        assert sorted(path.split("/")[-2] for path in listing) == sorted(PARTITIONS.values())
    else:
        assert read_buckets("out/t") == {name: f"{name}\n".encode() for name in PARTITIONS.values()}


def test_only_the_value_of_a_partition_directory_uses_those_escapes():
    record = format_record("x", a="a:b\u2028", e="")
    result = run_shell("hdfs-bucket 'out/%{a}/k=%{e}-%{a}' --prefix 'p=%{a}'", record)
    assert b"/k=__HIVE_" in run_shell("hdfs-bucket 'out/k=%{e}%{e:-}'", record).stdout
    assert result.stdout.startswith(b"out/a~3Ab~E2~80~A8/k=-a%3Ab%E2%80%A8/p=a~3Ab~E2~80~A8")


def test_separators_and_direction_overrides_are_escaped_on_a_terminal():
    controller, terminal = pty.openpty()
    run_shell(f"ev-cat > {os.ttyname(terminal)}", format_record("\u2028错", k="a\u202e\u2066b"))
    text = os.read(controller, 4096).decode()
    for descriptor in controller, terminal:
        os.close(descriptor)
    assert r"\u2028错" in text and r"a\u202e\u2066b" in text
