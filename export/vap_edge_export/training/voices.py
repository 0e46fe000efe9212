"""Voices a script, with Piper or Kokoro."""

import threading
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import samplerate
from huggingface_hub import hf_hub_download

from vap_edge.audio.samples import Samples
from vap_edge.errors import needs_extra
from vap_edge_export.network.model import SAMPLE_RATE
from vap_edge_export.training import kokoro
from vap_edge_export.training.script import Line

if TYPE_CHECKING:
    from piper import PiperVoice

_JOHN = "en/en_US/john/medium/en_US-john-medium"
_LJ = "en/en_US/ljspeech/medium/en_US-ljspeech-medium"
_CORI = "en/en_GB/cori/high/en_GB-cori-high"
_PIPER_SHARES = {_JOHN: 0.47, _LJ: 0.47, _CORI: 0.06}  # Cori takes several times as long as the others
_loading = threading.Lock()
_kokoro = cache(kokoro.Kokoro)


@cache
def _piper(name: str) -> "PiperVoice":
    with needs_extra("train"):
        from piper import PiperVoice
    model, config = (hf_hub_download("rhasspy/piper-voices", name + end) for end in (".onnx", ".onnx.json"))
    return PiperVoice.load(model, config, include_alignments=True)


def _finished(audio: Samples, sample_rate: int) -> Samples:
    audio[-400:] *= np.linspace(1, 0, 400)[-len(audio) :]
    audio = samplerate.resample(audio, SAMPLE_RATE / sample_rate, "sinc_medium")
    return np.pad(audio, (SAMPLE_RATE // 20, SAMPLE_RATE // 5))


def speak_with_piper(rng: np.random.Generator, line: Line) -> Samples:
    with _loading:
        voice = _piper(rng.choice(list(_PIPER_SHARES), p=list(_PIPER_SHARES.values())))
    from piper import SynthesisConfig

    style = SynthesisConfig(
        length_scale=rng.uniform(0.85, 1.3),
        noise_scale=rng.uniform(0.5, 0.9),
        noise_w_scale=rng.uniform(0.6, 1.1),
    )
    cut_off = not line.ends_turn and rng.random() < 0.3
    text = f"{line.text} {line.unspoken}" if cut_off else line.text + ("" if line.ends_turn else ",")
    chunk = next(iter(voice.synthesize(text, style, include_alignments=True)))
    audio = chunk.audio_float_array
    if cut_off and chunk.phoneme_alignments:
        said = len(voice.phonemize(line.text)[0])
        audio = audio[: sum(phoneme.num_samples for phoneme in chunk.phoneme_alignments[: said + 2])]
    return _finished(audio, chunk.sample_rate)


def _delivery(rng: np.random.Generator, line: Line) -> tuple[str, float]:
    """How the last word goes. Those who hesitate hold it long and level; an end falls, or rises to ask."""
    if line.ends_turn:
        marked = {"?": "rise", ",": "level"}.get(line.text[-1], "fall")
        return marked if rng.random() < 0.6 else "own", rng.uniform(0.7, 1.25)
    if line.text.rpartition(" ")[2] in ("uh", "um"):
        return "level", rng.uniform(1.2, 2.4)
    return ("level", rng.uniform(0.9, 2.2)) if rng.random() < 0.6 else ("own", rng.uniform(0.7, 1.5))


def speak_with_kokoro(voices: Path, rng: np.random.Generator, line: Line) -> Samples:
    words, mark = (line.text[:-1], line.text[-1]) if line.ends_turn else (line.text, ",")
    with _loading:
        model = _kokoro(voices)
        said, unspoken = (
            " ".join(map("".join, _piper(_JOHN).phonemize(text))) for text in (words, line.unspoken)
        )
    return _finished(model.speak(rng, said + mark, unspoken, *_delivery(rng, line)), kokoro.SAMPLE_RATE)
