"""An ALSA playback handle, for one thread."""

import time
from contextlib import suppress

import numpy as np

from vap_edge.audio.resample import converter
from vap_edge.audio.samples import Samples
from vap_edge.errors import needs_extra
from vap_edge.sources.alsa import DeviceError, reason_of, silence_libasound

BUFFER_S = 0.16
_PERIOD_S = 0.02
_MAX_RATE, _USUAL_RATE = 96_000, 48_000  # the first is the most that `agent_audio` takes
# A Bluetooth loudspeaker can take seconds to wake.
_STUCK_S = 5.0


class Output:
    """Plays one channel at `source_rate`. The device runs at `sample_rate`: the same, if it has that."""

    def __init__(self, device: str, source_rate: int = _USUAL_RATE) -> None:
        with needs_extra("alsa"):
            import alsaaudio
        silence_libasound()
        self._device, self.source_rate = device, source_rate
        self._failure: type[Exception] = alsaaudio.ALSAAudioError
        rate = source_rate if source_rate <= _MAX_RATE else _USUAL_RATE
        try:
            self._pcm = alsaaudio.PCM(
                type=alsaaudio.PCM_PLAYBACK,
                mode=alsaaudio.PCM_NONBLOCK,
                device=device,
                rate=rate,
                channels=1,
                format=alsaaudio.PCM_FORMAT_S16_LE,
                periodsize=round(rate * _PERIOD_S),
                periods=round(BUFFER_S / _PERIOD_S),
            )
            info = self._pcm.info()
        except self._failure as error:
            raise DeviceError(
                f"cannot open the playback device '{device}' ({reason_of(error)}): "
                "give Loudspeaker a device that `aplay -L` lists, and that no other program holds"
            ) from error
        self.sample_rate: int = info["rate"]
        self._channels: int = info["channels"]
        if info["format_name"] != "S16_LE" or self.sample_rate > _MAX_RATE:
            self.close()
            raise DeviceError(
                f"the playback device '{device}' takes only {info['format_name']} at {self.sample_rate} Hz: "
                "open it as plughw instead of hw"
            )
        self._converter = None if self.sample_rate == source_rate else converter(1)

    def play(self, samples: Samples) -> bytes:
        """Returns what the device was given, as one channel of int16."""
        if self._converter:
            samples = self._converter.process(samples, self.sample_rate / self.source_rate)
        pcm = np.clip(np.rint(samples * 32768), -32768, 32767).astype("<i2")
        self._write(pcm.repeat(self._channels).tobytes())
        return pcm.tobytes()

    def _write(self, data: bytes) -> None:
        waited_s = 0.0
        while data:
            try:
                # Below zero, it had run dry and has been made ready again.
                frames = max(self._pcm.write(data), 0)
            except self._failure as error:
                raise self._stopped(reason_of(error)) from error
            data = data[2 * self._channels * frames :]
            if frames:
                waited_s = 0.0
            elif waited_s > _STUCK_S:
                raise self._stopped(f"it has taken no audio for {_STUCK_S:g} s")
            else:
                time.sleep(_PERIOD_S / 4)
                waited_s += _PERIOD_S / 4

    def _stopped(self, reason: str) -> DeviceError:
        return DeviceError(
            f"the playback device '{self._device}' has stopped ({reason}): check it with `speaker-test`"
        )

    def close(self) -> None:
        with suppress(self._failure):
            self._pcm.drop()  # or closing would wait for a device that may be stuck
        self._pcm.close()
