"""The alert rules of examples/prometheus, in Debian's Prometheus."""

import contextlib
import json
import re
import time
from pathlib import Path

import pytest
import yaml

from harness import REPOSITORY, connect_tcp, read_ports, run_shell, wait_until
from network import find_free_ports, start_nginx, wait_for_port
from prometheus import check_metrics, fetch_url, find_program, start_exporter

RULES = REPOSITORY / "examples/prometheus/alerts.yaml"
SENDER_COUNT = 50
BAD_SENDER, SILENT_SENDER, FLOODING_SENDER = 7, 19, 33


def start_prometheus(start_job, target, port):
    """Only the durations of the rules are changed, from minutes to seconds."""
    rules = re.sub(r"(\d+)m\b", r"\1s", RULES.read_text()).replace("> 600", "> 10")
    Path("alerts.yaml").write_text(rules)
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": ["alerts.yaml"],
        "scrape_configs": [{"job_name": "runnel", "static_configs": [{"targets": [target]}]}],
    }
    Path("prometheus.yml").write_text(yaml.safe_dump(config))
    job = start_job(
        f"{find_program('prometheus')} --web.listen-address 127.0.0.1:{port}"
        " --config.file prometheus.yml --storage.tsdb.path samples"
    )
    wait_for_port(job, port)


@pytest.mark.long_running
def test_three_alerts_name_the_owners_of_a_bad_a_silent_and_a_flooding_sender(start_job):
    numbers = range(1, SENDER_COUNT + 1)
    rows = "".join(f"127.0.1.{number},app-{number},team-{number}\n" for number in numbers)
    Path("owners.csv").write_text("cidr,app,owner\n" + rows)
    job = start_job(
        "pp-listen 0 --port-file port --proxy 127.0.0.1 | tag-origin --map owners.csv"
        " | ev-check --json | ev-stats --expect owners.csv | hdfs-bucket out"
    )
    proxy_port, prometheus_port = find_free_ports(2)
    server = f"listen 127.0.0.1:{proxy_port}; proxy_pass 127.0.0.1:{read_ports()[0]};"
    start_nginx(start_job, f"stream {{ server {{ {server} proxy_protocol on; }} }}", proxy_port)
    exporter = start_exporter(start_job, job)
    start_prometheus(start_job, exporter, prometheus_port)
    clients = {number: connect_tcp(proxy_port, f"127.0.1.{number}") for number in numbers}
    clients.pop(SILENT_SENDER).sendall(b"{}\n")

    def list_alerts_under_load():
        for number, client in clients.items():
            line = b"not JSON\n" if number == BAD_SENDER else b"{}\n"
            client.sendall(line * (2000 if number == FLOODING_SENDER else 1))
        time.sleep(0.2)
        with contextlib.suppress(json.JSONDecodeError):  # Prometheus is starting.
            response = json.loads(fetch_url(f"http://127.0.0.1:{prometheus_port}/api/v1/alerts")[1])
            alerts = [alert for alert in response["data"]["alerts"] if alert["state"] == "firing"]
            return alerts if len(alerts) >= 3 else None

    alerts = wait_until(list_alerts_under_load, "three alerts")
    assert sorted((alert["labels"]["alertname"], alert["labels"]["owner"]) for alert in alerts) == [
        ("RunnelSenderBad", f"team-{BAD_SENDER}"),
        ("RunnelSenderFlooding", f"team-{FLOODING_SENDER}"),
        ("RunnelSenderSilent", f"team-{SILENT_SENDER}"),
    ]
    assert all(alert["labels"]["owner"] in alert["annotations"]["summary"] for alert in alerts)
    check_metrics(fetch_url(f"http://{exporter}/metrics")[1])


def test_each_pipeline_alert_fires_only_for_its_condition():
    """The values are one for each minute, and the alerts are compared at minute 40."""
    cases = [
        ("data_loss_total", "0x35 3x5", "RunnelDataLoss"),
        ("data_loss_total", "_x35 3x5", "RunnelDataLoss"),
        ("data_loss_total", "3x40", None),
        ("stalled_seconds", "0x35 60+60x5", "RunnelStalled"),
        ("stalled_seconds", "0x39 20", None),
        ("stage_up", "1x35 0x5", "RunnelStalled"),
        ("spool_bytes", "0+100000000x40", "RunnelSpoolFilling"),
        ("spool_bytes", "9000000000-100000000x40", None),
        ("blocked_directories", "1x40", "RunnelWatermarkStuck"),
        ("blocked_directories", "0x35 1x5", None),
        ('stage_up{pipeline="runnel-listen@a"}', "1x30 stale", "RunnelDown"),
        ('stage_up{pipeline="4711"}', "1x30 stale", None),
        ("data_loss_total", "3x24 stale 3x14", None),
        ("pipelines", "1x35 0x5", "RunnelDown"),
    ]
    tests = [
        {
            "interval": "1m",
            "input_series": [{"series": f"runnel_{name}", "values": values}],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": "40m",
                    "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}]
                    if alert
                    else [],
                }
            ],
        }
        for name, values, alert in cases
    ]
    Path("tests.yaml").write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": tests}))
    promtool = find_program("promtool")
    run_shell(f"{promtool} check rules {RULES} >&2 && {promtool} test rules tests.yaml >&2")


def test_the_manual_has_a_section_for_each_alert():
    sections = re.findall(r"^## (.*)", (REPOSITORY / "man/runnel-on-call.7.md").read_text(), re.M)
    assert sections == re.findall(r"alert: (\w+)", RULES.read_text())
