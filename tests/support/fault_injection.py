"""Random kills, pauses, taps, rebalances and outages of a pipeline that publishes numbered events.

RUNNEL_KILLS sets the number of kills in each test, and RUNNEL_SEED the random seed.
"""

import collections
import contextlib
import os
import re
import shutil
import signal
import time
from pathlib import Path

from harness import run_shell

KILL_COUNT = int(os.environ.get("RUNNEL_KILLS", "10"))
SEED = os.environ.get("RUNNEL_SEED", "1")
EVENTS_PER_STEP = 300


class FileSource:
    max_members = 1
    service = None
    command = "dir-tail 'app.log*' --positions pos"
    drain_command = command + " --once"
    log_path = "app.log"
    _rotation_count = 0

    def send_events(self, lines, generator):
        if Path(self.log_path).exists() and generator.random() < 0.15:
            self._rotation_count += 1
            rotate_file = generator.choice([os.rename, shutil.copy])
            rotate_file(self.log_path, f"{self.log_path}.{self._rotation_count}")
            Path(self.log_path).write_text("")
        with open(self.log_path, "a") as file:
            file.write(lines)

    def close_input(self):
        pass


class FaultInjector:
    """Runs `source.command + downstream` under a supervisor, and injects faults into it."""

    def __init__(self, start_job, source, downstream, services, generator):
        self.start_job, self.source, self.downstream = start_job, source, downstream
        self.services, self.generator = services, generator
        self.members, self.killed, self.paused = [], set(), {}
        self.taps = []
        self.counts = collections.Counter()
        self.weights = {
            self.kill_random_process: 3,
            self.pause_random_member: 0.5,
            self.resize_group: 0.7,
            self.send_events: 3,
        }

    def inject_faults(self):
        outages = {KILL_COUNT * (n + 1) // 3: service for n, service in enumerate(self.services)}
        while self.counts["kills"] < KILL_COUNT:
            self.supervise_members()
            self.disturb_taps()
            self.send_events()
            time.sleep(self.generator.uniform(0, 0.25))
            self.generator.choices(list(self.weights), list(self.weights.values()))[0]()
            if service := outages.pop(self.counts["kills"], None):
                service.stop_service()
                self.send_events()
                service.start_service()
                self.counts["outages"] += 1
        self.source.close_input()
        for job in self.members:
            self.send_signal(job, signal.SIGCONT)
            self.send_signal(job, signal.SIGTERM)
        for job in self.members:
            job.wait_for_exit()
        self.drain_source()

    def drain_source(self):
        run_shell(self.source.drain_command + self.downstream)

    def format_event(self, number):
        return f'{{"n":{number},"ts":{1781481600 + number % 3 * 86400}}}'

    def send_events(self):
        first = self.counts["events"]
        self.counts["events"] += EVENTS_PER_STEP
        events = [self.format_event(n) for n in range(first, first + EVENTS_PER_STEP)]
        self.source.send_events(self.format_lines(events), self.generator)

    def format_lines(self, events):
        return "".join(event + "\n" for event in events)

    @staticmethod
    def send_signal(job, signal_number, pid=None):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal_number) if pid else job.send_signal(signal_number)

    def supervise_members(self):
        """Resumes paused pipelines and restarts exited ones, as a supervisor would."""
        for job in [
            job for job, resume_time in self.paused.items() if time.monotonic() > resume_time
        ]:
            self.send_signal(job, signal.SIGCONT)
            del self.paused[job]
        for index, job in enumerate(self.members):
            if job.process.poll() is not None:
                # A killed predecessor may still have had the lock on the source's state.
                had_lock_conflict = re.search("another (dir-tail|ev-spool)", job.stderr)
                assert (
                    job in self.killed or had_lock_conflict
                ), f"a pipeline exited without being killed: {job.stderr}"
                job.kill_group()
                self.members[index] = self.start_job(self.source.command + self.downstream)
        if not self.members:
            self.members.append(self.start_job(self.source.command + self.downstream))

    def disturb_taps(self):
        """Attaches a tap to a random stage, and pauses or kills an earlier one."""
        pids = [pid for job in self.members for pid in job.list_pids()]
        if len(self.taps) > 2:
            tap = self.taps.pop(self.generator.randrange(len(self.taps)))
            self.counts["taps"] += "attached to" in tap.stderr
            tap.kill_group()
        if self.taps:
            self.send_signal(self.generator.choice(self.taps), signal.SIGSTOP)
        if pids:
            self.taps.append(self.start_job(f"ev-tap {self.generator.choice(pids)} | ev-cat --ack"))

    def choose_member(self):
        return self.generator.choice(
            [job for job in self.members if job not in self.killed] or [None]
        )

    def kill_random_process(self):
        # Kill only a pipeline whose sink has received records.
        if (
            (job := self.choose_member())
            and job not in self.paused
            and self.has_received_records(job)
        ):
            self.killed.add(job)
            self.send_signal(job, signal.SIGKILL, self.generator.choice(job.list_pids() + [None]))
            self.counts["kills"] += 1

    @staticmethod
    def has_received_records(job):
        with contextlib.suppress(OSError, IndexError):
            descriptors = Path(f"/proc/{job.list_pids('hdfs-bucket')[0]}/fd").iterdir()
            return any(os.readlink(link).endswith("/lock") for link in descriptors)

    def pause_random_member(self):
        if job := self.choose_member():
            self.send_signal(
                job, signal.SIGSTOP, self.generator.choice(job.list_pids("hdfs-bucket") + [None])
            )
            self.paused[job] = time.monotonic() + self.generator.uniform(0.1, 2.5)
            self.counts["pauses"] += 1

    def resize_group(self):
        if len(self.members) < self.source.max_members and self.generator.random() < 0.7:
            self.members.append(self.start_job(self.source.command + self.downstream))
            self.counts["joins"] += 1
        elif len(self.members) > 1:
            # The member is not restarted.
            self.members.pop(self.generator.randrange(len(self.members))).kill_group()
            self.counts["departures"] += 1
