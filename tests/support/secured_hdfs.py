"""A real HDFS with the umask 007 and a key provider, for ACLs and encryption zones."""

import re

from real_services import Hdfs, Service, run_services_script

UMASK_SETTING = "fs.permissions.umask-mode=007"
KEY_NAME = "key"


class SecuredHdfs(Hdfs):
    def __init__(self, directory):
        provider = f"jceks://file{directory}/keys.jceks"
        (directory / "hdfs/conf").mkdir(parents=True)
        key_shell = "org.apache.hadoop.crypto.key.KeyShell"
        run_services_script(
            "java", "hdfs", directory, key_shell, "create", KEY_NAME, "-provider", provider
        )
        Service.__init__(
            self, "hdfs", directory, UMASK_SETTING, f"hadoop.security.key.provider.path={provider}"
        )

    def run_fs_shell(self, *arguments):
        return super().run_fs_shell(f"-D{UMASK_SETTING}", *arguments)

    def create_encryption_zone(self, path):
        crypto_admin = "org.apache.hadoop.hdfs.tools.CryptoAdmin"
        self.run_java(crypto_admin, "-createZone", "-keyName", KEY_NAME, "-path", path)

    def has_block_containing(self, text):
        """Searches the DataNode's disk, where the blocks of an encryption zone are encrypted."""
        blocks = (self.directory / "hdfs/data/datanode").glob("**/finalized/**/blk_*")
        return any(text in block.read_bytes() for block in blocks)

    def list_written_paths(self):
        """Returns the path at which each file was created, from the NameNode's log."""
        log = (self.directory / "hdfs/namenode.log").read_text()
        return re.findall(r"completeFile: (\S+) is closed", log)

    def get_data_node_pid(self):
        return int((self.directory / "hdfs/datanode.pid").read_text().split()[0])

    def get_data_node_origin(self):
        lines = (self.directory / "hdfs/ports").read_text().split()
        ports = dict(line.split("=") for line in lines)
        return f"http://127.0.0.1:{ports['DATA_HTTP_PORT']}"
