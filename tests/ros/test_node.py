"""`vap-edge ros` between real rclpy and the real service."""

import json
import re
import signal
from pathlib import Path

import numpy as np
import pytest
import soundfile
from diagnostic_msgs.msg import DiagnosticStatus
from rcl_interfaces.srv import GetParameters
from rclpy.serialization import serialize_message
from std_msgs.msg import Bool, String

from tests.support.commands import PATIENCE_S, assert_refused, json_lines, run
from tests.support.devices import Microphone
from tests.support.ros import LATCHED
from tests.support.speech import hiss, one_turn, to_int16
from vap_edge.service.child import ChildService

PAGE = Path(__file__).parents[2] / "docs/ros.md"
OK, ERROR, STALE = DiagnosticStatus.OK, DiagnosticStatus.ERROR, DiagnosticStatus.STALE


@pytest.fixture
def serve(tmp_path, toy_model):
    """The service on these samples and then a long silence. To the toy model, any loud sound is a voice."""

    def serve(samples=()):
        audio = np.concatenate([samples, np.zeros(PATIENCE_S * 16_000)])
        soundfile.write(tmp_path / "a.wav", to_int16(audio), 16_000)
        return ChildService("--model", toy_model, "--input", tmp_path / "a.wav", "--wait-for-subscriber")

    return serve


def talk():
    return hiss(PATIENCE_S * 16_000, -20)


def test_a_turn_and_its_words_reach_the_topics_of_a_node_that_started_first(
    robot, serve, tmp_path, toy_model
):
    robot.start("--socket", robot.folder / "events.sock")
    robot.join()
    assert (robot.reports[-1].level, robot.reports[-1].name) == (ERROR, "vap_edge: service")
    assert "start `vap-edge run`" in robot.reports[-1].message
    assert "not there" in robot.ask('{"type": "expect", "answer": "short"}', "error")["detail"]
    assert not robot.reset().success
    with serve(one_turn()[-48_000:]) as service:
        (robot.folder / "events.sock").symlink_to(service.socket)
        (offer,) = robot.until(lambda: robot.events("take_turn"))
        words = {"type": "transcript", "text": "swordfish\0寿司 %s 🐟", "end": offer["end"]}
        assert robot.ask(json.dumps(words), "utterance")["text"] == words["text"]
        assert robot.until(lambda: robot.heard["text"]) == ["swordfish 寿司 %s 🐟"]
        robot.until_floor("offered", False)
        robot.record("late", String, "/vap_edge/state", LATCHED)
        assert robot.until(lambda: robot.heard["late"]) == ["offered"]
        assert robot.heard["state"] == ["idle", "user", "offered"]
        assert robot.heard["user_speaking"][:3] == [False, True, False]
        values = {each.key: each.value for each in robot.until_health(OK).values}
        assert (values["model"], values["faults"], values["present"]) == ("toy", "[]", "true")
        assert robot.reset().success
        robot.until_floor("idle", False)
        robot.stop()

    soundfile.write(tmp_path / "b.wav", to_int16(one_turn()[-48_000:]), 16_000)
    replayed = json_lines(run("vap_edge", "replay", tmp_path / "b.wav", "--model", toy_model, "--frames"))
    expected = [message for message in replayed if message["type"] != "frame"]
    _, hello, *events = robot.events()
    assert hello["type"] == "hello"
    assert [
        {key: event[key] for key in event.keys() - {"seq", "captured"}} for event in events[: len(expected)]
    ] == expected
    shifts = [frame["shift"] for frame in replayed if frame["type"] == "frame" and frame["t"] <= offer["t"]]
    assert robot.heard["shift"][: len(shifts)] == pytest.approx(shifts, abs=1e-6)
    assert not robot.events("frame", "status")
    assert "swordfish" not in robot.log() + repr(robot.reports)


def test_it_survives_a_restart_with_nothing_stale_and_says_again_what_stands(robot, serve):
    with serve(talk()) as service:
        robot.start("--socket", service.socket)
        robot.join()
        robot.until_floor("user", True)
        # Said first while the service is away, and then not again.
        for news in ({"presence": False, "agent_speaking": True}, {}):
            service.process.kill()
            service.process.wait()
            robot.until_health(ERROR)
            robot.until_floor("idle", False)
            for topic, value in news.items():
                robot.say(topic, value)
            service.start()
            robot.until_health(OK)
            robot.until_floor("agent", False)
            robot.until(lambda: robot.status()["present"] is False)
        robot.say("presence", True)
        robot.say("agent_speaking", False)
        robot.until_floor("user", True)
        robot.stop(signal.SIGTERM)
        robot.until_floor("idle", False)
        robot.until(lambda: robot.reports[-1].level == STALE)


