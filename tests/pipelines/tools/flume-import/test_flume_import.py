"""flume-import: config parsing, diagnostics and translation errors."""

import re
from pathlib import Path

import pytest

from flume_agents import CONFIG_DIRECTORY, import_config
from harness import parse_records, read_buckets, run_shell

BASE_CONFIG = """\
a.sources = r
a.channels = c
a.sinks = k
a.sources.r.type = exec
a.sources.r.command = cat in
a.sources.r.channels = c
a.channels.c.type = memory
a.sinks.k.type = logger
a.sinks.k.channel = c
"""
PREFIXES = {
    "r": "a.sources.r",
    "c": "a.channels.c",
    "k": "a.sinks.k",
    "i": "a.sources.r.interceptors.i",
}
HDFS_SINK = "k.type=hdfs | k.hdfs.path=file://out | k.hdfs.fileType=DataStream | "
KAFKA_SINK = "k.type=org.apache.flume.sink.kafka.KafkaSink | k.kafka.bootstrap.servers=one:1 | "
KAFKA_SOURCE = "r.type=kafka | r.kafka.bootstrap.servers=two:1, one:1 | r.kafka.topics=t | "
SYSLOG_SOURCE = "r.type=syslogtcp | r.port=514 | "
TAILDIR_SOURCE = "r.type=taildir | r.filegroups=f | r.filegroups.f=/log/a.* | "
SPOOLDIR_SOURCE = "r.type=spooldir | r.spoolDir=/in | "
INTERCEPTOR = "r.interceptors=i | "


def write_config(settings):
    """Writes BASE_CONFIG plus `settings` ("r.x=1 | k.y=2"), and returns the last line number."""
    lines = [
        re.sub(r"^[rcki](?=\.)", lambda match: PREFIXES[match[0]], setting)
        for setting in settings.split(" | ")
    ]
    Path("agent.conf").write_text(BASE_CONFIG + "".join(line + "\n" for line in lines))
    return len(BASE_CONFIG.splitlines()) + len(lines)


def unwrap_lines(script):
    return re.sub(r" \\\n +|\n#     ", " ", script)


@pytest.mark.parametrize(
    "settings, expected_hint",
    [
        ("r.type=avro", "connect the agents with a Kafka channel"),
        ("r.type=com.example.ProxySource", "use one of syslogtcp, "),
        ("k.type=hbase", "use one of hdfs, "),
        ("c.type=jdbc", "use a memory, file or Kafka channel"),
        ("r.channels=c d", "channel 'd' is not defined"),
        ("r.selector.type=com.example.Selector", "use the multiplexing selector"),
        (INTERCEPTOR + "i.type=com.example.Mine$Builder", "--interceptor 'com.example.Mine=CMD'"),
        (INTERCEPTOR + "i.type=regex_filter | i.regex=[a-z&&[^b]]", "use a lookahead"),
        (INTERCEPTOR + "i.type=regex_filter | i.regex=(a", "missing closing parenthesis"),
        (
            INTERCEPTOR + "i.type=search_replace | i.searchPattern=a | i.replaceString=$1",
            "followed by a group number from 0 to 0",
        ),
        (INTERCEPTOR + "i.type=static | i.key=a=b", "unsupported header name 'a=b'"),
        ("k.hdfs.path=file://out | k.type=hdfs", "set hdfs.fileType = DataStream"),
        (HDFS_SINK + "k.hdfs.fileType=CompressedStream | k.hdfs.codeC=lzop", "gzip or zstandard"),
        (HDFS_SINK + "k.serializer=avro_event", "--format records"),
        (HDFS_SINK + "k.hdfs.path=s3a://key:secret@bucket/x", "starts with hdfs://"),
        (HDFS_SINK + "k.hdfs.path=file://out/%[pid]", "unknown escape %[pid] in path"),
        (HDFS_SINK + "k.hdfs.timeZone=Asia/Beijing", "falls back to GMT"),
        (HDFS_SINK + "k.hdfs.timeZone=+08:00", "falls back to GMT"),
        (HDFS_SINK + "k.hdfs.round=true | k.hdfs.roundValue=61", "from 1 to 60"),
        (HDFS_SINK + "k.hdfs.rollSize=128M", "with no unit"),
        (
            HDFS_SINK + "k.hdfs.rollSize=${env:UNSET}",
            "set $UNSET in the environment of flume-import",
        ),
        (HDFS_SINK + "k.hdfs.path=file://${date:yyyy}", "available only inside Flume"),
        (HDFS_SINK + "k.hdfs.path=${a.sinks.k.hdfs.path}", "has a circular reference"),
        (HDFS_SINK + "k.hdfs.path=${env:a b}", "bash cannot expand"),
        (
            KAFKA_SINK + KAFKA_SOURCE + "k.allowTopicOverride=true",
            "back to its source topic",
        ),
        (
            KAFKA_SINK
            + KAFKA_SOURCE
            + "c.type=kafka | c.brokerList=one:1 | k.allowTopicOverride=true",
            "back to its source topic",
        ),
        (KAFKA_SINK + "k.partitionIdHeader=p", "by key only"),
        (
            KAFKA_SINK + "k.kafka.producer.partitioner.class=com.example.P",
            "custom Java classes are unsupported",
        ),
        (KAFKA_SINK + "k.kafka.producer.security.protocol=SASL_SSL", "JAAS file"),
        (KAFKA_SOURCE + "r.kafka.topics.regex=t.*", "list the topics"),
        (SYSLOG_SOURCE + "r.port=65536", "invalid port '65536'"),
        (SYSLOG_SOURCE + "r.format.regex=x", "keepFields = all"),
        (TAILDIR_SOURCE + "r.filegroups.f=/log/*.log", "bad regular expression"),
        (SPOOLDIR_SOURCE + "r.deserializer=AVRO", "LINE deserializer"),
        ("r.charset=UTF-16", "iconv"),
    ],
)
def test_a_translation_error_names_the_line_and_the_fix(settings, expected_hint):
    line = write_config(settings)
    result = run_shell("flume-import agent.conf", status=1)
    assert re.match(
        rf"flume-import: agent.conf line {line}: .*{re.escape(expected_hint)}", result.stderr
    )
    assert result.stdout == b"" and "secret" not in result.stderr


