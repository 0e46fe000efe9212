"""The echo stage for several microphones, each of which hears the loudspeaker by a path of its own."""

from vap_edge.audio.samples import Samples
from vap_edge.hearing.echo.control import EchoControl
from vap_edge.messages import EchoVerdict


class EchoBank:
    """As `EchoControl`, on a `block` that is [microphones + 1, n] with the reference last."""

    def __init__(self, block: Samples, sample_rate: int, cancel: bool) -> None:
        last = len(block) - 1
        # Each slice is a view of just that microphone's row and the last.
        self._controls = [EchoControl(block[row :: last - row], sample_rate, cancel) for row in range(last)]

    def reset(self) -> None:
        for control in self._controls:
            control.reset()

    def lose_audio(self) -> None:
        for control in self._controls:
            control.lose_audio()

    def process(self) -> float:
        return max([control.process() for control in self._controls])

    @property
    def agent_power(self) -> float:
        return self._controls[0].agent_power

    @property
    def hears_agent(self) -> bool:
        return self._controls[0].hears_agent

    @property
    def user_power(self) -> float:
        return max(control.user_power for control in self._controls)

    @property
    def in_doubt(self) -> bool:
        return any(control.in_doubt for control in self._controls)

    @property
    def only_crosstalk(self) -> bool:
        return all(control.only_crosstalk for control in self._controls)

    @property
    def verdict(self) -> EchoVerdict:
        verdicts = {control.verdict for control in self._controls}
        return "leak" if "leak" in verdicts else "unknown" if "unknown" in verdicts else "clean"

    @property
    def delay_s(self) -> float | None:
        return min((delay for one in self._controls if (delay := one.delay_s) is not None), default=None)
