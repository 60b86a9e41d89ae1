"""Builds the container image from a clone of HEAD, and runs the compose file's pipelines in it.

The Dockerfile builds the .deb in a clean Debian, and installs it in another. So this also tests
the package, and the list of packages that a build needs. Buildah runs the commands in a chroot.
The base image is bootstrapped from Debian's packages, so no registry is needed. It sets
$CMAKE_BUILD_TYPE, because a build without optimization is faster.
"""

import json
import shlex
import subprocess
from pathlib import Path

import pytest

from harness import REPOSITORY, read_buckets, read_ports, run_shell, send_tcp, wait_until
from manifests import localize_pipeline, read_compose_pipeline


@pytest.fixture(scope="module")
def buildah(tmp_path_factory):
    """Builds the image "runnel", and returns the buildah command whose storage has it."""
    directory = tmp_path_factory.mktemp("image")
    command = f"buildah --storage-driver vfs --root {directory}/storage --runroot {directory}/run"
    script = f"""
        git clone --quiet file://{REPOSITORY} clone
        mmdebstrap --quiet --variant minbase bookworm base.tar
        {command} add $({command} from --name base scratch) base.tar /
        {command} config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin base
        {command} config --env CMAKE_BUILD_TYPE=None base
        {command} commit --rm base docker.io/library/debian:12-slim
        {command} build --isolation chroot --pull-never -t runnel \\
            -f clone/examples/container/Dockerfile clone
    """
    subprocess.run(["bash", "-ec", script], cwd=directory, check=True)
    yield command
    run_shell(f"{command} rm --all && {command} rmi --all --force")


def build_run_command(buildah, pipeline, volume, broker):
    """Like `docker run`: with the image's user, directory and entry point."""
    image = json.loads(run_shell(f"{buildah} inspect --type image runnel").stdout)
    config = image["OCIv1"]["config"]
    Path(volume).mkdir()
    run_shell(f"chown {config['User']} {volume}")
    container = run_shell(f"{buildah} from --pull-never runnel").stdout.decode().strip()
    return (
        f"exec {buildah} run --isolation chroot --env RUNNEL_BROKERS={broker}"
        f" --volume {Path(volume).resolve()}:{config['WorkingDir']} {container}"
        f" {shlex.join([*config['Entrypoint'], pipeline])}"
    )


def test_the_image_ships_an_event_through_kafka_into_the_bucket_of_its_day(
    buildah, kafka, start_job
):
    topic = kafka.auto_create_topic()
    ingest = localize_pipeline(read_compose_pipeline("runnel"), topic)
    ingest = ingest.replace("172.28.52.10", "127.0.0.1 --count 1")
    job = start_job(build_run_command(buildah, ingest, "state", kafka.address))
    event = b'{"ts":"2026-06-14T23:59:59Z"}\n'
    wait_until(lambda: Path("state/port").exists() or job.process.poll() is not None, "the port")
    assert job.process.poll() is None, job.stderr
    send_tcp(read_ports("state/port")[0], b"PROXY TCP4 192.0.2.10 127.0.0.1 40000 5140\r\n" + event)
    job.run_to_completion()

    lake = localize_pipeline(read_compose_pipeline("lake"), topic).replace(" -G ", " -e -G ")
    lake = lake.replace("%F", "%F/%{origin}") + " --tz Asia/Shanghai"
    run_shell(build_run_command(buildah, lake, "lake", kafka.address))
    assert read_buckets("lake/buckets") == {"2026-06-15/192.0.2.10": event}
    assert Path("lake/buckets").stat().st_uid == 10001