def test_one_run_reports_all_translation_errors():
    write_config(INTERCEPTOR + "r.type=http | i.type=Mine | k.type=irc")
    assert len(re.findall(r"line \d+", run_shell("flume-import agent.conf", status=1).stderr)) == 3


@pytest.mark.parametrize(
    "settings, expected",
    [
        ("c.capacity=5 | c.keep-alive=secret", "# - line 10: c: ignored settings: capacity, keep-"),
        ("secret words", "# - line 10: not a setting of agent a"),
        ("k.type=null", "# - line 8: ignored, because line 10 sets the same key"),
        ("a.sinks.other.type=hive", "line 10: a: other is omitted, as in Flume"),
        ("r.command=cat in|sort", "the command runs without a shell"),
        ("r.selector.type=multiplexing | r.selector.mapping.x=c", "--case x to_c --default drop"),
        ("r.selector.type=multiplexing | r.selector.mapping.x=c", "has no mapping is dropped"),
        ("c.type=file", 'ev-spool "${HOME}/.flume/file-channel/data/runnel-c_r"'),
        ("c.type=file | c.dataDirs=/a b , /c", "ev-spool '/a b/runnel-c_r'"),
        (TAILDIR_SOURCE + "c.type=file", "--end-after 120s |\n    ev-cat --ack"),
        (
            TAILDIR_SOURCE + "r.filegroups=f g | r.filegroups.g=/b[1]/x",
            r"'/log/a*' '/b\[1]/x' --pos",
        ),
        (
            TAILDIR_SOURCE + "r.skipToEnd=TRUE | r.positionFile=/p",
            "--flume-positions /p --from end",
        ),
        (
            TAILDIR_SOURCE + "r.fileHeader=yes",
            "fileHeader is neither 'true' nor 'false', so it is read as false",
        ),
        (SPOOLDIR_SOURCE + "r.recursiveDirectorySearch=true", "dir-tail '/in/*' '/in/*/*' "),
        (
            SYSLOG_SOURCE + "r.host=::1 | r.eventSize=9999999",
            "pp-listen '[::1]:514' --max-line 4194304",
        ),
        (SYSLOG_SOURCE + "r.port=${PORT:-1}", 'pp-listen "0.0.0.0:${PORT:-1}"'),
        (KAFKA_SOURCE + "r.batchSize=1", "kafka-get -b two:1,one:1 -t t -G flume -o end"),
        (KAFKA_SOURCE + "r.header.mine=theirs", "--rename theirs=mine"),
        (KAFKA_SINK + KAFKA_SOURCE + "r.setTopicHeader=false", "-t default-flume-topic"),
        (KAFKA_SINK + KAFKA_SOURCE + "k.allowTopicOverride=false | k.topic=a%b", "-t a%%b"),
        (
            KAFKA_SINK + KAFKA_SOURCE + "k.kafka.bootstrap.servers=far:1",
            "-t '%{topic:-default-flume",
        ),
        (
            KAFKA_SINK
            + KAFKA_SOURCE
            + INTERCEPTOR
            + "i.type=static | i.key=topic | i.preserveExisting=false",
            "--set topic=value",
        ),
        (KAFKA_SINK + "k.kafka.topic=t-%Y-%{app}", "-t 't-%Y-%{app:-}' --headers ''"),
        (
            KAFKA_SINK
            + 'k.kafka.producer.sasl.jaas.config=M required username=u password="${env:PW}";',
            "-X sasl.username=u -F <(printf '%s\\n' \"sasl.password=${PW}\""
            r" | sed 's/\\/&&/g')",
        ),
        (
            KAFKA_SINK
            + 'k.kafka.producer.sasl.jaas.config=M required keyTab="/k" principal="p@R";',
            "-X sasl.kerberos.keytab=/k -X sasl.kerberos.principal=p@R",
        ),
        (
            KAFKA_SINK
            + "k.kafka.producer.ssl.keystore.location=/k | k.kafka.producer.ssl.keystore.type="
            "PKCS12 | k.kafka.producer.ssl.keystore.password=${env:PW:-secret}",
            '"ssl.keystore.password=${FLUME_K_SSL_KEYSTORE_PASSWORD}"',
        ),
        (HDFS_SINK + "k.hdfs.path=file:/x/%F/%%/%-d/%", "hdfs-bucket file:///x//%%/%%-d/%% "),
        (HDFS_SINK + "k.hdfs.round=true | k.hdfs.roundUnit=day", "timestamps are not rounded"),
        (HDFS_SINK + "k.hdfs.useLocalTimeStamp=true | k.hdfs.proxyUser=etl", "--arrival-time"),
        (HDFS_SINK + "k.hdfs.rollInterval=0 | k.hdfs.idleTimeout=5", "--roll-interval 5s"),
        (HDFS_SINK + "k.hdfs.rollSize=${env:UNSET:-7}", "--roll-size 7"),
        (HDFS_SINK + "k.hdfs.path=${env:OUT:-/flume}/x", "without one the path is local"),
        (HDFS_SINK + "base=file://x | k.hdfs.path=${base}/y", "hdfs-bucket file://x/y"),
    ],
)
def test_a_setting_is_translated_or_gets_a_diagnostic(settings, expected):
    write_config(settings)
    script = import_config("agent.conf").read_text()
    assert expected in unwrap_lines(script) and "secret" not in script


