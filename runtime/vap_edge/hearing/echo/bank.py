"""The echo stage for all the microphones, each of which hears the loudspeaker by a path of its own."""

from vap_edge.audio.samples import Samples
from vap_edge.hearing.echo.control import EchoControl
from vap_edge.messages import EchoVerdict


class EchoBank:
    """Works in place on `block`, which is [microphones + 1, n] with the reference last.

    Its attributes sum up the microphones' as of the last `step`, since most are read for every block.
    """

    def __init__(self, block: Samples, sample_rate: int, cancel: bool) -> None:
        last = len(block) - 1
        # Each slice is a view of just that microphone's row and the last.
        self._controls = [EchoControl(block[row :: last - row], sample_rate, cancel) for row in range(last)]
        self._no_crosstalk = (False,) * last
        self.reset()

    def restart(self) -> None:
        """Forget everything, for another stream."""
        for control in self._controls:
            control.restart()
        self.reset()

    def reset(self) -> None:
        """Keep what has been learnt of the room, and any echo that is still on its way."""
        for control in self._controls:
            control.reset()
        self.agent_power = 0.0
        self.hears_agent = self.maybe_echo = False
        self.crosstalk: tuple[bool, ...] = self._no_crosstalk
        """For each microphone, whether it held only a trace of the agent, or an echo that was shut out."""

    def lose_audio(self) -> None:
        for control in self._controls:
            control.lose_audio()

    def step(self) -> float:
        """Clean the block if need be. On finding a leak, returns the seconds of echo that got through."""
        missed_s, self.maybe_echo, self.crosstalk = 0.0, False, ()
        for control in self._controls:
            if found_s := control.process():
                missed_s = max(missed_s, found_s)
            self.maybe_echo = self.maybe_echo or control.maybe_echo
            self.crosstalk += (control.only_agent,)
        self.agent_power, self.hears_agent = control.agent_power, control.hears_agent
        return missed_s

    @property
    def user_power(self) -> float:
        return max(control.user_power for control in self._controls)

    @property
    def verdict(self) -> EchoVerdict:
        verdicts = [control.verdict for control in self._controls]
        return "leak" if "leak" in verdicts else "unknown" if "unknown" in verdicts else "clean"

    @property
    def delay_s(self) -> float | None:
        delays_s = [delay_s for control in self._controls if (delay_s := control.delay_s) is not None]
        return min(delays_s) if delays_s else None
