"""ev-edit --parse, --query and --cookie. The access logs come from a real nginx."""

import base64
import datetime
import json
import shlex
import time
from pathlib import Path

import pytest

from harness import (
    collect_headers,
    connect_tcp,
    format_record,
    parse_records,
    run_shell,
    wait_until,
)
from network import find_free_ports, start_nginx

LOG_FORMAT = (
    r'$time_local $remote_addr:${remote_port} $request $status $request_time\t"$http_cookie"'
    " $upstream_addr $http_user_agent"
)


def parse_lines(log_format, text):
    output = run_shell(f"ev-edit -R -r --strict --parse {shlex.quote(log_format)}", text).stdout
    return parse_records(output)


@pytest.mark.parametrize("escape", ["default", "json"])
def test_the_lines_of_nginx_become_typed_json(start_job, escape):
    (port,) = find_free_ports(1)
    temporary_paths = "".join(
        f"{name}_temp_path .; " for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    start_nginx(
        start_job,
        f"http {{ {temporary_paths} log_format custom escape={escape} '{LOG_FORMAT}';"
        " access_log combined.log combined; access_log custom.log custom;"
        f" server {{ listen 127.0.0.1:{port}; return 200 hello; }} }}",
        port,
    )
    user, agent = 'a b [x] "y', 'Agent "错" \\ 1.0'
    credentials = base64.b64encode(f"{user}:password".encode()).decode()
    for request in (
        f"GET /a%20b?q=1 HTTP/1.0\r\nAuthorization: Basic {credentials}\r\nUser-Agent: {agent}\r\n"
        'Cookie: a="b"; c=d\r\n\r\n'.encode(),
        b"\x16\x03\x01\r\n",
    ):
        with connect_tcp(port) as client:
            client.sendall(request)
            while client.recv(4096):
                pass
    wait_until(lambda: Path("custom.log").read_text().count("\n") == 2)

    first, second = parse_lines("combined", Path("combined.log").read_bytes())
    assert abs(datetime.datetime.fromisoformat(first.pop("time")).timestamp() - time.time()) < 60
    assert first == {
        "client": "127.0.0.1",
        "user": user,
        "method": "GET",
        "path": "/a%20b?q=1",
        "protocol": "HTTP/1.0",
        "status": 200,
        "bytes": 5,
        "referer": None,
        "agent": agent,
    }
    assert (second["method"], second["path"], second["status"]) == (None, "\x16\x03\x01", 400)

    first, second = parse_lines(LOG_FORMAT, Path("custom.log").read_bytes())
    assert (first["http_cookie"], first["http_user_agent"]) == ('a="b"; c=d', agent)
    assert (type(first["remote_port"]), type(first["request_time"])) == (int, float)
    assert (first["path"], first["status"], second["status"]) == ("/a%20b?q=1", 200, 400)


@pytest.mark.parametrize(
    "log_format, line, expected",
    [
        (
            "combined",
            r'::1 - - [05/Oct/2026:08:00:00 -0330] "GET /\xB4" 000 - "-" "-" "10.0.0.1"',
            r'{"client":"::1","user":null,"time":"2026-10-05T08:00:00-03:30","method":"GET",'
            r'"path":"/\\xB4","protocol":null,"status":0,"bytes":null,"referer":null,"agent":null,'
            r'"extra":"\"10.0.0.1\""}',
        ),
        (
            "$upstream_status $upstream_response_time $host",
            "502, 200 0.1, 0.2 : 0.3 shop",
            '{"upstream_status":"502, 200","upstream_response_time":"0.1, 0.2 : 0.3",'
            '"host":"shop"}',
        ),
        (
            "log_format main escape=json '$http_x_forwarded_for '\n"
            "  '$scheme://$host$uri$is_args$args';",
            "1.1.1.1, 2.2.2.2 https://a.org/x/y?z=1",
            '{"http_x_forwarded_for":"1.1.1.1, 2.2.2.2","scheme":"https","host":"a.org",'
            '"uri":"/x/y","is_args":"?","args":"z=1"}',
        ),
        (
            "logfmt",
            r'msg="a \"b\"\n" n=-1.50 id=007 hex=1e5 q="1" ok=true dry e= url=/?a=b',
            r'{"msg":"a \"b\"\n","n":-1.50,"id":"007","hex":"1e5","q":"1","ok":true,"dry":true,'
            r'"e":"","url":"/?a=b"}',
        ),
        (
            "cef",
            r"Jun 15 fw CEF:0|Ac\|me|Vault|9.0|7|Log\\on|5|"
            r"msg=a b\=c\nd spt=80 request=/?x=1 cs1=12",
            r'{"prefix":"Jun 15 fw","version":0,"vendor":"Ac|me","product":"Vault",'
            r'"product_version":"9.0","event_class":"7","name":"Log\\on","severity":5,'
            r'"extension":{"msg":"a b=c\nd","spt":80,"request":"/?x=1","cs1":"12"}}',
        ),
    ],
)
def test_a_line_becomes_typed_json(log_format, line, expected):
    output = run_shell(f"ev-edit -R -r --strict --parse {shlex.quote(log_format)}", line).stdout
    assert output.decode() == expected + "\n" and json.loads(expected)


@pytest.mark.parametrize(
    "log_format, line",
    [("combined", "text"), ("logfmt", "only words"), ("logfmt", 'a="open'), ("cef", "CEF:0|a|b")],
)
def test_a_line_in_another_format_is_marked_and_unchanged(log_format, line):
    (record,) = parse_records(run_shell(f"ev-edit -R --parse {log_format}", line).stdout)
    assert record["body"] == line and record["error"].startswith("ev-edit: ")


@pytest.mark.parametrize(
    "flag, text, expected",
    [
        ("--query", "/s?xq=0&q=a+b%2B%E9%94%99&q=2#top", "a b+错"),
        ("--query", "a=1&%71", ""),
        ("--query", '/s?a="b"&q=7', "7"),
        ("--query", r'::1 - - [x] "GET /s?a=\"b\"&q=7 HTTP/1.1" 200', "7"),
        ("--query", '::1 - - [x] "GET /s?q=100% HTTP/1.1" 200 5 "-" "-"', "100%"),
        ("--query", '::1 - - [x] "GET /s HTTP/1.1" 200 5 "http://a/?q=referer" "-"', None),
        ("--cookie", "Cookie: q=1", "1"),
        ("--cookie", 'xq=0; q="a+b%3D"; q=2', "a+b="),
    ],
)
def test_a_parameter_is_taken_by_name_and_decoded(flag, text, expected):
    for command in f"ev-edit {flag} value=q", f"ev-edit --in text {flag} value=q":
        (headers,) = collect_headers(command, format_record(text, text=text))
        assert headers.get("value") == expected