def run_imported_script(settings, lines):
    write_config(settings)
    Path("in").write_text(lines)
    return run_shell(f"bash {import_config('agent.conf')}").stdout


@pytest.mark.parametrize("pattern, text", [("[a,b]", "-"), ("--?a,b", "--"), ("a,b", "[x,y]")])
def test_patterns_that_resemble_flags_or_lists_are_passed_literally(pattern, text):
    replace = f"i.type=search_replace | i.searchPattern={pattern} | i.replaceString={text}"
    (replaced,) = parse_records(run_imported_script(INTERCEPTOR + replace, "-a,b\n"))
    assert replaced["body"] == re.sub(pattern, text, "-a,b")
    kept = run_imported_script(
        INTERCEPTOR + f"i.type=regex_filter | i.regex={pattern}", "-a,b\nx\n"
    )
    assert [record["body"] for record in parse_records(kept)] == ["-a,b"]


def test_patterns_match_invalid_utf8_by_byte_and_valid_utf8_by_character():
    write_config(
        INTERCEPTOR + "i.type=search_replace | i.searchPattern=^(.*)pin.[0-9]+ | i.replaceString=$1"
    )
    Path("in").write_bytes(b"\xb4\xed pin=12\n" + "错 pin：34\n".encode())
    output = run_shell(f"bash {import_config('agent.conf')} | ev-cat -r").stdout
    assert output == b"\xb4\xed \n" + "错 \n".encode()


def test_a_custom_interceptor_does_not_route_events_back_to_the_source_topic():
    write_config(KAFKA_SINK + KAFKA_SOURCE + INTERCEPTOR + "r.setTopicHeader=false | i.type=Mine")
    script = import_config("agent.conf", "--interceptor Mine=cat").read_text()
    assert "ev-edit --unset topic |\n    intercept_i |" in script


