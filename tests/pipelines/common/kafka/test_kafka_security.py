"""kafka-put and kafka-get with TLS, SASL, permissions and quotas, on a real broker."""

import pytest

from harness import format_record, parse_bodies, read_ports, run_shell, send_tcp, wait_until
from kafka_helpers import REJECTS_FILE, read_topic
from kafka_proxy import run_kafka_proxy
from secured_kafka import PASSWORD, start_secure_broker, write_client_properties


@pytest.fixture(scope="module")
def secure_broker(tmp_path_factory):
    with start_secure_broker(tmp_path_factory.mktemp("secured")) as kafka:
        yield kafka


def check_round_trip(kafka, flags):
    flags += f" -t {kafka.create_topic()}"
    result = run_shell(
        f"kafka-put -R {flags} && kafka-get {flags} -G group -e | ev-cat --ack -r", "guarded\n"
    )
    assert result.stdout == b"guarded\n" and PASSWORD not in result.stderr


@pytest.mark.parametrize("protocol", ["SSL", "SASL_SSL"])
def test_records_round_trip_over_tls_and_sasl(secure_broker, protocol):
    check_round_trip(secure_broker, write_client_properties(secure_broker, protocol))


def test_scram_works_or_reports_the_librdkafka_version(secure_broker):
    flags = write_client_properties(secure_broker, "SASL_SSL", sasl_mechanism="SCRAM-SHA-512")
    version = run_shell("kafka-get --version").stdout.decode().split("librdkafka ")[1].split()[0]
    if tuple(map(int, version.split("."))) >= (2, 6, 1):
        check_round_trip(secure_broker, flags)
    else:
        stderr = run_shell(f"kafka-get {flags} -t {secure_broker.topic}", status=1).stderr
        assert f"librdkafka {version} cannot use SCRAM with Kafka 4" in stderr


@pytest.mark.parametrize("tool", ["kafka-put -R", "kafka-get"])
@pytest.mark.parametrize(
    "protocol, overrides, message",
    [
        ("SASL_SSL", {"sasl_password": "wr0ng-one"}, "authentication with Kafka failed"),
        ("SASL_SSL", {"sasl_mechanism": "SCRAM-SHA-256"}, "PLAIN"),
        ("SSL", {"ssl_ca_location": None}, "ssl.ca.location"),
        (
            "SSL",
            {"ssl_certificate_location": None, "ssl_key_location": None},
            "ssl.certificate.location",
        ),
    ],
)
def test_an_authentication_failure_exits_and_names_its_cause(
    secure_broker, tool, protocol, overrides, message
):
    stderr = run_shell(
        f"{tool} {write_client_properties(secure_broker, protocol, **overrides)}"
        f" -t {secure_broker.topic}",
        "x\n",
        status=1,
    ).stderr
    assert message in stderr.splitlines()[-1] and "wr0ng" not in stderr and PASSWORD not in stderr


def test_plaintext_to_a_tls_port_suggests_security_protocol(secure_broker, start_job):
    start_job(f"kafka-get -b localhost:{secure_broker.ports['SSL']} -t x").wait_for_message(
        "security.protocol"
    )


@pytest.mark.parametrize("protocol", ["SSL", "SASL_PLAINTEXT"])
def test_a_secure_protocol_to_a_plaintext_port_suggests_security_protocol(
    secure_broker, start_job, protocol
):
    flags = write_client_properties(
        secure_broker,
        "SASL_SSL",
        bootstrap_servers=secure_broker.address,
        security_protocol=protocol,
    )
    start_job(f"kafka-get {flags} -t x").wait_for_message("security.protocol")


def write_login(kafka, user, **overrides):
    return write_client_properties(kafka, "SASL_PLAINTEXT", sasl_username=user, **overrides)


def change_write_permission(kafka, action, user, topic, *flags):
    kafka.run_tool(
        "AclCommand",
        action,
        "--force",
        f"--allow-principal=User:{user}",
        "--operation=Write",
        f"--topic={topic}",
        *flags,
    )


@pytest.mark.parametrize(
    "flags", ["", "-X enable.idempotence=false"], ids=["idempotent", "not idempotent"]
)
def test_a_missing_permission_names_the_fix_and_loses_nothing(secure_broker, flags):
    flags += f" {write_login(secure_broker, 'nobody')} -t {secure_broker.topic}"
    stderr = run_shell(f"kafka-put -R {flags}", "a\nb\n", status=1).stderr
    assert "authoriz" in stderr and "WRITE on the topic" in stderr.splitlines()[-1]
    assert parse_bodies(REJECTS_FILE.read_bytes()) == [b"a", b"b"]
    assert "authorization failed" in run_shell(f"kafka-get {flags} -e", status=1).stderr


def start_spooled_pipeline(start_job, flags):
    return start_job(f"pp-listen 0 --port-file port | ev-spool spool | kafka-put {flags}")


