"""Reading the pauses of tapes and of unlabelled recordings."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from tqdm import tqdm

from vap_edge.audio.files import is_pauses_tape, is_tape
from vap_edge.config import Config, ConfigLike, load_config, overridden
from vap_edge.errors import InputError
from vap_edge.model.bundle import load_bundle
from vap_edge.tape.pauses import PausesReader
from vap_edge.tape.replay import Replay
from vap_edge.turns.pauses import PauseWatch, WatchedPause


@dataclass
class Visits:
    """All that one model made of them."""

    config: Config
    """That of the first."""
    model: str
    hop_s: float
    recordings: int = 0
    pauses: list[WatchedPause] = field(default_factory=list)


def _replayed(path: Path, config: ConfigLike, options: Mapping[str, object]) -> Visits:
    with closing(Replay(str(path), None, config, options)) as replay:
        pipeline, watch = replay.pipeline, PauseWatch()
        pauses: list[WatchedPause] = []
        for step in replay.steps():
            if pipeline.mode == "group":
                raise InputError(f"{path} is of a group: give visits by one person at a time")
            watch.barge_in = pipeline.barge_in
            pauses += filter(None, map(watch.follow, step.messages))
        # Without barge-in, a second channel has proved to be a copy of the first.
        if not is_tape(path) and (pipeline.roles.agent is None or not pipeline.barge_in):
            raise InputError(
                f"{path} has no labels, and no channel of the agent's own: give two channels, [user, agent], "
                f"or add {path.stem}.TextGrid"
            )
        pauses += filter(None, [watch.finish()])
        return Visits(pipeline.config, pipeline.manifest.name, pipeline.hop_s, 1, pauses)


def _taped(path: Path, config: ConfigLike, options: Mapping[str, object]) -> Visits:
    chosen = overridden(load_config(config), options)
    with closing(PausesReader(path)) as tape:
        model, hop_s = tape.header.model, tape.header.hop_s
        if load_bundle(chosen.model).manifest.name != model:
            raise InputError(f"{path} was made with the model '{model}': give the service's --config")
        return Visits(chosen, model, hop_s, 1, list(tape.pauses()))


def read_visits(paths: Sequence[Path], config: ConfigLike, options: Mapping[str, object]) -> Visits:
    """Each file goes through a pipeline as in `replay`, unless it is a tape of pauses."""
    visits: Visits | None = None
    for path in tqdm(paths, "listening", unit=" recordings", disable=None):
        one = (_taped if is_pauses_tape(path) else _replayed)(path, config, options)
        if visits is None:
            visits = one
        elif (one.model, one.hop_s) != (visits.model, visits.hop_s):
            raise InputError(f"{path} was made with another model than {paths[0]}: choose one with --model")
        else:
            visits.recordings += 1
            visits.pauses += one.pauses
    assert visits is not None
    return visits
