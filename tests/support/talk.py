"""A conversation with a pipeline, a step at a time. To the toy model, any noise is a voice."""

import numpy as np

from tests.support.speech import hiss
from vap_edge import Pipeline


class Talk:
    def __init__(self, model, **config):
        self.pipeline = Pipeline(model, channels=2, config=config)
        self.messages = []

    def _keep(self, messages):
        """The decisions, without frames, holds and the edges of speech."""
        self.messages += messages
        return [m.type for m in messages if m.type not in ("frame", "hold") and "speech" not in m.type]

    def play(self, seconds, user=False, agent=False):
        count, seed = round(seconds * 16_000), round(self.pipeline.t * 100)
        voices = [hiss(count, -20, 2 * seed + side) * on for side, on in enumerate((user, agent))]
        return self._keep(self.pipeline.push(np.stack(voices, axis=1)))

    def hear(self, samples):
        return self._keep(self.pipeline.push(np.stack([samples, np.zeros_like(samples)], axis=1)))

    def send(self, kind, **fields):
        return self._keep(self.pipeline.send({"type": kind, **fields}))

    def words(self, text, **fields):
        return self.send("transcript", text=text, **fields)

    def all(self, kind):
        return [message for message in self.messages if message.type == kind]

    def last(self, kind):
        return self.all(kind)[-1]

    def wait_s(self):
        """Stays silent, and returns how long `take_turn` took."""
        start = self.pipeline.t
        assert "take_turn" in self.play(5)
        return round(self.last("take_turn").t - start, 6)
