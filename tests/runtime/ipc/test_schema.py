import json
import re
import socket
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
import soundfile
from jsonschema import Draft202012Validator

from tests.support.released import FROZEN_LITE
from tests.support.speech import dialogue, one_turn, said
from vap_edge import Pipeline, VapEdgeError
from vap_edge.ipc import wire
from vap_edge.ipc.schema import protocol_schema
from vap_edge.messages import Message
from vap_edge.requests import Request
from vap_edge.service.child import ChildService

DOCS = Path(__file__).parents[3] / "docs"
SCHEMA = json.loads((DOCS / "protocol.schema.json").read_text())
FROM_SERVICE, FROM_CLIENT = (
    Draft202012Validator({"$defs": SCHEMA["$defs"], "$ref": f"#/$defs/{name}"})
    for name in ("FromService", "FromClient")
)


def test_the_published_schema_is_valid_and_follows_the_dataclasses():
    Draft202012Validator.check_schema(SCHEMA)
    assert json.loads(json.dumps(protocol_schema())) == SCHEMA, "run `make schema`"


def live_lines(folder):
    soundfile.write(folder / "a.wav", said("user", "backchannel"), 16_000)
    (folder / "a.toml").write_text("socket.share_audio = true")
    with ChildService(
        "--input", folder / "a.wav", "--config", folder / "a.toml", "--wait-for-subscriber"
    ) as service:
        service.wait_until_ready()
        with socket.socket(socket.AF_UNIX) as peer:
            peer.connect(str(service.socket))
            peer.sendall(
                b'nonsense\n{"type": "status"}\n{"type": "subscribe", "frames": true, "audio": true}\n'
            )
            with peer.makefile("rb") as lines:
                return list(lines)


def offline_lines():
    eager = {"decisions": {"backchannel_threshold": 0, "backchannel_after_s": 0.5, "prepare_threshold": 1}}
    with Pipeline(FROZEN_LITE, channels=2) as pipeline:
        messages = pipeline.push(dialogue())
    with Pipeline(FROZEN_LITE, config=eager) as pipeline:
        messages += pipeline.push(one_turn()) + pipeline.send({"type": "transcript", "text": "hello"})
        messages += pipeline.skip(0.1)
        activity = {"type": "activity", "speaking": ["ann"], "present": ["ann", "bob"]}
        messages += pipeline.send(activity)
        messages += pipeline.push(np.zeros(11 * 16_000, np.int16))  # the group goes stale
        messages += pipeline.send({"type": "status"})
    frames = [message for message in messages if message.type in ("frame", "group")]
    events = [message for message in messages if message.type not in ("frame", "group")]
    return [wire.encode(message) for message in frames[::10] + events]


def test_real_messages_of_every_type_match_and_none_does_without_a_field(tmp_path):
    messages = [json.loads(line) for line in live_lines(tmp_path) + offline_lines()]
    for message in messages:
        FROM_SERVICE.validate(message)
    one_of_each = {message["type"]: message for message in messages}
    assert set(one_of_each) == {kind.type for kind in get_args(Message)}
    for message in one_of_each.values():
        Draft202012Validator(SCHEMA).validate(message)
        for name in set(message) - set(wire.LIVE_ONLY):
            assert not FROM_SERVICE.is_valid({key: message[key] for key in message if key != name})


def test_the_manual_shows_every_request_and_its_examples_match():
    text = (DOCS / "protocol.md").read_text().replace("<base64>", "AAA=")
    requests = [json.loads(line) for line in re.findall(r"^\| `(\{.*?\})` \|", text, re.MULTILINE)]
    assert {request["type"] for request in requests} == {kind.type for kind in get_args(Request)}
    for request in requests:
        FROM_CLIENT.validate(request)
        FROM_CLIENT.validate(json.loads(wire.encode(wire.decode_request(request))))
    for line in re.findall(r"^\{.*\}$", text, re.MULTILINE):
        FROM_SERVICE.validate(json.loads(line))


@pytest.mark.parametrize(
    "request_",
    [
        {},
        {"type": "duck", "t": 1},
        {"type": "agent"},
        {"type": "agent", "speaking": "yes"},
        {"type": "subscribe", "frames": 1},
        {"type": "agent_audio", "sample_rate": 100, "pcm": ""},
        {"type": "activity", "speaking": [""]},
        {"type": "activity", "speaking": "ann"},
    ],
)
def test_the_schema_refuses_what_the_service_refuses(request_):
    assert not FROM_CLIENT.is_valid(request_)
    with pytest.raises(VapEdgeError):
        wire.decode_request(request_)
