"""Removing a known leak: the room's reverberation, then a gate for what is left."""

import numpy as np

from vap_edge.audio.samples import Samples
from vap_edge.hearing.echo.gate import ResidualGate
from vap_edge.hearing.echo.history import History
from vap_edge.hearing.echo.onset import Onset
from vap_edge.hearing.echo.residue import Cancelled
from vap_edge.hearing.echo.room import FRAME_S, PARTITIONS, RoomFilter, power
from vap_edge.hearing.echo.search import MAX_ADVANCE_S, MAX_DELAY_S, Leak
from vap_edge.hearing.echo.timing import MAX_SHIFT_S, ReplyTiming

# The reference is kept this far ahead of the echo's strongest path, which need not be its first.
_LEAD_S = 0.06
# Holding the microphone back delays every decision, so it buys only this much of a lead.
_MIN_LEAD_S = 0.005
_MAX_DRIFT = 5e-4
_PHASE_GAIN, _DRIFT_GAIN = 0.3, 0.01
# Once a person is being heard, a softer echo is most likely the agent ducking, and no reason for doubt.
_DUCKED_SURPRISE = 0.05
_UNTIMED_FADE = 10 ** (-15 * FRAME_S / 10)
_LOOK_BACK_FRAMES = round(0.8 / FRAME_S)
# A leak is found before the room has filled with sound, so at first everything is taken for echo.
_PROBATION_FRAMES = round(0.6 / FRAME_S)
# For this much echo, it goes on learning how much louder the full room is.
_YOUNG_FRAMES = round(5 / FRAME_S)
# The most that it can then rise in a frame. Later, it must not outrun a person who starts to speak.
_FIRST_GROWTH, _LATER_GROWTH = 2.0, 1.1
REACH_S = (_LOOK_BACK_FRAMES + PARTITIONS + 1) * FRAME_S + MAX_DELAY_S + MAX_ADVANCE_S
"""The most history that a frame needs."""


