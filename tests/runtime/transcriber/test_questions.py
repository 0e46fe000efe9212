"""What is asked, and what the real pipeline makes of the answers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.speech import hiss, placed, said, to_int16
from vap_edge import Pipeline
from vap_edge.messages import Cancel, Duck, Gap, Resume, SpeechEnd, SpeechStart, TakeTurn, UserAudio
from vap_edge.requests import AgentAudio, Transcript
from vap_edge.transcriber.questions import Questions

RATE = 100


class Stream:
    """Each sample is its own time, in hundredths of a second."""

    def __init__(self, t=0):
        self.questions, self.t = Questions(), t

    def until(self, t, sent=True):
        for first in range(round(self.t * RATE), round(t * RATE), 4):
            pcm = np.arange(first, first + 4, dtype="<i2").tobytes()
            if sent:
                self.questions.follow(UserAudio(t=(first + 4) / RATE, sample_rate=RATE, pcm=pcm))
        self.t = t

    def tell(self, kind, **fields):
        self.questions.follow(kind(t=self.t, **fields))

    def speak(self, t):
        self.until(t)
        self.tell(SpeechStart, speaker="user")

    def pause(self, t, start):
        self.until(t)
        self.tell(SpeechEnd, speaker="user", turn_age_s=start and t - start)

    def offer(self, t, start, end):
        self.until(t)
        self.tell(TakeTurn, reason="model", start=start, end=end)

    def ask(self, text="words"):
        """The span of the audio, the transcript's end and its text."""
        if question := self.questions.next():
            times = np.frombuffer(question.pcm, "<i2") / RATE
            return times[0], round(times[-1] + 0.01, 2), question.end, self.questions.answer(question, text)
        return None


def test_each_pause_asks_for_the_whole_turn_and_only_the_newest_is_asked():
    stream = Stream()
    stream.pause(1, start=None)
    assert stream.ask() is None
    for t in (3, 4):
        stream.speak(t - 0.6)
        assert stream.ask() is None
        stream.pause(t, start=2.32)
    stream.speak(4.2)
    stream.pause(4.6, start=None)  # a noise
    assert stream.questions.next() is stream.questions.next()
    assert stream.ask() == (2, 4, 4, "words")
    stream.offer(5, 2.32, 3.8)
    assert stream.ask() is None


def test_a_finished_turn_goes_before_what_is_said_over_the_agent_unless_it_is_cancelled():
    for cancelled in (False, True):
        stream = Stream()
        stream.pause(2, start=1)
        stream.offer(3, 1, 1.8)
        if cancelled:
            stream.tell(Cancel)
        stream.pause(6, start=5)
        assert [question[2] for question in iter(stream.ask, None)] == [2, 6][cancelled:]


def test_an_overlap_is_asked_about_once_there_is_a_word_and_again_while_it_lasts():
    stream, asked = Stream(), []
    stream.speak(1.08)
    stream.tell(Duck, turn_age_s=0.08)
    for t in (1.2, 1.44, 1.6, 1.88, 3):
        stream.until(t)
        asked += iter(stream.ask, None)
    assert [(last, end) for _, last, end, _ in asked] == [(t, pytest.approx(1.001)) for t in (1.44, 1.88, 3)]
    stream.tell(Resume)
    stream.until(4)
    assert stream.ask() is None


@pytest.mark.parametrize("loss", ["dropped", "gap", "joined", "too long", "no audio"])
def test_a_turn_that_lacks_audio_gets_no_words_until_it_is_said_again(loss, caplog):
    stream, end = Stream(2 if loss == "joined" else 0), 70 if loss == "too long" else 4
    stream.until(2)
    stream.until(end if loss == "no audio" else 2.4, sent=loss not in ("dropped", "no audio"))
    if loss == "gap":
        stream.tell(Gap, lost_s=0)
    for t in (end, end + 2):
        stream.pause(t, start=1)
        stream.offer(t + 0.4, 1, t - 0.2)
        assert stream.ask() is None
        if t == end:  # they go straight on, so it is the same sentence
            stream.speak(t + 0.8)
            stream.tell(Cancel)
    assert ["is missing" in message for message in caplog.messages] == [True]
    stream.speak(end + 5)
    stream.tell(Cancel)
    stream.pause(end + 7, start=1)
    assert stream.ask() == (pytest.approx(end + 4.7, abs=0.04), end + 7, end + 7, "words")


def test_a_turn_of_any_length_is_asked_for_in_pieces_that_leave_nothing_out():
    stream, spans = Stream(), []
    for t in range(12, 200, 12):
        stream.pause(t, start=0.3)
        first, last, _, text = stream.ask(f"to {t}")
        spans.append((first, last))
    assert spans[1::2] == [(t, t + 24) for t in range(0, 192, 24)]
    assert text == " ".join(f"to {t}" for t in range(24, 200, 24))


@given(
    st.lists(st.tuples(st.sampled_from(["pause", "lose", "ask", "wait"]), st.integers(1, 25)), max_size=14)
)
def test_words_that_cover_a_turn_come_from_all_of_its_audio(steps):
    stream = Stream()
    stream.until(1)
    for step, seconds in steps:
        stream.until(stream.t + seconds, sent=step != "lose")
        if step == "pause":
            stream.pause(stream.t, start=0.3)
        elif step == "ask" and (question := stream.questions.next()):
            samples = " ".join(map(str, np.frombuffer(question.pcm, "<i2")))
            words = stream.questions.answer(question, samples).split()
            assert list(map(int, words)) == list(range(round(question.end * RATE)))


@pytest.mark.parametrize("length_s", [0.44, 0.5, 0.6, 0.9, 1.0])
def test_words_asked_for_in_the_middle_of_speech_stop_the_agent_but_never_pass_for_the_whole(length_s):
    user = placed(6, (0.6, said("user", "interruption")[: round(length_s * 16_000)])) + hiss(96_000)
    by_words_alone = {"min_interruption_s": 5, "max_backchannel_s": 5, "short_claim_threshold": 0}
    questions, events = Questions(), []
    with Pipeline(config={"decisions": by_words_alone}) as pipeline:
        pipeline.send(AgentAudio(sample_rate=16_000, pcm=to_int16(said("agent", "turn")[:32_000]).tobytes()))
        for block in user.reshape(-1, 640):
            messages = pipeline.push(block)
            for message in [pipeline.recent_audio.last_block(), *messages]:
                questions.follow(message)
            if (question := questions.next()) and question.end < pipeline.t - 0.3 < 0.6 + length_s:
                messages += pipeline.send(Transcript(text="wait, how", end=question.end))
            events += [message for message in messages if hasattr(message, "text")]
    assert {"yield_turn", "take_turn"} <= {event.type for event in events}
    assert {event.text for event in events} == {None}
