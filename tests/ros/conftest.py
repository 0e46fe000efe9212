"""`make test-ros` runs these, with real rclpy and in a network namespace. Any other run passes over them."""

import importlib.util
import socket

import pytest

ISOLATED = [name for _, name in socket.if_nameindex()] == ["lo"]
if not (ISOLATED and importlib.util.find_spec("rclpy")):
    collect_ignore_glob = ["*"]


@pytest.fixture
def robot(short_path, monkeypatch):
    from tests.support.ros import Robot

    assert ISOLATED, "DDS would reach the network: run `make test-ros`"
    monkeypatch.setenv("ROS_LOG_DIR", str(short_path / "ros-logs"))
    with Robot(short_path) as robot:
        yield robot
