"""Kokoro's voices, with the pitch and timing of people who think as they speak.

Its graph is cut into three, so that durations and pitch can be changed before they become sound.
"""
# ruff: noqa: RUF001 (phonetic letters)

import json
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx.utils import Extractor

from vap_edge.audio.samples import Samples
from vap_edge.model.backends.onnx_library import ort

SAMPLE_RATE = 24_000
_REPOSITORY = "onnx-community/Kokoro-82M-v1.0-ONNX"
_DURATIONS = "/encoder/Clip_output_0"  # in frames of 25 ms
_PITCH, _ENERGY = "/encoder/F0_proj/Conv_output_0", "/encoder/N_proj/Conv_output_0"  # two values a frame
_PHONES = "/encoder/MatMul_1_output_0"
_LEAD_FRAMES = 7
_VOICED_HZ = 50
_SPELLINGS = {"eɪ": "A", "aɪ": "I", "oʊ": "O", "aʊ": "W", "ɔɪ": "Y", "dʒ": "ʤ", "tʃ": "ʧ", "ɚ": "əɹ", "ː": ""}
_SUSTAINED = set("AIOWYaeiouɑɐæɔəɛɜɪʊʌᵻmnŋlɹˈˌ")


def _contour(rng: np.random.Generator, ending: str, points: int) -> NDArray[np.float64] | None:
    """The last word's pitch, in semitones from the speaker's middle. None leaves it as it is."""
    start = rng.normal(0, 1.5)
    match ending:
        case "level":
            knots = [start, start - rng.uniform(0, 0.8), start - rng.uniform(-0.3, 1.5)]
        case "rise":
            knots = [start - 1, start - rng.uniform(0, 3), start + rng.uniform(3, 10)]
        case "fall":
            knots = [start + rng.uniform(0, 4), start - rng.uniform(0, 3), start - rng.uniform(4, 10)]
        case _:
            return None
    return np.interp(np.linspace(0, 2, points), [0, 1, 2], knots) + rng.normal(0, 0.06, points).cumsum()


def _reshape_pitch(rng: np.random.Generator, hz: Samples, last_word: slice, ending: str) -> None:
    voiced = hz > _VOICED_HZ
    if not voiced.any():
        return
    middle = np.median(hz[voiced])
    semitones = 12 * np.log2(hz.clip(_VOICED_HZ) / middle) * rng.uniform(0.5, 1.3)
    points = np.flatnonzero(voiced[last_word])[-36:] + last_word.start
    if (contour := _contour(rng, ending, len(points))) is not None:
        blend = np.minimum(np.arange(1, len(points) + 1) / 5, 1)
        semitones[points] += blend * (contour - semitones[points])
    hz[voiced] = (middle * 2 ** ((semitones + rng.normal(0, 2)) / 12))[voiced].clip(_VOICED_HZ + 5)


class Kokoro:
    def __init__(self, voices: Path) -> None:
        self._styles = [np.fromfile(path, "f4").reshape(-1, 1, 256) for path in sorted(voices.glob("*.bin"))]
        tokenizer = Path(hf_hub_download(_REPOSITORY, "tokenizer.json"))
        self._vocabulary: dict[str, int] = json.loads(tokenizer.read_bytes())["model"]["vocab"]
        model, prosody = (
            onnx.load(hf_hub_download(_REPOSITORY, "onnx/model.onnx")),
            [_PITCH, _ENERGY, _PHONES],
        )
        model.graph.value_info.extend(
            onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
            for name in (_DURATIONS, *prosody)
        )
        extractor, options = Extractor(model), ort.SessionOptions()
        options.intra_op_num_threads = 1
        self._timing, self._prosody, self._sound = (
            ort.InferenceSession(extractor.extract_model(inputs, outputs).SerializeToString(), options)
            for inputs, outputs in (
                (["input_ids", "style", "speed"], [_DURATIONS]),
                (["input_ids", "style", _DURATIONS], prosody),
                (["style", *prosody], ["waveform"]),
            )
        )

    def _tokens(self, phonemes: str) -> list[str]:
        for theirs, ours in _SPELLINGS.items():
            phonemes = phonemes.replace(theirs, ours)
        return [token for token in phonemes if token in self._vocabulary]

    def speak(self, rng: np.random.Generator, said: str, unspoken: str, ending: str, drawl: float) -> Samples:
        """Takes phonemes, of which `said` ends in a punctuation mark.

        The last word is held `drawl` times as long, and its `ending` is "level", "rise", "fall" or "own".
        """
        spoken = ["$", *self._tokens(said)]
        tokens = [*spoken, *self._tokens(unspoken and f" {unspoken}"), "$"]
        first, second = (self._styles[index][len(tokens)] for index in rng.choice(len(self._styles), 2))
        text = {
            "input_ids": np.array([[self._vocabulary[token] for token in tokens]]),
            "style": first + np.float32(max(rng.uniform(-0.5, 0.5), 0)) * (second - first),
        }
        (durations,) = self._timing.run(None, text | {"speed": rng.uniform(0.85, 1.25, 1).astype("f4")})
        last_word = max("".join(spoken).rfind(" "), 0)
        for index in range(max(last_word, len(spoken) - 6, 1), len(spoken) - 1):
            if tokens[index] in _SUSTAINED:
                durations[0, index] = np.round(durations[0, index] * drawl)
        pitch, energy, phones = self._prosody.run(None, text | {_DURATIONS: durations})

        ends = durations[0].cumsum().astype(int)
        start = max(ends[0] - _LEAD_FRAMES, 0)
        # Its sound runs ahead of its tokens, so the end is where the energy is least, before the next word.
        near = slice(2 * ends[len(spoken) - 2] - 4, 2 * ends[len(spoken) - (not unspoken)])
        quiet = energy[0, 0, near] <= energy[0, 0, near].min() + 0.5
        end = (near.start + int(quiet.argmax())) // 2 + 1
        _reshape_pitch(rng, pitch[0, 0, : 2 * end], slice(2 * max(ends[last_word] - 2, 0), None), ending)
        feeds = {_PITCH: pitch[..., 2 * start : 2 * end], _ENERGY: energy[..., 2 * start : 2 * end]}
        feeds |= {_PHONES: phones[..., start:end], "style": text["style"]}
        return self._sound.run(None, feeds)[0].ravel()
