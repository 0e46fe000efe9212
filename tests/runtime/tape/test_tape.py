import json
import math
import operator
import threading
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.commands import assert_refused, json_lines, read_until, run, wait_until
from tests.support.devices import Microphone
from tests.support.speech import dialogue, one_turn, to_int16
from vap_edge import Config, Pipeline, load_config
from vap_edge.errors import InputError
from vap_edge.ipc.wire import encode
from vap_edge.requests import Activity, Agent, AgentAudio, Reset
from vap_edge.service.child import ChildService
from vap_edge.service.inference import Inference
from vap_edge.sources.ring import Audio, Loss, Problem
from vap_edge.tape.format import MAGIC, Header, packed
from vap_edge.tape.replay import Replay
from vap_edge.tape.writer import TapeWriter

HAPPENINGS = [
    *("speech", "whole numbers", "nan"),
    *(Loss(0.123, None), Loss(0.5, Problem("device_lost", "gone"))),
    *(Agent(speaking=True), Agent(speaking=False), Reset(), Activity(speaking=("ann",))),
    *(AgentAudio(sample_rate=22_050, pcm=b"\x00\x10\x00\xf0" * 4000), AgentAudio(sample_rate=8000, pcm=b"1")),
]


def recorded(path, model, happenings, max_bytes=10**8):
    """What clients were told, while a ring gave the inference thread these things."""
    told, script = [], iter(happenings)

    class ScriptedRing:
        def wake(self):
            pass

        wait = wake

        def read(self, count):
            happening = next(script, None)
            if happening is None:
                raise EOFError
            if isinstance(happening, Loss):
                return happening
            if not isinstance(happening, str):
                return inference.submit(happening, None)
            speech = dialogue()[20_000:][:count, :1]
            whole = to_int16(speech) / np.float32(32768)
            return Audio(
                {"speech": speech * 0.7, "whole numbers": whole, "nan": speech * np.nan}[happening], 0
            )

    with (
        Pipeline(config={"model": str(model), "decisions": {"timeout_s": 0.7}}) as pipeline,
        closing(TapeWriter(path, pipeline, max_bytes, math.inf)) as tape,
    ):
        inference = Inference(pipeline, ScriptedRing(), lambda batch: told.extend(batch.messages), None, tape)
        inference.run(threading.Event())
    return told


def replayed(path):
    with closing(Replay(str(path), None, Config(), {})) as replay:
        return [message for step in replay.steps() for message in step.messages]


@settings(max_examples=12)
@given(st.lists(st.sampled_from(HAPPENINGS), min_size=15, max_size=30))
def test_replay_gives_all_that_clients_were_told(tmp_path_factory, toy_model, happenings):
    path = tmp_path_factory.mktemp("tape") / "a.tape"
    told = recorded(path, toy_model, [each for one in happenings for each in (one, *["speech"] * 3)])
    assert told
    assert replayed(path) == told


def test_a_tape_is_private_bounded_and_never_overwritten(tmp_path, toy_model):
    path = tmp_path / "a.tape"
    told = recorded(path, toy_model, ["whole numbers"] * 50, max_bytes=20_000)
    assert path.stat().st_mode & 0o777 == 0o600
    assert 18_000 < path.stat().st_size <= 20_000
    assert told[-1].t == 2.0
    with pytest.raises(InputError, match="exists"):
        recorded(path, toy_model, [])
    kept = replayed(path)
    assert len(kept) > 12
    assert kept == told[: len(kept)]


@pytest.mark.parametrize(("cut", "zeros"), [(1, 0), (700, 0), (700, 9000), (2580, 0)])
def test_a_tape_that_was_cut_off_is_good_up_to_there(tmp_path, toy_model, cut, zeros):
    path = tmp_path / "a.tape"
    told = recorded(path, toy_model, ["speech"] * 10)
    path.write_bytes(path.read_bytes()[:-cut] + bytes(zeros))
    assert replayed(path) == told[:-1]


