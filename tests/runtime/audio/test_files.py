from contextlib import closing

import numpy as np
import pytest
import soundfile

from tests.support.speech import dialogue
from vap_edge.audio.files import read_audio
from vap_edge.config import AudioConfig
from vap_edge.demo import DIALOGUE
from vap_edge.errors import InputError
from vap_edge.sources.recording import Recording


def saved(path, audio, rate=16_000, subtype="FLOAT"):
    soundfile.write(path, audio, rate, subtype)
    return str(path)


def whole(path, agent_path):
    with closing(Recording(path, agent_path, AudioConfig())) as recording:
        return np.concatenate(list(recording.seconds()))


@pytest.mark.parametrize("rate", [22_050, 44_100, 48_000])
def test_resampling_a_file_keeps_its_length_and_timing(tmp_path, rate):
    def tone(rate):
        return np.sin(np.arange(5 * rate // 2) * 2000 / rate)

    audio = read_audio(saved(tmp_path / "a.wav", tone(rate), rate), 16_000)
    assert (audio.shape, audio.dtype) == ((40_000, 1), np.float32)
    assert audio[100:-100, 0] == pytest.approx(tone(16_000)[100:-100], abs=1e-3)


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "mp3"])
def test_reading_by_the_second_equals_reading_at_once(tmp_path, capfd, suffix):
    path = saved(tmp_path / f"a.{suffix}", dialogue()[: 6 * 16_000, 0], subtype=None)
    np.testing.assert_allclose(read_audio(path, 16_000)[:, 0], soundfile.read(path)[0], atol=1e-5)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.mkdir(), "directory"),
        (lambda path: path.touch(), "empty or not audio"),
        (lambda path: path.write_text("some notes\n" * 50), "empty or not audio"),
        (lambda path: saved(path, np.zeros(0)), "holds no audio"),
        (lambda path: saved(path, np.r_[np.zeros(20_000), np.nan]), "NaN"),
        (lambda path: saved(path, np.zeros(100), 100), "sample rate is 100"),
        (lambda path: path.write_bytes(DIALOGUE.read_bytes()[:100_000]), "damaged or cut short"),
    ],
)
def test_a_bad_file_is_named(tmp_path, make, words):
    make(tmp_path / "bad.wav")
    with pytest.raises(InputError, match=f"bad.wav.*{words}"):
        read_audio(tmp_path / "bad.wav", 16_000)


def test_two_files_of_any_rate_and_length_lie_side_by_side(tmp_path):
    user = saved(tmp_path / "user.wav", dialogue()[:100_001, 0])
    agent = saved(tmp_path / "agent.wav", dialogue(48_000)[:, [1, 1]], 48_000)
    audio = whole(user, agent)
    assert np.array_equal(audio[:100_001, 0], dialogue()[:100_001, 0])
    assert not audio[100_001:, 0].any()
    assert np.corrcoef(audio[:, 1], dialogue()[:, 1])[0, 1] > 0.99
