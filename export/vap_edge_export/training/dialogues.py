"""Dialogues for the predictor: real and kiosk-style timing, with the user's side voiced from the bank."""

import numpy as np
from numpy.typing import NDArray

from vap_edge.labels.annotations import bridge, runs
from vap_edge.labels.conversation import Conversation
from vap_edge.labels.pauses import caller_pause_s, find_pauses
from vap_edge.model.objective import LABEL_RATE_HZ
from vap_edge_export.training.corpus import Corpus
from vap_edge_export.training.scenes import Scene, draw_speed, pick, pick_bank, pick_clip, pick_stretch

Activity = NDArray[np.bool_]

# People often pause where they sound finished, and stop where they don't. The bank's clips never do, and a
# predictor that had only heard those would trust the cue too much.
_MISLEADING = 0.1
_REMARK_FRAMES = 36


def excerpt(rng: np.random.Generator, call: Conversation, frames: int) -> tuple[Activity, int]:
    """[frames, 2] from somewhere in a call, and where that was."""
    assert call.activity is not None
    start = int(rng.integers(max(len(call.activity) - frames, 0) + 1))
    activity = call.activity[start : start + frames]
    return np.pad(activity, ((0, frames - len(activity)), (0, 0))), start


def call_timing(rng: np.random.Generator, corpus: Corpus, frames: int) -> Activity:
    activity, _ = excerpt(rng, pick(rng, corpus.calls), frames)
    return activity[:, :: rng.choice([1, -1])].copy()


def kiosk_timing(rng: np.random.Generator, frames: int) -> Activity:
    """Prompts and answers, with an occasional "mm-hm" or interruption over a prompt.

    How long someone has spoken says nothing here about whether they have finished; how long they have been
    silent does.
    """
    activity = np.zeros((frames, 2), bool)

    def seconds(median: float, spread: float) -> float:
        return float(median * np.exp(spread * rng.normal()))

    def speak(speaker: int, start_s: float, length_s: float) -> float:
        activity[round(start_s * LABEL_RATE_HZ) : round((start_s + length_s) * LABEL_RATE_HZ), speaker] = True
        return start_s + length_s

    def prompt(start_s: float, length_s: float) -> float:
        end_s = speak(1, start_s, length_s)
        for pause_s in rng.uniform(start_s + 0.3, max(end_s - 0.7, start_s + 0.3), int(length_s / 2)):
            activity[round(pause_s * LABEL_RATE_HZ) :, 1][: rng.integers(5, 20)] = False
        return end_s

    now = rng.uniform(0, 1) if rng.random() < 0.8 else rng.uniform(0, 15)
    prompts = rng.random() < 0.4
    while now * LABEL_RATE_HZ < frames:
        first_phrase = 0.2 + seconds(1.2, 0.8)
        if prompts:
            length = 1.2 + seconds(2, 0.6)
            onset = now + rng.uniform(0.4, length - 0.5)
            if (overlap := rng.random()) < 0.25:
                prompt(now, min(length, onset - now + rng.uniform(0.5, 1.2)))
                now, first_phrase = onset, rng.choice([rng.uniform(0.3, 0.7), max(first_phrase, 1.2)])
            else:
                if overlap < 0.55:
                    speak(0, onset, rng.uniform(0.25, 0.7))
                now = prompt(now, length) + seconds(1, 0.55) - 0.5
        prompts = True
        now = speak(0, now, first_phrase)
        while rng.random() < 0.45:
            now = speak(0, now + caller_pause_s(rng.random()), 0.2 + seconds(1.2, 0.8))
        now += rng.uniform(0.4, 2.0) if rng.random() < 0.7 else rng.uniform(2, 4)
    return activity


def voice_user(rng: np.random.Generator, corpus: Corpus, activity: Activity) -> Scene:
    """Fills each of the user's phrases with speech that ends as the phrase did: finished or not.

    A short phrase becomes a remark, and `activity` is changed to that remark's length.
    """
    scene = Scene(len(activity))
    holds = {round(pause.start_s * LABEL_RATE_HZ) for pause in find_pauses(activity) if not pause.ends_turn}
    bank = pick_bank(rng, [bank for bank in corpus.banks.values() if bank.labelled])
    speed = draw_speed(rng)
    for onset, end in runs(bridge(activity[:, 0], 9)):
        if end - onset < _REMARK_FRAMES and end not in holds and rng.random() < 0.85:
            talked_through = activity[end : end + LABEL_RATE_HZ, 1].sum() > LABEL_RATE_HZ * 0.6
            claims = rng.random() < (0.1 if talked_through else 0.7)
            clip = pick_clip(rng, corpus.claims if claims else corpus.backchannels)
            activity[onset:end, 0] = False
            activity[onset : scene.lay_whole(rng, clip, onset), 0] = True
            continue
        ends_turn = (end not in holds) != (rng.random() < _MISLEADING)
        while end - onset > 4:  # backwards, from the words that matter
            stretch = pick_stretch(rng, bank, ends_turn)
            starts = stretch.clip.phrases()[:, 0]
            phrase = stretch.pause_frame - max(starts[starts < stretch.pause_frame], default=0)
            first = max(onset, end - max(int(phrase / speed), 5))
            scene.lay_stretch(rng, stretch, first, end, speed)
            end, ends_turn = first, False
    return scene


def dialogue(rng: np.random.Generator, corpus: Corpus, frames: int) -> tuple[Scene, Activity]:
    """The user's audio, and both speakers' activity."""
    if corpus.own_calls and rng.random() < 0.5:
        call, user = pick(rng, corpus.own_calls)
        activity, start = excerpt(rng, call, frames)
        scene = Scene(frames)
        scene.lay(user, start, 0, frames)
        return scene, activity
    activity = kiosk_timing(rng, frames) if rng.random() < 0.8 else call_timing(rng, corpus, frames)
    return voice_user(rng, corpus, activity), activity
