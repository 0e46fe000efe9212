"""What Linux knows about a running process."""

import platform
import re
from pathlib import Path
from typing import Literal


def memory_mb(pid: int, kind: Literal["VmRSS", "VmHWM"]) -> float:
    """Resident memory now, or at its peak. `getrusage` would count the parent's from before the `exec`."""
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return round(int(fields[kind].split()[0]) * 1024 / 1e6, 1)


def cpu_clock(pid: int) -> int:
    """For `time.clock_gettime`: the CPU time of all the process's threads, as `clock_getcpuclockid` gives."""
    return ~pid << 3 | 2


def cpu_name() -> str:
    named = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return named[1] if named else platform.machine()
