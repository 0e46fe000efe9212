"""Blocks of audio in; who speaks now and next, out."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vap_edge.errors import BackendError
from vap_edge.messages import Pair
from vap_edge.model import objective
from vap_edge.model.backends import Buffers
from vap_edge.model.bundle import Head
from vap_edge.model.model import Model


class Projection(NamedTuple):
    """One hop's probabilities. Pairs are (user, agent); what the model can't give is None."""

    vad: Pair
    p_now: Pair | None = None
    p_future: Pair | None = None
    p_next: Pair | None = None
    p_backchannel: Pair | None = None
    p_active_now: float | None = None
    p_active_future: float | None = None

    @property
    def shift(self) -> float | None:
        """The chance that the user has handed over the floor, or None where the model can't say."""
        if self.p_next is not None:
            return self.p_next[1]
        return None if self.p_active_future is None else 1 - self.p_active_future


def _readings(*columns: NDArray[Any]) -> NDArray[np.float64]:
    """[states, readings + 1]. A last column of ones makes one product give the softmax's total too."""
    return np.column_stack([*columns, np.ones(len(columns[0]))])


_STEREO_READINGS = _readings(
    objective.NOW,
    objective.FUTURE,
    objective.SILENCE_SUBSET,
    objective.ACTIVE_SUBSET,
    objective.BACKCHANNEL_SUBSET,
)
# A mono model's 16 states are the stereo states in which speaker 1 is silent.
_MONO_SPEECH = objective.CODEBOOK[:16, 0] * np.array(objective.BIN_FRAMES)
_MONO_READINGS = _readings(_MONO_SPEECH.reshape(16, 2, 2).sum(-1) / _MONO_SPEECH[-1].reshape(2, 2).sum(-1))


def _expectations(outputs: Buffers, readings: NDArray[np.float64]) -> list[float]:
    logits = outputs["logits"].ravel()
    # On so few values, `argmax` takes a fraction of the time of `max`.
    weights = np.exp(logits - logits[logits.argmax()], dtype=np.float64)
    *sums, total = weights.dot(readings).tolist()
    return [value / total for value in sums]


def _shares(user: float, agent: float, slack: float) -> Pair:
    total = user + agent + slack
    return user / total, agent / total


def _read_stereo(outputs: Buffers) -> Projection:
    user, agent = outputs["vad"].ravel().tolist()
    mass = _expectations(outputs, _STEREO_READINGS)
    silence, active = mass[4:6], mass[6:8]
    # Someone can only take over from a speaker who is active, so each side's subset follows the other's
    # voice.
    user_next = active[0] if agent >= 0.5 else silence[0]
    agent_next = active[1] if user >= 0.5 else silence[1]
    return Projection(
        vad=(user, agent),
        p_now=_shares(mass[0], mass[1], 1e-5),
        p_future=_shares(mass[2], mass[3], 1e-5),
        p_next=_shares(user_next + 1e-30, agent_next + 1e-30, 0.0),
        p_backchannel=(mass[8], mass[9]),
    )


def _read_mono(outputs: Buffers) -> Projection:
    now, future = _expectations(outputs, _MONO_READINGS)
    return Projection(vad=(outputs["vad"].item(), 0.0), p_active_now=now, p_active_future=future)


def _read_backchannel(outputs: Buffers) -> Projection:
    user, agent = outputs["vad"].ravel().tolist()
    # The model has one logit, for the agent. It never expects a backchannel from the user.
    return Projection(
        vad=(user, agent), p_backchannel=(0.0, 0.5 + math.tanh(outputs["logits"].item() / 2) / 2)
    )


READERS: dict[Head, Callable[[Buffers], Projection]] = {
    "stereo": _read_stereo,
    "mono": _read_mono,
    "backchannel": _read_backchannel,
}


class Projector:
    """One stream through a model, warmed up."""

    def __init__(self, model: Model) -> None:
        manifest = model.manifest
        self._backend = model.weights.open()
        self._read = READERS[manifest.head]
        self._agent_flag = self._backend.inputs.get("agent_speaking", np.zeros(1, np.float32))
        self._backend.audio.fill(0.01)
        for _ in range(2 * manifest.hop_samples // manifest.block_samples):  # the first runs are slow
            if self._backend.step():
                self._projection()
        self.reset()

    def step(self, audio: NDArray[np.float32], agent_flag: bool = False) -> Projection | None:
        """Take [2, block_samples] at the model's rate. Returns a projection when that block ends a hop.

        `agent_flag` stands in for the agent's audio. Imported models have no input for it.
        """
        self._backend.audio[...] = audio
        self._agent_flag[0] = agent_flag
        return self._projection() if self._backend.step() else None

    def _projection(self) -> Projection:
        projection = self._read(self._backend.outputs)
        if math.isnan(projection.vad[0]):
            self.reset()
            raise BackendError("the model gave NaN and was reset: check the audio's scale, and the bundle")
        return projection

    def reset(self) -> None:
        self._backend.reset()

    def close(self) -> None:
        self._backend.close()
