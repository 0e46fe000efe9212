"""Telling, without the model, that one side's speech or silence goes on as it was."""

import numpy as np
from numpy.typing import NDArray

from vap_edge.model.steadiness import Steadiness

_SURE_VOICE, _SURE_HOPS = 0.9, 3
# Speech that is this loud, beside its own peaks and the noise before it, has not stopped.
_UNDER_PEAK, _OVER_NOISE = 10 ** (-16 / 10), 10 ** (9 / 10)
_PEAK_FADE = 0.95
_RINGING_HOPS = 3


class Side:
    """Call `listen` with each hop, and then `told` if the model has heard that hop."""

    def __init__(self, hop_samples: int, voice_threshold: float, long_silence_hops: int) -> None:
        self._steadiness = Steadiness(hop_samples)
        self._voice_threshold, self._long_silence_hops = voice_threshold, long_silence_hops
        self.reset()

    def reset(self) -> None:
        self._steadiness.reset()
        self.silent_hops = self._long_silence_hops
        """Since the last voice."""
        self.steady_hops = 0
        """For how long its silence has held only steady noise."""
        self.in_mid_speech = False
        self._sure_hops = 0
        self._peak = self._noise = 0.0

    def listen(self, row: NDArray[np.float32]) -> None:
        if self.silent_hops:
            self.silent_hops += 1
            if self.silent_hops > _RINGING_HOPS:
                self.steady_hops = self._steadiness.hear(row)
            return
        power = float(row.dot(row))
        self._peak = max(power, self._peak * _PEAK_FADE)
        loud = power > max(self._peak * _UNDER_PEAK, self._noise * _OVER_NOISE)
        self.in_mid_speech = loud and self._sure_hops >= _SURE_HOPS

    def told(self, vad: float, row: NDArray[np.float32]) -> None:
        self._sure_hops = self._sure_hops + 1 if vad >= _SURE_VOICE else 0
        if vad >= self._voice_threshold:
            self.silent_hops = self.steady_hops = 0
            self._steadiness.reset()
        else:
            self.silent_hops, self.in_mid_speech = self.silent_hops or 1, False
            self._noise += (float(row.dot(row)) - self._noise) / 4
