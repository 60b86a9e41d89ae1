#!/usr/bin/env python3
"""A custom interceptor in Python. Copy it, and change intercept_record().

    kafka-get -b kafka:9092 -t events -G lake | interceptor.py | hdfs-bucket 'out/%{user}/%F'

With a URL as its argument, such as http://accounts/plans/, it also appends each user to that URL,
and sets the header "plan" to the response. While that service is down it waits, which blocks the
earlier stages. A mark would send every record of the outage to _rejected.

Preserve "cursor" and the order of records, so that acks still reach the source.
"""

import http.client
import json
import signal
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from typing import Any

REQUEST_TIMEOUT_SECONDS = 5
MAX_RETRY_DELAY_SECONDS = 2.0
OUTAGE_MESSAGE_INTERVAL_SECONDS = 60

has_stop_signal = False


class StoppedInOutage(Exception):
    pass


def fetch_text(url: str) -> str:
    """Retries for as long as an outage lasts. Raises HTTPError if only this request is refused."""
    delay_seconds, message_time = 0.05, 0.0
    while True:
        try:
            with urllib.request.urlopen(url, timeout=REQUEST_TIMEOUT_SECONDS) as response:
                return str(response.read().decode())
        except urllib.error.HTTPError as error:
            if error.code in (400, 404, 410, 414):
                raise
            cause = f"HTTP status {error.code}"
        except (OSError, http.client.HTTPException) as error:
            cause = type(getattr(error, "reason", error)).__name__
        if has_stop_signal:
            raise StoppedInOutage
        if time.monotonic() >= message_time:
            print(f"interceptor.py: waiting for the service: {cause}", file=sys.stderr)
            message_time = time.monotonic() + OUTAGE_MESSAGE_INTERVAL_SECONDS
        time.sleep(delay_seconds)
        delay_seconds = min(2 * delay_seconds, MAX_RETRY_DELAY_SECONDS)


def intercept_record(record: dict[str, Any]) -> None:
    """Sets the user header of `record` from its JSON body, and the plan header from the service."""
    user = json.loads(record["body"])["user"]
    if type(user) not in (str, int):
        raise TypeError("user is not a string or an integer")
    headers = record.setdefault("headers", {})
    headers["user"] = str(user)
    if len(sys.argv) > 1:
        # The sender's text must stay one segment of the path.
        segment = urllib.parse.quote(str(user), safe="").replace(".", "%2E")
        headers["plan"] = fetch_text(sys.argv[1] + segment)


def process_line(line: bytes) -> bytes:
    record = json.loads(line)
    try:
        intercept_record(record)
        return json.dumps(record, ensure_ascii=False).encode()
    except Exception as error:  # such as a body that is {"base64": ...}
        record = json.loads(line)
        if isinstance(error, StoppedInOutage) and "cursor" in record:
            print("interceptor.py: stopped in an outage; the next run replays", file=sys.stderr)
            sys.exit(75)
        # Report only the exception type, because its message may quote the body.
        record.setdefault("error", f"interceptor.py: {type(error).__name__}")
        return json.dumps(record).encode()


def record_stop_signal(*_: object) -> None:
    global has_stop_signal
    has_stop_signal = True


def main() -> None:
    # The stop signal reaches every stage. This one continues, and drains its input until EOF.
    signal.signal(signal.SIGINT, record_stop_signal)
    signal.signal(signal.SIGTERM, record_stop_signal)
    # SIGPIPE stays ignored, because a connection to the service could raise it too.
    try:
        for line in sys.stdin.buffer:
            sys.stdout.buffer.write(process_line(line) + b"\n")
            sys.stdout.buffer.flush()
    except BrokenPipeError:
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        signal.raise_signal(signal.SIGPIPE)


if __name__ == "__main__":
    main()
