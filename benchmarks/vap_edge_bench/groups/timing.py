"""What group mode costs, on a simulated conversation."""

import time
from collections.abc import Callable

import numpy as np

from vap_edge.audio.files import read_audio
from vap_edge.demo import DIALOGUE
from vap_edge.pipeline import Pipeline
from vap_edge.spedo.chronogram import FRAME_HZ
from vap_edge.spedo.fitting import Recipe, fit
from vap_edge.spedo.forecast import Forecaster
from vap_edge.spedo.simulation import simulate
from vap_edge.spedo.table import load_table

_RATE = 16_000
_FRAME_SAMPLES = _RATE // FRAME_HZ
_FITTED_HOURS = (1, 4, 16)


def _spread(name: str, steps: int, step: Callable[[int], object]) -> dict[str, float]:
    times_us = []
    for frame in range(steps):
        began = time.perf_counter()
        step(frame)
        times_us.append((time.perf_counter() - began) * 1e6)
    return {f"{name}_p{rank}_us": round(float(np.percentile(times_us, rank)), 1) for rank in (50, 99)}


def measure(participants: int, seconds: float) -> dict[str, float]:
    """Steps are 100 ms frames, back to back. The agent listens, and is not counted among `participants`."""
    table = load_table()
    names = [f"person{number}" for number in range(participants)]
    talk = simulate(dict.fromkeys(names, table), seconds)
    frames = [[talk.participants[row] for row in np.flatnonzero(frame)] for frame in talk.active.T]
    figures: dict[str, float] = {"participants": participants}

    forecaster = Forecaster(table)
    for name in names:
        forecaster.join(name)
    figures |= _spread(
        "forecast", len(frames), lambda frame: forecaster.step(frames[frame], frame / FRAME_HZ)
    )

    silence = np.zeros(_FRAME_SAMPLES, np.float32)
    with Pipeline(config={"group": {"source": "activity"}}) as pipeline:

        def from_activity(frame: int) -> None:
            pipeline.send({"type": "activity", "speaking": frames[frame], "present": names})
            pipeline.push(silence)

        figures |= _spread("from_activity", len(frames), from_activity)

    speech = read_audio(DIALOGUE, _RATE).sum(axis=1)
    speech = speech[: len(speech) // _FRAME_SAMPLES * _FRAME_SAMPLES].reshape(-1, _FRAME_SAMPLES, 1)
    gains = np.where(talk.active.T[: len(speech)], 1, 0.1).astype(np.float32)
    audio = speech[: len(gains)] * gains[:, None]
    with Pipeline(channels=participants, config={"group": {"source": "microphones"}}) as pipeline:
        figures |= _spread("from_microphones", len(audio), lambda frame: pipeline.push(audio[frame]))

    hour = talk._replace(
        active=np.tile(talk.active, 3600 * FRAME_HZ // len(frames) + 1)[:, : 3600 * FRAME_HZ]
    )
    rng = np.random.default_rng(0)
    for hours in _FITTED_HOURS:
        # Each participant is moved along by a different amount, so that every hour has new contexts.
        moved = (
            np.stack([np.roll(row, rng.integers(len(row))) for row in hour.active]) for _ in range(hours)
        )
        meetings = [hour._replace(active=active) for active in moved]
        began = time.perf_counter()
        fit(meetings, Recipe())
        figures[f"fit_{hours}_hours_s"] = round(time.perf_counter() - began, 3)
    return figures