def test_a_damaged_or_later_tape_is_refused(tmp_path, toy_model):
    path = tmp_path / "a.tape"
    recorded(path, toy_model, ["speech"] * 10)
    data = path.read_bytes()
    for bad, words in [
        (data[:9000] + b"oops" + data[9004:], "damaged"),
        (MAGIC, "damaged"),
        (MAGIC + packed(Header(2, 16_000, 1, {}, {})), "format 2: upgrade"),
    ]:
        path.write_bytes(bad)
        with pytest.raises(InputError, match=words):
            replayed(path)


def test_a_config_changes_only_the_keys_that_it_sets(tmp_path, toy_model):
    recorded(tmp_path / "a.tape", toy_model, ["speech"])
    config = load_config({"decisions": {"min_silence_s": 0.3}})
    with closing(Replay(str(tmp_path / "a.tape"), None, config, {})) as replay:
        assert replay.pipeline.config.decisions == {"timeout_s": 0.7, "min_silence_s": 0.3}
        assert replay.pipeline.manifest.name == "toy"


@pytest.mark.parametrize(
    ("text", "key", "expected"),
    [
        ('model = "lite"', "model", "lite"),
        ("[audio]\ncancel_echo = true", "audio.cancel_echo", True),
        ("[audio]\nagent_channel = 0", "audio.agent_channel", 0),  # right only beside the tape's user_channel
        ("[audio]\nagent_channel = 0", "audio.cancel_echo", False),
        ('[decisions]\npatience = "quick"', "decisions", {"patience": "quick", "max_backchannel_s": 0.9}),
    ],
)
def test_a_key_that_is_written_wins_even_if_it_is_the_default(tmp_path, toy_model, text, key, expected):
    audio = {"cancel_echo": False, "user_channel": 1, "agent_channel": "none"}
    taped = {
        "model": str(toy_model),
        "audio": audio,
        "decisions": {"timeout_s": 0.7, "max_backchannel_s": 0.9},
    }
    (tmp_path / "a.tape").write_bytes(MAGIC + packed(Header(1, 16_000, 2, taped, {})))
    (tmp_path / "a.toml").write_text(text)
    with closing(Replay(str(tmp_path / "a.tape"), None, tmp_path / "a.toml", {})) as replay:
        assert operator.attrgetter(key)(replay.pipeline.config) == expected


def test_a_killed_recording_of_a_device_replays_exactly(tmp_path, toy_model):
    path = tmp_path / "a.tape"
    microphone = Microphone(tmp_path, to_int16(np.stack([one_turn(Microphone.RATE)] * 2, axis=1)))
    options = (path, "--device", "mic", "--model", toy_model, "--wait-for-subscriber")
    with (
        ChildService(*options, env=microphone.env, command="record") as service,
        service.connect(frames=True) as client,
    ):
        _, *told = read_until(client, "speech_start")
        client.send({"type": "reset"})
        told += read_until(client, "frame")
        microphone.unplug()
        told += read_until(client, "gap")
        microphone.plug_in()
        told += read_until(client, "recovered")
        size = path.stat().st_size
        wait_until(lambda: path.stat().st_size > size + 20_000)
    expected = [json.loads(encode(message, seq=None, captured=None)) for message in told]
    assert json_lines(run("vap_edge", "replay", path, "--frames"))[: len(told)] == expected


def test_record_exits_after_its_seconds(tmp_path, short_path, toy_model):
    path = tmp_path / "a.tape"
    options = ("--group", "activity", "--model", toy_model, "--socket", short_path / "s", "--seconds", 0.2)
    result = run("vap_edge", "record", path, *options)
    assert result.returncode == 0, result.stderr
    assert replayed(path)[-1].t >= 0.1
    assert_refused(run("vap_edge", "record", path, "--max-mb", "nan"), "out of range")
