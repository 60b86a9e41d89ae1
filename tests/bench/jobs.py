"""The benchmark jobs. A new job needs an entry here, and peers/DAEMON/CONFIG.conf per daemon."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import events
from dataset import Buckets
from sender import Transport


@dataclass(frozen=True)
class Job:
    """One workload. Each @NAME@ in a pipeline is replaced with a setting for each run."""

    summary: str
    config: str  # The stem of the daemons' config files.
    format_line: events.LineFormatter
    sink: Buckets | Literal["file", "lines", "kafka"]
    pipelines: dict[str, str]  # Runnel's pipelines, by row label.
    # A baseline that copies the same bytes from a file through the same number of stages.
    floor: str = ""
    transport: Transport | None = "tcp"  # With None, the input is stdin or a topic.
    peer_pipelines: dict[str, str] = field(
        default_factory=dict
    )  # Pipelines to compare with instead of the daemons.
    has_flume: bool = False
    client_count: int = 0  # If positive, each client sends one line at a time.

    @property
    def buckets(self) -> Buckets | None:
        return self.sink if isinstance(self.sink, Buckets) else None

    @property
    def reads_kafka(self) -> bool:
        return self.sink == "lines" and self.transport is None

    @property
    def reads_logs(self) -> bool:
        return self.transport in ("file", "cri")


def build_copy_stages(count: int) -> str:
    """Returns `count` copy stages.

    It uses dd because cat calls copy_file_range, which moves no bytes through user space.
    """
    return " | ".join(["dd bs=128K status=none"] * count)


def build_kcat_pipelines(mode: str) -> dict[str, str]:
    """Returns kcat commands by row label.

    With its default queue, kcat pauses for a second whenever it is ahead of its reader.
    """
    default_command = f"kcat -q -F /dev/null -b @BROKER@ -C -t @TOPIC@ -o beginning -e {mode}"
    jemalloc = f"env LD_PRELOAD=libjemalloc.so.2 {default_command}"
    queue = "-X queued.min.messages=1000000 -X queued.max.messages.kbytes=262144"
    return {
        f"kcat {mode}": default_command,
        f"kcat {mode}, jemalloc": jemalloc,
        f"kcat {mode}, and a long queue": f"{jemalloc} {queue}",
    }


COUNT_FLAGS = "--port-file @PORT_FILE@ --count @COUNT@"
LISTEN = f"pp-listen 0 {COUNT_FLAGS}"
KAFKA_PUT = "kafka-put -b @BROKER@ -t @TOPIC@"
KAFKA_GET = "kafka-get -b @BROKER@ -t @TOPIC@ -e"
MAWK = f"mawk -v out=@OUT@ -f {shlex.quote(str(Path(__file__).resolve().parent))}/peers"
BARE_KAFKA_ARGUMENTS = "@BROKER@ @TOPIC@ @PARTITIONS@"
TEN_MINUTES = Buckets("%Y-%m-%dT%H%M", 600)
ONE_DIRECTORY = Buckets(".", 86_400)
TAIL = "dir-tail @IN@/*.log --positions @STATE@/positions"
BY_PATTERN = "--format 'yyyy/MM/dd HH:mm:ss' | hdfs-bucket @OUT@/%Y-%m-%dT%H%M --round 10m"

JOBS = {
    "w1": Job(
        "syslog over TCP, parsed, to a JSON-lines file",
        "w1",
        events.format_syslog_line,
        "file",
        {"runnel": f"{LISTEN} --syslog --proxy 127.0.0.0/8 | tag-origin"},
        build_copy_stages(2),
    ),
    "w1-udp": Job(
        "the same over UDP, as fast as one process can send",
        "w1",
        events.format_syslog_line,
        "file",
        {"runnel": f"pp-listen udp:0 {COUNT_FLAGS} --syslog | tag-origin"},
        build_copy_stages(2),
        "udp",
    ),
    "w1-tls": Job(
        "the same over TLS",
        "w1",
        events.format_syslog_line,
        "file",
        {
            "runnel": f"pp-listen tls:0 {COUNT_FLAGS} --syslog --cert @CERT@ --key @KEY@"
            " | tag-origin"
        },
        build_copy_stages(2),
        "tls",
    ),
    "w2": Job(
        "JSON over TCP into daily directories",
        "w2",
        events.format_json_line,
        Buckets("%Y-%m-%d", 86_400),
        {"runnel": f"{LISTEN} | tag-origin | ts-extract --json ts | hdfs-bucket @OUT@/%Y-%m-%d"},
        build_copy_stages(4),
        has_flume=True,
    ),
    "w3": Job(
        "text over TCP, time by pattern, into ten-minute directories",
        "w3",
        events.format_text_line,
        TEN_MINUTES,
        {"runnel": f"{LISTEN} | ts-extract {BY_PATTERN}"},
        build_copy_stages(3),
        has_flume=True,
    ),
    "w3-file": Job(
        "the same from a file",
        "",
        events.format_text_line,
        TEN_MINUTES,
        {"runnel": f"ts-extract -R {BY_PATTERN}"},
        build_copy_stages(2),
        None,
        {"mawk": f"{MAWK}/w3.awk", "mawk, text only": f"{MAWK}/w3-text.awk"},
    ),
    "tail": Job(
        "one large file into one directory, with positions",
        "tail",
        events.format_text_line,
        ONE_DIRECTORY,
        {"runnel": f"{TAIL} --once | hdfs-bucket @OUT@"},
        build_copy_stages(2),
        "file",
    ),
    "w4": Job(
        "syslog over TCP to Kafka, with the client's address",
        "w4",
        events.format_syslog_line,
        "kafka",
        {
            "runnel": f"{LISTEN} | tag-origin | {KAFKA_PUT} --headers origin",
            "runnel, all headers": f"{LISTEN} | tag-origin | {KAFKA_PUT}",
        },
        f"{build_copy_stages(2)} | bare-kafka put {BARE_KAFKA_ARGUMENTS}",
        has_flume=True,
    ),
    "consume": Job(
        "w4's topic into a file of lines",
        "",
        events.format_syslog_line,
        "lines",
        {"runnel": f"{KAFKA_GET} -r"},
        f"bare-kafka get {BARE_KAFKA_ARGUMENTS}",
        None,
        build_kcat_pipelines("-C"),
    ),
    "consume-json": Job(
        "w4's topic into a file of JSON, with headers",
        "",
        events.format_syslog_line,
        "lines",
        {"runnel": KAFKA_GET},
        f"bare-kafka get {BARE_KAFKA_ARGUMENTS}",
        None,
        build_kcat_pipelines("-J"),
    ),
}


def expand_template(template: str, settings: dict[str, str]) -> str:
    for name, value in settings.items():
        template = template.replace(f"@{name}@", value)
    return template
