"""Kinds of record that no tool was tuned for. Where possible, a body is JSON with a timestamp."""

import json
import random
from collections.abc import Callable
from pathlib import Path

import events
from shell import run_shell

CHINESE = "用户登录失败订单已经支付库存不足连接超时正在重试"
TRACE = '\n\tat "C:\\app\\Main.java":'

MessageFactory = Callable[[events.RandomFields], str]


def _make_phrase(generator: events.RandomFields) -> str:
    return generator.draw_phrase(200, 400)


def _make_chinese_text(generator: events.RandomFields) -> str:
    return "".join(
        CHINESE[generator.draw_int(20):][:4] + generator.draw_choice(["", "，", " 42 "])
        for _ in range(25)
    )


def _format_body(message: str, millis: int) -> str:
    return json.dumps(
        {
            "at": events.format_utc_time("%F %T", millis),
            "level": "INFO",
            "msg": message,
            "ts": millis,
        },
        ensure_ascii=False,
        separators=(",", ":"),
    )


BodyFactory = Callable[[events.RandomFields, int], bytes]


def _make_json_factory(make_message: MessageFactory, charset: str = "utf-8") -> BodyFactory:
    return lambda generator, millis: _format_body(make_message(generator), millis).encode(charset)


_binary_generator = random.Random(events.SEED)
make_typical_body = _make_json_factory(_make_phrase)
# By name: a body factory, and the command that converts json.dumps records into the input.
KINDS: dict[str, tuple[BodyFactory, str]] = {
    "typical": (make_typical_body, "ev-cat"),
    "40B": (lambda _, millis: b'{"level":"INFO","n":1,"ts":%d}' % millis, "ev-cat"),
    "64K": (_make_json_factory(lambda generator: generator.draw_phrase(65_400, 65_500)), "ev-cat"),
    "Chinese": (_make_json_factory(_make_chinese_text), "ev-cat"),
    "GBK": (_make_json_factory(_make_chinese_text, "gbk"), "ev-cat"),
    "binary": (lambda _, millis: _binary_generator.randbytes(380).replace(b"\n", b" "), "ev-cat"),
    "escapes": (
        _make_json_factory(
            lambda generator: TRACE * 10 + generator.draw_hex(generator.draw_int(20) + 1)
        ),
        "ev-cat",
    ),
    "controls": (
        lambda generator, _: "\t\x1b[0m\r".join(generator.draw_phrase(200, 400).split()).encode(),
        "ev-cat",
    ),
    "50hdrs": (
        make_typical_body,
        """jq -c '.headers += ([range(45) | {"name_\\(.)": "value \\(.)"}] | add)'""",
    ),
    "jq": (make_typical_body, "jq -c '{body, headers: (.headers | .port |= tonumber)}'"),
    "Python": (_make_json_factory(lambda generator: _make_phrase(generator) + CHINESE), "cat"),
    "marked": (make_typical_body, "ev-check --require nothing -q"),
}


def write_records(kind: str, path: Path, size: int) -> int:
    """Writes about `size` bytes of records of `kind` to `path`, and returns the record count."""
    make_body, converter = KINDS[kind]
    generator = events.RandomFields()
    count = 0
    with path.with_name("serialized").open("w") as file:
        while file.tell() < size:
            millis = events.FIRST_MS + count * 10
            headers = events.make_typical_headers(generator) | {"timestamp": str(millis)}
            file.write(events.format_record(headers, make_body(generator, millis)))
            count += 1
    run_shell(f"{converter} < serialized > {path.name}; rm serialized", path.parent)
    return count
