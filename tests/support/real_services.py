"""Real Kafka, HDFS and Flume services, with their Java clients as reference implementations."""

import getpass
import json
import os
import subprocess
import urllib.parse
import urllib.request
import uuid

from harness import REPOSITORY, TIMEOUT_SECONDS, run_shell, wait_until

SERVICES_SCRIPT = REPOSITORY / "tests/services/services.sh"
# Captured before a test changes HOME, so that the services script finds its jars.
ENVIRONMENT = dict(os.environ)


def run_services_script(*arguments, stdin=b"", variables=None):
    result = subprocess.run(
        [SERVICES_SCRIPT, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        env=ENVIRONMENT | (variables or {}),
    )
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout


def make_unique_name():
    return f"t-{uuid.uuid4().hex[:8]}"


class Service:
    def __init__(self, name, directory, *arguments, variables=None):
        self.name, self.directory, self.arguments, self.variables = (
            name,
            directory,
            arguments,
            variables,
        )
        self.start_service()

    def start_service(self):
        output = run_services_script(
            "start", self.name, self.directory, *self.arguments, variables=self.variables
        )
        self.address = output.decode().strip()

    def stop_service(self):
        run_services_script("stop", self.directory)

    def run_java(self, *arguments, stdin=b""):
        return run_services_script("java", self.name, self.directory, *arguments, stdin=stdin)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop_service()


class Kafka(Service):
    def __init__(self, directory, *properties):
        super().__init__("kafka", directory, *properties)

    def run_tool(self, name, *arguments, stdin=b""):
        return self.run_java(
            f"org.apache.kafka.tools.{name}",
            "--bootstrap-server",
            self.address,
            *arguments,
            stdin=stdin,
        )

    def create_topic(self, partitions=1, **settings):
        """Creates a topic and returns its name. In `settings` keys, underscores become dots."""
        topic = make_unique_name()
        flags = [f"--config={name.replace('_', '.')}={value}" for name, value in settings.items()]
        self.run_tool(
            "TopicCommand", "--create", "--topic", topic, "--partitions", partitions, *flags
        )
        return topic

    def auto_create_topic(self, topic=None):
        """Creates a topic with the broker's defaults by a metadata request, which starts no JVM."""
        topic = topic or make_unique_name()
        wait_until(
            lambda: b"leader" in run_shell(f"kcat -L -b {self.address} -t {topic}").stdout, topic
        )
        return topic

    def consume_messages(self, topic, count, *printed_fields):
        """Returns `count` output lines of the Java console consumer.

        `printed_fields` ("headers", "key" or "partition") are printed before each value.
        """
        output = self.run_tool(
            "consumer.ConsoleConsumer",
            "--topic",
            topic,
            "--from-beginning",
            "--max-messages",
            count,
            "--timeout-ms",
            TIMEOUT_SECONDS * 1000,
            *(f"--formatter-property=print.{field}=true" for field in printed_fields),
        )
        return output.split(b"\n")[:-1]


class Flume(Service):
    """Runs the agent `a1` of `config`, with `variables` added to its environment."""

    def __init__(self, directory, config, variables):
        # A test agent is short-lived, so the optimising JIT compiler would only delay it.
        flags = "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8"
        super().__init__("flume", directory, config, "a1", *flags, variables=variables)

    @property
    def log(self):
        return (self.directory / "flume/agent.log").read_text(errors="replace")


class Hdfs(Service):
    def __init__(self, directory):
        super().__init__("hdfs", directory)

    def build_url(self, path):
        return f"webhdfs://{self.address}{path}"

    def run_fs_shell(self, *arguments):
        return self.run_java("org.apache.hadoop.fs.FsShell", *arguments)

    def _send_get_request(self, path, operation):
        url = (
            f"http://{self.address}/webhdfs/v1{urllib.parse.quote(path)}"
            f"?op={operation}&user.name={getpass.getuser()}"
        )
        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            return response.read()

    def read_files(self, directory):
        """Returns every file under `directory`, recursively, as {path: contents}."""
        contents = {}
        for entry in json.loads(self._send_get_request(directory, "LISTSTATUS"))["FileStatuses"][
            "FileStatus"
        ]:
            path = f"{directory}/{entry['pathSuffix']}"
            contents |= (
                {path: self._send_get_request(path, "OPEN")}
                if entry["type"] == "FILE"
                else self.read_files(path)
            )
        return contents
