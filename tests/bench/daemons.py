"""Run rsyslog and syslog-ng from their unpacked packages, with jemalloc preloaded."""

import re
from abc import ABC, abstractmethod
from pathlib import Path

import packages
from errors import BenchmarkError, capture_output
from jobs import Job, expand_template

CONFIG_DIRECTORY = Path(__file__).resolve().parent / "peers"


class Daemon(ABC):
    name: str
    program: str
    debian_packages: list[str]
    module: str  # The file name of any module; it locates the module directory.

    def __init__(self) -> None:
        root = packages.unpack_packages([*self.debian_packages, "libjemalloc2"])
        libraries = sorted({str(library.parent) for library in root.rglob("lib*.so.*")})
        self.env = {
            "TZ": "UTC",
            "LD_LIBRARY_PATH": ":".join(libraries),
            "LD_PRELOAD": "libjemalloc.so.2",
        }
        self._binary = root / "usr/sbin" / self.program
        self._modules = next(root.rglob(self.module)).parent
        banner = capture_output(*self._build_version_command(), env=self.env)
        version = re.search(r"\d+\.\d+\.\d+", banner)
        if not version:
            raise BenchmarkError(f"{self.name} printed no version number: {banner}")
        self.version = version[0]

    def has_config(self, job: Job) -> bool:
        return (CONFIG_DIRECTORY / self.name / f"{job.config}.conf").exists()

    def write_config(self, job: Job, settings: dict[str, str], directory: Path) -> list[str]:
        """Writes the job's config, and returns a command that keeps all state in `directory`."""
        text = "\n".join(
            (CONFIG_DIRECTORY / self.name / f"{part}.conf").read_text()
            for part in ("common", "file" if job.reads_logs else str(job.transport), job.config)
        )
        config = directory / "daemon.conf"
        settings = settings | self._get_settings(job) | {"DIRECTORY": str(directory)}
        config.write_text(expand_template(text, settings))
        return self.build_command(config, directory)

    @abstractmethod
    def _get_settings(self, job: Job) -> dict[str, str]: ...

    @abstractmethod
    def _build_version_command(self) -> list[str]: ...

    @abstractmethod
    def build_command(self, config: Path, directory: Path) -> list[str]: ...


class Rsyslog(Daemon):
    name = "rsyslog"
    program = "rsyslogd"
    debian_packages = ["rsyslog", "rsyslog-kafka", "rsyslog-openssl"]
    module = "imptcp.so"

    def _get_settings(self, job: Job) -> dict[str, str]:
        if job.client_count:
            # The input thread writes to a buffer, which a timer flushes once a second. That costs
            # less than a queue with minDequeueBatchSize or dequeueSlowdown.
            return {
                "HAS_METADATA": "on" if job.transport == "cri" else "off",
                "QUEUE": 'queue.type="Direct"',
                "FLUSH": 'flushOnTXEnd="off" asyncWriting="on" flushInterval="1"',
            }
        # Large batches, a second worker only under load, and back-pressure instead of drops.
        return {
            "QUEUE": 'queue.type="FixedArray" queue.size="50000" queue.dequeueBatchSize="2048"'
            ' queue.workerThreads="2" queue.workerThreadMinimumMessages="4096"'
            ' queue.timeoutEnqueue="60000"',
            "FLUSH": 'flushOnTXEnd="on"',
            "HAS_METADATA": "off",
        }

    def _build_version_command(self) -> list[str]:
        return [str(self._binary), "-v"]

    def build_command(self, config: Path, directory: Path) -> list[str]:
        return [
            str(self._binary),
            "-n",
            "-f",
            str(config),
            "-M",
            str(self._modules),
            "-i",
            str(directory / "daemon.pid"),
        ]


class SyslogNg(Daemon):
    name = "syslog-ng"
    program = "syslog-ng"
    debian_packages = ["syslog-ng-core", "syslog-ng-mod-rdkafka"]
    module = "libafsocket.so"

    def _get_settings(self, job: Job) -> dict[str, str]:
        # An older config version would switch on compatibility modes.
        return {
            "VERSION": self.version.rpartition(".")[0],
            "PARSING": "" if job.sink == "file" else "no-parse",
            "CLIENTS": str(job.client_count or 8),
            "WINDOW": str(1000 * (job.client_count or 80)),
        }

    def _build_version_command(self) -> list[str]:
        return [str(self._binary), f"--module-path={self._modules}", "--version"]

    def build_command(self, config: Path, directory: Path) -> list[str]:
        return [
            str(self._binary),
            "--foreground",
            "--stderr",
            "--no-caps",
            f"--cfgfile={config}",
            f"--module-path={self._modules}",
            f"--pidfile={directory}/daemon.pid",
            f"--persist-file={directory}/persist",
            f"--control={directory}/control",
        ]


DAEMONS: dict[str, type[Daemon]] = {Rsyslog.name: Rsyslog, SyslogNg.name: SyslogNg}
