"""The VAP objective: the states of the next two seconds, and the subsets that give them meaning.

A state has one bit for each speaker and bin: bit `4 * speaker + bin`. The user is speaker 0.
"""

import numpy as np
from numpy.typing import NDArray

LABEL_RATE_HZ = 50
BIN_FRAMES = (10, 20, 30, 40)  # 0.2, 0.4, 0.6 and 0.8 s on the label grid
HORIZON_FRAMES = sum(BIN_FRAMES)
STATES = 256
CERTAIN_LOGIT = 6.0
"""The voice logit that stands for a label, where a predictor is given activity and no audio."""

_BIT_VALUES = 2 ** np.arange(8).reshape(2, 4)

CODEBOOK: NDArray[np.bool_] = (np.arange(STATES)[:, None, None] & _BIT_VALUES) > 0
"""[state, speaker, bin]: whether that bin is active."""


def labels(activity: NDArray[np.bool_]) -> NDArray[np.int64]:
    """The state that follows each frame: [frames, 2] on the 20 ms grid -> [frames - HORIZON_FRAMES].

    The window starts at the next frame. A bin is active when at least half of it is speech.
    """
    frames = max(len(activity) - HORIZON_FRAMES, 0)
    spoken = np.cumsum(activity, axis=0)
    states = np.zeros(frames, np.int64)
    start = 0
    for values, width in zip(_BIT_VALUES.T, BIN_FRAMES, strict=True):
        inside: NDArray[np.int64] = spoken[start + width :][:frames] - spoken[start:][:frames]
        states += (2 * inside >= width) @ values
        start += width
    return states


# Everything below is [state, speaker X], with Y the other speaker.
_X, _Y = CODEBOOK, CODEBOOK[:, ::-1]
_x_takes_over = _X[..., 2:].all(-1)

NOW = _X[..., :2].sum(-1)
"""How many of X's first two bins are active."""

FUTURE = _X[..., 2:].sum(-1)
"""How many of X's last two bins are active."""

SILENCE_SUBSET: NDArray[np.bool_] = _x_takes_over & (_Y.sum(-1) == 0)
"""X speaks next, out of a mutual silence: 4 states."""

ACTIVE_SUBSET = _x_takes_over & ~_Y[..., 2:].any(-1) & (_Y[..., 0] >= _Y[..., 1])
"""X speaks next while Y, who may be speaking now, trails off: 12 states."""

BACKCHANNEL_SUBSET = _X[..., :3].any(-1) & ~_X[..., 3] & _Y[..., 2:].all(-1)
"""X says something short while Y keeps the floor: 28 states."""
