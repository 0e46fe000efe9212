"""Unplug, overrun and kill the real service, round after round, while a user talks without a pause.

`make soak` runs `python -m tests.support.fault_rounds 100`, and the tests run a round or two.
"""

import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from tests.support.commands import crash_and_restart, read_until, wait_until
from tests.support.devices import Microphone
from tests.support.speech import said, to_int16
from vap_edge import Client
from vap_edge.service.child import ChildService
from vap_edge.sources.alsa import BUFFER_S


def resources(pid):
    """Open descriptors, threads and child processes."""
    tasks = list(Path(f"/proc/{pid}/task").iterdir())
    children = "".join((task / "children").read_text() for task in tasks if (task / "children").exists())
    return len(list(Path(f"/proc/{pid}/fd").iterdir())), len(tasks), len(children.split())


def survive(folder, rounds):
    """Returns how many messages of each type came. A hang or a leak is an AssertionError."""
    talk = to_int16(said("agent", "turn", Microphone.RATE))
    microphone = Microphone(folder, np.stack([talk, talk], axis=1))
    counts = Counter()
    with ChildService("--device", "mic", env=microphone.env) as service:
        service.connect().close()
        with Client(service.socket, frames=True) as client:
            messages = iter(client)

            def expect(*kinds):
                for kind in kinds:
                    counts.update(message.type for message in read_until(messages, kind))

            def unplug_and_overrun():
                microphone.unplug()
                expect("fault")
                microphone.plug_in()
                expect("recovered", "frame")
                service.process.send_signal(signal.SIGSTOP)
                time.sleep(BUFFER_S * 1.2)
                service.process.send_signal(signal.SIGCONT)
                expect("gap", "frame")

            expect("hello", "speech_start")
            at_first = resources(service.process.pid)

            def nothing_has_leaked():
                wait_until(lambda: all(np.less_equal(resources(service.process.pid), at_first)))

            # One process takes all of these, since a kill would hide a leak.
            for _ in range(rounds):
                unplug_and_overrun()
                service.connect().close()
                nothing_has_leaked()
            own = resources("self")
            for _ in range(rounds):
                crash_and_restart(service)
                expect("hello", "speech_start")
            nothing_has_leaked()
            assert resources("self") == own
    return counts


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        seen = survive(Path(name), int(sys.argv[1]))
    print(
        f"{sys.argv[1]} rounds with no hang or leak:",
        ", ".join(f"{seen[kind]} {kind}" for kind in ("fault", "recovered", "gap", "hello", "take_turn")),
    )
    sys.exit(bool(seen["take_turn"]))
