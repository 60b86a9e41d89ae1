"""Debian's Prometheus and promtool, and a parser for the samples that tests compare."""

import functools
import re
import urllib.error
import urllib.request

from harness import TIMEOUT_SECONDS, run_shell, wait_until
from network import unpack_debian_program


@functools.cache
def find_program(name):
    return unpack_debian_program("prometheus", name)


def check_metrics(text):
    """Asserts that promtool accepts `text`, and that no series is repeated."""
    run_shell(f"{find_program('promtool')} check metrics", text)
    series = [line.rpartition(" ")[0] for line in text.split("\n") if line.startswith("runnel_")]
    assert len(series) == len(set(series))


def parse_series(text, name, *label_names):
    """Returns the values of the metric `name`, keyed by the escaped values of the labels."""
    values = {}
    for labels, value in re.findall(rf"^runnel_{name}{{(.*)}} (\S+)$", text, re.MULTILINE):
        labels = dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels))
        values[tuple(labels.get(label_name) for label_name in label_names)] = float(value)
    return values


def fetch_url(url):
    """Returns the status and the body."""
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def start_exporter(start_job, pipeline_job):
    """Starts ev-ps --listen for one job, and returns its address."""
    job = start_job(f"ev-ps --listen 0 {pipeline_job.process.pid}")
    return wait_until(lambda: re.search(r"listening on (\S+)\n", job.stderr))[1]
