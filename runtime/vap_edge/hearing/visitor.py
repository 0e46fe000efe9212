"""Following the level of the person being served, so that much fainter talk can be left as background."""

import math
from typing import Literal

from vap_edge.audio.samples import decibels
from vap_edge.hearing.heard import Heard

# Talk is background this far under the visitor. A soft answer gets more room while nobody else is talking.
_MARGIN_DB, _MARGIN_AMID_TALK_DB = 15.0, 12.5
_TALK_MEMORY_S, _ENOUGH_TALK_S = 20.0, 0.2
_SOFT_ONSET_S = 0.21
# Loudness is averaged over this long, since a faint talker's loudest syllables are like a near one's softest.
_LOUDNESS_S = 0.5
# A near voice is believed for this long after its last loud moment.
_HANG_S = 0.45
# Someone nearer takes over quickly, but not on one shout.
_RISE_S, _FALL_S = 0.7, 2.0
_MIN_HEARD_S = 0.25
# The visitor has gone once neither side has spoken for this long, or they alone for the longer time.
_GONE_S, _UNANSWERED_S = 15.0, 60.0
_ECHO_S = 0.2
# In a crowd that is this close to the visitor's level, a voice must be nearer to that than to the crowd's.
_CROWD_DB = 9.0
_CROWD_S, _RECENT_S = 2.0, 0.25

Distance = Literal["near", "faint", "background"]
"""A faint voice may yet prove to be the visitor's, starting softly or in a crowd."""


class Visitor:
    """Talk under `floor_db` is always background."""

    def __init__(self, block_s: float, floor_db: float | None) -> None:
        self._block_s, self._floor_db = block_s, -math.inf if floor_db is None else floor_db
        self.reset()

    def reset(self) -> None:
        self.loudness = 0.0
        """The mean square of the microphone's recent talk, whoever's it is."""
        self._talk_s = self._faint_s = self._heard_s = self._speech_power = self._level_db = 0.0
        self._recent_power = self._room_power = self._unvoiced_s = 0.0
        self._near_t = self._agent_t = -math.inf

    @property
    def level_db(self) -> float | None:
        """The RMS of the visitor's speech, once enough has been heard."""
        return round(self._level_db, 1) if self._heard_s >= _MIN_HEARD_S else None

    def step(self, heard: Heard, voiced: bool) -> Distance:
        """Take a block, in which the model hears a voice or not. Silence counts as near."""
        t, block_s = heard.t, self._block_s
        if heard.agent_flag or heard.agent_audible:
            self._agent_t = t
        if t - self._near_t > (_GONE_S if t - self._agent_t > _GONE_S else _UNANSWERED_S):
            self._heard_s = self._unvoiced_s = 0.0
        self._faint_s = max(self._faint_s - block_s * (not voiced) / 4, 0.0)
        self._talk_s *= 1 - block_s / _TALK_MEMORY_S
        row = heard.audio[0]
        power = float(row.dot(row)) / len(row) if voiced or self._heard_s else 0.0
        self.loudness += (power * voiced - self.loudness) * min(block_s / _LOUDNESS_S, 1)
        self._recent_power += (power - self._recent_power) * min(block_s / _RECENT_S, 1)
        if not voiced:
            self._unvoiced_s += block_s * bool(self._heard_s)
            self._room_power += (
                (power - self._room_power) * block_s / min(self._unvoiced_s or block_s, _CROWD_S)
            )
            return "near"
        if decibels(min(power, self.loudness)) >= self._least_db():
            self._near_t, self._faint_s = t, 0.0
        if t - self._near_t > _HANG_S:
            self._faint_s += block_s
            self._talk_s += block_s * (self._faint_s > _SOFT_ONSET_S)
            starting = self._faint_s <= _SOFT_ONSET_S and self._talk_s <= _ENOUGH_TALK_S
            return "faint" if starting else "background"
        if self._is_lost_in_a_crowd():
            return "faint"
        # Echo may be mixed in with speech over the agent, and people raise their voices there.
        if t - self._agent_t > _ECHO_S and not heard.maybe_echo:
            self._learn(power)
        return "near"

    def _is_lost_in_a_crowd(self) -> bool:
        room_db = decibels(self._room_power)
        crowded = self._heard_s >= _MIN_HEARD_S and 0 < self._level_db - room_db < _CROWD_DB
        return crowded and decibels(self._recent_power) < (room_db + self._level_db) / 2

    def _least_db(self) -> float:
        if self._heard_s < _MIN_HEARD_S:
            return self._floor_db
        margin_db = _MARGIN_AMID_TALK_DB if self._talk_s > _ENOUGH_TALK_S else _MARGIN_DB
        return max(self._level_db - margin_db, self._floor_db)

    def _learn(self, power: float) -> None:
        block_s = self._block_s
        self._heard_s += block_s
        self._speech_power += (power - self._speech_power) * block_s / min(self._heard_s, _LOUDNESS_S)
        change_db = decibels(self._speech_power) - self._level_db
        settled_s = max(self._heard_s - _MIN_HEARD_S, block_s)
        self._level_db += change_db * block_s / min(settled_s, _RISE_S if change_db > 0 else _FALL_S)
