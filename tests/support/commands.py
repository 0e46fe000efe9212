"""Running the commands as a user does, in a process of their own."""

import json
import subprocess
import sys
import time

PATIENCE_S = 120


def run(package, *arguments, **options):
    command = [sys.executable, "-m", package, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, **options)


def json_lines(result):
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def assert_refused(result, *words):
    """One line on stderr, holding each of the words; no output; a non-zero exit."""
    assert result.returncode > 0
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    for word in words:
        assert word in line


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


def read_until(messages, kind):
    """Messages up to and including the first of that type. The service must send frames, or that type."""
    deadline = time.monotonic() + PATIENCE_S
    seen = []
    for message in messages:
        seen.append(message)
        if message.type == kind:
            return seen
        assert time.monotonic() < deadline, f"no {kind}"
    raise AssertionError(f"the service hung up before {kind}, after {seen[-5:]}")


def crash_and_restart(service):
    """Kill a `ChildService`, which leaves its socket file behind, and start another in its place."""
    service.process.kill()
    service.process.wait()
    service.start()
