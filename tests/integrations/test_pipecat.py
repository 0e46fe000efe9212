"""The analyzer inside real Pipecat pipelines, behind Pipecat's own Silero VAD."""

import asyncio
import sys

import numpy as np
import pytest

if sys.version_info < (3, 11):
    pytest.skip("Pipecat needs Python 3.11", allow_module_level=True)

from pipecat.audio.turn.base_turn_analyzer import EndOfTurnState
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.audio.vad.vad_analyzer import VADParams
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline as PipecatPipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.audio.vad_processor import VADProcessor
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.transcriptions.language import Language
from pipecat.turns.user_stop import TurnAnalyzerUserTurnStopStrategy
from pipecat.turns.user_turn_processor import UserTurnProcessor
from pipecat.turns.user_turn_strategies import UserTurnStrategies
from pipecat.workers.runner import WorkerRunner

from tests.support.commands import PATIENCE_S
from tests.support.speech import dialogue, one_turn, to_int16
from vap_edge import Pipeline, VapEdgeError
from vap_edge.pipecat import VapTurnAnalyzer, VapTurnParams, VapTurnStopStrategy

CHUNK_S = 0.02


def chunks(audio, rate=16_000):
    step = round(CHUNK_S * rate)
    return [to_int16(audio[start : start + step]).tobytes() for start in range(0, len(audio), step)]


def take_turns_s(audio, rate=16_000):
    with Pipeline(sample_rate=rate) as pipeline:
        return [message.t for message in pipeline.push(to_int16(audio)) if message.type == "take_turn"]


class Recorder(FrameProcessor):
    """Notes each frame with the audio's time, and lets the next chunk in once the last has come through."""

    def __init__(self):
        super().__init__()
        self.t, self.seen, self.ready = 0.0, [], asyncio.Semaphore(0)

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        self.seen.append((self.t, frame))
        self.t += CHUNK_S * isinstance(frame, frames.InputAudioRawFrame)
        await self.push_frame(frame, direction)
        if isinstance(frame, frames.InputAudioRawFrame | frames.StartFrame):
            self.ready.release()

    def times_s(self, kind):
        return [t for t, frame in self.seen if isinstance(frame, kind)]


class Transcriber(FrameProcessor):
    """Stands in for a speech-to-text service, with a final transcript at each pause."""

    def __init__(self, words):
        super().__init__()
        self.words = iter(words)

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        await self.push_frame(frame, direction)
        if isinstance(frame, frames.VADUserStoppedSpeakingFrame):
            await self.push_frame(
                frames.TranscriptionFrame(next(self.words, "words"), "user", "", finalized=True)
            )


async def converse(audio, rate, vad_stop_s=0.2, stop=None, words=(), **strategy):
    stop = stop or TurnAnalyzerUserTurnStopStrategy(turn_analyzer=VapTurnAnalyzer(), **strategy)
    turns = UserTurnProcessor(
        user_turn_strategies=UserTurnStrategies(stop=[stop]), user_turn_stop_timeout=PATIENCE_S
    )
    vad = VADProcessor(
        vad_analyzer=SileroVADAnalyzer(params=VADParams(stop_secs=vad_stop_s)), audio_idle_timeout=0
    )
    recorder = Recorder()
    worker = PipelineWorker(
        PipecatPipeline([vad, *[Transcriber(words)] * stop.wait_for_transcript, turns, recorder]),
        params=PipelineParams(audio_in_sample_rate=rate),
        enable_rtvi=False,
        cancel_on_idle_timeout=False,
    )

    async def speak():
        for chunk in chunks(audio, rate):
            await recorder.ready.acquire()
            await worker.queue_frame(frames.InputAudioRawFrame(chunk, rate, 1))
        await worker.queue_frame(frames.EndFrame())

    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    await asyncio.wait_for(asyncio.gather(runner.run(), speak()), PATIENCE_S)
    assert not recorder.times_s(frames.ErrorFrame)
    return recorder


@pytest.mark.parametrize("rate", [16_000, 8_000])
def test_turns_end_at_take_turn_and_not_at_a_pause(rate):
    audio = np.concatenate([dialogue(rate)[: 7 * rate, 0], one_turn(rate)])
    recorder = asyncio.run(converse(audio, rate))
    ends_s = recorder.times_s(frames.UserStoppedSpeakingFrame)
    assert len(ends_s) == 2 < len(recorder.times_s(frames.VADUserStoppedSpeakingFrame))
    assert ends_s == pytest.approx(take_turns_s(audio, rate), abs=3 * CHUNK_S)
    verdicts = [
        data
        for _, frame in recorder.seen
        if isinstance(frame, frames.MetricsFrame)
        for data in frame.data
        if data.processor == "VapTurnAnalyzer"
    ]
    assert (verdicts[0].is_complete, sum(verdict.is_complete for verdict in verdicts)) == (False, 2)
    assert 0 < verdicts[0].probability < verdicts[-1].probability <= 1


