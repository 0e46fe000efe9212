import json
import os
from pathlib import Path

import numpy as np
import pytest
import soundfile
import tomli

from tests.support.commands import assert_refused, run
from tests.support.devices import Microphone, alsa_environment
from tests.support.released import RELEASED
from tests.support.scenes import Scene, play
from tests.support.speech import echo_of, hiss, placed, said, to_int16
from tests.support.steady_clock import clock_ticking_by
from vap_edge import load_config
from vap_edge.audio.resample import resample_blocks
from vap_edge.tools import timing
from vap_edge.tools.doctor.examination import examine
from vap_edge.tools.doctor.floor import measure_floor
from vap_edge.tools.doctor.report import describe
from vap_edge.tools.doctor.sample import Sample

ROOT = Path(__file__).parents[4]
SECONDS = 5
AGENT = placed(SECONDS, (0.2, said("agent", "turn")[:32_000]))
USER = placed(SECONDS, (3.0, said("user", "turn")))
SILENCE = np.zeros_like(USER)


@pytest.fixture(autouse=True)
def quick_steps(monkeypatch):
    monkeypatch.setattr(timing, "time", clock_ticking_by(0.001))


def room(voice=USER, seed=0, noise_db=-66):
    return voice + hiss(len(voice), noise_db, seed)


def hearing_agent(seed=0):
    return room(USER + echo_of(AGENT, 0.08, gain_db=-8)[: len(USER)], seed)


def findings(*channels, live=True, **audio):
    samples = np.stack(channels, axis=1).astype(np.float32)
    return examine(Sample("mic", samples, 16_000, load_config({"audio": audio}), live))


@pytest.mark.parametrize("live", [False, True])
def test_the_reference_is_found_on_any_channel(live):
    found = findings(AGENT, hearing_agent(), live=live)
    assert (found.roles, found.problems, found.barge_in) == ({"user": 1, "agent": 0}, [], True)
    assert found.echo_delay_s == pytest.approx(0.08, abs=0.02)


def test_an_array_with_a_stereo_reference():
    found = findings(SILENCE, AGENT, AGENT, hearing_agent(1), hearing_agent(2))
    assert found.roles == {"user": 3, "agent": 1}
    assert describe(found).endswith("[audio]\nuser_channel = 3\nagent_channel = 1")


@pytest.mark.parametrize("live", [False, True])
def test_a_stereo_microphone_has_no_reference_and_no_barge_in(live):
    found = findings(room(), room(np.roll(USER, 3), seed=1), live=live)
    assert (found.roles, found.problems, found.barge_in) == ({"user": 0}, [], False)
    assert "off: no channel has the agent's audio" in describe(found)
    assert 'agent_channel = "none"' in found.config


@pytest.mark.parametrize(
    ("microphone", "words"),
    [
        (SILENCE, "only zeros"),
        (0.1 * np.sin(2 * np.pi * 50 * np.arange(len(USER)) / 16_000), "mains hum"),
        (np.clip(room() * 20, -1, 1), "clips"),
        (room(SILENCE), "no speech"),
        (room() / 40, "raise"),
    ],
    ids=["zeros", "hum", "clipping", "no speech", "quiet"],
)
def test_a_bad_microphone_is_the_next_thing_to_fix(microphone, words):
    found = findings(microphone)
    assert words in found.problems[0]
    assert "Fix next" in describe(found)
    assert "works" not in describe(found)


def test_channels_that_the_config_has_wrong():
    assert "looks like" in findings(hearing_agent(), AGENT, user_channel=1, agent_channel=0).problems[0]
    silent = findings(room(), SILENCE, agent_channel=1)
    assert "(agent) has no speech" in silent.problems[0]
    assert not silent.barge_in


@pytest.mark.parametrize("lag", [3, -3, 480], ids=["later", "sooner", "processed"])
def test_a_reference_that_is_a_second_microphone_is_not_approved(lag):
    sound = USER + echo_of(AGENT, 0.08, gain_db=-8)[: len(USER)]
    found = findings(room(np.roll(sound, lag)), room(sound, seed=1), AGENT, user_channel=0, agent_channel=1)
    assert "second microphone" in found.problems[0]


def test_a_sample_in_which_only_the_agent_speaks_proves_nothing():
    found = findings(room(echo_of(AGENT, 0.08, gain_db=-8)[: len(USER)]), AGENT, agent_channel=1)
    assert "speak after the agent has finished" in found.problems[0]


def test_a_user_who_speaks_first_and_is_answered_at_once_is_approved():
    played = np.roll(AGENT, 32_000)
    microphone = room(np.roll(USER, -48_000) + echo_of(played, 0.08, gain_db=-8)[: len(USER)])
    assert findings(microphone, played, agent_channel=1).problems == []


