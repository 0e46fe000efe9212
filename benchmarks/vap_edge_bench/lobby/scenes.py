"""The scenes. Each gives its figures, with their targets."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vap_edge.audio.samples import Samples
from vap_edge.config import Config
from vap_edge.labels.pauses import caller_pause_outlasts
from vap_edge.messages import TimedMessage
from vap_edge.model.model import Model
from vap_edge.pipeline import Pipeline
from vap_edge.requests import Agent, Request
from vap_edge_bench.field.echo_scenes import RATE
from vap_edge_bench.lobby.files import LONG_READINGS
from vap_edge_bench.lobby.material import (
    LONGEST_WAIT_S,
    VISITOR_DB,
    Material,
    an_octave_up,
    at_level,
    placed,
    trimmed,
    with_hiss,
)


class Figure(NamedTuple):
    name: str
    value: float
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self) -> bool:
        too_low = self.at_least is not None and self.value < self.at_least
        return not (too_low or (self.at_most is not None and self.value > self.at_most))


class Events(NamedTuple):
    messages: list[TimedMessage]

    def times(self, kind: str, after_s: float = 0, until_s: float = np.inf) -> list[float]:
        return [each.t for each in self.messages if each.type == kind and after_s <= each.t <= until_s]

    def wait_s(self, kind: str, after_s: float, never_s: float) -> float:
        return min((t - after_s for t in self.times(kind, after_s)), default=never_s)


def _share(results: Iterable[object]) -> float:
    return float(np.mean([bool(result) for result in results]))


class Lobby:
    def __init__(self, material: Material, config: Config) -> None:
        self.material, self._config = material, config
        self._model = Model(config.model, backend=config.backend, threads=config.threads)

    def play(
        self, heard: Samples, agent: Samples | None = None, script: Sequence[tuple[float, Request]] = ()
    ) -> Events:
        """A fresh pipeline, whose microphone has a little hiss."""
        microphone = with_hiss(heard)
        audio = np.stack([microphone] if agent is None else [microphone, agent], axis=1)
        first, *rest = np.split(audio, [round(t * RATE) for t, _ in script])
        with Pipeline(self._model, RATE, audio.shape[1], config=self._config) as pipeline:
            messages = pipeline.push(first)
            for (_, request), piece in zip(script, rest, strict=True):
                messages += pipeline.send(request) + pipeline.push(piece)
        return Events(messages)


def patience(lobby: Lobby) -> Iterator[Figure]:
    """Real pauses and ends. A pause is cut off as often as a real caller's would outlast the wait."""
    holds, ends = list[float](), list[float]()
    for heard, start_s, ends_turn in lobby.material.paused_turns():
        (ends if ends_turn else holds).append(lobby.play(heard).wait_s("take_turn", start_s, LONGEST_WAIT_S))
    yield Figure("share of mid-turn pauses cut off", float(caller_pause_outlasts(holds).mean()), at_most=0.09)
    yield Figure("mean wait after an end, s", float(np.mean(ends)), at_most=0.8)


def nobody(lobby: Lobby) -> Iterator[Figure]:
    """Animals, machines and music, with nobody speaking."""
    near = (placed(9, (1, trimmed(sound[: 5 * RATE], -30))) for sound in lobby.material.sounds())
    turns = _share(lobby.play(heard).times("take_turn") for heard in near)
    yield Figure("share of sounds that start a turn", turns, at_most=0.05)
    minutes = (at_level(np.resize(sound, 60 * RATE), -45) for sound in lobby.material.ambiences())
    worst = max(len(lobby.play(heard).times("take_turn")) for heard in minutes)
    yield Figure("turns in a minute of the worst music or scene", worst, at_most=1)


def bystander(lobby: Lobby) -> Iterator[Figure]:
    """A visitor speaks and the agent answers, while someone else talks 20 dB under the visitor."""
    material, ended, stopped, served, heard = lobby.material, [], [], [], []
    for index, order in enumerate(material.orders[:LONG_READINGS]):
        end_s = 1 + len(order) / RATE
        agent = placed(end_s + 22, (end_s + 3, material.reading(8, index + 9)))
        talk = material.reading(end_s + 22, index, VISITOR_DB - 20)
        events = lobby.play(placed(end_s + 22, (1, order), (0, talk)), agent)
        ended.append(events.times("take_turn", end_s - 0.2, end_s + 3))
        stopped.append(events.times("yield_turn", end_s + 3))
        served.append(events.times("take_turn", end_s + 11))
        softer = lobby.play(placed(2 * end_s + 18, (1, order), (end_s + 13, order * 0.3)))
        heard.append(softer.times("take_turn", end_s + 13))
    yield Figure("share of the visitor's turns that end within 3 s", _share(ended), at_least=0.85)
    yield Figure("share of replies that the bystander stops", _share(stopped), at_most=0.15)
    yield Figure("share of replies after which the bystander gets a turn", _share(served), at_most=0.15)
    yield Figure("share of visitors still heard when they go on 10 dB softer", _share(heard), at_least=1)


