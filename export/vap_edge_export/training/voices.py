"""Voices a script with Piper, one cached file a line."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import onnxruntime as ort
import samplerate
import soundfile
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tqdm import tqdm

from vap_edge.errors import needs_extra
from vap_edge_export.network.model import SAMPLE_RATE
from vap_edge_export.training.script import Line

if TYPE_CHECKING:
    from piper import PiperVoice

_JOHN = "en/en_US/john/medium/en_US-john-medium"
_LJ = "en/en_US/ljspeech/medium/en_US-ljspeech-medium"
_CORI = "en/en_GB/cori/high/en_GB-cori-high"
# An odd count, so that every voice gets every kind of line. Cori takes several times as long as the others.
_ROTA = (_JOHN, _LJ, _JOHN, _LJ, _JOHN, _LJ, _CORI)


@cache
def _voice(name: str) -> "PiperVoice":
    with needs_extra("train"):
        from piper import PiperVoice
    model, config = (hf_hub_download("rhasspy/piper-voices", name + end) for end in (".onnx", ".onnx.json"))
    return PiperVoice.load(model, config, include_alignments=True)


def _speak(line: Line, index: int) -> NDArray[np.float32]:
    voice = _voice(_ROTA[index % len(_ROTA)])
    from piper import SynthesisConfig

    rng = np.random.default_rng(index)
    ort.set_seed(index)
    style = SynthesisConfig(
        length_scale=rng.uniform(0.85, 1.3),
        noise_scale=rng.uniform(0.5, 0.9),
        noise_w_scale=rng.uniform(0.6, 1.1),
    )
    chunk = next(iter(voice.synthesize(f"{line.text} {line.unspoken}", style, include_alignments=True)))
    audio = chunk.audio_float_array
    if line.unspoken and chunk.phoneme_alignments:
        said = len(voice.phonemize(line.text)[0])
        audio = audio[: sum(phoneme.num_samples for phoneme in chunk.phoneme_alignments[: said + 2])]
        audio[-400:] *= np.linspace(1, 0, 400)
    audio = samplerate.resample(0.7 * audio, SAMPLE_RATE / chunk.sample_rate, "sinc_medium")
    return np.pad(audio, (SAMPLE_RATE // 10, SAMPLE_RATE // 4))


def voice_script(script: list[Line], folder: Path) -> list[Path]:
    """Each line's file, made now if the folder lacks it."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{index:05}.opus" for index in range(len(script))]
    for index, path in enumerate(tqdm(paths, "voicing", unit="line", disable=None)):
        if not path.exists():
            # Opus, as the real speech is, so that the codec does not give the corpus away.
            partial = path.with_suffix(".partial")
            soundfile.write(
                partial,
                _speak(script[index], index),
                SAMPLE_RATE,
                "OPUS",
                format="OGG",
                compression_level=0.94,
            )
            partial.rename(path)
    return paths
