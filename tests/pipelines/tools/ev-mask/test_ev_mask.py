"""ev-mask. The property test plants numbers, and decodes the output with Python's own libraries."""

import hashlib
import hmac
import json
import random
import re
import unicodedata
import urllib.parse
from pathlib import Path

import pytest

from harness import decode_value, format_record, parse_records, read_metrics, run_shell

MASK_ALL = "ev-mask --detect cn-phone,cn-id,card,email,ipv4"


def mask_lines(command, *lines):
    stdin = "".join(format_record(line) for line in lines)
    return [record["body"] for record in parse_records(run_shell(command, stdin).stdout)]


def generate_digits(generator, count):
    return "".join(generator.choices("0123456789", k=count))


def compute_luhn_digit(digits):
    doubled = (int(digit) * (2 - index % 2) for index, digit in enumerate(reversed(digits)))
    return str(-sum(value // 10 + value % 10 for value in doubled) % 10)


def compute_id_character(digits):
    weights = 7, 9, 10, 5, 8, 4, 2, 1, 6, 3, 7, 9, 10, 5, 8, 4, 2
    return "10X98765432"[sum(int(digit) * weight for digit, weight in zip(digits, weights)) % 11]


def generate_secret(generator):
    """Returns a value, and one of its notations."""
    kind = generator.choice(["phone", "card", "id", "email", "ipv4"])
    separator = generator.choice(["", "", " ", "-"])
    if kind == "phone":
        value = f"1{generator.randint(3, 9)}{generate_digits(generator, 9)}"
        prefix = generator.choice(["", "", "86", "+86", "+86 ", "0086", "(+86)"])
        return value, prefix + separator.join([value[:3], value[3:7], value[7:]])
    if kind == "card":
        prefix, size = generator.choice([("4", 16), ("55", 16), ("37", 15), ("62", 19), ("4", 13)])
        value = prefix + generate_digits(generator, size - len(prefix) - 1)
        value += compute_luhn_digit(value)
        return value, separator.join(re.findall(".{1,4}", value))
    if kind == "id":
        value = f"110105{generator.randint(1940, 2025)}0{generator.randint(1, 9)}2"
        value += generate_digits(generator, 1).replace("9", "0") + generate_digits(generator, 3)
        value += compute_id_character(value)
        return value[:17], separator.join([value[:6], value[6:14], value[14:]])
    if kind == "email":
        name = f"n{generate_digits(generator, 6)}"
        return name, f"first.{name}+tag@mail.example.org"
    value = ".".join(str(generator.randint(100, 255)) for _ in range(4))
    return value.replace(".", ""), value


def encode_partly(generator, text, encode_character):
    share = generator.choice([0.2, 1])
    return "".join(encode_character(c) if generator.random() < share else c for c in text)


def encode_notation(generator, text):
    if generator.random() < 0.3:
        text = encode_partly(
            generator, text, lambda c: chr(ord(c) + 0xFEE0) if c != " " else "\u3000"
        )
    for _ in range(generator.choice([0, 0, 1, 2])):
        text = generator.choice(
            [
                urllib.parse.quote,
                urllib.parse.quote_plus,
                lambda part: "".join(f"%{byte:02x}" for byte in part.encode()),
                lambda part: "".join(f"\\x{byte:02X}" for byte in part.encode()),
            ]
        )(text)
    return text


def format_json_string(generator, text):
    def escape_character(c):
        return (
            f"\\u{ord(c):04x}"
            if generator.random() < 0.2
            else json.dumps(c, ensure_ascii=False)[1:-1]
        )

    return '"' + "".join(map(escape_character, text)) + '"'


def generate_record(generator, notation):
    """Returns a record that has `notation` somewhere, and whether its body is JSON."""
    before = generator.choice(["", "tel=", "/u/", "电话：", "\n", '"', "a, ", "[", "100% "])
    after = generator.choice(["", "&a=1", " ok", "。", "\t", '"', ", b", "]"])
    text = before + encode_notation(generator, notation) + after
    is_number = re.fullmatch(r"[1-9]\d*", notation) and generator.random() < 0.5
    value = notation if is_number else format_json_string(generator, text)
    document = generator.choice(['{"a":%s}', '{"a": [1, %s], "b":1.50}', "[%s]"]) % value
    position = generator.choice(["text", "json", "key", "nested", "header", "name", "error"])
    record = {"headers": {"timestamp": "1781481600123"}, "body": "{}"}
    if position in ("text", "json"):
        record["body"] = text if position == "text" else document
    elif position == "key":
        record["body"] = "{%s:1}" % format_json_string(generator, text)
    elif position == "nested":
        record["body"] = json.dumps({"log": '{"list":%s}' % document})
    elif position == "header":
        record["headers"][generator.choice(["key", "sd", "phone"])] = text
    elif position == "name":
        record["headers"][text] = "x"
    else:
        record["error"] = text
    return record, position != "text"


def decode_backslash_escape(match):
    if match[1]:
        return chr(int(match[1], 16)).encode(errors="replace")
    return b"%" + match[2] if match[2] else match[3]


def reduce_to_alphanumerics(text):
    """Decodes every supported escape, and removes the separators."""
    data = text.encode()
    for _ in range(6):
        pattern = rb"\\(?:u([0-9a-f]{4})|x([0-9A-F]{2})|(\\))"
        data = re.sub(pattern, decode_backslash_escape, data)
        data = data if b"\\u" in data else urllib.parse.unquote_to_bytes(data)
    return re.sub(r"[-+. ]", "", unicodedata.normalize("NFKC", data.decode(errors="replace")))


@pytest.mark.parametrize("flags", ["", "--hmac-key-file key"])
def test_no_planted_value_survives_and_json_stays_valid(flags):
    generator = random.Random(20270109)
    Path("key").write_text("0123456789abcdef\n")
    secrets = [generate_secret(generator) for _ in range(10_000)]
    planted = [generate_record(generator, notation) for _, notation in secrets]
    stdin = "".join(json.dumps(record) + "\n" for record, _ in planted)
    result = run_shell(f"{MASK_ALL} {flags} --verbose | tee output | hdfs-bucket out", stdin)
    output_lines = Path("output").read_text().split("\n")[:-1]
    assert len(output_lines) == len(planted)
    messages = reduce_to_alphanumerics(result.stderr)
    for (secret, _), (record, is_json), line in zip(secrets, planted, output_lines):
        assert secret in reduce_to_alphanumerics(json.dumps(record)), record
        assert secret not in reduce_to_alphanumerics(line) and secret not in messages, record
        if is_json:
            document = json.loads(json.loads(line)["body"])
            if "log" in document:
                json.loads(document["log"])
    (rejects_file,) = Path("out/_rejected").glob("*/*")
    rejects = reduce_to_alphanumerics(rejects_file.read_text())
    assert rejects and not any(secret in rejects for secret, _ in secrets)


def test_numbers_with_a_wrong_check_digit_and_other_numbers_are_untouched():
    generator = random.Random(2)
    lines = [
        '{"ts":1781481600123,"us":1781481600123456,"ns":1781481600123456789}',
        '{"p":0.4111111111111111}',
        "id-22114e6c-afa6-4589-ac43-13812345678b a13812345678bcde getty@tty1.service a@2x.png",
        "2026-06-15 08:00:00.123 20260615080000 took 138 ms, 1234 rows, 256.1.1.1 v1.2.3",
        "trace=ab13812345678cdef0123456789abcde 138123456789 a@b user@localhost lodash@4.17.21",
        '{"\\u8ba2\\u5355":"\\u5355555555554444"}',
    ]
    for _ in range(1000):
        card, person = "4" + generate_digits(generator, 14), "11010519800101" + generate_digits(
            generator, 3
        )
        card += str((int(compute_luhn_digit(card)) + generator.randint(1, 9)) % 10)
        person += "1" if compute_id_character(person) == "0" else "0"
        lines += [f"order={card}", f'{{"order":{card},"ref":"{person}"}}']
    assert mask_lines(MASK_ALL, *lines) == lines


@pytest.mark.parametrize(
    "flags, line, expected",
    [
        ("--detect cn-phone", "GET /?tel=%2B8613812345678&a=1", "GET /?tel=%2B86****&a=1"),
        ("--detect cn-phone", '{"a":8613812345678, "b":1.50}', '{"a":"****", "b":1.50}'),
        ("--detect cn-phone", 'INFO {"a":13812345678}', 'INFO {"a":"****"}'),
        ("--detect cn-phone", "[a] 13812345678 [b]", "[a] **** [b]"),
        ("--detect cn-phone", "100%13812345678", "100%13****"),
        ("--detect cn-phone", "q=%7B%22a%22%3A13812345678%7D", "q=%7B%22a%22%3A%22****%22%7D"),
        ("--detect email", "to\\nbob@example.org, 邮箱josé@x.cn。", "to\\n****, 邮箱****。"),
        ("--detect cn-phone", "a#01213812345678 \\21313812345678", "a#012**** \\213****"),
        ("--detect cn-phone", "138–1234–5678, 138-123-45678", "****, ****"),
        ("--detect email", "\x1b[31mann@example.org\x1b[0m", "\x1b[31m****\x1b[0m"),
        (
            "--field u.pin",
            '[{"u":[{"pin":1},[{"pin":2}]]}]',
            '[{"u":[{"pin":"****"},[{"pin":"****"}]]}]',
        ),
        ("--detect cn-phone", '["\\ud83d",13812345678]', '["\\ud83d","****"]'),
        ("--detect ipv4", "10.0.0.1.443 > 192.0.2.1:80", "****.443 > ****:80"),
        (
            r"--pattern 'token=\K\S+'",
            '{"url":"/?token=a%20b","n":1}',
            '{"url":"/?token=****","****":"****"}',
        ),
        (r"""--pattern '"pin":\K\d+'""", '{"pin":1234,"n":1}', '{"pin":"****","n":1}'),
        (r"--pattern 'a.'", '["a错"]', '["****"]'),
        (
            "--field u.name --field u",
            '{"u":{"name":"A"},"u":7,"n":1}',
            '{"u":"****","u":"****","n":1}',
        ),
        (
            "--field 'l.*.n'",
            '{"l":[{"\\u006e":1},{"n":null}]}',
            '{"l":[{"\\u006e":"****"},{"n":null}]}',
        ),
    ],
)
def test_only_the_value_is_replaced(flags, line, expected):
    assert mask_lines(f"ev-mask {flags}", line) == [expected]


def test_gbk_text_keeps_its_characters_and_loses_its_full_width_digits():
    body = "电话。１３８１２３４５６７８ 邮箱为ann@example.org是无效的".encode("gbk")
    (record,) = parse_records(run_shell(MASK_ALL, format_record(body)).stdout)
    assert decode_value(record["body"]) == "电话。**** 邮箱为****是无效的".encode("gbk")


def test_all_notations_of_a_value_get_the_hash_that_another_program_computes():
    Path("key").write_bytes(b"\xef\xbb\xbf0123456789abcdef\r\n")
    expected = hmac.new(b"0123456789abcdef", b"13812345678", hashlib.sha256).hexdigest()[:32]
    notations = ['"13812345678"', "13812345678", '"138-1234-5678"', '"%31３８12345678"']
    bodies = [f'{{"a":{value},"id":13812345678}}' for value in notations]
    command = "ev-mask --detect cn-phone --field id --hmac-key-file key"
    assert mask_lines(command, *bodies) == [f'{{"a":"{expected}","id":"{expected}"}}'] * 4
    Path("key").write_text("s3cret\n")
    stderr = run_shell(command, status=1).stderr
    assert "fewer than 16 bytes" in stderr and "s3cret" not in stderr


def test_the_headers_that_runnel_computes_stay():
    stdin = (
        '{"headers":{"remote_address":"10.0.0.1","origin":"10.0.0.1","offset":"13812345678",'
        '"via":"10.0.0.1","via":"10.0.0.2","peer":"10.0.0.3","name":"Ann","key":"{\\"name\\":1}"},'
        '"body":null}\n'
    )
    command = f"{MASK_ALL} --field name --keep-header peer --metrics-file metrics"
    assert run_shell(command, stdin).stdout.decode() == (
        '{"headers":{"remote_address":"10.0.0.1","origin":"10.0.0.1","offset":"13812345678",'
        '"via":"****","via":"****","peer":"10.0.0.3","name":"****",'
        '"key":"{\\"name\\":\\"****\\"}"},'
        '"body":null}\n'
    )
    assert read_metrics("metrics")["masked_values_total"] == 4


@pytest.mark.parametrize(
    "flags, stdin",
    [
        ("--field name", format_record('{"tel":13812345678,"name":"Ann')),
        ("--field u.pin", format_record('{"tel":13812345678,"u":"{\\"pin\\":1}"}')),
        ("--field pin", format_record('tel 13812345678 pin=1 {"a":1}')),
        ("--field pin", format_record("[13812345678]", key=' {"pin":1')),
        ("", format_record("tel 13812345678\0")),
        ("", format_record("tel 13812345678 %" + "25" * 20)),
        ("", '{"error":"x: a piece of an event longer than 4M","body":"13812345678 and 138"}\n'),
        ("", "tel 13812345678\n"),
        ("--pattern '(a+)+b'", format_record("13812345678 " + "a" * 50 + " b")),
    ],
)
def test_a_record_that_cannot_be_searched_is_withheld_with_what_was_found_masked(flags, stdin):
    first = format_record("{}")
    result = run_shell(f"ev-mask --detect cn-phone {flags} --strict", first + stdin, status=1)
    assert len(parse_records(result.stdout)) == 1 and "withheld a record" in result.stderr
    withheld = Path("state/runnel/withheld/ev-mask.jsonl").read_text()
    assert "****" in withheld and "13812345678" not in withheld + result.stderr


def test_a_field_may_name_a_header_that_runnel_computes():
    output = run_shell("ev-mask --field origin", format_record("{}", origin="10.0.0.1")).stdout
    assert parse_records(output)[0]["headers"] == {"origin": "****"}


def test_a_field_that_no_record_has_gets_a_warning():
    assert "'nmae' found no match" in run_shell("ev-mask -R --field nmae", '{"name":1}\n').stderr
