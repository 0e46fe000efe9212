import sys
from contextlib import ExitStack

import numpy as np
import pytest

from tests.support.speech import dialogue, hiss, one_turn, said
from vap_edge import Pipeline
from vap_edge.errors import VapEdgeError
from vap_edge.labels.conversation import Conversation
from vap_edge_bench.cli import main
from vap_edge_bench.peers.black_box import BlackBox
from vap_edge_bench.peers.turn_detectors import SileroTimeout


def test_the_stopwatch_runs_one_stream_across_requests():
    audio = dialogue()[:64_000]
    with ExitStack() as stack:
        ours = BlackBox(stack, sys.executable, "vap-edge", model="lite")
        replies = [ours.ask(half, paced=False) for half in np.split(audio, 2)]
    with Pipeline(channels=2) as pipeline:
        expected = [message.p_now[0] for message in pipeline.push(audio) if message.type == "frame"]
    assert replies[0]["p_now"] + replies[1]["p_now"] == expected
    assert len(replies[0]["latencies_s"]) == 50


def test_the_peer_judges_a_pause_once_and_hiss_never():
    with ExitStack() as stack:
        peer = BlackBox(stack, sys.executable, "pipecat-ai", listening=True)
        sounds = hiss(16_000, -60), np.pad(said("user", "backchannel"), (0, 16_000))
        replies = [peer.ask(sound[:, None], paced=False, block_samples=512) for sound in sounds]
    assert [len(reply["p_now"]) for reply in replies] == [0, 1]


def test_a_peer_that_is_not_installed_is_named():
    with ExitStack() as stack, pytest.raises(VapEdgeError, match=r"No module named 'maai'.*make peers"):
        BlackBox(stack, sys.executable, "maai", checkpoint="", cpc="", hop_samples=1600, context_s=20)


def test_speed_is_only_compared_on_the_same_weights(tmp_path, capsys):
    other = tmp_path / "other.pt"
    other.write_bytes(b"weights")
    assert main(["peers", "--checkpoint", str(other), "--cpc", str(other), "--model", "lite"]) == 1
    assert "lite is not the two-channel model in" in capsys.readouterr().err


def test_silero_finds_the_speech():
    vad = SileroTimeout()(Conversation("", "", [], one_turn()[:, None])).vad
    assert vad[:10].max() < 0.2 < 0.8 < vad[20:50].mean()
    assert vad[-40:].max() < 0.2
