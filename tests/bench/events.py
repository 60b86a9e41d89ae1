"""Seeded log lines in three formats, with nearly increasing timestamps over three days."""

import base64
import json
import random
import time
from collections.abc import Callable, Iterator

FIRST_MS = 1_772_323_200_000  # 2026-03-01 00:00 UTC
DISORDER_MS = 5_000
SPAN_MS = 3 * 86_400_000 - DISORDER_MS
SEED = 5240

VOCABULARY = """
    client handshake finished with peer invoice created updated rejected deadline exceeded
    listener bound pool drained lease renewed POST /api/v1/baskets volume mounted on after
    snapshot written leader elected quota near limit sync during
""".split()
PROGRAMS = "sshd nginx dovecot/imap cron kernel keepalived systemd billing".split()
LEVELS = "INFO INFO INFO DEBUG WARN ERROR".split()


class RandomFields:
    """A seeded generator for the random fields of a line."""

    def __init__(self) -> None:
        self._random = random.Random(SEED)
        # Slicing phrases from one long text is many times faster than drawing each word.
        self._text = " ".join(self._draw_word() for _ in range(500_000))

    def draw_int(self, limit: int) -> int:
        return int(self._random.random() * limit)

    def draw_choice(self, choices: list[str]) -> str:
        return choices[self.draw_int(len(choices))]

    def draw_hex(self, digits: int) -> str:
        return f"{self._random.getrandbits(4 * digits):0{digits}x}"

    def draw_phrase(self, min_length: int, max_length: int) -> str:
        """Returns whole words, up to the first that reaches a random length in the given range."""
        start = self._text.index(" ", self.draw_int(len(self._text) - 2 * max_length - 100)) + 1
        length = min_length + self.draw_int(max_length - min_length)
        return self._text[start:self._text.index(" ", start + length)]

    def _draw_word(self) -> str:
        selector = self.draw_int(60)
        if selector == 0:
            return f'"{self.draw_choice(VOCABULARY)}"'
        if selector < 6:
            return f"id={self.draw_hex(8)}"
        if selector < 12:
            return str(self.draw_int(100_000))
        return self.draw_choice(VOCABULARY)


LineFormatter = Callable[[RandomFields, int], str]


def format_utc_time(pattern: str, epoch_ms: int) -> str:
    return time.strftime(pattern, time.gmtime(epoch_ms // 1000))


def format_syslog_line(generator: RandomFields, epoch_ms: int) -> str:
    """Returns an RFC 3164 line of about 200 bytes."""
    return (
        f"<{generator.draw_int(192)}>{format_utc_time('%b %e %T', epoch_ms)}"
        f" app-{generator.draw_int(500)} "
        f"{generator.draw_choice(PROGRAMS)}[{generator.draw_int(32768)}]"
        f": {generator.draw_phrase(80, 225)}"
    )


def format_text_line(generator: RandomFields, epoch_ms: int) -> str:
    """Returns a line of about 150 bytes, whose timestamp is at a variable column."""
    return (
        f"app-{generator.draw_int(500)} {generator.draw_phrase(0, 50)}"
        f" [{format_utc_time('%Y/%m/%d %T', epoch_ms)}] "
        f"{generator.draw_choice(LEVELS)} {generator.draw_phrase(40, 120)}"
    )


def format_json_line(generator: RandomFields, epoch_ms: int) -> str:
    """Returns about 400 bytes of JSON, with "ts" last.

    One line in ten also has an earlier, nested "ts", which a plain text search would match.
    """
    nested_timestamp = ',"ts":1500000000000' if generator.draw_int(10) == 0 else ""
    message = generator.draw_phrase(30, 175).replace('"', '\\"')
    return (
        f'{{"level":"{generator.draw_choice(LEVELS)}"'
        f',"service":"{generator.draw_choice(PROGRAMS)}",'
        f'"host":"app-{generator.draw_int(500)}","trace_id":"{generator.draw_hex(32)}",'
        f'"http":{{"method":"PUT","path":"/api/v1/baskets/{generator.draw_int(1_000_000)}",'
        f'"status":{200 + 100 * generator.draw_int(4)}'
        f',"elapsed_ms":{generator.draw_int(9000) / 10}}},'
        f'"user":{{"id":{generator.draw_int(10_000_000)},"groups":["staff","beta"],'
        f'"geo":{{"cc":"NZ","tor":false}}{nested_timestamp}}},"msg":"{message}","ts":{epoch_ms}}}'
    )


def generate_events(format_line: LineFormatter, count: int) -> Iterator[tuple[int, bytes]]:
    """Yields (epoch milliseconds, line without the newline) for `count` events."""
    generator = RandomFields()
    for index in range(count):
        epoch_ms = FIRST_MS + index * SPAN_MS // count + generator.draw_int(DISORDER_MS)
        yield epoch_ms, format_line(generator, epoch_ms).encode()


def make_typical_headers(generator: RandomFields) -> dict[str, str]:
    """Returns the headers that `pp-listen | tag-origin` would set."""
    address = f"10.0.0.{generator.draw_int(250)}"
    return {
        "timestamp": str(FIRST_MS),
        "remote_address": address,
        "remote_port": str(40_000 + generator.draw_int(20_000)),
        "port": str(5240 + generator.draw_int(2)),
        "origin": address,
    }


def format_record(headers: dict[str, str], body: bytes) -> str:
    """Returns one record as serialized by json.dumps, which is not Runnel's compact form."""
    try:
        value: object = body.decode()
    except UnicodeDecodeError:
        value = {"base64": base64.b64encode(body).decode()}
    return json.dumps({"headers": headers, "body": value}) + "\n"