def test_a_service_that_hangs_counts_as_gone_and_a_sensor_that_dies_leaves_nobody_deaf(robot, serve):
    with serve(talk()) as service:
        robot.start("--socket", service.socket)
        robot.join()
        robot.until_floor("user", True)
        robot.say("presence", False)
        robot.until_floor("idle", False)
        robot.node.destroy_publisher(robot.inputs["presence"])
        service.process.send_signal(signal.SIGSTOP)
        assert not robot.reset().success
        robot.until_health(ERROR, "did not answer")
        assert STALE in [report.level for report in robot.reports]
        robot.until(lambda: "/vap_edge/presence has no publisher" in robot.log())
        service.process.send_signal(signal.SIGCONT)
        robot.until_floor("user", True)
        assert robot.status()["present"] is True


def test_bad_requests_get_errors_and_one_log_line_and_faults_reach_diagnostics(robot, tmp_path, toy_model):
    microphone = Microphone(tmp_path)
    with ChildService("--model", toy_model, "--device", "mic", env=microphone.env) as service:
        robot.start("--socket", service.socket)
        robot.join()
        robot.until_health(OK)
        not_utf8 = serialize_message(String(data="<??>")).replace(b"??", b"\xff\xfe")
        for request, complaint in [
            ("my password is swordfish", "not JSON"),
            ("", "not JSON"),
            (not_utf8, "not JSON"),
            ("[" * 100_000, "not JSON"),
            ('{"type": "transcript", "text": "swordfish \\ud83d"}', "not JSON"),
            ('{"type": "\\u0000\\u001b"}', "unknown message type"),
            (json.dumps({"type": "transcript", "text": "swordfish" * 2000}), "10000 characters"),
            ('{"type": "subscribe", "audio": true}', "no 'subscribe'"),
            ('{"type": "agent_audio", "sample_rate": 16000, "pcm": "AA=="}', "odd number"),
        ]:
            assert complaint in robot.ask(request, "error")["detail"]
        assert robot.ask('{\n"type": "status"\n}', "status")["faults"] == []
        assert 1 <= robot.log().count("was refused") < 5
        assert "swordfish" not in robot.log()
        microphone.unplug()
        robot.until_health(ERROR, "device_lost")
        microphone.plug_in()
        robot.until_health(OK)


def test_it_takes_ros_arguments_as_any_node_does(robot, serve):
    with serve() as service:
        latched = "qos_overrides./hall/ears/presence.subscription.durability"
        parameters = {"socket": str(service.socket), "frames": True, latched: "transient_local"}
        (robot.folder / "ears.yaml").write_text(json.dumps({"/hall/ears": {"ros__parameters": parameters}}))
        sensor = robot.node.create_publisher(Bool, "/hall/ears/presence", LATCHED)
        sensor.publish(Bool(data=False))
        arguments = (
            "--ros-args --log-level error -- --ros-args -r __node:=ears -r __ns:=/hall -r ~/events:=/turns"
        )
        robot.start(*arguments.split(), "--params-file", robot.folder / "ears.yaml")
        robot.join("/hall/ears", events="/turns")
        assert robot.until_health(OK).name == "hall/ears: service"
        robot.until(lambda: robot.events("frame") and robot.status()["present"] is False)
        client = robot.node.create_client(GetParameters, "/hall/ears/get_parameters")
        (value,) = robot.call(client, GetParameters.Request(names=["socket"])).values
        assert value.string_value == str(service.socket)
        robot.stop()
        assert robot.log() == ""


def test_the_manual_has_its_names_and_types(robot):
    robot.start("--socket", robot.folder / "events.sock")
    rows = re.findall(r"^\| `(\S+)` \| `(\w+/(?:msg|srv)/\w+)` \|", PAGE.read_text(), re.M)
    documented = {name.replace("~", "/vap_edge"): [kind] for name, kind in rows}

    def offered():
        graph = robot.node.get_topic_names_and_types() + robot.node.get_service_names_and_types()
        every_nodes = ("rcl_interfaces/", "type_description_interfaces/")
        return {name: kinds for name, kinds in graph if not kinds[0].startswith(every_nodes)}

    assert len(documented) == 10
    robot.until(lambda: offered() == documented)


@pytest.mark.parametrize(("arguments", "cause"), [(["--loud"], "--loud"), (["-p", "frames:=3"], "frames")])
def test_bad_ros_arguments_get_one_line(robot, arguments, cause):
    assert_refused(run("vap_edge", "ros", "--ros-args", *arguments), cause, "--ros-args")
