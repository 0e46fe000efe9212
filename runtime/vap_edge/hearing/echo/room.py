"""A model of the room's whole reverberation."""

import numpy as np

from vap_edge.audio.samples import Samples, Spectrum

FRAME_S = 0.02
PARTITIONS = 64
# What is assumed of an unknown room: its echo dies away this fast.
_DECAY_DB_PER_S = 40
# The share of the response that may change from one frame to the next.
_DRIFT = 2e-4
_TRIMMED_PER_FRAME = 8
# In samples. Smaller slides are saved up, since each is a pass over the whole response.
_LEAST_SLIDE = 0.02
# How much stronger than was first assumed the echo may prove, judged over this many frequencies at a time.
_MOST_GROWTH = 100
_NEARBY = np.ones(25, np.float32)
_TAIL_FADE = 10 ** (-20 * FRAME_S / 10)


def power(spectrum: Spectrum) -> Samples:
    return np.abs(spectrum).astype(np.float32, copy=False) ** 2


class RoomFilter:
    """A partitioned frequency-domain Kalman filter from the reference to the microphone.

    It knows how unsure it is, so it learns fast at first and is not thrown by a user who talks over the echo.
    Arrays are [PARTITIONS, frame + 1], with the newest partition first.
    """

    def __init__(self, frame: int, coupling: float, lead: int) -> None:
        """`coupling` is the echo's likely power gain, and its strongest path is `lead` samples late."""
        self._frame = frame
        shape = PARTITIONS, frame + 1
        decay = 10 ** (-_DECAY_DB_PER_S * FRAME_S * np.arange(PARTITIONS) / 10)
        shares = decay / decay.sum()
        shares[max(lead - frame // 2, 0) // frame :][:2] += 0.5  # in a dry room, that path is all there is
        self._prior = np.outer(1.5 * coupling * shares, np.ones(frame + 1)).astype(np.float32)
        self._uncertainty = self._prior.copy()
        self._response = np.zeros(shape, np.complex64)
        # Each spectrum is kept twice, so that the newest PARTITIONS of them are always contiguous.
        self._spectra = np.zeros((2, *shape), np.complex64).reshape(-1, frame + 1)
        self._powers = np.zeros(self._spectra.shape, np.float32)
        self._newest = 0
        self._owed = 0.0
        self._radians = np.linspace(0, np.pi, frame + 1, dtype=np.float32)
        self._unexplained = np.zeros(frame + 1, np.float32)
        self._growth = np.ones(frame + 1, np.float32)
        self._beyond = np.zeros(frame + 1, np.float32)

    def load(self, reference: Samples) -> None:
        """Replace what it remembers of the reference with these (PARTITIONS + 1) * frame samples."""
        pairs = np.lib.stride_tricks.sliding_window_view(reference, 2 * self._frame)[:: self._frame]
        self._spectra[:] = np.tile(np.fft.rfft(pairs[::-1]), (2, 1))
        self._powers[:] = power(self._spectra)
        self._newest = 0

    def predict(self, reference: Samples) -> tuple[Samples, Samples]:
        """From the reference's last two frames: the last frame's echo, and its likely error's spectrum."""
        self._newest = newest = (self._newest - 1) % PARTITIONS
        self._spectra[newest::PARTITIONS] = spectrum = np.fft.rfft(reference)
        self._powers[newest::PARTITIONS] = power(spectrum)
        rows = slice(newest, newest + PARTITIONS)
        self._doubts = self._uncertainty * self._powers[rows]
        self._doubt = self._doubts.sum(axis=0)
        echo = np.fft.irfft((self._response * self._spectra[rows]).sum(axis=0))
        # A hall rings on past the filter's end, starting from about the strength of its last taps.
        leaving = power(self._response[-4:]).mean(axis=0) * self._powers[rows][-1]
        self._beyond = _TAIL_FADE * self._beyond + leaving
        return echo[self._frame :].astype(np.float32, copy=False), (self._doubt + self._beyond) / 2

    def gain(self) -> Samples:
        """The echo's power over the reference's, at each frequency."""
        gain: Samples = (power(self._response) + self._uncertainty).sum(axis=0)
        return gain

    def expect(self, left: Samples, most: float) -> None:
        """Take the spectrum of the echo just left. Where unforeseen, be up to `most` times less sure."""
        found, foreseen = (np.convolve(spectrum, _NEARBY, "same") for spectrum in (left, self._doubt))
        growth = np.sqrt(np.clip(2 * found / (foreseen + left.sum() / 30 + 1e-9), 1, most**2))
        growth = np.minimum(growth, _MOST_GROWTH / self._growth)
        self._growth *= growth
        self._uncertainty *= growth
        self._prior *= growth

    def postpone(self, samples: float) -> None:
        """Make the whole response later, by about a sample at most."""
        self._owed += samples
        if abs(self._owed) > _LEAST_SLIDE:
            self._response *= np.exp(-1j * self._owed * self._radians).astype(np.complex64, copy=False)
            self._owed = 0.0

    def lateness(self, error: Spectrum, echo: Spectrum) -> float:
        """By how many samples the real echo trails the predicted one. Near 0 where it is hard to tell."""
        echo_power = power(echo)
        weight = self._radians / (self._unexplained + echo_power / 100 + 1e-9)
        return -float(
            (error * echo.conj()).imag.dot(weight) / ((echo_power * self._radians).dot(weight) + 100)
        )

    def learn(self, error: Spectrum, surprise: float) -> None:
        """Take the spectrum of what that prediction missed, after a frame of zeros.

        `surprise`, from 0 to 1, is how far the room seems to have changed.
        """
        self._unexplained += (power(error) - self._unexplained) / 2
        weight = 1 / (self._doubt + 2 * self._unexplained + np.float32(1e-9))
        step = self._spectra[self._newest : self._newest + PARTITIONS].conj()
        step *= (error * weight).astype(np.complex64, copy=False)
        step *= self._uncertainty
        self._response += step
        self._uncertainty *= 1 - self._doubts * (weight / 2)
        # The rest is slow, and need not be done for every partition on every frame.
        turns = PARTITIONS // _TRIMMED_PER_FRAME
        rows = slice(self._newest % turns, None, turns)
        taps = np.fft.irfft(self._response[rows])[:, : self._frame]
        self._response[rows] = np.fft.rfft(taps, 2 * self._frame)
        known = power(self._response[rows]) + self._prior[rows] / 100
        change = turns * (_DRIFT + surprise / 50)
        self._uncertainty[rows] += change * np.maximum(known - self._uncertainty[rows], 0)