def one_word(lobby: Lobby) -> Iterator[Figure]:
    """One word over the agent, in mid-sentence, with echo."""
    material = lobby.material

    def stops_after_s(first: str, second: str) -> Iterator[float]:
        for index, word in enumerate(material.words(first, 20) + material.words(second, 10)):
            agent = placed(11, (1, material.reading(10, index)))
            yield lobby.play(0.5 * material.echo(agent) + placed(11, (6, word)), agent).wait_s(
                "yield_turn", 6, 5
            )

    stops, nods = np.array([*stops_after_s("stop", "no")]), np.array([*stops_after_s("yes", "right")])
    yield Figure("share of 'stop' and 'no' that stop the agent", _share(stops < 5), at_least=0.85)
    yield Figure("median time to stop, s", float(np.median(stops)), at_most=0.7)
    yield Figure("share of 'yes' and 'right' that stop it", _share(nods < 5), at_most=0.15)


def quick_answer(lobby: Lobby) -> Iterator[Figure]:
    """A "yes" close to the end of the agent's question, with echo."""
    question = placed(11, (1, lobby.material.reading(4, 2)))
    echo, flags = lobby.material.echo(question), ((1, Agent(speaking=True)), (5, Agent(speaking=False)))

    def answers(*starts_s: float) -> Iterator[Samples]:
        return (echo + placed(11, (t, yes)) for t in starts_s for yes in lobby.material.words("yes", 10))

    early = _share(lobby.play(heard, question).times("take_turn", 5) for heard in answers(4.4, 4.7, 5))
    yield Figure("share answered, up to 0.6 s early, given the agent's audio", early, at_least=0.9)
    late = _share(lobby.play(heard, script=flags).times("take_turn", 5) for heard in answers(5.1, 5.2, 5.3))
    yield Figure("share answered, 0.1 to 0.3 s late, given `agent` messages", late, at_least=0.9)
    yield Figure(
        "turns from the echo's tail", len(lobby.play(echo, script=flags).times("take_turn")), at_most=0
    )


def loudspeaker(lobby: Lobby) -> Iterator[Figure]:
    """Six replies through a slow player, and through one whose delay differs each time."""
    material = lobby.material
    replies = np.stack([placed(56, (1 + 9 * index, material.reading(5, index))) for index in range(6)])
    agent = replies.sum(axis=0)
    late = [lobby.play(material.echo(agent, delay_s), agent) for delay_s in (0.65, 0.8, 1.0)]
    wrong = sum(len(events.times(kind)) for events in late for kind in ("yield_turn", "take_turn"))
    yield Figure("false stops and turns, with the echo 0.65 to 1 s late", wrong, at_most=0)
    delays_ms = (100, 120, 90, 115, 85, 110)
    varying = np.sum(
        [np.roll(x, ms * RATE // 1000) for x, ms in zip(replies, delays_ms, strict=True)], axis=0
    )
    ducks = lobby.play(varying, agent).times("duck", 9)
    yield Figure("ducks after the first reply, with a varying delay", len(ducks), at_most=0)
    agent = placed(17, (1, material.reading(5, 0)), (8, material.reading(9, 1)))
    soft = (material.echo(agent) + placed(17, (12, at_level(order, -36))) for order in material.orders[:8])
    caught = _share(lobby.play(heard, agent).times("yield_turn", 12) for heard in soft)
    yield Figure("share of interruptions caught, 10 dB under the echo", caught, at_least=0.85)


def voices(lobby: Lobby) -> Iterator[Figure]:
    """Orders raised by an octave, on a DC offset, and in a crowd."""
    orders = lobby.material.orders
    high = _share(lobby.play(placed(10, (1, an_octave_up(order)))).times("take_turn") for order in orders)
    yield Figure("share of very high voices that get a turn", high, at_least=0.95)
    offset = (lobby.play(placed(12, (3, at_level(order, -45))) + 0.4) for order in orders)
    heard = _share(events.times("take_turn", 4) for events in offset)
    yield Figure("share heard on a DC offset of 0.4", heard, at_least=0.95)
    crowd = at_level(
        np.sum([lobby.material.reading(30, index) for index in range(6)], axis=0), VISITOR_DB - 3
    )
    waits_s = []
    for index, order in enumerate(orders[:10]):
        events = lobby.play(placed(30, (5, order)) + np.roll(crowd, 3 * index * RATE))
        waits_s.append(events.wait_s("take_turn", 4.8 + len(order) / RATE, 25) - 0.2)
    yield Figure("longest wait in a crowd 3 dB under the visitor, s", max(waits_s), at_most=4)


SCENES: dict[str, Callable[[Lobby], Iterator[Figure]]] = {
    scene.__name__: scene
    for scene in (patience, nobody, bystander, one_word, quick_answer, loudspeaker, voices)
}
