"""hdfs-bucket --compress."""

import json
import random
from pathlib import Path

import pytest

from harness import (
    format_record,
    list_leftover_files,
    read_buckets,
    run_shell,
)


@pytest.mark.parametrize(
    "codec, suffix, expected_suffix",
    [("gzip", "", ".gz"), ("gzip", ".log.gz", ".log.gz"), ("zstd", ".log", ".log.zst")],
)
def test_compressed_files_have_the_codec_suffix_and_decompress_to_the_input(
    codec, suffix, expected_suffix
):
    random_text = random.Random(1).randbytes(700_000).hex()
    sent = {
        "empty": [""],
        "block": ["x" * 131071],
        "large": [random_text] + [f"line {n}" for n in range(100_000)],
    }
    stdin = "".join(
        format_record(body, app=app) for app, lines in sent.items() for body in lines
    ) + format_record("no app")
    run_shell(f"hdfs-bucket out/%{{app}} --compress {codec} --suffix '{suffix}'", stdin)
    for app, lines in sent.items():
        (path,) = Path("out", app).iterdir()
        assert "".join(path.suffixes) == expected_suffix
        assert run_shell(f"{codec} -dc {path}").stdout.decode() == "".join(
            line + "\n" for line in lines
        )
    assert (
        json.loads(read_buckets()["_rejected"])["body"] == "no app" and list_leftover_files() == []
    )
