"""Noticing one microphone that has been copied to both channels, as recorders often do."""

import logging

import numpy as np

from vap_edge.audio.samples import Samples

# Copies can differ: a converter dithers each channel by itself, to 8 bits at worst, and a codec adds noise.
_MAX_DITHER_POWER = 5e-5
_CODEC_SHARE = 0.1
_CLEAR_OF_DITHER = 10
# A microphone that is more than 10 dB under the other channel is hearing the agent's cross-talk.
_MIN_USER_SHARE = 0.1
# Only a playback reference is digitally silent beside a microphone this loud.
_LIVE_POWER = 1e-8
_SMOOTHING = 0.1

log = logging.getLogger(__name__)


class CopiedChannel:
    """Silences the second row of `block` ([2, n]) while it is the first at any gain.

    Once the two have clearly differed a copy is `ruled_out` for good, and no more steps are due.
    """

    def __init__(self, block: Samples) -> None:
        self._block = block
        self.reset()

    def reset(self) -> None:
        self.found = self.ruled_out = False
        self._dither_power = _MAX_DITHER_POWER
        self._covariance = np.zeros((2, 2))

    def step(self) -> None:
        user, agent = self._block
        if not self.found and not agent.any():
            self.ruled_out = bool(user.dot(user) > _LIVE_POWER * len(user))
            return
        centred = self._block - self._block.mean(axis=1, keepdims=True)
        weight = _SMOOTHING if self.found else 1.0
        self._covariance += weight * (centred @ centred.T / len(user) - self._covariance)
        self._judge()
        if self.found:
            agent.fill(0)

    def _judge(self) -> None:
        (user_power, shared), (_, agent_power) = self._covariance.tolist()
        power = max(user_power, agent_power)
        alike = user_power > _MIN_USER_SHARE * agent_power > 0
        unshared_power = power * (1 - shared**2 / (user_power * agent_power)) if alike else power
        if unshared_power > self._dither_power + _CODEC_SHARE * power:
            if self.found:
                log.info("the two channels now differ: taking the second as the agent from here on")
            self.found, self.ruled_out = False, True
        elif not self.found and power > _CLEAR_OF_DITHER * max(unshared_power, 0.0):
            log.info("both channels have the same audio: taking it as the user alone")
            self.found = True
            self._dither_power = min(_MAX_DITHER_POWER, _CLEAR_OF_DITHER * unshared_power + _LIVE_POWER)
