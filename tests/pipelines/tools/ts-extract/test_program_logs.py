"""ts-extract on lines in the default formats of common programs. The lines are model-written."""

import re
import shlex
from datetime import datetime, timedelta, timezone

import pytest

from harness import parse_records, run_shell

COMMAND = "ts-extract -R --tz UTC --now 2026-06-20"
# The second has a day that could be a month, and fields of one digit.
TIMES = [
    datetime(2026, 6, 15, 20, 41, 37, tzinfo=timezone.utc),
    datetime(2026, 3, 4, 1, 5, 9, tzinfo=timezone.utc),
]

# Each row has a program, the hours by which its clock is ahead of UTC, and a strftime template.
DETECTED_LINES = [
    ("PostgreSQL", 0, "%F %T.120 UTC [811] LOG:  checkpoint starting: time"),
    ("PostgreSQL, numeric zone", -3, "%F %T.120 -03 [811] ann@shop ERROR:  deadlock detected"),
    ("MySQL", 0, "%FT%T.120044Z 0 [System] [MY-010931] [Server] ready for connections."),
    ("MariaDB", 0, "%F %k:%M:%S 0 [Note] InnoDB: Buffer pool(s) load completed at 200101  1:00:00"),
    ("MongoDB", 2, '{"t":{"$date":"%FT%T.120+02:00"},"s":"I","c":"NETWORK","msg":"Listening"}'),
    ("Redis", 0, "2011:M %d %b %Y %T.120 * Ready to accept connections tcp"),
    ("SQL Server", 0, "%F %T.12 spid52      Starting up database 'shop'."),
    ("Oracle alert log", 8, "%FT%T.120044+08:00"),
    ("Oracle listener", 0, "%d-%^b-%Y %T * service_update * shop * 0"),
    ("Cassandra", 0, "INFO  [main] %F %T,120 StorageService.java:812 - Node state jump to NORMAL"),
    ("ClickHouse", 0, "%Y.%m.%d %T.120044 [ 712 ] {} <Information> Application: Ready"),
    ("Elasticsearch", 0, "[%FT%T,120][INFO ][o.e.n.Node               ] [es-1] started"),
    ("RabbitMQ", 2, "%F %T.120044+02:00 [info] <0.230.0> Server startup complete"),
    ("Kafka", 0, "[%F %T,120] INFO [KafkaServer id=1] started (kafka.server.KafkaServer)"),
    ("ZooKeeper", 0, "%F %T,120 [myid:1] - INFO  [main:QuorumPeer@1191] - tickTime set to 2000"),
    ("Hadoop", 0, "%F %T,120 INFO org.apache.hadoop.hdfs.StateChange: BLOCK* allocate blk_10"),
    ("JVM unified, time decorator", -7, "[%FT%T.120-0700][0.412s][info][gc] Using G1"),
    ("JVM 8 GC", 9, "%FT%T.120+0900: 3.204: [GC (Allocation Failure) 512K->88K(2M), 0.01 secs]"),
    ("java.util.logging", 0, "%b %d, %Y %-I:%M:%S %p com.example.Main start"),
    ("Spring Boot", 1, "%FT%T.120+01:00  INFO 4211 --- [main] c.e.Shop : Started Shop in 2.1 s"),
    ("Tomcat", 0, "%d-%b-%Y %T.120 INFO [main] org.apache.catalina.startup.Catalina.start up"),
    ("WebLogic", -4, "####<%b %-d, %Y %-I:%M:%S,120 %p EDT> <Notice> <WebLogicServer> <web1>"),
    ("Apache access", -7, '192.0.2.1 - ann [%d/%b/%Y:%T -0700] "GET /2020/01/01 HTTP/1.1" 200 5'),
    ("Apache error", 0, "[%a %b %d %T.120044 %Y] [core:notice] [pid 7:tid 9] AH00094: started"),
    ("nginx error", 0, "%Y/%m/%d %T [error] 31#31: *5 connect() failed (111: Connection refused)"),
    ("IIS", 0, "%F %T 192.0.2.9 GET /default.htm - 80 - 192.0.2.1 Mozilla/5.0 - 200 0 0 15"),
    ("HAProxy", 0, "%b %e %T lb1 haproxy[14]: 192.0.2.1:3317 [%d/%b/%Y:%T.120] web app/s1 200"),
    ("Envoy", 0, '[%FT%T.120Z] "GET /health HTTP/1.1" 200 - 0 2 1 1 "-" "curl/8"'),
    ("Squid", 0, "{epoch}.120     41 192.0.2.1 TCP_MISS/200 912 GET http://example.com/ -"),
    ("PHP", 9, "[%d-%b-%Y %T Asia/Tokyo] PHP Warning:  Undefined variable $x in a.php on line 3"),
    ("Rails", 0, "I, [%FT%T.120044 #4211]  INFO -- : Completed 200 OK in 5ms"),
    ("Gunicorn", 8, "[%F %T +0800] [4211] [INFO] Booting worker with pid: 4211"),
    ("Docker", 0, 'time="%FT%T.120044871Z" level=info msg="Loading containers: done."'),
    ("Kubernetes", 0, "I%m%d %T.120044    2005 kubelet.go:2400] SyncLoop ADD"),
    ("sshd", 0, "%b %e %T web1 sshd[2005]: Accepted publickey for ann from 192.0.2.1 port 2020"),
    ("auditd", 0, "type=USER_LOGIN msg=audit({epoch}.120:77): pid=9 uid=0 res=success"),
    ("Windows CBS", 0, "%F %T, Info                  CBS    Starting TrustedInstaller"),
    ("Windows Firewall", 0, "%F %T DROP TCP 192.0.2.1 192.0.2.9 50211 445 52 S - - - RECEIVE"),
    ("Cisco IOS default", 0, "*%b %e %T.120: %%LINK-3-UPDOWN: Interface Gi0/1, down"),
    ("Cisco IOS", 2, "000123: *%b %e %Y %T.120 CEST: %%LINK-3-UPDOWN: Interface Gi0/1, down"),
    ("Cisco ASA", 0, "<166>%b %d %Y %T: %%ASA-6-302013: Built outbound TCP connection 7"),
    ("Cisco NX-OS", 0, "%Y %b %e %T sw1 %%ETHPORT-5-IF_UP: Interface Ethernet1/1 is up"),
    ("Huawei VRP", 8, "%b %e %Y %T+08:00 sw1 %%%%01IFNET/4/IF_STATE(l)[0]:Interface is UP"),
    ("H3C Comware", 0, "%%%b %e %T:120 %Y sw1 SHELL/5/SHELL_LOGIN: ann logged in"),
    ("FortiGate", 12, 'date=%F time=%T devname="fw1" eventtime={epoch}120044871 type="traffic"'),
    ("PAN-OS", 0, "1,%Y/%m/%d %T,001801000001,TRAFFIC,end,2562,2020/01/01 00:00:00,192.0.2.1"),
]
# These may miss, and then need a suggestion.
OTHER_LINES = [
    ("MySQL 5.5", 0, "%y%m%d %k:%M:%S [Note] Event Scheduler: Loaded 0 events"),
    ("Db2", -5, "%F-%H.%M.%S.120044-300 I1204E390            LEVEL: Event"),
    ("Oracle TIMESTAMP", 8, "%d-%^b-%y %I.%M.%S.120044 %p +08:00 LOGON ANN"),
    ("HDFS 0.18", 0, "%y%m%d %H%M%S 148 INFO dfs.DataNode: Receiving block blk_10"),
    ("Spark", 0, "%y/%m/%d %T INFO SparkContext: Running Spark version 3.5.1"),
    ("WebSphere", -4, "[%-m/%-d/%y %-H:%M:%S:120 EDT] 0000001a WsServerImpl  A   WSVR0001I: open"),
    ("Android logcat", 0, "%m-%d %T.120  2005  2031 I ActivityManager: Start proc 4211"),
    ("Android app", 0, "%Y%m%d-%-H:%-M:%-S:120|Step_Counter|3000|onStep 12"),
    ("Windows Event Viewer", 0, "Information\t%-m/%-d/%Y %-I:%M:%S %p\tService Control Manager"),
    ("Windows DHCP", 0, "10,%m/%d/%y,%T,Assign,192.0.2.7,pc7.example.com,001122334455"),
    ("Windows Update", 0, "%F\t%T:120\t 812\tc4c\tAgent\t** START **"),
    ("Windows Netlogon", 0, "%m/%d %T [LOGON] [812] SamLogon: Network logon of ann Entered"),
    ("Chromium", 0, "[4211:4230:%m%d/%H%M%S.120044:ERROR:gpu_init.cc(523)] Passthrough failed"),
    ("Zabbix", 0, "  4211:%Y%m%d:%H%M%S.120 server #0 started [main process]"),
    ("Snort", 0, "%m/%d-%T.120044  [**] [1:1000001:1] ICMP test [**] {ICMP} 192.0.2.1"),
    ("MikroTik", 0, "%b/%d/%Y %T system,info,account user ann logged in via ssh"),
    ("Cisco IOS XR", 0, "RP/0/RP0/CPU0:%b %e %T.120 UTC: ifmgr[257]: %%PKT_INFRA-LINK-3-UPDOWN"),
    ("Cisco clock", 0, "%T.120 UTC %a %b %-d %Y"),
    ("Blue Gene", -7, "- {epoch} %Y.%m.%d R11-M0-N4 %F-%H.%M.%S.120044 R11-M0-N4 RAS KERNEL INFO"),
    ("cluster monitor", 0, "52007 node-17 power.supply status.failed {epoch} 1 down"),
]


