"""tag-origin: the origin, app and owner headers. The unit tests cover map matching in depth."""

import socket
from pathlib import Path

from harness import collect_headers, format_record, run_shell


def test_origin_is_the_sender_or_local_host_and_an_existing_one_is_kept():
    Path("map.csv").write_text("cidr,port,app,owner\n10.0.0.0/8,,shop,ops\n10.0.0.0/8,514,net,\n")
    stdin = (
        format_record("", remote_address="10.0.0.1", port="5240")
        + format_record("", remote_address="10.0.0.1", port="514")
        + format_record("", remote_address="192.0.2.1", origin="10.0.0.2", app="earlier")
        + format_record("", remote_address="192.0.2.1")
        + format_record("")
    )
    assert [
        (headers["origin"], headers.get("app"), headers.get("owner"))
        for headers in collect_headers("tag-origin --map map.csv", stdin)
    ] == [
        ("10.0.0.1", "shop", "ops"),
        ("10.0.0.1", "net", None),
        ("10.0.0.2", "earlier", "ops"),
        ("192.0.2.1", None, None),
        (socket.gethostname(), None, None),
    ]


def test_an_invalid_map_is_rejected_before_input_is_read():
    Path("map.csv").write_text("cidr,app\nten,shop\n")
    result = run_shell("tag-origin --map map.csv < /dev/null", status=1)
    assert result.stderr.startswith("tag-origin: map.csv line 2: 'ten' is not an address")