def test_a_turn_that_the_model_ends_first_waits_for_a_slow_vad():
    audio = np.pad(one_turn(), (0, 16_000))
    recorder = asyncio.run(converse(audio, 16_000, vad_stop_s=2.2, wait_for_transcript=False))
    (end_s,) = recorder.times_s(frames.UserStoppedSpeakingFrame)
    assert [end_s] == pytest.approx(recorder.times_s(frames.VADUserStoppedSpeakingFrame), abs=CHUNK_S)
    assert end_s > take_turns_s(audio)[0]


def test_the_strategy_gives_the_analyzer_the_words_of_the_whole_turn():
    def waits_s(*words):
        stop = VapTurnStopStrategy()
        stop.analyzer.expect("digits", count=6)
        audio = np.pad(np.concatenate([one_turn()[:-8_000], one_turn()]), (0, 32_000))
        recorder = asyncio.run(converse(audio, 16_000, stop=stop, words=words))
        (end_s,) = recorder.times_s(frames.UserStoppedSpeakingFrame)
        return end_s - recorder.times_s(frames.VADUserStoppedSpeakingFrame)[-1]

    assert waits_s("five five five", "123") < 0.3
    assert waits_s("five five five", "12") > 2


def test_interim_and_late_results_never_pass_for_the_whole_turn(monkeypatch):
    analyzer, sent = VapTurnAnalyzer(), []
    monkeypatch.setattr(Pipeline, "send", lambda _, x: sent.append((x.text, round(x.end, 2), x.language)))

    def hear(seconds, is_speech):
        ends_s(analyzer, np.zeros(round(16_000 * seconds)), is_speech)

    def final(text, **fields):
        analyzer.append_transcript(frames.TranscriptionFrame(text, "user", "", **fields))

    hear(1, True)
    for text in ("I wont", "I want"):
        analyzer.append_transcript(frames.InterimTranscriptionFrame(text, "user", "", Language.EN_GB))
    final("I want")
    for _ in range(2):
        hear(1, True)
        hear(0.4, False)
    final(" a ticket", finalized=True)
    final("to Bern.", finalized=True, language=Language.DE)
    analyzer.clear()
    final("late")
    hear(0.2, True)
    final("x" * 20_000)
    assert sent == [
        ("I wont", 0.4, "en-GB"),
        ("I want", 0.4, "en-GB"),
        ("I want", 0.7, None),
        ("I want a ticket", 2.0, None),
        ("I want a ticket to Bern.", 3.8, "de"),
        ("x" * 10_000, 3.7, None),
    ]


def ends_s(analyzer, audio, is_speech):
    states = [analyzer.append_audio(chunk, is_speech) for chunk in chunks(audio)]
    return [CHUNK_S * (index + 1) for index, state in enumerate(states) if state == EndOfTurnState.COMPLETE]


def test_speech_that_only_one_side_hears_ends_no_turn_early_and_leaves_none_open():
    analyzer = VapTurnAnalyzer(params=VapTurnParams(stop_secs=1))
    assert ends_s(analyzer, one_turn(), is_speech=False) == []
    assert ends_s(analyzer, np.zeros(8_000), is_speech=True) == []
    assert analyzer.speech_triggered
    assert ends_s(analyzer, np.zeros(48_000), is_speech=False) == pytest.approx([1], abs=1.5 * CHUNK_S)
    assert not analyzer.speech_triggered


def test_it_is_usable_after_cleanup_and_clear_drops_the_turn():
    analyzer = VapTurnAnalyzer()
    asyncio.run(analyzer.cleanup())
    ends_s(analyzer, one_turn(), is_speech=True)
    assert len(ends_s(analyzer, np.zeros(16_000), is_speech=False)) == 1
    ends_s(analyzer, one_turn(), is_speech=True)
    analyzer.clear()
    assert ends_s(analyzer, np.zeros(64_000), is_speech=False) == []


def test_a_bad_model_is_reported_at_once():
    with pytest.raises(VapEdgeError, match="nonesuch"):
        VapTurnAnalyzer("nonesuch")
