import dataclasses
import itertools

import numpy as np
import pytest

from tests.support.released import FROZEN_LITE
from tests.support.scenes import SCENES, play
from tests.support.speech import dialogue, events, one_turn, to_int16, types
from tests.support.toy_model import write_toy_model
from vap_edge import Pipeline, VapEdgeError
from vap_edge.config.decisions import settings_for
from vap_edge.errors import InputError
from vap_edge.model.bundle import load_bundle


@pytest.fixture(params=["toy", "lite"])
def model(request, toy_model):
    return toy_model if request.param == "toy" else FROZEN_LITE


def fresh(model, audio, rate=16_000, **options):
    with Pipeline(model, rate, 1 if audio.ndim == 1 else audio.shape[1], **options) as pipeline:
        return pipeline.push(audio)


def shifted(messages, seconds, times=("t", "start", "end")):
    def later(message):
        return {name: round(value + seconds, 6) for name, value in vars(message).items() if name in times}

    return [dataclasses.replace(message, **later(message)) for message in messages]


def aged(message, seconds):
    age_s = getattr(message, "turn_age_s", None)
    return message if age_s is None else dataclasses.replace(message, turn_age_s=round(age_s + seconds, 6))


@pytest.mark.parametrize("rate", [8_000, 11_025, 16_000, 44_100, 48_000])
def test_block_size_changes_nothing(model, rate):
    audio = dialogue(rate)[3 * rate : 10 * rate]
    sizes = np.random.default_rng(rate).choice([0, 1, 7, 160, 441, 640, 1920, 9001], len(audio) // 100)
    with Pipeline(model, rate, 2) as pipeline:
        pieces = [message for piece in np.split(audio, sizes.cumsum()) for message in pipeline.push(piece)]
    assert pieces == fresh(model, audio, rate)
    assert "take_turn" in types(pieces)


@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_later_audio_never_changes_earlier_frames(model, rate):
    audio = dialogue(rate)[: 4 * rate]
    altered = audio.copy()
    altered[2 * rate :] = np.random.default_rng(0).uniform(-0.5, 0.5, (2 * rate, 2))
    pairs = list(zip(fresh(model, audio, rate), fresh(model, altered, rate), strict=False))
    assert all(before == after for before, after in pairs if before.t <= 2.0)
    assert any(before != after for before, after in pairs if 2.0 < before.t < 2.1)


@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_a_reset_equals_a_fresh_start(model, rate):
    before, after = dialogue(rate)[: round(9.33 * rate)], dialogue(rate)[4 * rate : 8 * rate]
    expected = fresh(model, after, rate)
    with Pipeline(model, rate, 2) as pipeline:
        pipeline.send({"type": "agent", "speaking": True})
        pipeline.push(before)
        pipeline.send({"type": "reset"})
        assert pipeline.state == "idle"
        assert pipeline.push(after) == shifted(expected, 9.33)
        pipeline.reset()
        assert pipeline.push(after) == expected


def test_interleaved_pipelines_equal_each_alone(model):
    clips = dialogue()[:48_000, 0], one_turn()[:48_000]
    heard = [[], []]
    with Pipeline(model) as first, Pipeline(model) as second:
        for start, (index, pipeline) in itertools.product(range(0, 48_000, 500), enumerate((first, second))):
            heard[index] += pipeline.push(clips[index][start : start + 500])
    assert heard == [fresh(model, clip) for clip in clips]


@pytest.mark.parametrize("rate", [8_000, 44_100, 48_000])
def test_the_rate_does_not_change_the_decisions(toy_model, rate):
    expected, found = (events(fresh(toy_model, one_turn(each), each)) for each in (16_000, rate))
    assert types(found) == types(expected)
    assert [event.t for event in found] == pytest.approx([event.t for event in expected], abs=0.081)


def test_one_channel_is_the_user_with_a_silent_agent(model):
    user = one_turn(48_000)
    assert fresh(model, user, 48_000) == fresh(model, np.stack([user, 0 * user], axis=1), 48_000)


def test_sample_types_agree(toy_model):
    pcm = to_int16(one_turn())
    assert (
        fresh(toy_model, pcm) == fresh(toy_model, pcm / np.float32(32768)) == fresh(toy_model, pcm / 32768.0)
    )


def test_the_config_chooses_channels(toy_model):
    audio = dialogue()[: 9 * 16_000]
    array = np.stack([audio[:, 1], np.ones(len(audio), np.float32), audio[:, 0]], axis=1)
    config = {"audio": {"user_channel": 2, "agent_channel": 0}}
    assert fresh(toy_model, array, config=config) == fresh(toy_model, audio)
    assert fresh(toy_model, audio[:, ::-1], config={"audio": {"user_channel": 1}}) == fresh(toy_model, audio)


def test_the_config_overrides_the_bundle_which_overrides_the_defaults(tmp_path, toy_model):
    def offered(model, **decisions):
        (take,) = (
            m for m in fresh(model, one_turn(), config={"decisions": decisions}) if m.type == "take_turn"
        )
        return take

    tuned = write_toy_model(tmp_path, thresholds={"min_silence_s": 1.2, "timeout_s": 1.8})
    assert offered(toy_model).t < offered(tuned).t
    assert offered(tuned).reason == "model"
    assert offered(tuned, timeout_s=0.8).reason == "timeout"


BAD_SAMPLES = {
    "NaN": np.r_[np.zeros(999), np.nan].astype(np.float32),
    "infinite": np.r_[np.zeros(999), -np.inf],
    "scale float samples": np.full(1000, 20_000, np.float32),
    "size 3e": np.full(1000, 3e38, np.float32),
    "int32": np.zeros(1000, np.int32),
    "channels=1": np.zeros((1000, 2), np.float32),
    "shape": np.zeros((1, 1000), np.float32),
    "NumPy array": bytes(1000),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("words", BAD_SAMPLES)
def test_bad_samples_are_refused_and_change_nothing(toy_model, words):
    audio = one_turn()
    with Pipeline(toy_model) as pipeline:
        messages = pipeline.push(audio[:10_001])
        with pytest.raises(InputError, match=words):
            pipeline.push(BAD_SAMPLES[words])
        assert messages + pipeline.push(audio[10_001:]) == fresh(toy_model, audio)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"sample_rate": 16}, "sample rate"),
        ({"sample_rate": 44.1}, "sample rate"),
        ({"channels": 0}, "channels"),
        ({"channels": 6}, "user_channel"),
        ({"config": {"audio": {"agent_channel": 1}}}, "agent_channel is 1"),
        ({"threads": 0}, "threads"),
        ({"backend": "cuda"}, "backend"),
    ],
)
def test_bad_options_are_named(toy_model, options, words):
    with pytest.raises(InputError, match=words):
        Pipeline(toy_model, **options)


