"""The agent's voice by any route: a captured channel, streamed audio, or a client's flag."""

from vap_edge.audio.samples import Samples, check_rate
from vap_edge.errors import InputError
from vap_edge.hearing.playback import Playback
from vap_edge.requests import AgentAudio

MAX_FLAG_S = 120
"""An `agent` message that is never taken back expires, or a client that hangs would mute us for good."""
_LOWERED = -1


class AgentVoice:
    """Streamed audio is played into `row`, the agent's part of the block. Positions count stream samples."""

    def __init__(self, row: Samples, model_rate: int, sample_rate: int, captured: bool) -> None:
        self._playback = Playback(row, model_rate)
        self._max_flag_samples = MAX_FLAG_S * sample_rate
        self._captured = captured
        self.restart()

    @property
    def playing(self) -> bool:
        return self._playback.playing

    def flagged(self, position: int) -> bool:
        """Streamed audio knows better than the flag when the voice stops: it may end in a long silence."""
        return position <= self._flag_until and not self._playback.playing

    def step(self, position: int) -> bool:
        """Fill the row if the audio is streamed, and return the flag, for the block that ends here."""
        if self._streamed:
            self._playback.play()
        return self.flagged(position)

    def set_flag(self, speaking: bool, position: int) -> None:
        if speaking:
            self._flag_until = position + self._max_flag_samples
        else:
            self.reset()

    def queue(self, audio: AgentAudio, into_block_s: float) -> None:
        if self._captured:
            raise InputError(
                "the agent's audio is already being captured: stop sending agent_audio, "
                'or set audio.agent_channel to "none"'
            )
        self._playback.queue(audio.pcm, check_rate(audio.sample_rate), into_block_s)
        self._streamed = self.has_audio = True

    def skip(self, seconds: float) -> None:
        self._playback.skip(seconds)

    def reset(self) -> None:
        """The agent falls silent."""
        self._flag_until = _LOWERED
        self._playback.stop()

    def restart(self) -> None:
        self._streamed = False
        self.has_audio = self._captured
        """Whether its audio is captured, or has ever been streamed."""
        self.reset()
