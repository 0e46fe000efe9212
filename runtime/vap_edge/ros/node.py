"""The node's names, types and QoS, which docs/ros.md lists. It uses only what Humble and Jazzy share."""

import copy
import socket
from collections.abc import Callable
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSPolicyKind, QoSProfile
from rclpy.qos_overriding_options import QoSOverridingOptions
from std_msgs.msg import Bool, Float32, String
from std_srvs.srv import Trigger

from vap_edge.errors import VapEdgeError, printable
from vap_edge.ipc import wire
from vap_edge.messages import Message, TurnState
from vap_edge.requests import Agent, Presence
from vap_edge.ros.health import Health

_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_OVERRIDABLE = QoSOverridingOptions(
    (QoSPolicyKind.DEPTH, QoSPolicyKind.DURABILITY, QoSPolicyKind.RELIABILITY)
)


class VapEdgeNode(Node):
    """`path`, from the command line, takes precedence over the `socket` parameter."""

    def __init__(self, path: str | None) -> None:
        super().__init__(
            "vap_edge", parameter_overrides=[Parameter("socket", value=printable(path))] if path else []
        )
        parameter = self._parameter(
            "socket", "", "The service's socket. Empty: this user's, else the system's"
        )
        self.socket: str | None = path or parameter or None
        self.frames: bool = self._parameter("frames", False, "Whether ~/events carries frames too")
        self._events = self._publisher(String, "~/events", 100)
        self._state = self._publisher(String, "~/state", _LATCHED)
        self._user_speaking = self._publisher(Bool, "~/user_speaking", _LATCHED)
        self._shift = self._publisher(Float32, "~/shift", 10)
        self._text = self._publisher(String, "~/text", 10)
        self._diagnostics = self._publisher(DiagnosticArray, "/diagnostics", 10)
        self._last_state: TurnState | None = None
        self._last_speaking: bool | None = None

    def _parameter(self, name: str, default: object, description: str) -> Any:
        descriptor = ParameterDescriptor(description=description, read_only=True)
        return self.declare_parameter(name, default, descriptor).value

    def _publisher(self, kind: type, topic: str, qos: QoSProfile | int) -> Any:
        # An override changes the profile that it is given.
        return self.create_publisher(kind, topic, copy.copy(qos), qos_overriding_options=_OVERRIDABLE)

    def serve(self, take: Callable[[wire.RequestLike, str], None], reset: Callable[[], None]) -> None:
        """Both are called on the executor's thread. `take` is given a request and its topic's full name."""

        def subscribe(kind: type, topic: str, depth: int, request: Callable[[Any], wire.RequestLike]) -> None:
            name = self.resolve_topic_name(topic)
            self.create_subscription(
                kind,
                topic,
                lambda message: take(request(message.data), name),
                depth,
                qos_overriding_options=_OVERRIDABLE,
            )

        def on_reset(_: Any, response: Any) -> Any:
            try:
                reset()
            except VapEdgeError as error:
                response.message = printable(str(error))
            else:
                response.success = True
            return response

        subscribe(String, "~/requests", 1000, str)  # a reply's agent_audio comes in a burst
        subscribe(Bool, "~/agent_speaking", 10, lambda speaking: Agent(speaking=speaking))
        subscribe(Bool, "~/presence", 10, lambda present: Presence(present=present))
        self.create_service(Trigger, "~/reset", on_reset)

    def publish_event(self, message: Message) -> None:
        self._events.publish(String(data=wire.encode(message).decode().removesuffix("\n")))

    def publish_floor(self, state: TurnState, user_speaking: bool) -> None:
        """Each only if it has changed."""
        if state != self._last_state:
            self._state.publish(String(data=state))
        if user_speaking != self._last_speaking:
            self._user_speaking.publish(Bool(data=user_speaking))
        self._last_state, self._last_speaking = state, user_speaking

    def publish_shift(self, shift: float) -> None:
        self._shift.publish(Float32(data=shift))

    def publish_text(self, text: str) -> None:
        self._text.publish(String(data=text.replace("\0", " ")))  # a ROS string would end there

    def publish_health(self, health: Health) -> None:
        status = DiagnosticStatus(
            level=getattr(DiagnosticStatus, health.level),
            name=f"{self.get_fully_qualified_name().removeprefix('/')}: service",
            message=printable(health.summary),
            hardware_id=socket.gethostname(),
            values=[KeyValue(key=key, value=value) for key, value in health.values().items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)
