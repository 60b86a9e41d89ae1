"""Reads the containers of the compose file and the Kubernetes manifests in examples/."""

import re

import yaml

from harness import REPOSITORY

EXAMPLES = REPOSITORY / "examples"


def read_compose_pipeline(service):
    services = yaml.safe_load((EXAMPLES / "container/compose.yaml").read_text())["services"]
    (pipeline,) = services[service]["command"]
    return pipeline


def read_kubernetes_container(name):
    workload = next(yaml.safe_load_all((EXAMPLES / f"kubernetes/{name}.yaml").read_text()))
    (container,) = workload["spec"]["template"]["spec"]["containers"]
    return container


def localize_pipeline(pipeline, topic):
    """Replaces the topic and the group, and makes pp-listen write a free port to the file port."""
    pipeline = re.sub(r"(-t|-G) \w+", rf"\1 {topic}", pipeline)
    return pipeline.replace("0.0.0.0:5240", "0 --port-file port")
