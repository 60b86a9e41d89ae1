"""ts-extract against the JDK's formatters, and its auto-detection on irregular files."""

import json
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

from harness import parse_records, read_buckets, run_shell

ZONES = """UTC Asia/Shanghai Asia/Kolkata Asia/Tokyo Europe/Berlin Europe/London Europe/Lisbon
    America/New_York America/Chicago America/Los_Angeles America/St_Johns Australia/Sydney
    Australia/Adelaide Pacific/Auckland""".split()
IRREGULAR_ZONES = """Asia/Kathmandu Australia/Lord_Howe Pacific/Chatham Pacific/Kiritimati
    America/Sao_Paulo America/Havana Africa/Casablanca Asia/Tehran America/Argentina/Buenos_Aires
    Etc/GMT+12""".split()
PATTERNS = """
    old:en:yyyy-MM-dd HH:mm:ss
    old:en:yyyy-MM-dd HH:mm:ss,SSS
    old:en:yyyy/MM/dd HH:mm
    old:en:yyyy-MM-dd'T'HH:mm:ss.SSSZ
    old:en:yyyy-MM-dd'T'HH:mm:ssXXX
    old:en:yyyyMMddHHmmssSSS
    old:en:yyMMdd HHmmssZ
    old:en:dd/MMM/yyyy:HH:mm:ss Z
    old:en:EEE, d MMM yyyy HH:mm:ss Z
    old:en:EEEE, MMMM d, yyyy 'at' h:mm:ss a
    old:en:M/d/yy h:mm a
    old:en:d.M.yyyy H:m:s
    old:en:dd-MMM-yy hh.mm.ss.SSS a
    old:en:yyyy.MM.dd G 'at' kk:mm:ss
    old:en:K:mm a, dd MMM ''yy
    old:en:yyyy-DDD HH:mm:ss
    old:en:hh 'o''clock' mm a yyyy-MM-dd
    old:en:yyyy-MM-dd u HH:mm
    old:en:[yyyy-MM-dd HH:mm:ss]
    old:en-GB:YYYY-'W'ww-u HH:mm:ss
    old:zh:yyyy年MM月dd日 HH时mm分ss秒
    old:zh:yyyy年M月d日 EEEE ah:mm:ss
    old:zh:dd-MMM-yyyy hh:mm:ss a
    old:zh:EEE MMMM dd HH:mm:ss yyyy
    new:en:uuuu-MM-dd'T'HH:mm:ss.SSSSSSXXX
    new:en:uuuu-MM-dd HH:mm:ss.SSSSSSSSS xx
    new:en:uuuuMMdd'T'HHmmssX
    new:en:yyyy-MM-dd HH:mm:ss O
    new:en:yyyy-MM-dd HH:mm:ss OOOO
    new:en:yyyy-MM-dd HH:mm:ss VV
    new:en-GB:d MMM yyyy h:mm:ss a
    new:en-CA:MMMM d, yyyy h:mm a
    new:zh:yyyy-MM-dd a hh:mm:ss.SSS
"""
ZONE_NAME_PATTERNS = """
    old:en:EEE MMM dd HH:mm:ss z yyyy
    old:en:yyyy-MM-dd HH:mm:ss zzzz
    new:en:MMM d, yyyy h:mm:ss a z
"""


def generate_samples(patterns, zones):
    program = Path(__file__).parent / "TimeSamples.java"
    pattern_list = [line.strip() for line in patterns.strip().splitlines()]
    text = subprocess.check_output(
        [
            "env",
            "LC_ALL=C.UTF-8",
            "java",
            "-XX:TieredStopAtLevel=1",
            program,
            "20260615",
            ",".join(zones),
            *pattern_list,
        ],
        encoding="utf-8",
    )
    groups = defaultdict(list)
    for pattern, zone, *sample in (line.split("\t") for line in text.splitlines()):
        groups[pattern, zone].append(sample)
    assert len(groups) == len(pattern_list) * len(zones)
    return groups


