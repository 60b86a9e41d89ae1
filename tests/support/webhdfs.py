"""Administers a test cluster through WebHDFS as its superuser, which starts no JVM."""

import getpass
import json
import urllib.parse
import urllib.request

from harness import TIMEOUT_SECONDS


class WebHdfsAdmin:
    def __init__(self, address):
        self.address = address

    def send_operation(self, method, path, operation, **parameters):
        query = urllib.parse.urlencode(
            {"op": operation, "user.name": getpass.getuser(), **parameters}
        )
        url = f"http://{self.address}/webhdfs/v1{urllib.parse.quote(path)}?{query}"
        request = urllib.request.Request(url, method=method)
        with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
            return response.read()

    def create_directory(self, path, mode="755", acl=None, **ownership):
        """`ownership` may have the keys `owner` and `group`."""
        self.send_operation("PUT", path, "MKDIRS")
        self.set_mode(path, mode)
        if ownership:
            self.send_operation("PUT", path, "SETOWNER", **ownership)
        if acl:
            self.send_operation("PUT", path, "MODIFYACLENTRIES", aclspec=acl)

    def set_mode(self, path, mode):
        self.send_operation("PUT", path, "SETPERMISSION", permission=mode)

    def set_quota(self, path, name_count=-1, byte_count=-1):
        """A value of -1 removes that quota."""
        self.send_operation(
            "PUT", path, "SETQUOTA", namespacequota=name_count, storagespacequota=byte_count
        )

    def get_acl_status(self, path):
        """Returns the owner, group, permission and ACL entries of `path`."""
        return json.loads(self.send_operation("GET", path, "GETACLSTATUS"))["AclStatus"]

    def list_files(self, directory):
        """Returns the status of every file below `directory`, by path."""
        listing = json.loads(self.send_operation("GET", directory, "LISTSTATUS"))
        statuses = {}
        for status in listing["FileStatuses"]["FileStatus"]:
            path = f"{directory}/{status['pathSuffix']}"
            statuses |= {path: status} if status["type"] == "FILE" else self.list_files(path)
        return statuses

    def read_buckets(self, root):
        """Returns the sorted lines of each directory below `root`, without those of _runnel."""
        lines = {}
        for path in self.list_files(root):
            if "/_runnel/" not in path:
                directory = path.removeprefix(root + "/").rpartition("/")[0]
                text = self.send_operation("GET", path, "OPEN").decode()
                lines[directory] = sorted(lines.get(directory, []) + text.splitlines())
        return lines
