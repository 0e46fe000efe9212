"""The figures of docs/tuning.md: tunes on 50 unlabelled visits, and scores on other people's labelled turns.

A visit is a real turn with a pause in it, and a synthetic reply 0.8 s after its end. Give the data folder.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from vap_edge import load_config
from vap_edge.audio.files import read_audio
from vap_edge.demo import DIALOGUE, script
from vap_edge.labels.pauses import APPENDED_S, read_pause_table
from vap_edge_bench.accuracy.cases import find_cases
from vap_edge_bench.accuracy.cutoffs import trace_pauses
from vap_edge_bench.accuracy.traces import Tracer
from vap_edge_bench.cli import main
from vap_edge_bench.lobby.material import placed, with_hiss

RATE = 16_000
VISITS = 50


def write_visits(table: Path, folder: Path) -> None:
    line = next(line for line in script() if line.speaker == "agent")
    reply = read_audio(DIALOGUE, RATE)[round(line.start_s * RATE) :, 1][: 2 * RATE]
    turns = [(path, pauses) for path, pauses in read_pause_table(table, "select").items() if len(pauses) > 1]
    for index in np.random.default_rng(0).permutation(len(turns))[:VISITS]:
        path, pauses = turns[index]
        user, end_s = read_audio(path, RATE)[:, 0], pauses[-1].start_s
        heard = with_hiss(placed(end_s + 3, (0, user * 0.3 / abs(user).max())))
        sides = np.stack([heard, placed(end_s + 3, (end_s + 0.8, reply))], axis=1)
        soundfile.write(folder / f"{path.stem}.flac", sides, RATE)


def score(table: Path, config: Path | None) -> str:
    tracer = Tracer(load_config(config))
    cases = (case for case in find_cases([table], "report") if len(case.pauses) > 1)
    pauses = [pause for case in cases for pause in trace_pauses(case, tracer(case), tracer.settings)]
    cut_off = [pause.taken_s is not None for pause in pauses if not pause.ends_turn]
    waits_s = [pause.taken_s or APPENDED_S for pause in pauses if pause.ends_turn]
    return f"{sum(cut_off)} of {len(cut_off)} pauses cut off; mean wait {np.mean(waits_s):.2f} s"


if __name__ == "__main__":
    table = Path(sys.argv[1], "speech/pauses.csv")
    with tempfile.TemporaryDirectory() as folder:
        write_visits(table, Path(folder))
        if main(["tune", folder, "--budget", "0.1", "-o", str(tuned := Path(folder, "tuned.toml"))]):
            sys.exit(1)
        print(f"default: {score(table, None)}\ntuned: {score(table, tuned)}")
