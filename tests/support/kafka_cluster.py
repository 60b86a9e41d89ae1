"""A real Kafka cluster of three brokers, for tests of replication and of broker failures.

Broker 1 is also the only controller and holds the internal topics, so tests fail brokers 2 and 3.
"""

import json
from concurrent.futures import ThreadPoolExecutor

from harness import run_shell, wait_until
from network import find_free_ports
from real_services import Kafka, make_unique_name, run_services_script

BROKER_IDS = 1, 2, 3
COMMON_PROPERTIES = [
    "auto.create.topics.enable=false",
    # The controller fences a killed or paused broker after the session timeout.
    "broker.heartbeat.interval.ms=500",
    "broker.session.timeout.ms=6000",
    # A leader changes only when a test causes it.
    "auto.leader.rebalance.enable=false",
    "replica.fetch.backoff.ms=100",
    "num.io.threads=2",
    "num.network.threads=1",
]


class KafkaCluster(Kafka):
    """`address` and the inherited methods use broker 1, which serves as the bootstrap server."""

    def __init__(self, directory):
        self.name, self.directory = "kafka", directory / "1"
        self._controller_port, *ports = find_free_ports(1 + len(BROKER_IDS))
        self.addresses = {node: f"127.0.0.1:{port}" for node, port in zip(BROKER_IDS, ports)}
        self.address = self.addresses[1]
        self._stopped_ids, self._paused_ids = set(BROKER_IDS), set()
        try:
            self.restore_brokers()
            self.create_replicated_topic([1], name="__consumer_offsets", cleanup_policy="compact")
        except BaseException:
            self.stop_service()
            raise

    def _get_directory(self, broker_id):
        return self.directory.with_name(str(broker_id))

    def _build_properties(self, broker_id):
        listeners = f"PLAINTEXT://{self.addresses[broker_id]}"
        controller = f"127.0.0.1:{self._controller_port}"
        return [
            f"node.id={broker_id}",
            "process.roles=" + ("broker,controller" if broker_id == 1 else "broker"),
            f"listeners={listeners}" + (f",CONTROLLER://{controller}" if broker_id == 1 else ""),
            f"controller.quorum.voters=1@{controller}",
            *COMMON_PROPERTIES,
        ]

    def _send_signal(self, broker_id, signal_name):
        run_services_script("signal", "kafka", self._get_directory(broker_id), signal_name)

    def start_broker(self, broker_id):
        """Starts a stopped or killed broker, with its previous port and data."""
        run_services_script(
            "start",
            "kafka",
            self._get_directory(broker_id),
            *self._build_properties(broker_id),
            variables={"RUNNEL_JVM_HEAP": "256m"},
        )
        self._stopped_ids.discard(broker_id)

    def stop_broker(self, broker_id):
        """Performs a controlled shutdown, which removes the broker from every ISR at once."""
        self._stopped_ids.add(broker_id)
        self._paused_ids.discard(broker_id)
        run_services_script("stop", self._get_directory(broker_id))

    def kill_broker(self, broker_id):
        self._stopped_ids.add(broker_id)
        self._paused_ids.discard(broker_id)
        self._send_signal(broker_id, "KILL")

    def pause_broker(self, broker_id):
        """Sends SIGSTOP, so the broker's connections stay open but get no responses."""
        self._paused_ids.add(broker_id)
        self._send_signal(broker_id, "STOP")

    def resume_broker(self, broker_id):
        self._send_signal(broker_id, "CONT")
        self._paused_ids.discard(broker_id)

    def restore_brokers(self):
        """Resumes or starts every broker that is not running, and waits until all are unfenced."""
        for broker_id in sorted(self._paused_ids):
            self.resume_broker(broker_id)
        with ThreadPoolExecutor(len(BROKER_IDS)) as executor:
            list(executor.map(self.start_broker, sorted(self._stopped_ids)))
        wait_until(lambda: len(self._fetch_metadata()["brokers"]) == len(BROKER_IDS), "3 brokers")

    def stop_service(self):
        for broker_id in BROKER_IDS:
            self.kill_broker(broker_id)

    def _fetch_metadata(self):
        return json.loads(run_shell(f"kcat -L -J -m 60 -b {self.address}").stdout)

    def get_partition_state(self, topic, partition=0):
        """Returns the leader's id, or -1, and the set of in-sync replicas; None if unknown."""
        for entry in self._fetch_metadata()["topics"]:
            for state in entry["partitions"] if entry["topic"] == topic else []:
                if state["partition"] == partition:
                    return state["leader"], {replica["id"] for replica in state["isrs"]}
        return None

    def wait_for_leader(self, topic, broker_id, partition=0):
        """Waits until `broker_id` leads the partition, or with -1 until it has no leader."""
        wait_until(
            lambda: (self.get_partition_state(topic, partition) or [None])[0] == broker_id,
            f"leader {broker_id} of {topic} partition {partition}",
        )

    def wait_for_isr(self, topic, broker_ids, partition=0):
        wait_until(
            lambda: self.get_partition_state(topic, partition)[1] == set(broker_ids),
            f"in-sync replicas {broker_ids} of {topic} partition {partition}",
        )

    def create_replicated_topic(self, *assignment, name=None, **settings):
        """Creates a topic with one partition per list of broker ids, and returns its name.

        The first id of a list is the leader. In `settings` keys, underscores become dots.
        """
        topic = name or make_unique_name()
        self.run_tool(
            "TopicCommand",
            "--create",
            f"--topic={topic}",
            "--replica-assignment=" + ",".join(":".join(map(str, ids)) for ids in assignment),
            *(f"--config={key.replace('_', '.')}={value}" for key, value in settings.items()),
        )
        for partition, replicas in enumerate(assignment):
            self.wait_for_leader(topic, replicas[0], partition)
        return topic

    def elect_unclean_leader(self, topic, broker_id, partition=0):
        """Elects the running, out-of-sync replica `broker_id` once the old leader is fenced."""
        self.wait_for_leader(topic, -1, partition)
        self.run_tool(
            "LeaderElectionCommand",
            "--election-type=unclean",
            f"--topic={topic}",
            f"--partition={partition}",
        )
        self.wait_for_leader(topic, broker_id, partition)
