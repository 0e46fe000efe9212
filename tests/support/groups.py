"""Conversations for the tests of the multi-party model."""

import functools

import numpy as np
from hypothesis import strategies as st

from vap_edge.spedo.chronogram import Chronogram
from vap_edge.spedo.simulation import simulate
from vap_edge.spedo.table import load_table

shipped = functools.cache(load_table)


def chronogram(*rows):
    """From rows such as "..##.", for participants a, b and so on."""
    active = np.array([[mark == "#" for mark in row] for row in rows])
    return Chronogram("talk", tuple("abcdefghijklmnopq"[: len(rows)]), active)


@st.composite
def chronograms(draw, most_frames=60):
    participants, frames = draw(st.integers(1, 6)), draw(st.integers(1, most_frames))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    active = (rng.random((participants, frames)) < draw(st.sampled_from([0.1, 0.4]))).cumsum(axis=1) % 2
    return chronogram(*("".join(".#"[bit] for bit in row) for row in active))


@functools.cache
def meeting(seed, seconds=600, names="abcd"):
    return simulate(dict.fromkeys(names, shipped()), seconds, seed)._replace(name=f"meeting{seed}")


def write_meetings(folder, count=3, seconds=600):
    folder.mkdir(exist_ok=True)
    for seed in range(count):
        (folder / f"meeting{seed}.rttm").write_text("".join(meeting(seed, seconds).rttm()))
    return folder
