"""The parts of the node that need no ROS. tests/ros has the rest."""

import subprocess
import sys

import pytest

from tests.support.commands import assert_refused
from tests.support.speech import dialogue
from vap_edge import Pipeline
from vap_edge.cli.ros import with_ros_args_last
from vap_edge.requests import Agent, Presence, Reset
from vap_edge.ros.floor import Floor
from vap_edge.ros.standing import GRACE_S, Standing


def test_the_floor_has_the_pipelines_state_after_every_hop_and_seldom_has_to_ask():
    floor, states, asked, audio = Floor(), set(), 0, dialogue()
    with Pipeline(channels=2) as pipeline:
        hop = pipeline.samples_needed
        for start in range(0, len(audio), hop):
            in_doubt = False
            for message in pipeline.push(audio[start : start + hop]):
                floor.follow(message)
                in_doubt |= floor.in_doubt_after(message)
            if in_doubt:
                floor.follow(pipeline.status())
                asked += 1
            assert floor.state == pipeline.state, pipeline.t
            states.add(floor.state)
    assert states == {"idle", "user", "offered", "agent", "overlap"}
    assert asked < len(audio) / hop / 4


def test_a_reset_takes_back_the_agents_speaking_but_not_presence():
    standing = Standing()
    for request in (Agent(speaking=True), Presence(present=False), Reset()):
        standing.note(request, "/requests")
    assert standing.requests() == [Presence(present=False)]


def test_a_statement_is_withdrawn_only_once_its_topic_has_long_had_no_publisher():
    standing = Standing()
    standing.note(Agent(speaking=True), "/voice")
    for publishers in [0] * GRACE_S + [1] + [0] * GRACE_S:
        assert standing.withdrawals({"/voice": publishers}.get) == []
    assert standing.withdrawals({"/voice": 0}.get) == [(Agent(speaking=False), "/voice")]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (
            "ros --ros-args -r a:=b -- --socket s --ros-args -p c:=d --",
            "ros --socket s --ros-args -r a:=b -p c:=d",
        ),
        ("replay -- --ros-args", "replay -- --ros-args"),
    ],
)
def test_ros_arguments_may_stand_anywhere(given, expected):
    assert with_ros_args_last(given.split()) == expected.split()


def test_without_ros_it_says_what_to_source():
    code = "import sys; sys.modules['rclpy'] = None; from vap_edge.cli import main; sys.exit(main(['ros']))"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert_refused(result, "rclpy", "setup.bash", "/usr/bin/python3")
