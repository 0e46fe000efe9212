"""The node's life: ROS's executor on one thread, and the bridge on the main thread's asyncio loop."""

import asyncio
import logging
import signal
import threading
from collections.abc import Collection, Coroutine
from contextlib import suppress
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from vap_edge.errors import InputError, printable
from vap_edge.ros.bridge import Bridge
from vap_edge.ros.node import VapEdgeNode


class _RosLog(logging.Handler):
    """Our log lines, through the node's logger: so they obey `--log-level` and reach /rosout."""

    def __init__(self, node: VapEdgeNode) -> None:
        super().__init__()
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy holds each line of source to one severity.
        if record.levelno >= logging.WARNING:
            self._logger.warning(printable(record.getMessage()))
        else:
            self._logger.info(printable(record.getMessage()))


def run_node(path: str | None, ros_args: list[str], stop_signals: Collection[signal.Signals]) -> None:
    """Until one of the signals comes. The caller has blocked them, so that none is missed meanwhile."""
    asyncio.run(_run(path, ros_args, stop_signals))


async def _run(path: str | None, ros_args: list[str], stop_signals: Collection[signal.Signals]) -> None:
    loop = asyncio.get_running_loop()

    def on_loop(work: Coroutine[Any, Any, None]) -> None:
        # The executor waits, so a backlog stays in its subscription's queue, which is bounded.
        asyncio.run_coroutine_threadsafe(work, loop).result()

    try:
        # rclpy's own handlers would end the context before our last messages had been published.
        rclpy.init(args=["vap-edge", "--ros-args", *ros_args], signal_handler_options=SignalHandlerOptions.NO)
        node = VapEdgeNode(path)
        bridge = Bridge(node)
        node.serve(lambda *request: on_loop(bridge.take(*request)), lambda: on_loop(bridge.reset()))
    except Exception as error:  # rclpy's have no base of their own
        raise InputError(f"ROS did not start ({error}): check what follows --ros-args") from error
    log = logging.getLogger(__package__)
    log.addHandler(_RosLog(node))
    log.propagate = False

    executor, stopping = SingleThreadedExecutor(), threading.Event()
    executor.add_node(node)
    # Shutting the executor down from this thread would race with the callback that it is running.
    wake = node.create_guard_condition(lambda: None)

    def spin() -> None:
        while not stopping.is_set():
            executor.spin_once(timeout_sec=2)  # so that stopping does not rest on one wake-up

    bridging, spinning = asyncio.create_task(bridge.run()), loop.run_in_executor(None, spin)
    for number in stop_signals:
        loop.add_signal_handler(number, bridging.cancel)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, stop_signals)
    await asyncio.wait([bridging, spinning], return_when=asyncio.FIRST_COMPLETED)
    # Ctrl-C under `ros2 launch` may come twice.
    signal.pthread_sigmask(signal.SIG_BLOCK, stop_signals)

    bridging.cancel()
    stopping.set()
    wake.trigger()
    await asyncio.wait([bridging, spinning])
    executor.shutdown()
    node.destroy_node()
    rclpy.shutdown()
    spinning.result()
    with suppress(asyncio.CancelledError):
        bridging.result()
