"""Print NAME=PORT for each NAME given, with distinct TCP ports that are free on loopback."""

import errno
import os
import random
import socket
import sys

# Below Linux's ephemeral range, so that no outgoing connection takes the port of a service
# while a test has it stopped.
# For the same reason pytest's workers, gw0, gw1 and so on, each have their own.
WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
CANDIDATES = range(12000 + WORKER, 32000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))


def is_free(port: int) -> bool:
    for family, address in (socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"):
        try:
            with socket.socket(family) as probe:
                probe.bind((address, port))
        except OSError as error:
            # A host without IPv6 can still run the services that do not need it.
            if family == socket.AF_INET or error.errno == errno.EADDRINUSE:
                return False
    return True


def main() -> None:
    free = filter(is_free, random.sample(CANDIDATES, len(CANDIDATES)))
    for name in sys.argv[1:]:
        print(f"{name}={next(free)}")


if __name__ == "__main__":
    main()