def test_a_trailing_comment_after_a_command_gets_one_diagnostic():
    write_config("r.command=cat in # it's the input")
    (message,) = run_shell("flume-import agent.conf").stderr.splitlines()
    assert "read without its '#' comment" in message


def test_a_missing_header_creates_no_empty_directory_name():
    run_imported_script(HDFS_SINK + "k.hdfs.path=file://out/%{a}%{b}/c%{c}/%{d}", "line\n")
    assert read_buckets() == {"~/c/~": b"line\n"}


def test_a_partition_directory_is_named_as_hive_names_it():
    header = INTERCEPTOR + "i.type=static | i.key=a | i.value=x:y | "
    path = "k.hdfs.path=file://out/a=%{a}/b=%{b}/c=c%{c}"
    run_imported_script(HDFS_SINK + header + path, "line\n")
    assert read_buckets() == {"a=x%3Ay/b=__HIVE_DEFAULT_PARTITION__/c=c": b"line\n"}


@pytest.mark.parametrize(
    "interceptor",
    [
        "i.type=search_replace | i.searchPattern=^(a|aa)+$|hunter2",
        "i.type=regex_filter | i.excludeEvents=true | i.regex=^(a|aa)+$|hunter2",
    ],
)
def test_an_event_that_an_interceptor_cannot_redact_is_withheld(interceptor):
    output = run_imported_script(INTERCEPTOR + interceptor, "a" * 80 + "! hunter2\ngood\n")
    assert [record["body"] for record in parse_records(output)] == ["good"]
    (path,) = Path("state/runnel/withheld").iterdir()
    assert b"hunter2" in path.read_bytes()


def test_unmapped_values_go_to_the_default_channels_or_are_dropped():
    selector = (
        "i.type=regex_extractor | i.regex=(.) | i.serializers=s | i.serializers.s.name=h"
        " | r.selector.type=multiplexing | r.selector.header=h | r.selector.mapping.x=c"
    )
    assert [
        record["body"]
        for record in parse_records(run_imported_script(INTERCEPTOR + selector, "x\ny\n"))
    ] == ["x"]
    second_channel = (
        " | a.channels=c d | a.sinks=k l | r.channels=c d | r.selector.default=c d | c.type=file"
        " | c.dataDirs=data | a.channels.d.type=memory | a.sinks.l.type=null | a.sinks.l.channel=d"
    )
    records = parse_records(run_imported_script(INTERCEPTOR + selector + second_channel, "x\ny\n"))
    assert sorted(record["body"] for record in records) == ["x", "y"]


@pytest.mark.parametrize("charset", ["utf-8-sig", "gbk"])
def test_quotes_comments_crlf_and_charsets_do_not_change_the_pipelines(charset):
    def import_pipelines(path):
        return re.sub(r"^(#|: ).*\n", "", import_config(path).read_text(), flags=re.MULTILINE)

    clean = (CONFIG_DIRECTORY / "time-from-text.conf").read_text()
    irregular = re.sub(r"(pattern|path|filePrefix) = (.*)", r'\1="\2"', clean)
    irregular = re.sub(r"(roundValue.*)", r"\1   # 十分钟", irregular)
    irregular = re.sub(r"(?<!\\)\n", "\u3000\t\r\n", "# 配置 乗\n" + irregular)
    Path("irregular.conf").write_bytes(irregular.encode(charset))
    assert import_pipelines("irregular.conf") == import_pipelines(
        CONFIG_DIRECTORY / "time-from-text.conf"
    )
    stderr = run_shell("flume-import irregular.conf").stderr
    assert "hdfs.path is read without its quotes" in stderr


def test_an_ambiguous_agent_or_invalid_config_file_is_an_error():
    write_config("b.channels=x")
    assert "agents in agent.conf: a, b" in run_shell("flume-import agent.conf", status=2).stderr
    assert b"import it with -n b" in run_shell("flume-import agent.conf -n a").stdout
    unused = run_shell("flume-import agent.conf -n a --interceptor Typo=cat", status=2)
    assert "no interceptor of type Typo" in unused.stderr
    assert "defines no Flume agent" in run_shell("flume-import /dev/null", status=1).stderr
    Path("wide.conf").write_bytes(BASE_CONFIG.encode("utf-16-le"))
    assert "iconv -f UTF-16" in run_shell("flume-import wide.conf", status=1).stderr