@pytest.mark.long_running
def test_a_refused_login_behind_a_spool_is_retried_with_the_corrected_password(
    secure_broker, start_job
):
    topic = secure_broker.auto_create_topic()
    flags = write_login(secure_broker, "etl", sasl_password="wr0ng-one")
    job = start_spooled_pipeline(start_job, f"{flags} -t {topic}")
    (port,) = read_ports()
    job.wait_for_message("authentication with Kafka failed")
    send_tcp(port, b"first\n")
    job.wait_for_message("waiting for Kafka to accept this client; authentication")
    send_tcp(port, b"second\n")
    write_login(secure_broker, "etl")
    # The topic has four partitions, which a consumer reads in any order.
    assert sorted(read_topic(secure_broker, topic, 2)) == [b"first", b"second"]
    job.send_signal()
    assert "wr0ng" not in job.run_to_completion().stderr and not REJECTS_FILE.exists()


@pytest.mark.long_running
def test_delivery_behind_a_spool_resumes_when_a_permission_is_granted(secure_broker, start_job):
    topic = secure_broker.auto_create_topic()
    flags = f"{write_login(secure_broker, 'granted')} -t {topic} -k key"
    job = start_spooled_pipeline(start_job, flags)
    (port,) = read_ports()
    send_tcp(port, b"before the grant\n")
    job.wait_for_message("WRITE on the topic")
    change_write_permission(secure_broker, "--add", "granted", topic)
    read_topic(secure_broker, topic, 1)

    change_write_permission(secure_broker, "--remove", "granted", topic)
    wait_until(
        lambda: b"authorization failed"
        in run_shell(f"kcat -L -F client.properties -t {topic}").stdout
    )
    send_tcp(port, b"after the revocation\n")
    job.wait_for_message(f"waiting for the topic '{topic}'; Broker: Topic authorization failed")
    change_write_permission(secure_broker, "--add", "granted", topic)
    assert read_topic(secure_broker, topic, 2) == [b"before the grant", b"after the revocation"]
    job.send_signal()
    job.run_to_completion()
    assert not REJECTS_FILE.exists()


@pytest.mark.long_running
def test_records_for_unauthorized_topics_are_quarantined_and_acknowledged(secure_broker):
    allowed, read_only = secure_broker.auto_create_topic(), secure_broker.auto_create_topic()
    change_write_permission(secure_broker, "--add", "tenant", allowed)
    secure_broker.run_tool(
        "AclCommand",
        "--add",
        "--allow-principal=User:tenant",
        "--operation=Read",
        f"--topic={read_only}",
    )
    topics = ["missing", allowed, read_only, allowed, secure_broker.topic, allowed]
    stdin = "".join(format_record(str(index), t=topic) for index, topic in enumerate(topics))
    flags = f"{write_login(secure_broker, 'tenant')} -t '%{{t}}' -k key"
    run_shell(f"ev-spool spool | kafka-put {flags}", stdin)
    run_shell(f"ev-spool spool | kafka-put {flags}")
    assert read_topic(secure_broker, allowed) == [b"1", b"3", b"5"]
    assert sorted(parse_bodies(REJECTS_FILE.read_bytes())) == [b"0", b"2", b"4"]


def test_a_wrong_sasl_mechanism_fails_before_any_input(secure_broker, start_job):
    flags = write_login(secure_broker, "etl", sasl_mechanism="SCRAM-SHA-256")
    job = start_job(f"kafka-put {flags} -t {secure_broker.topic}")
    assert job.wait_for_exit() == 1 and "check sasl.mechanism" in job.stderr


@pytest.mark.long_running
def test_a_quota_is_named_and_loses_nothing(secure_broker, start_job):
    def set_quota(*change):
        secure_broker.run_tool("ConfigCommand", "--alter", "--client=limited", *change)

    set_quota("--add-config=producer_byte_rate=10000")
    topic = secure_broker.auto_create_topic()  # the broker applies changes in order
    job = start_job(f"kafka-put -R -b {secure_broker.address} -t {topic} -X client.id=limited")
    job.write_stdin(b"x" * 130_000 + b"\n")
    job.wait_for_message("exceeds its quota")
    job.run_to_completion(b"last\n")
    assert sorted(map(len, read_topic(secure_broker, topic))) == [4, 130_000]


@pytest.mark.parametrize("api_key", [17, 36], ids=["SaslHandshake", "SaslAuthenticate"])
@pytest.mark.parametrize("command", ["kafka-put -R", "kafka-get -e"])
def test_a_connection_that_closes_during_the_login_is_retried(secure_broker, command, api_key):
    api_keys = []

    def drop_first_response(request_key, response):
        api_keys.append(request_key)
        return None if request_key == api_key and api_keys.count(api_key) == 1 else response

    with run_kafka_proxy(secure_broker.ports["SASL_PLAINTEXT"], drop_first_response) as address:
        flags = write_login(secure_broker, "etl", bootstrap_servers=address)
        run_shell(f"{command} {flags} -t {secure_broker.auto_create_topic()}", "a\n")
    assert api_keys.count(api_key) > 1 and not REJECTS_FILE.exists()
