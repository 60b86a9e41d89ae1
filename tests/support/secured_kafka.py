"""A real Kafka broker with TLS, SASL and an authorizer, and the properties of its clients."""

import contextlib
from pathlib import Path

from network import find_free_ports, make_rsa_certificate
from real_services import Kafka

PASSWORD = "s3cret-for-tests"
# Only etl has permissions at the start.
USERS = "etl", "nobody", "granted", "tenant"
SECURITY_PACKAGE = "org.apache.kafka.common.security"


@contextlib.contextmanager
def start_secure_broker(directory):
    for name in "broker", "client":
        make_rsa_certificate(directory, name)
    ports = dict(zip(["SSL", "SASL_SSL", "SASL_PLAINTEXT"], find_free_ports(3)))
    listeners = "".join(f",{protocol}://localhost:{port}" for protocol, port in ports.items())
    with Kafka(
        directory,
        "listeners=PLAINTEXT://127.0.0.1:@BROKER_PORT@"
        f",CONTROLLER://127.0.0.1:@CONTROLLER_PORT@{listeners}",
        "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT"
        ",SSL:SSL,SASL_SSL:SASL_SSL,SASL_PLAINTEXT:SASL_PLAINTEXT",
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users=User:ANONYMOUS;User:CN=client;User:etl",
        "listener.name.sasl_plaintext.sasl.enabled.mechanisms=PLAIN",
        "listener.name.sasl_plaintext.plain.sasl.jaas.config="
        f"{SECURITY_PACKAGE}.plain.PlainLoginModule required"
        + "".join(f' user_{user}="{PASSWORD}"' for user in USERS)
        + ";",
        "ssl.keystore.type=PEM",
        f"ssl.keystore.location={directory}/broker.pem",
        "ssl.truststore.type=PEM",
        f"ssl.truststore.location={directory}/client.crt",
        "ssl.client.auth=required",
        "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512",
        f"listener.name.sasl_ssl.plain.sasl.jaas.config={SECURITY_PACKAGE}.plain.PlainLoginModule"
        " required"
        f' user_etl="{PASSWORD}";',
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config="
        f"{SECURITY_PACKAGE}.scram.ScramLoginModule required;",
    ) as kafka:
        kafka.run_tool(
            "ConfigCommand",
            "--alter",
            "--user",
            "etl",
            "--add-config",
            f"SCRAM-SHA-512=[password={PASSWORD}]",
        )
        kafka.ports, kafka.topic = ports, kafka.create_topic()
        yield kafka


def write_client_properties(kafka, protocol, **overrides):
    """Writes client.properties, and returns the flags that load it.

    In `overrides`, underscores in a key become dots, and a value of None omits the property.
    """
    settings = {
        "bootstrap_servers": f"localhost:{kafka.ports[protocol]}",
        "security_protocol": protocol,
        "ssl_ca_location": kafka.directory / "broker.crt",
    }
    if protocol == "SSL":
        settings |= {
            "ssl_certificate_location": kafka.directory / "client.crt",
            "ssl_key_location": kafka.directory / "client.key",
        }
    else:
        settings |= {"sasl_mechanism": "PLAIN", "sasl_username": "etl", "sasl_password": PASSWORD}
    lines = (
        f"{name.replace('_', '.')}={value}\n"
        for name, value in (settings | overrides).items()
        if value
    )
    Path("client.properties").write_text("".join(lines))
    return "-F client.properties --verbose"
