"""Unpack Debian packages into the test cache. The two daemons conflict, so none is installed."""

import hashlib
import os
import re
import tempfile
from pathlib import Path

from errors import BenchmarkError, capture_output, require_program

# The empty names keep apt from writing its index cache when run as root.
APT_GET = ["apt-get", "-o", "Dir::Cache::pkgcache=", "-o", "Dir::Cache::srcpkgcache="]


def get_cache_directory() -> Path:
    """Returns the cache directory, which services.sh also uses."""
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("RUNNEL_TEST_CACHE") or base / "runnel-tests").resolve()


def unpack_packages(packages: list[str]) -> Path:
    """Returns a root directory with `packages` and their dependencies that are not installed."""
    require_program("apt-get", "apt")
    try:
        plan = capture_output(
            *APT_GET, "install", "--simulate", "--no-install-recommends", *packages
        )
        needed = sorted({*packages, *re.findall(r"^Inst (\S+)", plan, re.MULTILINE)})
        # The listing contains versions and checksums, so an update gets a new directory.
        listing = capture_output(*APT_GET, "download", "--print-uris", *needed)
        version = hashlib.sha256(listing.encode()).hexdigest()[:12]
        root = get_cache_directory() / f"{packages[0]}-{version}"
        if not root.exists():
            _download_packages(needed, root)
        return root
    except BenchmarkError as error:
        error.add_note("If the package lists are missing or old, run apt-get update.")
        raise


def _download_packages(packages: list[str], root: Path) -> None:
    root.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root.parent) as name:
        downloads = Path(name)
        capture_output(*APT_GET, "download", *packages, cwd=downloads)
        for archive in downloads.glob("*.deb"):
            capture_output("dpkg", "-x", archive, downloads / "root")
        (downloads / "root").rename(root)
