"""Measure real Flume, after its JIT compiler has warmed up on the job."""

import re
import time
from dataclasses import replace
from pathlib import Path

import peer
from broker import SERVICES_SCRIPT
from daemons import CONFIG_DIRECTORY
from dataset import Dataset
from errors import capture_output
from jobs import Job, expand_template
from outputs import Output
from process import Measurement, Usage, get_cpu_seconds
from sender import send_dataset

VERSION = "Flume 1.11.0"
JVM_FLAGS = ["-Xmx1g", "-XX:+UseParallelGC", "-Duser.timezone=UTC"]
WARMUP_CLIENT_COUNT = 2  # The input of this many clients is sent twice as the warm-up.


class Agent:
    """The part of the Process interface that is available for an agent started by services.sh."""

    name = "flume"

    def __init__(self, pid: int) -> None:
        self.pid = pid

    def check_running(self) -> None:
        get_cpu_seconds(self.pid)

    def get_peak_bytes(self) -> int:
        match = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())
        return int(match[1]) * 1024 if match else 0


def write_config(job: Job, flows: dict[str, dict[str, str]], path: Path) -> None:
    parts = ["common", *(["directories"] if job.buckets else []), job.config]
    flow = "\n".join((CONFIG_DIRECTORY / "flume" / f"{part}.conf").read_text() for part in parts)
    lists = [f"a.{kind} = {' '.join(flows)}" for kind in ("sources", "channels", "sinks")]
    path.write_text(
        "\n".join(
            lists
            + [expand_template(flow, settings | {"N": name}) for name, settings in flows.items()]
        )
    )


def measure_flume(job: Job, dataset: Dataset, output: Output, directory: Path) -> Measurement:
    warmup_port, port = peer.find_free_port(), peer.find_free_port()
    warmup_settings = {"PORT": str(warmup_port), "OUT": str(directory / "warm"), "TOPIC": "warm"}
    write_config(
        job,
        {"warm": output.settings | warmup_settings, "timed": output.settings | {"PORT": str(port)}},
        directory / "agent.conf",
    )
    try:
        agent = Agent(
            int(
                capture_output(
                    SERVICES_SCRIPT,
                    "start",
                    "flume",
                    directory,
                    directory / "agent.conf",
                    "a",
                    *JVM_FLAGS,
                )
            )
        )
        peer.wait_until_ready(agent, warmup_port)
        warmup_dataset = replace(
            dataset, files=dict(list(dataset.files.items())[:WARMUP_CLIENT_COUNT])
        )
        for _ in range(2):
            send_dataset(warmup_dataset, warmup_port)
            time.sleep(1)
            peer.wait_until_ready(agent, port)
        wall, cpu = peer.measure_transfer(agent, port, job, dataset, output)
        return Measurement(wall, {agent.name: Usage(cpu, agent.get_peak_bytes())})
    finally:
        capture_output(SERVICES_SCRIPT, "stop", directory)
