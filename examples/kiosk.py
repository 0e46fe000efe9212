"""A talking kiosk: it answers when the turn is its own, ducks under the user's voice, and yields.

Start `vap-edge run`, then `python examples/kiosk.py [SOCKET]`. It needs espeak-ng and aplay (alsa-utils).
"""

import asyncio
import io
import itertools
import shutil
import sys
import time
from asyncio.subprocess import PIPE
from contextlib import suppress

import soundfile

from vap_edge import AsyncClient, VapEdgeError

# A real kiosk would begin composing its reply on `prepare`.
REPLIES = [
    "The airport express leaves from platform four every fifteen minutes, and you can buy a ticket from "
    "the machines beside the main entrance, or from the office upstairs, which is open until midnight.",
    "A single ticket costs nine dollars, and children travel free.",
]
DUCKED_VOLUME = 0.3
CHUNK_S = 0.02
LEAD_S = 0.1  # audio that has been handed over can no longer be made quieter, so hand over little


class Kiosk:
    def __init__(self, client: AsyncClient) -> None:
        self.client = client
        self.volume = 1.0
        self.speech: asyncio.Task[None] | None = None

    async def say(self, text: str) -> None:
        espeak = await asyncio.create_subprocess_exec("espeak-ng", "--stdout", stdin=PIPE, stdout=PIPE)
        wav, _ = await espeak.communicate(text.encode())
        samples, rate = soundfile.read(io.BytesIO(wav), dtype="int16")
        options = f"-q -t raw -f S16_LE -r {rate} --buffer-time {LEAD_S * 1e6:.0f}".split()
        player = await asyncio.create_subprocess_exec("aplay", *options, stdin=PIPE)
        assert player.stdin
        began, step = time.monotonic(), round(CHUNK_S * rate)
        try:
            for start in range(0, len(samples), step):
                await asyncio.sleep(began + start / rate - LEAD_S - time.monotonic())
                if player.returncode is not None:
                    sys.exit("aplay has failed: check the loudspeaker with `speaker-test`")
                # The service gets just what the loudspeaker gets, so that it can cancel the echo.
                pcm = (samples[start : start + step] * self.volume).astype("<i2").tobytes()
                player.stdin.write(pcm)
                await self.client.send({"type": "agent_audio", "sample_rate": rate, "pcm": pcm})
        except VapEdgeError as error:
            print(error, file=sys.stderr)
        finally:
            player.stdin.close()
            await player.wait()

    async def stop(self) -> None:
        self.volume = 1.0
        if self.speech and self.speech.cancel():
            with suppress(VapEdgeError):  # a service that has gone has nothing queued
                await self.client.send({"type": "agent", "speaking": False})

    async def converse(self) -> None:
        replies = itertools.cycle(REPLIES)
        async for message in self.client:
            print(message, flush=True)
            match message.type:
                case "take_turn":
                    await self.stop()
                    self.speech = asyncio.create_task(self.say(next(replies)))
                case "duck":
                    self.volume = DUCKED_VOLUME
                case "resume":
                    self.volume = 1.0
                case "yield_turn" | "cancel":
                    await self.stop()


async def main(socket: str | None = None) -> None:
    if missing := [name for name in ("espeak-ng", "aplay") if not shutil.which(name)]:
        sys.exit(f"{' and '.join(missing)} not found: sudo apt-get install espeak-ng alsa-utils")
    async with AsyncClient(socket) as client:
        await Kiosk(client).converse()


if __name__ == "__main__":
    try:
        asyncio.run(main(*sys.argv[1:2]))
    except VapEdgeError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