class Canceller:
    """Cleans the microphone a frame at a time, reading it and the reference from `history`."""

    def __init__(self, history: History, sample_rate: int, leak: Leak) -> None:
        self._history = history
        self._rate = sample_rate
        self.frame = round(FRAME_S * sample_rate)
        self._delay = round(leak.delay_s * sample_rate)
        self._lead = round(min(max(leak.delay_s, _MIN_LEAD_S), _LEAD_S) * sample_rate)
        self._room = RoomFilter(self.frame, leak.coupling, self._lead)
        self._gate = ResidualGate(self.frame)
        self._onset = Onset(self.frame)
        self._timing = ReplyTiming(sample_rate, self.frame)
        self._most_shift = round(MAX_SHIFT_S * sample_rate)
        self._room_gain, self._untimed = np.zeros((2, self.frame + 1), np.float32)
        self._padded = np.zeros((3, 2 * self.frame), np.float32)
        self._match = self._predicted = self._slow_match = self._slow_predicted = self._slow_heard = 0.0
        self._drift = self._slid = 0.0  # in samples a frame, and in samples
        self._frames = self._gap_ends = 0
        self._young_frames = _YOUNG_FRAMES
        self._stale = True
        self.shut_frames = 0
        """How many frames in a row have been replaced with noise."""

    @property
    def delay_s(self) -> float:
        return self._delay / self._rate

    @property
    def working(self) -> bool:
        """Whether the microphone has lately held the echo that was predicted."""
        return self._slow_match > max(self._slow_predicted / 2, self._slow_heard / 30)

    @property
    def _on_probation(self) -> bool:
        return self._frames <= _LOOK_BACK_FRAMES + _PROBATION_FRAMES

    def learn_from_history(self, ago: int) -> None:
        """Learn from the audio in which the leak was found, which ended `ago` samples before the present."""
        for frames in reversed(range(_LOOK_BACK_FRAMES)):
            self.clean(ago + frames * self.frame)

    def wake(self) -> None:
        """The history has been cleared."""
        self._stale = True

    def lose_audio(self, silent_s: float) -> None:
        """What the agent said in the gap, or until `silent_s` before it, will not echo as predicted."""
        seconds = max(self.delay_s - silent_s, 0.0) + _LEAD_S
        self._gate.residue.expect_unpredicted_echo(seconds)
        self._gap_ends = self._frames + round(seconds / FRAME_S)

    def clean(self, ago: int) -> Samples:
        """The frame of the microphone that ended `ago` samples before the present, without its echo."""
        heard, echo, doubt = self._predict(ago)
        gain = self._follow_volume(heard, echo, doubt)
        surprise = min(max(abs(1 - gain) - 0.15, 0.0) * 1.5, 1.0)
        left = heard - gain * echo
        self._padded[:, self.frame :] = heard - echo, left, echo
        spectra = np.fft.rfft(self._padded)
        left_power, echo_power = power(spectra[1:])
        self._frames += 1
        if unsure := self._expect_reply(ago):
            doubt = doubt + self._untimed
        after_gap = self._frames <= self._gap_ends
        if learn := not (unsure or after_gap):
            self._room.learn(spectra[0], surprise**2)
            self._follow_drift(self._room.lateness(spectra[0], spectra[2]))
        if not after_gap:
            arrived = unsure and echo_power.sum() > self._untimed.sum() / 30
            if late := self._timing.shift(heard, echo, surprise > 0, arrived):
                self._move(late)
                self._match = self._predicted = 0.0
        if self._on_probation:
            self._gate.shut()
        played = self._history.last(self.frame, ago + max(self._delay, self._lead))[1]
        drive = float(played.dot(played))
        if gain < 1 and self._gate.hears_person:
            surprise *= _DUCKED_SURPRISE
        is_open = self._gate.is_open(Cancelled(left_power, echo_power, doubt, drive, surprise, learn))
        passed = self._onset.step(left, self._gate.holding, self.shut_frames > 0)
        if is_open:
            self.shut_frames = 0
            return passed
        self.shut_frames += 1
        if learn and self._young_frames:
            self._learn_loudness(left_power, echo_power)
        return self._gate.comfort_noise()

    def _predict(self, ago: int) -> tuple[Samples, Samples, Samples]:
        """A frame of the microphone, its echo, and the spectrum of that prediction's likely error."""
        frame, history = self.frame, self._history
        shift = self._delay - self._lead
        agent_ago = ago + max(shift, 0)
        if self._stale:
            self._room.load(history.last((PARTITIONS + 1) * frame, agent_ago + frame)[1])
            self._stale = False
        heard = history.last(frame, ago + max(-shift, 0))[0]
        return heard, *self._room.predict(history.last(2 * frame, agent_ago)[1])

    def _follow_volume(self, heard: Samples, echo: Samples, doubt: Samples) -> float:
        """The echo's gain over its prediction. The volume can change after the reference, as on `duck`."""
        self._match += (float(heard.dot(echo)) - self._match) / 4
        self._predicted += (float(echo.dot(echo)) - self._predicted) / 4
        self._slow_match += (self._match - self._slow_match) / 10
        self._slow_predicted += (self._predicted - self._slow_predicted) / 10
        self._slow_heard += (float(heard.dot(heard)) - self._slow_heard) / 10
        floor = 1e-7 + float(doubt.sum()) / len(doubt) / 4
        return min(max((self._match + floor) / (self._predicted + floor), 0.0), 8.0)

    def _learn_loudness(self, left: Samples, echo: Samples) -> None:
        """Take the power spectra of a frame in which nobody was heard."""
        if self._frames > _LOOK_BACK_FRAMES and 10 * self._gate.noise_power < left.sum() < 300 * echo.sum():
            self._young_frames -= 1
            self._room.expect(left, _FIRST_GROWTH if self._on_probation else _LATER_GROWTH)

    def _expect_reply(self, ago: int) -> bool:
        """Whether a reply's timing is in doubt. If so, `_untimed` is the most that its echo could be now."""
        if self._frames <= _LOOK_BACK_FRAMES:  # the reply in which the leak was found has been timed by that
            return False
        earliest = self._history.last(2 * self.frame, ago + max(self._delay - self._most_shift, 0))[1]
        if self._timing.begins_reply(earliest[self.frame :]):
            self._room_gain[:] = self._room.gain()
            self._untimed.fill(0)
        if not self._timing.unsure:
            return False
        self._untimed *= _UNTIMED_FADE
        np.maximum(self._untimed, self._room_gain * power(np.fft.rfft(earliest)) / 2, out=self._untimed)
        return True

    def _follow_drift(self, lateness: float) -> None:
        """A loudspeaker on a clock of its own makes the echo slide, faster than the filter can relearn it."""
        most = _MAX_DRIFT * self.frame
        self._drift = min(max(self._drift + _DRIFT_GAIN * lateness, -most), most)
        slide = self._drift + _PHASE_GAIN * lateness
        self._slid += slide
        if (whole := int(self._slid)) and self._move(whole):
            self._slid -= whole
            slide -= whole
        self._room.postpone(slide)

    def _move(self, samples: int) -> bool:
        possible = -MAX_ADVANCE_S <= (self._delay + samples) / self._rate <= MAX_DELAY_S
        if possible:
            self._delay += samples
            self._stale = True
        return possible
