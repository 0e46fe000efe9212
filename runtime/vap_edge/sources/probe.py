"""Finding out from another process when a device can be opened.

pyalsaaudio holds the GIL while it opens or closes a device, and a frozen sound server takes 30 s to refuse.
"""

import os
import select
import subprocess
import sys
import time

RETRY_S = 0.5
_OPENS, _REFUSES = b"+", b"-"


class Probe:
    """Tries `device` until it opens. Nothing here blocks for longer than it is told to."""

    def __init__(self, device: str, delay_s: float) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__, device, str(delay_s)],
            cwd="/",  # `-m` would import from the working directory
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert self._process.stdout is not None
        self._verdicts = self._process.stdout
        self.answered = False
        """Whatever is behind the device is not frozen."""
        self.finished = False
        """The device opened, or the probe died."""

    def wait(self, timeout_s: float) -> None:
        if select.select([self._verdicts], [], [], timeout_s)[0]:
            self.answered = True
            self.finished = not os.read(self._verdicts.fileno(), 4096).endswith(_REFUSES)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._verdicts.close()


def _try_until_it_opens(device: str, delay_s: float) -> None:
    """Once the service has gone, writing fails and ends this."""
    import alsaaudio

    time.sleep(delay_s)
    while True:
        try:
            alsaaudio.PCM(type=alsaaudio.PCM_CAPTURE, mode=alsaaudio.PCM_NONBLOCK, device=device).close()
        except alsaaudio.ALSAAudioError:
            os.write(sys.stdout.fileno(), _REFUSES)
            time.sleep(RETRY_S)
        else:
            os.write(sys.stdout.fileno(), _OPENS)
            return


if __name__ == "__main__":
    _try_until_it_opens(sys.argv[1], float(sys.argv[2]))
