"""An agent that talks through a measured room, with or without a user who interrupts it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vap_edge.audio.files import read_audio
from vap_edge.audio.samples import Samples
from vap_edge.errors import InputError
from vap_edge_bench.field.echo_devices import DEVICES, Device

RATE = 16_000
SCENE_S = 60
AGENT_DB = -23
NOISE_DB = -65
INTERRUPTION_S = 2.0
_FRAME = RATE // 50


class Scene(NamedTuple):
    audio: Samples
    """[n, 2]: the microphone, then the reference."""
    interruptions_s: list[float]


def through_room(played: Samples, response: Samples, delay_samples: int, gain_db: float) -> Samples:
    """The echo of `played` ([n]), `gain_db` louder than it."""
    size = 1 << (len(played) + len(response)).bit_length()
    echo = np.fft.irfft(np.fft.rfft(played, size) * np.fft.rfft(response, size))[: len(played)]
    echo *= 10 ** (gain_db / 20) * played.std() / echo.std()
    return np.pad(echo, (delay_samples, 0))[: len(played)].astype(np.float32)


class Corpus:
    def __init__(self, data: Path) -> None:
        self.rooms = {path.stem: read_audio(path, RATE)[:, 0] for path in sorted(data.glob("rooms/*.flac"))}
        self._agents = sorted(data.glob("speech/librispeech/*/*.opus"))
        self._users = sorted(data.glob("speech/coffee_orders/*.opus"))
        if not (self.rooms and self._agents and self._users):
            raise InputError(
                f"{data} lacks rooms/, speech/librispeech/ or speech/coffee_orders/: give the data folder"
            )

    @staticmethod
    def _speech(paths: Sequence[Path], seconds: float, level_db: float, rng: np.random.Generator) -> Samples:
        """A stretch that starts with a word and has no pause of 0.3 s in its first second and a half."""
        count = round(seconds * RATE)
        while True:
            audio = read_audio(paths[int(rng.integers(len(paths)))], RATE)[:, 0]
            power = audio[: len(audio) // _FRAME * _FRAME].reshape(-1, _FRAME).var(axis=1)
            voiced = power > power.max() / 300
            first = int(voiced.argmax())
            speech = audio[first * _FRAME :][:count]
            if len(speech) == count and np.convolve(voiced[first : first + 75], np.ones(15), "valid").all():
                return speech * np.float32(10 ** (level_db / 20) / speech.std())

    def scene(
        self,
        room: str,
        user_db: float | None,
        rng: np.random.Generator,
        device: Device = DEVICES["ideal"],
        late_s: float = 0.0,
    ) -> Scene:
        """A user, `user_db` louder than the echo, interrupts every utterance. With None there is no user."""
        played, user = np.zeros((2, SCENE_S * RATE), np.float32)
        gain_db, delay_s = rng.uniform(-12, 3), late_s + rng.uniform(0.02, 0.25)
        interruptions_s = []
        start_s = rng.uniform(0, 1)
        while start_s + (length_s := rng.uniform(0.5 if user_db is None else 4, 9)) < SCENE_S - 3:
            speech = self._speech(self._agents, length_s, AGENT_DB, rng)
            played[round(start_s * RATE) :][: len(speech)] = speech
            if user_db is not None:
                interruptions_s.append(start_s + length_s - INTERRUPTION_S)
                speech = self._speech(self._users, INTERRUPTION_S, AGENT_DB + gain_db + user_db, rng)
                user[round(interruptions_s[-1] * RATE) :][: len(speech)] = speech
            start_s += length_s + rng.uniform(0.7 if user_db is None else 2.5, 4)
        noise = rng.normal(0, 10 ** (NOISE_DB / 20), len(played)).astype(np.float32)
        echo = through_room(device.loudspeaker(played), self.rooms[room], round(delay_s * RATE), gain_db)
        heard = device.microphone(echo + user + noise)
        return Scene(np.stack([heard.clip(-1, 1), played], axis=1), interruptions_s)
