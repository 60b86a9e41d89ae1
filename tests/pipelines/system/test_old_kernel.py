"""The system calls that the kernel of RHEL 7 lacks. strace makes them fail, as a mock of it."""

from pathlib import Path

from harness import read_buckets, run_shell

NEW_CALLS = "statx,renameat2"
WITHOUT_NEW_CALLS = f"strace -f -o trace -e trace={NEW_CALLS} -e inject={NEW_CALLS}:error=ENOSYS"


def test_a_rotated_log_is_published_once_without_statx_and_renameat2():
    pipeline = "dir-tail app.log --once --positions pos | ev-spool spool | hdfs-bucket out"
    command = f"{WITHOUT_NEW_CALLS} bash -o pipefail -c '{pipeline}'"
    Path("app.log").write_text("one\n")
    run_shell(command)
    run_shell("echo two >> app.log && mv app.log app.log.1 && echo three > app.log")
    run_shell(command)
    assert sorted(read_buckets()["."].split()) == [b"one", b"three", b"two"]
    failed_calls = Path("trace").read_text()
    assert "statx" in failed_calls and "renameat2" in failed_calls and "INJECTED" in failed_calls
