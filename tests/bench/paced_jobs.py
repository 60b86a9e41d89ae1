"""The jobs in which many clients each send one line at a time."""

from dataclasses import replace

import events
from jobs import JOBS, KAFKA_PUT, ONE_DIRECTORY, TAIL, Job


def build_syslog_job(summary: str, bulk_job_name: str, address: str) -> Job:
    pipeline = f"pp-listen {address} --port-file @PORT_FILE@ --syslog @LINGER@ | tag-origin"
    return replace(
        JOBS[bulk_job_name],
        summary=summary,
        pipelines={
            "runnel": pipeline.replace("@LINGER@", ""),
            "runnel, --linger 0": pipeline.replace("@LINGER@", "--linger 0"),
        },
        client_count=700,
    )


PACED_JOBS = {
    "tcp": build_syslog_job("syslog from 700 TCP clients to a JSON-lines file", "w1", "0"),
    "udp": build_syslog_job("the same over UDP", "w1-udp", "udp:0"),
    "tls": build_syslog_job("the same over TLS", "w1-tls", "tls:0 --cert @CERT@ --key @KEY@"),
    "spool": Job(
        "syslog from 700 TCP clients, through a disk queue to Kafka",
        "spool",
        events.format_syslog_line,
        "kafka",
        {
            "runnel": "pp-listen 0 --port-file @PORT_FILE@ | tag-origin | ev-spool @STATE@/spool"
            f" | {KAFKA_PUT} --headers origin"
        },
        client_count=700,
    ),
    "files": Job(
        "1,000 growing files into one directory",
        "tail",
        events.format_text_line,
        ONE_DIRECTORY,
        {"runnel": f"{TAIL} | hdfs-bucket @OUT@"},
        transport="file",
        client_count=1000,
    ),
    "containers": Job(
        "100 growing CRI files of JSON into one file, with their path, time and stream",
        "containers",
        events.format_json_line,
        "lines",
        {"runnel": f"{TAIL} --container | ev-cat --ack"},
        transport="cri",
        client_count=100,
    ),
}
