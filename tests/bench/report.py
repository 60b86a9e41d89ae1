"""Format the benchmark results."""

import os
import platform
import re
from pathlib import Path
from statistics import median

from process import Measurement, Usage

ROW_FORMAT = "{:<20} {:>13} {:>21} {:>10} {:>7} {:>9} {:>10} {:>10}"


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores; "
        f"{platform.freedesktop_os_release()['PRETTY_NAME']}; Linux {platform.release()}"
    )


def format_table(events: int, results: dict[str, list[Measurement] | None]) -> str:
    """Returns one job's medians by agent. None in `results` marks an agent that failed."""
    passed = {agent: runs for agent, runs in results.items() if runs}
    cpu = {
        agent: median(run.total_usage.cpu_seconds for run in runs) for agent, runs in passed.items()
    }
    wall = {agent: median(run.wall_seconds for run in runs) for agent, runs in passed.items()}
    lines = [
        ROW_FORMAT.format(
            "",
            "events/CPU-s",
            "slowest..fastest run",
            "events/s",
            "CPU s",
            "peak MiB",
            "CPU ratio",
            "wall ratio",
        )
    ]
    for agent, runs in results.items():
        if not runs:
            lines.append(f"{agent:<20} FAILED")
            continue
        ratios = [
            (
                f"{seconds[agent] / seconds['runnel']:.2f}x"
                if "runnel" in passed and not agent.startswith("runnel")
                else ""
            )
            for seconds in (cpu, wall)
        ]
        rates = [events / run.total_usage.cpu_seconds for run in runs]
        lines.append(
            ROW_FORMAT.format(
                agent,
                f"{events / cpu[agent]:,.0f}",
                f"{min(rates):,.0f}..{max(rates):,.0f}",
                f"{events / wall[agent]:,.0f}",
                *_format_usage([run.total_usage for run in runs]),
                *ratios,
            )
        )
        for stage in runs[0].processes if agent.startswith("runnel") else ():
            cost = _format_usage([run.processes[stage] for run in runs])
            lines.append(ROW_FORMAT.format(f"  {stage}", "", "", "", *cost, "", ""))
    return "\n".join(line.rstrip() for line in lines)


def _format_usage(usages: list[Usage]) -> tuple[str, str]:
    return (
        f"{median(usage.cpu_seconds for usage in usages):.3f}",
        f"{median(usage.peak_bytes for usage in usages) / 2**20:.1f}",
    )
