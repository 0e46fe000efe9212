"""Which cores the service runs on, and how urgently. Threads that start later inherit both."""

import os
from pathlib import Path

from vap_edge.config import ServiceConfig
from vap_edge.errors import VapEdgeError


def _threads() -> list[int]:
    return [int(task.name) for task in Path("/proc/self/task").iterdir()]


def pin(config: ServiceConfig) -> None:
    if config.cpus is None:
        return
    allowed = os.sched_getaffinity(0)
    if not allowed.issuperset(config.cpus):
        raise VapEdgeError(f"service.cpus is {list(config.cpus)}: choose from the allowed {sorted(allowed)}")
    for thread in _threads():
        os.sched_setaffinity(thread, config.cpus)


def raise_priority(config: ServiceConfig) -> None:
    """Call after loading the model, which would otherwise hold up everything else on its core."""
    if (priority := config.realtime_priority) is None:
        return
    try:
        for thread in _threads():
            os.sched_setscheduler(thread, os.SCHED_FIFO, os.sched_param(priority))
    except OSError as error:
        raise VapEdgeError(
            f"cannot take service.realtime_priority {priority} ({error.strerror}): remove it, "
            "or raise the limit (LimitRTPRIO= in the unit, or `ulimit -r`)"
        ) from error
