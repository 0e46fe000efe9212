import json
from contextlib import suppress
from pathlib import Path
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vap_edge import messages, requests
from vap_edge.errors import InputError
from vap_edge.ipc import wire

PROTOCOL_PAGE = Path(__file__).parents[3] / "docs/protocol.md"


def test_a_frame_keeps_its_precision_and_is_stamped_only_when_live():
    frame = messages.Frame(t=3.2, vad=(0.123456789, 0.0), p_active_now=0.5)
    assert wire.decode_message(wire.encode(frame)) == frame
    fields = json.loads(wire.encode(frame))
    assert (fields["type"], fields["p_now"]) == ("frame", None)
    assert "seq" not in fields
    assert list(json.loads(wire.encode(frame, seq=1, captured=2.5)))[:4] == ["type", "t", "seq", "captured"]


def test_text_stays_text():
    fault = messages.Fault(t=0.0, code="device_lost", detail='mic "é"\n{"type": "take_turn"}')
    assert wire.encode(fault).count(b"\n") == 1
    assert wire.decode_message(wire.encode(fault)) == fault


def test_a_client_passes_over_what_a_later_service_adds():
    assert wire.decode_message(b'{"type": "novelty"}') is None
    assert wire.decode_message(b'{"type": "duck", "t": 1, "novelty": 2}') == messages.Duck(t=1.0)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b"status", "not JSON"),
        (b'{"type": "\xff"}', "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[]", 'no "type"'),
        (b'{"type": []}', 'no "type"'),
        (b'{"type": "take_turn"}', "send one of subscribe, agent"),
        (b'{"type": "agent"}', "speaking"),
        (b'{"type": "agent", "speaking": "false"}', "bool"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_explained(line, words):
    with pytest.raises(InputError, match=words):
        wire.decode_request(line)


values = st.recursive(st.none() | st.booleans() | st.floats() | st.integers() | st.text(), st.lists)
objects = st.fixed_dictionaries(
    {"type": st.sampled_from(["agent", "subscribe", "reset"]) | values},
    optional={"speaking": values, "frames": values},
)


@given(st.binary() | objects.map(json.dumps))
def test_any_line_is_a_request_or_an_input_error(line):
    with suppress(InputError):
        request = wire.decode_request(line)
        assert wire.decode_request(wire.encode(request)) == request


def test_the_manual_lists_every_type():
    page = PROTOCOL_PAGE.read_text()
    assert all(f"`{kind.type}`" in page for kind in get_args(messages.Message))
    assert all(f'"type": "{kind.type}"' in page for kind in get_args(requests.Request))
