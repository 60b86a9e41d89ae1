"""tag-origin: the owner map, its reloading, and reverse DNS."""

import os
from pathlib import Path

from harness import format_record, parse_records, run_shell, wait_until


def query_owner(job):
    job.write_stdin(format_record("x", origin="10.0.0.1"))
    return parse_records(job.read_line())[0]["headers"].get("owner")


def test_the_map_reloads_and_a_failed_reload_keeps_the_previous_rows(start_job):
    owners = Path("owners.csv")
    owners.write_text("cidr,owner\n10.0.0.0/8,first\n")
    job = start_job("tag-origin --map owners.csv")
    assert query_owner(job) == "first"

    owners.write_text("cidr,owner\n10.0.0.0/8,later\n")  # An in-place edit that keeps the size.
    job.wait_for_message("reloaded owners.csv: 1 row")
    assert query_owner(job) == "later"

    owners.write_text("cidr,owner\n10.0.0.0/8,third\n10.0.0.0/88,oops\n")
    job.wait_for_message("keeping the old rows: owners.csv line 3: '10.0.0.0/88'")
    owners.write_text("cidr,owner\n")
    job.wait_for_message("has no rows")
    owners.unlink()
    job.wait_for_message("owners.csv does not exist or is not a regular file")
    assert query_owner(job) == "later"

    Path("v2.csv").write_text("\ufeffCIDR;Owner\r\n10.0.0.0/8;linked\r\n")
    os.symlink("v2.csv", owners)
    wait_until(lambda: query_owner(job) == "linked")
    assert job.run_to_completion().stderr.count("keeping") == 3


def test_a_map_of_a_hundred_thousand_rows_matches_each_address():
    def make_address(n):
        return (
            f"10.{n >> 16}.{n >> 8 & 255}.{n & 255}"
            if n % 2
            else f"2001:db8:{n >> 8:x}:{n & 255:x}::1"
        )

    Path("m.csv").write_text(
        "cidr,n\n"
        + "".join(f"{make_address(n)}/{32 if n % 2 else 64},{n}\n" for n in range(100_000))
    )
    queried = range(0, 110_000, 7)
    records = parse_records(
        run_shell(
            "tag-origin --map <(cat m.csv)",
            "".join(format_record("", origin=make_address(n)) for n in queried),
        ).stdout
    )
    assert [record["headers"].get("n") for record in records] == [
        str(n) if n < 100_000 else None for n in queried
    ]


def test_resolve_adds_the_reverse_dns_name(start_job):
    # nss_wrapper resolves from this file only, so no DNS query is sent.
    Path("hosts").write_text("192.0.2.1 web1.example\n2001:db8::1 six.example\n")
    job = start_job("LD_PRELOAD=libnss_wrapper.so NSS_WRAPPER_HOSTS=hosts tag-origin --resolve")

    def query_origin_name(origin, **headers):
        job.write_stdin(format_record("x", origin=origin, **headers))
        return parse_records(job.read_line())[0]["headers"].get("origin_name")

    assert wait_until(lambda: query_origin_name("192.0.2.1")) == "web1.example"
    assert wait_until(lambda: query_origin_name("2001:db8::1")) == "six.example"
    assert query_origin_name("192.0.2.1", origin_name="earlier") == "earlier"
    assert query_origin_name("192.0.2.2") is None and query_origin_name("myhost") is None
    job.run_to_completion()
