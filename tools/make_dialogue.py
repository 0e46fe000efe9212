"""Synthesize the bundled kiosk dialogue and its timings: `python tools/make_dialogue.py`.

Needs the `train` extra. Piper's voices come from the hub, and never say a line the same way twice.
"""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import samplerate
import soundfile
from huggingface_hub import hf_hub_download
from piper import PiperVoice

from vap_edge.audio.samples import Samples

RATE = 16_000
FOLDER = Path(__file__).parents[1] / "runtime/vap_edge/demo"
VOICES = {"user": "john", "agent": "ljspeech"}
# How long the agent talks on into an interruption before it is stopped.
REACTION_S = 1.1


class Line(NamedTuple):
    speaker: str
    role: str
    after_s: float
    """From the end of the previous line; for a backchannel or interruption, from the start of the agent's."""
    text: str


SCRIPT = [
    Line("user", "pause", 1.0, "Excuse me I am looking for the"),
    Line("user", "turn", 0.45, "the train to the airport."),
    Line("agent", "turn", 1.9, "The airport express leaves from platform four every fifteen minutes, "
         "and you can buy a ticket from the machines beside the main entrance or from the office upstairs."),
    Line("user", "backchannel", 1.8, "Okay."),
    Line("user", "interruption", 5.2, "Sorry but how much does a single ticket cost?"),
    Line("agent", "turn", 1.9, "It costs nine dollars. Would you like one?"),
    Line("user", "turn", 0.8, "Yes."),
]  # fmt: skip


def load_voice(name: str) -> PiperVoice:
    model = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
    weights, config = (hf_hub_download("rhasspy/piper-voices", model + end) for end in ("", ".json"))
    return PiperVoice.load(weights, config)


def say(voice: PiperVoice, text: str) -> Samples:
    """The line at `RATE`, trimmed to its speech."""
    audio = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text)])
    audio = samplerate.resample(audio, RATE / voice.config.sample_rate, "sinc_best")
    loud = np.flatnonzero(np.abs(audio) > 0.03)
    return 0.5 * audio[max(loud[0] - RATE // 100, 0) : loud[-1] + RATE // 50]


def main() -> None:
    voices = {speaker: load_voice(name) for speaker, name in VOICES.items()}
    audio = np.zeros((60 * RATE, 2), np.float32)
    spans: list[list[int]] = []
    agent_span = [0, 0]
    for line in SCRIPT:
        speech = say(voices[line.speaker], line.text)
        overlaps = line.role in ("backchannel", "interruption")
        start = (agent_span[0] if overlaps else spans[-1][1] if spans else 0) + round(line.after_s * RATE)
        spans.append([start, start + len(speech)])
        audio[start : start + len(speech), list(VOICES).index(line.speaker)] = speech
        if line.speaker == "agent":
            agent_span = spans[-1]
        if line.role == "interruption":
            agent_span[1] = start + round(REACTION_S * RATE)
            audio[agent_span[1] :, 1] = 0
    audio = audio[: spans[-1][1] + round(2.5 * RATE)]
    # The user is heard through a microphone, which has a noise floor. The agent's channel is digital.
    audio[:, 0] += np.random.default_rng(0).normal(0, 2e-4, len(audio))
    soundfile.write(FOLDER / "dialogue.flac", audio, RATE, subtype="PCM_16")
    lines = [
        {
            "speaker": line.speaker,
            "role": line.role,
            "start_s": round(start / RATE, 2),
            "end_s": round(end / RATE, 2),
            "text": line.text,
        }
        for line, (start, end) in zip(SCRIPT, spans, strict=True)
    ]
    (FOLDER / "dialogue.json").write_text(json.dumps(lines, indent=2) + "\n")


if __name__ == "__main__":
    main()
