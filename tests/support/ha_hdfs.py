"""An HDFS cluster with two HA NameNodes and HttpFS, optionally with Kerberos and HTTPS."""

import getpass
import json
import os
import shlex
import shutil
import subprocess
from xml.sax.saxutils import escape

from harness import TIMEOUT_SECONDS, Job, wait_until
from network import find_free_ports, make_rsa_certificate
from real_services import SERVICES_SCRIPT

USER = getpass.getuser()
REALM = "RUNNEL.TEST"
HADOOP_PACKAGE = "org.apache.hadoop"
FAILOVER_PROVIDER = f"{HADOOP_PACKAGE}.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
NODES = "one", "two"
PORT_NAMES = [f"{node}_{kind}" for node in NODES for kind in ("rpc", "http", "https")]
PORT_NAMES += ["data", "data_http", "data_https", "data_ipc", "httpfs", "kdc"]


def write_xml(path, settings):
    rows = (
        f"<property><name>{name}</name><value>{escape(str(value))}</value></property>\n"
        for name, value in settings.items()
    )
    path.write_text(f"<configuration>\n{''.join(rows)}</configuration>\n")


class HaHdfsCluster:
    """The nameservice is "prod". All daemons run as the test user, who is the superuser."""

    def __init__(self, directory, is_secure):
        self.directory, self.is_secure = directory, is_secure
        self.config_directory = directory / "hdfs/conf"
        self.ports = dict(zip(PORT_NAMES, find_free_ports(len(PORT_NAMES))))
        self.kerberos_environment = {
            "KRB5_CONFIG": f"{directory}/krb5.conf",
            "KRB5_KDC_PROFILE": f"{directory}/krb5.conf",
            "KRB5CCNAME": f"FILE:{directory}/tickets",
        }
        self.daemons = {}

    def __enter__(self):
        try:
            self._start_cluster()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for daemon in self.daemons.values():
            daemon.kill_group()

    def get_address(self, node):
        return f"localhost:{self.ports[node + ('_https' if self.is_secure else '_http')]}"

    def _wrap_command(self, command):
        settings = [f"{name}={value}" for name, value in self.kerberos_environment.items()]
        path = f"PATH={os.environ['PATH']}:/usr/sbin"
        return ["env", "-C", str(self.directory), path, *settings, *map(str, command)]

    def run_command(self, *command):
        result = subprocess.run(
            self._wrap_command(command), capture_output=True, timeout=TIMEOUT_SECONDS * 3
        )
        assert result.returncode == 0, result.stderr.decode()[-3000:]
        return result.stdout

    def _build_java_command(self, name, *arguments, options=()):
        options = [f"-Djava.security.krb5.conf={self.directory}/krb5.conf", *options]
        return [
            SERVICES_SCRIPT,
            "java",
            "hdfs",
            self.directory,
            *options,
            f"{HADOOP_PACKAGE}.{name}",
            *arguments,
        ]

    def run_tool(self, name, *arguments):
        return self.run_command(*self._build_java_command(name, *arguments))

    def run_fs_shell(self, *arguments):
        return self.run_tool("fs.FsShell", *arguments)

    def _spawn_daemon(self, name, command):
        self.daemons[name] = Job(
            f"exec {shlex.join(self._wrap_command(command))} > {self.directory}/{name}.log 2>&1"
        )

    def _build_name_node_command(self, node, *arguments):
        directory_option = f"-Ddfs.namenode.name.dir={self.directory}/{node}"
        return self._build_java_command(
            "hdfs.server.namenode.NameNode",
            f"-Ddfs.ha.namenode.id={node}",
            directory_option,
            *arguments,
        )

    def start_name_node(self, node):
        self._spawn_daemon(node, self._build_name_node_command(node))

    def transition_to_active(self, node):
        self._wait_for_name_node(
            node, lambda state: state["NumLiveDataNodes"] == 1 and state["FSState"] == "Operational"
        )
        self.run_tool("hdfs.tools.DFSHAAdmin", "-transitionToActive", "--forceactive", node)

    def transition_to_standby(self, node):
        self.run_tool("hdfs.tools.DFSHAAdmin", "-transitionToStandby", node)

    def _wait_for_name_node(self, node, condition):
        def is_ready():
            for name, daemon in self.daemons.items():
                assert daemon.process.poll() in (None, -9), (
                    self.directory / f"{name}.log"
                ).read_text()[-3000:]
            bean = "Hadoop:service=NameNode,name=FSNamesystemState"
            url = f"http{'s' * self.is_secure}://{self.get_address(node)}/jmx?qry={bean}"
            result = subprocess.run(
                self._wrap_command(
                    ["curl", "-sfk", "--noproxy", "*", "--negotiate", "-u", ":", url]
                ),
                capture_output=True,
            )
            return result.returncode == 0 and any(
                map(condition, json.loads(result.stdout)["beans"])
            )

        wait_until(is_ready, f"the NameNode {node}")

    def _start_cluster(self):
        for name in "hdfs", "datanode", "static":
            (self.config_directory / "webapps" / name).mkdir(parents=True)
        (self.directory / "edits").mkdir()
        shutil.copy(SERVICES_SCRIPT.parent / "hdfs/log4j.properties", self.config_directory)
        self._write_configuration()
        self.run_command(*self._build_name_node_command("one", "-format", "-force"))
        shutil.copytree(self.directory / "one", self.directory / "two")
        for node in NODES:
            self.start_name_node(node)
        self._spawn_daemon("data", self._build_java_command("hdfs.server.datanode.DataNode"))
        directory_options = [
            f"-Dhttpfs.{kind}.dir={self.config_directory}"
            for kind in ("home", "config", "log", "temp")
        ]
        self._spawn_daemon(
            "httpfs",
            self._build_java_command(
                "fs.http.server.HttpFSServerWebServer", options=directory_options
            ),
        )
        self.transition_to_active("one")

    def _write_configuration(self):
        ports = self.ports
        core = {
            "fs.defaultFS": "hdfs://prod",
            "hadoop.tmp.dir": self.directory,
            f"hadoop.proxyuser.{USER}.hosts": "*",
            f"hadoop.proxyuser.{USER}.groups": "*",
        }
        hdfs = {
            "dfs.nameservices": "prod",
            "dfs.ha.namenodes.prod": ",".join(NODES),
            "dfs.client.failover.proxy.provider.prod": FAILOVER_PROVIDER,
            "dfs.namenode.shared.edits.dir": f"file://{self.directory}/edits",
            "dfs.replication": 1,
            "dfs.heartbeat.interval": 1,
            "dfs.namenode.safemode.extension": 0,
            "dfs.datanode.hostname": "localhost",
        }
        for node in NODES:
            for kind in "rpc", "http", "https":
                hdfs[
                    f"dfs.namenode.{kind}-address.prod.{node}"
                ] = f"localhost:{ports[f'{node}_{kind}']}"
        for kind in "", "http", "https", "ipc":
            hdfs[
                f"dfs.datanode.{kind}.address".replace("..", ".")
            ] = f"localhost:{ports[f'data_{kind}'.rstrip('_')]}"
        httpfs = {
            "httpfs.http.hostname": "localhost",
            "httpfs.http.port": ports["httpfs"],
            "httpfs.hadoop.config.dir": self.config_directory,
        }
        (self.config_directory / "httpfs-signature.secret").write_text("only for tests")
        if self.is_secure:
            self._enable_security(core, hdfs, httpfs)
        for name, settings in ("core", core), ("hdfs", hdfs), ("httpfs", httpfs):
            write_xml(self.config_directory / f"{name}-site.xml", settings)

    def _enable_security(self, core, hdfs, httpfs):
        self._start_kdc()
        make_rsa_certificate(self.directory, "host")
        export = "openssl pkcs12 -export -in host.pem -out host.p12 -passout pass:for-tests"
        self.run_command(*export.split())
        store = {
            "location": f"{self.directory}/host.p12",
            "password": "for-tests",
            "type": "pkcs12",
        }
        for side, kind in ("server", "keystore"), ("client", "truststore"):
            write_xml(
                self.config_directory / f"ssl-{side}.xml",
                {f"ssl.{side}.{kind}.{name}": value for name, value in store.items()},
            )

        keytab, service_principal, http_principal = (
            f"{self.directory}/services.keytab",
            f"{USER}/localhost@{REALM}",
            f"HTTP/localhost@{REALM}",
        )
        core["hadoop.security.authentication"] = "kerberos"
        for settings, prefix in (core, "hadoop"), (httpfs, "hadoop"):
            settings[f"{prefix}.http.authentication.type"] = "kerberos"
            settings[f"{prefix}.http.authentication.kerberos.principal"] = http_principal
            settings[f"{prefix}.http.authentication.kerberos.keytab"] = keytab
        for daemon in "namenode", "datanode":
            hdfs[f"dfs.{daemon}.kerberos.principal"] = service_principal
            hdfs[f"dfs.{daemon}.keytab.file"] = keytab
        hdfs |= {
            "dfs.web.authentication.kerberos.principal": http_principal,
            "dfs.web.authentication.kerberos.keytab": keytab,
            "dfs.block.access.token.enable": "true",
            "dfs.data.transfer.protection": "authentication",
            "dfs.http.policy": "HTTPS_ONLY",
        }
        httpfs |= {
            "httpfs.ssl.enabled": "true",
            "httpfs.hadoop.authentication.type": "kerberos",
            "httpfs.hadoop.authentication.kerberos.principal": service_principal,
            "httpfs.hadoop.authentication.kerberos.keytab": keytab,
            # The interval is short so that a token expires during a test.
            "hadoop.http.authentication.delegation-token.renew-interval.sec": 5,
        }

    def _start_kdc(self):
        address = f"127.0.0.1:{self.ports['kdc']}"
        (self.directory / "krb5.conf").write_text(
            f"[libdefaults]\n default_realm = {REALM}\n dns_lookup_kdc = false\n dns_lookup_realm"
            " = false\n"
            ' rdns = false\n dns_canonicalize_hostname = false\n qualify_shortname = ""\n'
            " udp_preference_limit = 1\n"
            f"[realms]\n {REALM} ="
            f" {{\n kdc = {address}\n kdc_listen = {address}\n kdc_tcp_listen = {address}\n"
            f" database_name = {self.directory}/principals\n key_stash_file ="
            f" {self.directory}/stash\n"
            f" }}\n"
        )
        self.run_command("kdb5_util", "create", "-s", "-P", "only for tests")
        for principal, keytab in (
            (f"{USER}/localhost", "services"),
            ("HTTP/localhost", "services"),
            (USER, "user"),
        ):
            self.run_command("kadmin.local", "addprinc", "-randkey", principal)
            self.run_command("kadmin.local", "ktadd", "-k", f"{keytab}.keytab", principal)
        self._spawn_daemon("kdc", ["krb5kdc", "-n"])
        kinit_command = self._wrap_command(["kinit", "-kt", "user.keytab", USER])
        wait_until(
            lambda: subprocess.run(kinit_command, capture_output=True).returncode == 0, "the KDC"
        )
