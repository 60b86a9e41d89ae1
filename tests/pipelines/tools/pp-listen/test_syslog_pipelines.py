"""What the stages after `pp-listen --syslog` make of its records."""

from pathlib import Path

import pytest

from harness import parse_records, read_ports, send_tcp

PREFIX = "<14>1 2026-06-15T08:00:00Z web1 app - - "
FORTINET = '<189>date=2026-06-24 time=13:16:08 devname="fw1" eventtime=1782263768'


def run_pipeline(start_job, lines, next_stage):
    count = sum(map(bool, lines))
    job = start_job(f"pp-listen 0 --port-file port --syslog --count {count} | {next_stage}")
    send_tcp(read_ports()[0], "\n".join(lines).encode())
    return parse_records(job.run_to_completion().stdout)


@pytest.mark.parametrize(
    "line, timestamp, trust",
    [
        (PREFIX + "- Accepted key", "1781510400000", "offset"),
        (PREFIX + "- 2026-06-15 01:00:00,045 INFO paid", "1781510400000", "offset"),
        (PREFIX + "- 1234567890 bytes sent", "1781510400000", "offset"),
        (PREFIX + "- 1781510390 paid", "1781510390000", "offset"),
        (PREFIX + "- 1234567890.123 5 192.0.2.1 TCP_MISS/200", "1234567890123", "offset"),
        ("<14>Jun 15 2026 08:00:00 web1 up", "1781510400000", "year"),
        (FORTINET, "1782263768000", None),
    ],
)
def test_the_most_trusted_time_is_kept(start_job, line, timestamp, trust):
    (record,) = run_pipeline(start_job, [line], "ts-extract")
    assert "error" not in record
    assert record["headers"]["timestamp"] == timestamp
    assert record["headers"].get("time_trust") == trust


def test_structured_data_reaches_a_text_file_once(start_job):
    rows = ['[a@1 k="v"]', '[a@1 k="v"] text']
    lines = [PREFIX + row for row in rows + ['[timeQuality tzKnown="1"] {}']]
    run_pipeline(start_job, lines, "hdfs-bucket out > paths")
    path = Path(Path("paths").read_text().strip())
    assert path.read_text().splitlines() == rows + ["{}"]


def test_blank_and_continuation_lines_are_joined(start_job):
    lines = [PREFIX + "- failed", "", "\tat A.a(A.java:1)"]
    (record,) = run_pipeline(start_job, lines, "ev-cat --multiline '^failed'")
    assert record["body"] == "failed\n\n\tat A.a(A.java:1)" and "error" not in record