def stretched(samples, ratio):
    return np.concatenate(list(resample_blocks([samples[:, None].astype(np.float32)], 1, ratio)))[:, 0]


@pytest.mark.parametrize("voice", [USER[40_000:], AGENT[:40_000]], ids=["low", "high"])
def test_48_khz_that_is_declared_as_16_is_not_approved(voice):
    found = findings(stretched(room(voice), 3))
    assert "too slow for a sample rate of 16000 Hz, and sounds right at 48000 Hz" in found.problems[0]


def test_16_khz_that_is_declared_as_48_is_not_approved():
    audio = room(np.tile(AGENT[:40_000], 2)).astype(np.float32)[:, None]
    found = examine(Sample("a.wav", audio, 48_000, load_config(), live=False))
    assert "too fast for a sample rate of 48000 Hz" in found.problems[0]


@pytest.mark.parametrize(
    "voice",
    [stretched(stretched(room(), 0.5), 2), room(USER / 8, noise_db=-80), stretched(room(), 1.35), USER],
    ids=["narrow band", "quiet", "deep", "gated"],
)
def test_honest_input_is_approved(voice):
    assert findings(voice).problems == []


def test_names_cannot_drive_the_terminal():
    config = load_config({"group": {"microphones": {"\x1b[2Jann": 0, "\x9bbob": 1}}})
    for second in (SILENCE, room(AGENT, seed=1)):
        audio = np.stack([room(), second], axis=1).astype(np.float32)
        text = describe(examine(Sample("\x1b]0;a\x07", audio, 16_000, config, live=False)))
        assert "\\x1b[2Jann" in text
        assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize("options", [[], ["--floor"]])
def test_a_name_that_is_not_utf_8_is_spelt_out(tmp_path, options):
    path = tmp_path / os.fsdecode(b"caf\xe9.wav")
    soundfile.write(bytes(path), room(), 16_000)
    found = json.loads(run("vap_edge", "doctor", "--json", "--input", path, *options).stdout)
    assert found["source"].endswith("caf\\xe9.wav")


def test_a_tape_is_examined_as_its_audio_is():
    found = json.loads(run("vap_edge", "doctor", "--json", "--input", RELEASED / "kiosk.tape").stdout)
    assert found["channels"][0]["speech_s"] > 1


def test_a_slow_model_misses_its_deadline(monkeypatch):
    monkeypatch.setattr(timing, "time", clock_ticking_by(0.041))
    found = findings(room())
    assert not found.meets_deadline
    assert "too slow" in found.problems[-1]


def test_a_device_gets_a_config(tmp_path, toy_model):
    sound = np.stack([AGENT, hearing_agent()], axis=1).astype(np.float32)
    sound = np.concatenate(list(resample_blocks([sound], 2, Microphone.RATE / 16_000)))
    env, path = Microphone(tmp_path, to_int16(sound)).env, tmp_path / "kiosk.toml"
    options = ("--device", "mic", "--seconds", SECONDS, "--model", toy_model, "-o", path)
    result = run("tests.support.steady_clock", "doctor", *options, env=env, cwd=ROOT)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.startswith("Capture devices:")
    audio = load_config(path).audio
    assert (audio.device, audio.sample_rate, audio.user_channel, audio.agent_channel) == ("mic", 44_100, 1, 0)
    assert_refused(run("vap_edge", "doctor", *options, env=env), "exists")


def test_a_missing_device_is_named(tmp_path):
    result = run("vap_edge", "doctor", "--device", "mic", env=alsa_environment(tmp_path, ""))
    assert result.returncode == 1
    assert "capture device 'mic'" in result.stderr


def floor_of(heard):
    return measure_floor(Sample("mic", heard.astype(np.float32)[:, None], 16_000, load_config(), live=True))


def test_a_measured_floor_shuts_out_that_talk_and_not_a_visitor():
    config = tomli.loads(floor_of(room(USER / 10)).config)
    for gain, turns in ((0.1, 0), (0.5, 1)):
        messages = play(Scene([room(placed(8, (0, USER * gain)))], config=config), "lite")
        assert sum(message.type == "take_turn" for message in messages) == turns
    assert "floor_db" in findings(room(USER), floor_db=-5).problems[0]


def test_a_quiet_site_needs_no_floor_and_a_near_voice_sets_none():
    assert "floor_db" not in floor_of(room(SILENCE)).config
    assert "as loud as a visitor" in str(floor_of(room(USER)))


def test_the_floor_of_a_file_is_saved(tmp_path):
    soundfile.write(tmp_path / "site.wav", room(USER / 10), 16_000)
    result = run("vap_edge", "doctor", "--floor", "--input", tmp_path / "site.wav", "-o", tmp_path / "a.toml")
    assert result.returncode == 0, result.stderr
    assert -50 < load_config(tmp_path / "a.toml").audio.floor_db < -28
