"""Writes unlabelled visits for docs/tuning.md's figures: `make_visits.py DATA SPLIT FOLDER`.

Each is a real turn with a mid-turn pause in it, and then a synthetic reply, 0.8 s after its end.
"""

import sys
from pathlib import Path

import numpy as np
import soundfile

from vap_edge.audio.files import read_audio
from vap_edge.demo import DIALOGUE, script
from vap_edge.labels.pauses import read_pause_table
from vap_edge_bench.lobby.material import placed, with_hiss

RATE = 16_000
VISITS = 50

data, split, folder = Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3])
line = next(line for line in script() if line.speaker == "agent")
reply = read_audio(DIALOGUE, RATE)[round(line.start_s * RATE) :, 1][: 2 * RATE]
table = read_pause_table(data / "speech/pauses.csv", split)
paths = [path for path, pauses in table.items() if len(pauses) > 1]
folder.mkdir(parents=True, exist_ok=True)
for index in np.random.default_rng(0).permutation(len(paths))[:VISITS]:
    user, end_s = read_audio(paths[index], RATE)[:, 0], table[paths[index]][-1].start_s
    sides = (
        with_hiss(placed(end_s + 3, (0, user * 0.3 / abs(user).max()))),
        placed(end_s + 3, (end_s + 0.8, reply)),
    )
    soundfile.write(folder / f"{paths[index].stem}.flac", np.stack(sides, axis=1), RATE)
