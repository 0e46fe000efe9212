"""ALSA's sample formats."""

from typing import Literal

import numpy as np

from vap_edge.audio.samples import INT16_STEP, Samples

FormatName = Literal["S16_LE", "S24_3LE", "S24_LE", "S32_LE", "FLOAT_LE"]

_INT32_STEP = np.float32(2.0**-31)


def decode(data: bytes, name: FormatName, channels: int) -> Samples:
    """Interleaved frames as [n, channels], between -1 and 1."""
    if name == "S16_LE":
        return (np.frombuffer(data, "<i2") * INT16_STEP).reshape(-1, channels)
    if name == "FLOAT_LE":
        return np.frombuffer(data, "<f4").reshape(-1, channels)
    if name == "S24_3LE":
        padded = np.zeros((len(data) // 3, 4), np.uint8)
        padded[:, 1:] = np.frombuffer(data, np.uint8).reshape(-1, 3)
        words = padded.view("<i4")
    else:
        # S24_LE is the low three bytes of a word, and drivers differ over the fourth.
        words = np.frombuffer(data, "<i4") << (8 if name == "S24_LE" else 0)
    return (words.astype(np.float32) * _INT32_STEP).reshape(-1, channels)
