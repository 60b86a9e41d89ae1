"""Fixtures for all pipeline tests."""

import ctypes
import os
import signal
import socket
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
pytest.register_assert_rewrite("harness", "real_services")

from harness import BIN_DIRECTORY, Job  # noqa: E402
from kafka_cluster import KafkaCluster  # noqa: E402
from real_services import Hdfs, Kafka  # noqa: E402
from redis_server import RedisServer  # noqa: E402

# A background job or nohup starts with these signals ignored. Bash would inherit that disposition,
# and could not trap them. An xdist worker may run this on a thread where signal.signal() fails.
for signal_number in signal.SIGINT, signal.SIGHUP:
    if signal.getsignal(signal_number) == signal.SIG_IGN:
        ctypes.CDLL(None).signal(int(signal_number), None)

os.environ["RUNNEL_BRIEF_JVM"] = "1"


def pytest_configure(config):
    config.addinivalue_line("markers", "long_running: runs only with tests/run.sh --all, as in CI")


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    """Runs each test in an empty directory, in UTC, with the built tools first on PATH."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{BIN_DIRECTORY}:{os.environ['PATH']}")
    monkeypatch.setenv("TZ", "UTC")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("no_proxy", "*")
    kafka_settings = [name for name in os.environ if name.startswith("RUNNEL_PROPERT")]
    secrets = "RUNNEL_REDIS_PASSWORD", "RUNNEL_REGISTRY_AUTH"
    for name in "STATE_DIRECTORY", "HADOOP_USER_NAME", "RUNNEL_BROKERS", *secrets, *kafka_settings:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def start_job():
    """Returns a function that starts a Job. All jobs are killed at the end of the test."""
    jobs = []

    def start_pipeline(command):
        jobs.append(Job(command))
        return jobs[-1]

    yield start_pipeline
    for job in jobs:
        job.kill_group()


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as service:
        yield service


@pytest.fixture(scope="session")
def shared_kafka_cluster(tmp_path_factory):
    with KafkaCluster(tmp_path_factory.mktemp("kafka-cluster")) as cluster:
        yield cluster


@pytest.fixture
def kafka_cluster(shared_kafka_cluster):
    """Three running brokers. Those that an earlier test stopped or paused are restored first."""
    shared_kafka_cluster.restore_brokers()
    return shared_kafka_cluster


@pytest.fixture(scope="session")
def hdfs(tmp_path_factory):
    with Hdfs(tmp_path_factory.mktemp("hdfs")) as service:
        yield service


@pytest.fixture
def redis(start_job):
    return RedisServer(start_job)


@pytest.fixture
def create_topic_flags(kafka):
    """Returns a function that creates a topic and returns the -b and -t flags for it."""
    return lambda **settings: f"-b {kafka.address} -t {kafka.create_topic(**settings)}"


@pytest.fixture
def unreachable_broker():
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield f"-b 127.0.0.1:{bound_socket.getsockname()[1]} -t events"
