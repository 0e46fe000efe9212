"""The rest of a robot: a real ROS node that starts `vap-edge ros`, records its topics and talks to it."""

import json
import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Bool, Float32, String
from std_srvs.srv import Trigger

from tests.support.commands import PATIENCE_S

LATCHED = QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL)
OUTPUTS = {
    "events": (String, 1000),
    "shift": (Float32, 1000),
    "text": (String, 10),
    "user_speaking": (Bool, LATCHED),
    "state": (String, LATCHED),
}
INPUTS = {"requests": String, "agent_speaking": Bool, "presence": Bool}


class Robot:
    def __init__(self, folder):
        self.folder = folder
        self.heard = defaultdict(list)
        self.reports = []
        self.process = None
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context)
        self.node = rclpy.create_node("robot", context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)

    def start(self, *arguments):
        with (self.folder / "node.log").open("w") as log:
            command = [sys.executable, "-m", "vap_edge", "ros", *map(str, arguments)]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

    def join(self, name="/vap_edge", **remapped):
        """Returns once each side has discovered the other."""
        topics = {topic: f"{name}/{topic}" for topic in [*OUTPUTS, *INPUTS]} | remapped
        self.node.create_subscription(
            DiagnosticArray, "/diagnostics", lambda x: self.reports.extend(x.status), 100
        )
        for topic, (kind, qos) in OUTPUTS.items():
            self.record(topic, kind, topics[topic], qos)
        self.inputs = {
            topic: self.node.create_publisher(kind, topics[topic], LATCHED) for topic, kind in INPUTS.items()
        }
        self._reset = self.node.create_client(Trigger, f"{name}/reset")
        self.until(lambda: all(each.get_subscription_count() for each in self.inputs.values()))
        # It discovers our subscriptions in the order of their making, and the state's is the last.
        self.until(lambda: self._reset.service_is_ready() and self.reports and self.heard["state"])

    def record(self, key, kind, topic, qos):
        self.node.create_subscription(kind, topic, lambda message: self.heard[key].append(message.data), qos)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not (result := condition()):
            assert time.monotonic() < deadline, self.log()
            self._executor.spin_once(timeout_sec=0.02)
        return result

    def until_health(self, level, words=""):
        """A report that comes from now on."""
        seen = len(self.reports)
        return self.until(
            lambda: [x for x in self.reports[seen:] if x.level == level and words in x.message]
        )[0]

    def until_floor(self, state, user_speaking):
        self.until(
            lambda: self.heard["state"][-1:] + self.heard["user_speaking"][-1:] == [state, user_speaking]
        )

    def events(self, *types):
        return [
            event for event in map(json.loads, self.heard["events"]) if not types or event["type"] in types
        ]

    def say(self, topic, data):
        self.inputs[topic].publish(INPUTS[topic](data=data))

    def ask(self, request, reply):
        """Publish a request, as text or as a serialised message, and give the next event of that type."""
        seen = len(self.events(reply))
        self.inputs["requests"].publish(request if isinstance(request, bytes) else String(data=request))
        return self.until(lambda: self.events(reply)[seen:])[0]

    def status(self):
        return self.ask('{"type": "status"}', "status")

    def call(self, client, request):
        self.until(client.service_is_ready)
        future = client.call_async(request)
        self.until(future.done)
        return future.result()

    def reset(self):
        return self.call(self._reset, Trigger.Request())

    def log(self):
        return (self.folder / "node.log").read_text()

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        self.until(lambda: self.process.poll() is not None)
        assert self.process.returncode == 0, self.log()
        assert "Traceback" not in self.log()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process:
            # A peer that is killed may leave Fast DDS's shared memory half written, for us to read.
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(PATIENCE_S)
            self.process.kill()
            self.process.wait()
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()