@pytest.mark.parametrize(
    "patterns, zones",
    [(PATTERNS, ZONES + IRREGULAR_ZONES), (ZONE_NAME_PATTERNS, ZONES)],
    ids=["offsets", "names"],
)
def test_timestamps_formatted_by_the_jdk_are_parsed(patterns, zones):
    mismatches = []
    for (pattern, zone), expected in generate_samples(patterns, zones).items():
        # A timestamp with an offset or a full zone name must not depend on --tz. An ambiguous
        # abbreviation needs it.
        has_explicit_zone = any(
            letters in pattern for letters in ("Z", "X", "x", "O", "VV", "zzzz")
        )
        command = [
            "ts-extract",
            "-R",
            "--now",
            "2026-06-15",
            "--tz",
            "Asia/Dubai" if has_explicit_zone else zone,
            "--format",
            pattern,
        ]
        stdin = "".join(f"web-1 | {text} | paid 7\n" for text, _ in expected)
        records = parse_records(
            subprocess.run(command, input=stdin.encode(), capture_output=True, check=True).stdout
        )
        mismatches += [
            (pattern, zone, text, record.get("error"))
            for (text, millis), record in zip(expected, records, strict=True)
            if "error" in record or record["headers"]["timestamp"] != millis
        ]
    assert list({mismatch[0]: mismatch for mismatch in mismatches}.values()) == []


def test_no_event_is_assigned_to_a_bucket_that_starts_after_it():
    for (_, zone), expected in generate_samples(
        "old:en:yyyy-MM-dd HH:mm:ssXXX", ZONES + IRREGULAR_ZONES
    ).items():
        stdin = "".join(f"{text}\n" for text, _ in expected)
        for step in "7m", "90m", "5h", "1d":
            run_shell(
                f"rm -rf out; ts-extract -R | hdfs-bucket out/%s --tz {zone} --round {step}"
                " --format records",
                stdin,
            )
            bucketed_times = [
                (int(directory), int(record["headers"]["timestamp"]) // 1000)
                for directory, data in read_buckets().items()
                for record in parse_records(data)
            ]
            assert len(bucketed_times) == len(expected) and all(
                0 <= event_time - bucket_start < 90_000
                for bucket_start, event_time in bucketed_times
            )


TEXT_LINES = ["2026-06-14 23:59:59,900 INFO 订单 paid", "[WARN] 2026/06/15 00:00:01 café"]
JSON_LINES = [
    json.dumps({"msg": "订单", "ts": 1781481599900}, ensure_ascii=False),
    '{ "Time" : "2026-06-15T00:00:01Z" }',
]


@pytest.mark.parametrize("lines", [TEXT_LINES, JSON_LINES], ids=["text", "JSON"])
@pytest.mark.parametrize(
    "prefix, separator, suffix, charset",
    [
        ("", "\n", "\n", "utf-8"),
        ("\ufeff", "\r\n", "", "utf-8"),
        ("\n", "\r\n\r\n", "\r\n\r\n", "gbk"),
        ("Export of app.log\n", " \n  ", "\t\n", "utf-8"),
    ],
)
def test_boms_crlf_blank_lines_and_gbk_need_no_options(lines, prefix, separator, suffix, charset):
    run_shell(
        "ts-extract -R | hdfs-bucket out/%F",
        (prefix + separator.join(lines) + suffix).encode(charset),
    )
    buckets = {
        directory: data.decode(charset).strip() for directory, data in read_buckets().items()
    }
    assert ("Export" in buckets.pop("_rejected", "")) == ("Export" in prefix)
    assert buckets == {"2026-06-14": lines[0], "2026-06-15": lines[1]}


def test_utf16_input_suggests_its_charset():
    stdin = "\r\n".join(TEXT_LINES).encode("utf-16")
    assert "give --charset UTF-16" in run_shell("ts-extract -R", stdin, status=1).stderr


def test_the_summary_suggests_a_matching_format_when_most_records_miss():
    stdin = "a title\n" + "paid on 15-Jun-2026 08:00\n" * 3
    stderr = run_shell("ts-extract -R --format yyyy-MM-dd", stdin).stderr
    assert (
        'no time found in 4 of 4 records, such as "paid on 15-Jun-2026 08:00";'
        " --format 'dd-MMM-yyyy HH:mm' would" in stderr
    )
    assert run_shell("ts-extract -R --format 'dd-MMM-yyyy HH:mm'", stdin).stderr.count("\n") == 1
