"""CSV tables that are large or keep changing, for tag-origin --map and ev-edit --lookup."""

import itertools
import os
import re
import time
from pathlib import Path

import pytest

from harness import format_record, parse_records, wait_until


def look_up_headers(job, **headers):
    job.write_stdin(format_record("", **headers))
    return parse_records(job.read_line())[0]["headers"]


def append_text(path, text):
    with path.open("a") as file:
        file.write(text)


def replace_with_longer_file(path, text):
    Path("new").write_text(path.read_text() + text)
    os.rename("new", path)


@pytest.mark.parametrize("add_text", [append_text, replace_with_longer_file])
def test_a_table_that_never_stops_changing_is_loaded_up_to_its_last_whole_row(start_job, add_text):
    table = Path("users.csv")
    table.write_text("id,user\n0,whole\n")
    job = start_job("ev-edit --lookup id=users.csv")
    assert look_up_headers(job, id="0")["user"] == "whole"
    add_text(table, "1,wh")
    row_ids = itertools.count(2)

    def add_row_and_look_up():
        add_text(table, f"ole\n{next(row_ids)},wh")
        time.sleep(0.02)
        return look_up_headers(job, id="1").get("user")

    assert wait_until(add_row_and_look_up) == "whole"
    assert "keeping the old rows" not in job.stderr


def read_peak_memory(job, tool):
    status = Path(f"/proc/{job.get_stage_pids()[tool]}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024


def test_a_wide_table_with_short_rows_takes_a_small_multiple_of_its_size(start_job):
    header = ",".join(["id", *(f"c{number}" for number in range(250))])
    Path("wide.csv").write_text(header + "\n" + "".join(f"{n},x\n" for n in range(280_000)))
    job = start_job("ev-edit --lookup id=wide.csv; exit")
    assert look_up_headers(job, id="279999") == {"id": "279999", "c0": "x"}
    assert read_peak_memory(job, "ev-edit") < (20 << 20) + 8 * Path("wide.csv").stat().st_size


@pytest.mark.long_running
def test_a_large_map_takes_a_small_multiple_of_its_size(start_job):
    rows = (f"10.{n >> 16}.{n >> 8 & 255}.{n & 255}/32,team-{n}\n" for n in range(400_000))
    Path("map.csv").write_text("cidr,owner\n" + "".join(rows))
    job = start_job("tag-origin --map map.csv; exit")
    assert look_up_headers(job, remote_address="10.0.1.0")["owner"] == "team-256"
    assert read_peak_memory(job, "tag-origin") < (20 << 20) + 6 * Path("map.csv").stat().st_size
