"""The service, `transcribe`, real whisper-tiny and the kiosk, between a microphone and a loudspeaker.

Both are pipes behind real libasound, and the test is the room between them. Its clock stands still while
anything is being worked out, so no result depends on the machine's pace.
"""

import fcntl
import os
import select
import signal
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from tests.support.commands import PATIENCE_S, read_until, wait_until
from tests.support.devices import alsa_environment, cards
from tests.support.recognisers import start_whisper
from tests.support.speech import WORDS, echo_of, hiss, said, to_int16, types
from vap_edge.audio.files import read_audio
from vap_edge.service.child import ChildService

KIOSK = Path(__file__).parents[2] / "examples/kiosk.py"
RATE, BLOCK = 22_050, 882
# The sound alone would stop the agent before the word was recognised.
CONFIG = f"""
[audio]
device = "mic"
sample_rate = {RATE}
[socket]
share_audio = true
[decisions]
short_claim_threshold = 0
min_interruption_s = 5
max_backchannel_s = 5
# This card takes a second to fall silent.
agent_backchannel_s = 3
"""


class Room:
    def __init__(self, microphone, loudspeaker, client):
        self._microphone, self._loudspeaker, self._messages = microphone, loudspeaker, iter(client)
        self._client = client
        self._sound = hiss(40 * RATE)
        self._echo = echo_of(np.eye(1, RATE // 2, dtype=np.float32)[0], 0.1, 0.3, -9, RATE)
        self._now = self._played_until = 0
        self.events = []

    def add(self, sound, at=None):
        self._sound[self._now if at is None else at :][: len(sound)] += sound

    def wait_for(self, kind):
        """The first of that type in `events`, which may have come already."""
        if kind not in types(self.events):
            self.events += read_until(self._messages, kind)
        return next(event for event in self.events if event.type == kind)

    def status(self):
        self._client.send({"type": "status"})
        self.events += read_until(self._messages, "status")
        return self.events[-1]

    def take_playback(self, patience_s):
        """What the loudspeaker has been given will echo after what it was given before."""
        if not select.select([self._loudspeaker], [], [], patience_s)[0]:
            return False
        samples = np.frombuffer(os.read(self._loudspeaker, 2 * BLOCK), "<i2") / 32768
        self._played_until = max(self._played_until, self._now)
        self.add(np.convolve(samples, self._echo), self._played_until)
        self._played_until += len(samples)
        return True

    def run(self, seconds, until=None, playing=False):
        """Returns whether that event came. While `playing`, the card's buffer is kept full.

        That holds a second, so a `duck` changes nothing in the room until a short word is over.
        """
        for _ in range(round(seconds * RATE / BLOCK)):
            while playing and self._played_until < self._now + RATE:
                assert self.take_playback(PATIENCE_S)
            seen = len(self.events)
            os.write(self._microphone, to_int16(self._sound[self._now :][:BLOCK].clip(-1, 1)).tobytes())
            self._now += BLOCK
            self.events += read_until(self._messages, "frame")
            if until in types(self.events[seen:]):
                return True
        return False


@contextmanager
def held_back(process):
    """Or the words would come at another moment of the room's time on each run."""
    process.send_signal(signal.SIGSTOP)
    yield
    process.send_signal(signal.SIGCONT)


def open_pipe(path, opened):
    os.mkfifo(path, 0o600)
    pipe = os.open(path, os.O_RDWR)
    opened.callback(os.close, pipe)
    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)
    return pipe


def test_a_question_is_recognised_and_answered_aloud_until_the_word_stop(short_path, start):
    uri, wait_for_whisper = start_whisper(start, short_path)
    env = alsa_environment(short_path, cards(short_path, RATE, 1, "mic", "default"))
    (short_path / "config.toml").write_text(CONFIG)
    with ExitStack() as opened:
        pipes = [open_pipe(short_path / name, opened) for name in ("mic", "default")]
        service = opened.enter_context(ChildService("--config", short_path / "config.toml", env=env))
        client = opened.enter_context(service.connect(frames=True))
        room = Room(*pipes, client)
        kiosk = start([sys.executable, KIOSK, service.socket], env=env)
        wait_for_whisper()
        with (short_path / "log").open("w") as log:
            command = [sys.executable, "-m", "vap_edge", "transcribe", uri, "--language", "en"]
            transcriber = start([*command, "--socket", service.socket], stderr=log)

        wait_until(lambda: room.status().clients == 4)
        room.run(1)
        room.add(said("user", "turn", RATE))
        with held_back(transcriber):
            assert room.run(5, until="take_turn")
        assert "airport" in room.wait_for("utterance").text.lower()
        assert [kiosk.stdout.readline().split(":")[0] for _ in range(2)] == ["user", "kiosk"]

        room.events.clear()
        assert not room.run(5, until="take_turn", playing=True)
        status = room.status()
        assert (status.state, status.echo) == ("agent", "leak")

        room.events.clear()
        room.add(read_audio(WORDS / "stop/01.opus", RATE)[:, 0])
        with held_back(transcriber):
            assert room.run(1, until="duck", playing=True)
            assert room.run(2, until="speech_end", playing=True)
            assert room.status().state == "overlap"
        room.wait_for("yield_turn")
        wait_until(lambda: not room.take_playback(0) and select.select([kiosk.stdout], [], [], 0)[0])
        assert kiosk.stdout.readline().startswith("(stopped after ")

        assert room.run(6, until="take_turn")
        assert room.wait_for("utterance").text.lower().startswith("stop")
        assert types(room.events).count("take_turn") == 1
        assert "airport" not in (short_path / "log").read_text() + service.log()
