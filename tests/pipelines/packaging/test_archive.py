"""Builds the relocatable archive, and runs it in a root with only glibc 2.17, bash and coreutils.

That glibc is CentOS 7's, from conda-forge's sysroot. The kernel is the host's.
"""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import REPOSITORY, TOOLS, run_shell
from secured_kafka import start_secure_broker, write_client_properties

WORK_DIRECTORY = Path(os.environ.get("RUNNEL_ARCHIVE_DIRECTORY", REPOSITORY / "build/archive"))
INSTALL_DIRECTORY = "home/any name/runnel"
SHELL_PREFIX = "/shell"  # The dynamic linker does not search the libraries of bash.


def run_slow_command(command):
    return subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE).stdout.decode()


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    archive = run_slow_command(f"{REPOSITORY}/cmake/archive.sh {WORK_DIRECTORY}").strip()
    root = tmp_path_factory.mktemp("root")
    for directory in "dev", "proc", "tmp", "etc", "usr", INSTALL_DIRECTORY:
        (root / directory).mkdir(parents=True)
    (sysroot,) = WORK_DIRECTORY.glob("toolchain/*/sysroot")
    shutil.copytree(sysroot / "lib64", root / "lib64", symlinks=True)
    (root / "lib").symlink_to("lib64")
    (root / "usr/lib64").symlink_to("../lib64")
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    run_slow_command(
        f"CONDA_OVERRIDE_GLIBC=2.17 micromamba create -yq -c conda-forge -p {root}{SHELL_PREFIX}"
        f" --relocate-prefix {SHELL_PREFIX} bash coreutils"
        f" && tar -xf {archive} --strip-components 1 -C '{root}/{INSTALL_DIRECTORY}'"
    )
    return root


@pytest.fixture(scope="module")
def secure_broker(tmp_path_factory):
    with start_secure_broker(tmp_path_factory.mktemp("secured")) as kafka:
        yield kafka


def run_in_root(root, command, stdin="", status=0):
    script = (
        f"mount --rbind /dev {root}/dev && mount --rbind /proc {root}/proc && exec chroot {root}"
        f" {SHELL_PREFIX}/bin/env -i HOME=/tmp 'PATH=/{INSTALL_DIRECTORY}/bin:{SHELL_PREFIX}/bin'"
        f" bash -o pipefail -c {shlex.quote(command)}"
    )
    return run_shell(f"unshare --mount sh -c {shlex.quote(script)}", stdin, status)


def copy_client_properties(root, kafka, **overrides):
    write_client_properties(kafka, "SASL_SSL", ssl_ca_location=None, **overrides)
    shutil.copy("client.properties", root)
    return f"-F /client.properties -t {kafka.create_topic()}"


def test_no_file_needs_a_glibc_after_2_17(root):
    symbols = run_shell(
        f"find '{root}/{INSTALL_DIRECTORY}'/{{bin,lib/runnel}} -type f -exec objdump -T {{}} +"
    ).stdout.decode()
    assert max(map(int, re.findall(r"\bGLIBC_2\.(\d+)", symbols))) <= 17
    assert b"version 2.17" in run_in_root(root, "/lib64/libc.so.6").stdout


def test_no_library_or_search_path_names_the_work_directory(root):
    run_shell(f"grep -rlF {WORK_DIRECTORY} '{root}/{INSTALL_DIRECTORY}/lib'", status=1)
    headers = run_shell(f"objdump -p '{root}/{INSTALL_DIRECTORY}'/bin/*").stdout.decode()
    assert set(re.findall(r"R(?:UN)?PATH +(.*)", headers)) == {"$ORIGIN/../lib/runnel"}


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tool_starts_and_has_its_page(root, tool):
    assert run_in_root(root, f"{tool} --version").stdout.startswith(f"{tool} (Runnel)".encode())
    assert list((root / INSTALL_DIRECTORY / "share").rglob(f"{tool}.1*"))


def test_the_quickstart_runs(root):
    shutil.copy(REPOSITORY / "examples/quickstart.sh", root)
    output = run_in_root(root, f"RUNNEL_BIN='/{INSTALL_DIRECTORY}/bin' bash /quickstart.sh").stdout
    assert b"buckets/2026-06-14/" in output and b"192.0.2.10 (checkout, payments-team)" in output


def test_a_zone_comes_from_the_system(root):
    command = "ts-extract -R --tz Asia/Shanghai | ev-cat --format '%{timestamp}'"
    line = "2026-06-15 08:00:00 started\n"
    assert "tzdata" in run_in_root(root, command, line, status=2).stderr
    shutil.copytree("/usr/share/zoneinfo/Asia", root / "usr/share/zoneinfo/Asia")
    assert run_in_root(root, command, line).stdout == b"1781481600000\n"


@pytest.mark.parametrize(
    "ca_file",
    ["etc/ssl/certs/ca-certificates.crt", "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"],
    ids=["debian", "rhel"],
)
def test_scram_works_over_tls_with_the_ca_file_of_the_system(root, secure_broker, ca_file):
    flags = copy_client_properties(root, secure_broker, sasl_mechanism="SCRAM-SHA-512")
    command = f"kafka-put -R {flags} && kafka-get {flags} -G group -e | ev-cat --ack -r"
    assert "ssl.ca.location" in run_in_root(root, f"kafka-get {flags}", status=1).stderr
    (root / ca_file).parent.mkdir(parents=True)
    shutil.copy(secure_broker.directory / "broker.crt", root / ca_file)
    try:
        assert run_in_root(root, command, "logged in\n").stdout == b"logged in\n"
    finally:
        (root / ca_file).unlink()


def test_the_kerberos_plugin_of_sasl_is_loaded(root, secure_broker):
    flags = copy_client_properties(root, secure_broker, sasl_mechanism="GSSAPI")
    command = f"kafka-get {flags} -X sasl.kerberos.min.time.before.relogin=0"
    stderr = run_in_root(root, f"LD_DEBUG=libs {command}", status=1).stderr
    assert re.search(r"calling init: .*/lib/runnel/sasl2/libgssapiv2", stderr)