def render_line(template, offset_hours, time):
    local_time = time + timedelta(hours=offset_hours)
    return local_time.strftime(template).replace("{epoch}", str(int(time.timestamp())))


def extract_seconds(line, flags=""):
    """Returns the epoch seconds of `line`, or None if it is marked, and the messages."""
    result = run_shell(f"{COMMAND} {flags}", line + "\n")
    (record,) = parse_records(result.stdout)
    seconds = None if "error" in record else int(record["headers"]["timestamp"]) // 1000
    return seconds, result.stderr


@pytest.mark.parametrize(
    "offset_hours, template", [pytest.param(*row[1:], id=row[0]) for row in DETECTED_LINES]
)
def test_the_time_is_detected(offset_hours, template):
    for time in TIMES:
        assert extract_seconds(render_line(template, offset_hours, time))[0] == time.timestamp()


@pytest.mark.parametrize(
    "offset_hours, template", [pytest.param(*row[1:], id=row[0]) for row in OTHER_LINES]
)
def test_the_time_is_detected_or_the_first_suggested_format_reads_it(offset_hours, template):
    for time in TIMES:
        line = render_line(template, offset_hours, time)
        seconds, stderr = extract_seconds(line)
        if seconds is None:
            suggestion = re.search(r"; (--format .*?) would match", stderr)
            assert suggestion and len(shlex.split(suggestion[1])) == 2, stderr
            seconds, _ = extract_seconds(line, suggestion[1])
        assert seconds == time.timestamp(), (line, stderr)