def test_agent_messages_stand_in_for_its_audio(model):
    with Pipeline(model, config={"audio": {"microphone_cancels_echo": True}}) as pipeline:
        pipeline.send('{"type": "agent", "speaking": true}')
        assert types(pipeline.push(np.zeros(16_000, np.float32))) == ["speech_start"]
        assert [kind for kind in types(pipeline.push(one_turn()[:32_000])) if "speech" not in kind][:2] == [
            "duck",
            "yield_turn",
        ]


def test_lost_audio_moves_the_clock_and_is_not_silence(toy_model):
    audio = one_turn()
    with Pipeline(toy_model) as pipeline:
        pipeline.push(audio[:16_000])
        (gap,) = pipeline.skip(10.0)
        rest = pipeline.push(audio[16_000:])
        (status,) = pipeline.send({"type": "status"})
    assert (gap.type, gap.t, gap.lost_s) == ("gap", 11.0, 10.0)
    expected = shifted([message for message in fresh(toy_model, audio) if message.t > 1.0], 10, ("t", "end"))
    assert rest == [aged(message, 10) for message in expected]  # the turn began before the gap
    assert (status.gaps, status.lost_s, status.state) == (1, 10.0, "offered")


def test_messages_are_frozen_and_a_closed_pipeline_says_so(toy_model):
    with Pipeline(toy_model) as pipeline:
        (frame,) = pipeline.push(np.zeros(640, np.int16))
    with pytest.raises(dataclasses.FrozenInstanceError):
        frame.t = 0
    with pytest.raises(VapEdgeError, match="closed"):
        pipeline.push(np.zeros(1, np.int16))


@pytest.mark.parametrize("scene", ["dialogue", "echo", "agent messages", "cross-talk"])
def test_frames_hold_the_very_numbers_that_decide(scene):
    messages = play(SCENES[scene]())
    settings = settings_for(load_bundle(FROZEN_LITE).manifest.thresholds, {})
    voiced_hops, speaking = 0, False
    for message in messages:
        if message.type == "frame":
            frame = message
            assert frame.shift == frame.p_next[1]
            threshold = settings.vad_off_threshold if voiced_hops else settings.vad_on_threshold
            voiced_hops = voiced_hops + 1 if frame.vad[0] >= threshold and not frame.background else 0
            # Two hops of voice are speech, so an event must have said so by the third.
            assert voiced_hops < 3 or speaking
        elif message.type.startswith("speech") and message.speaker == "user":
            speaking = message.type == "speech_start"
        elif message.type == "take_turn":
            assert (frame.shift >= settings.take_threshold) == (message.reason == "model")
        elif message.type == "prepare":
            assert frame.shift >= settings.prepare_threshold
