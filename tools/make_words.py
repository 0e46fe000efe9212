"""Synthesises the single words in tests/support/words: make_words.py EXTRAS (from tools/training-extras)."""

import sys
from pathlib import Path

import numpy as np
import soundfile

from vap_edge_export.training.script import Line
from vap_edge_export.training.voices import speak_with_kokoro

WORDS = {"stop": 4, "no": 3, "yes": 4, "right": 3, "wait": 1, "hold on": 1, "sorry": 1, "yeah": 1, "okay": 1}

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for word, count in WORDS.items():
        folder = Path(__file__).parents[1] / "tests/support/words" / word.replace(" ", "-")
        folder.mkdir(parents=True, exist_ok=True)
        for index in range(count):
            audio = speak_with_kokoro(Path(sys.argv[1], "kokoro-voices"), rng, Line(f"{word}.", True))
            soundfile.write(folder / f"0{index}.opus", audio, 16_000, "OPUS", format="OGG")
