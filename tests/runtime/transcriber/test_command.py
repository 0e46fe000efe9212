"""`vap-edge transcribe` between the real server and pipeline, and a recogniser that misbehaves."""

import queue
import sys
import threading

import numpy as np
import pytest
from wyoming.asr import Transcribe, Transcript
from wyoming.error import Error

from tests.support.commands import PATIENCE_S, assert_refused, run, wait_until
from tests.support.recognisers import mock_recogniser
from tests.support.speech import dialogue, one_turn, to_int16, types
from tests.support.stepped import stepped_service
from vap_edge.demo import DIALOGUE
from vap_edge.service.child import ChildService

WORDS = "the train to Zürich"
LAUNCH = """
import sys
from vap_edge.cli import main
from vap_edge.transcriber import bridge, recogniser
bridge._ASK_AGAIN_S, recogniser.SLOW_S, recogniser.GIVE_UP_S = 0.01, {}, {}
sys.exit(main())
"""


@pytest.fixture
def transcribe(short_path, start):
    """Starts the command, and gives a function that returns its log's lines."""
    log = short_path / "log"

    def transcribe(service, uri, *options, slow_s=PATIENCE_S, give_up_s=PATIENCE_S):
        command = [sys.executable, "-c", LAUNCH.format(slow_s, give_up_s), "transcribe", uri, *options]
        with log.open("w") as file:
            start([*command, "--socket", short_path / "s"], stderr=file)
        service.serve_until(lambda: service.requests)
        return lambda word: [line for line in log.read_text().splitlines() if word in line]

    yield transcribe
    assert ("Zürich" in log.read_text(), "Traceback" in log.read_text()) == (False, False)


def utterance(service):
    return service.serve_until(lambda: [event for event in service.events if event.type == "utterance"])[-1]


@pytest.mark.parametrize("language", [None, "de"])
def test_a_turn_s_audio_goes_out_and_its_words_come_back(short_path, transcribe, language):
    answer = Transcript(f" {WORDS}\n", language=None if language else "fr")
    with (
        stepped_service(short_path / "s") as service,
        mock_recogniser(language and short_path / "r", lambda: answer) as recogniser,
    ):
        transcribe(service, recogniser.uri, *(["--language", language] if language else []))
        service.hear(to_int16(one_turn()))
        said = utterance(service)
    ((first, form, *chunks, _),), (_, sent) = recogniser.questions, service.requests
    paused = next(event.t for event in service.events if event.type == "speech_end")
    assert (said.text, sent.end, sent.language) == (WORDS, paused, language or "fr")
    assert (Transcribe.from_event(first).language, form.data["rate"]) == (language, 16_000)
    audio = np.frombuffer(b"".join(chunk.payload for chunk in chunks), "<i2")
    assert len(audio) / 16_000 == pytest.approx(paused - said.start + 0.3, abs=0.04)
    assert np.corrcoef(audio, one_turn()[round(paused * 16_000) - len(audio) :][: len(audio)])[0, 1] > 0.98


def test_a_slow_recogniser_is_reported_once_delays_no_decision_and_gets_no_backlog(short_path, transcribe):
    answers = queue.Queue()
    with stepped_service(short_path / "s") as service, mock_recogniser(short_path / "r", answers.get) as mock:
        log = transcribe(service, mock.uri, slow_s=0.05)
        service.hear(dialogue()[:52_000, 0])
        service.serve_until(lambda: log("is slow"))
        service.hear(np.concatenate([dialogue()[52_000:82_000, 0], one_turn(), one_turn()]))
        assert types(service.events)[-1] == "take_turn"
        assert types(service.events).count("speech_end") >= 4
        answers.put("half")
        for _ in range(9):
            answers.put(WORDS)
        assert utterance(service).text == WORDS
    assert len(log("is slow")) == 1


def test_each_outage_is_reported_once_and_the_turn_gets_its_words_in_the_end(short_path, transcribe):
    faults = [b"", b"{nonsense\n", b"[]\n", b'{"type": "transcript"}\n', Error(WORDS), Transcript(None)]
    faults += [b'{"type": "transcript", "data_length": 99}\n{']
    with stepped_service(short_path / "s") as service:
        log = transcribe(service, f"unix://{short_path}/r")
        service.hear(np.zeros(640))
        service.serve_until(lambda: log("No such file"))
        with mock_recogniser(short_path / "r", iter([*faults, WORDS]).__next__) as recogniser:
            service.serve_until(lambda: log("has recovered"))
            service.hear(one_turn())
            assert utterance(service).text == WORDS
    assert len(recogniser.questions) == len(faults) + 1
    assert [("is down" in line) for line in log("the recogniser")] == [True, False, True, False]


def test_a_recogniser_that_hangs_is_given_up_on_and_asked_again(short_path, transcribe):
    released = threading.Event()
    with (
        stepped_service(short_path / "s") as service,
        mock_recogniser(short_path / "r", lambda: released.wait() and WORDS) as recogniser,
    ):
        log = transcribe(service, recogniser.uri, give_up_s=0.1)
        service.hear(np.pad(one_turn()[:14_000], (0, 48_000)))
        service.serve_until(lambda: log("did not answer") and len(recogniser.questions) > 1)
        released.set()
        assert utterance(service).text == WORDS


def test_it_outlives_the_service_and_gives_the_next_none_of_the_last_one_s_words(short_path, transcribe):
    released = threading.Event()

    def answer():
        return WORDS if len(recogniser.questions) > 1 else released.wait() and "stale"

    with mock_recogniser(short_path / "r", answer) as recogniser:
        with stepped_service(short_path / "s") as service:
            log = transcribe(service, recogniser.uri)
            service.hear(one_turn())
            service.serve_until(lambda: recogniser.questions)
        wait_until(lambda: log("the service has gone"))
        with stepped_service(short_path / "s") as service:
            service.serve_until(lambda: service.requests)
            released.set()
            service.hear(one_turn())
            utterance(service)
    assert [request.text for request in service.requests[1:]] == [WORDS]


def test_a_service_that_does_not_share_audio_is_refused_with_the_setting_s_name(short_path):
    with ChildService("--input", DIALOGUE) as service:
        service.wait_until_ready()
        result = run("vap_edge", "transcribe", f"unix://{short_path}/r", "--socket", service.socket)
    assert_refused(result, "socket.share_audio")


@pytest.mark.parametrize("uri", ["whisper:10300", "tcp://whisper", "tcp://a:b", "stdio://", "unix://r", None])
def test_a_bad_address_gets_one_line(short_path, uri):
    result = run("vap_edge", "transcribe", uri or f"unix://{short_path}/r", "--socket", short_path / "s")
    assert_refused(result, "tcp://HOST:PORT" if uri else "no service")
