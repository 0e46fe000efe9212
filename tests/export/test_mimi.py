import numpy as np
import pytest
import samplerate
import torch

from tests.support.checkpoints import parity_audio
from tests.support.speech import one_turn, types
from vap_edge import Model, Pipeline
from vap_edge.errors import VapEdgeError
from vap_edge.model.backends.onnx_runtime import ChannelEncoder
from vap_edge_export.checkpoints.mimi import MIMI, load_mimi
from vap_edge_export.exporter import export
from vap_edge_export.network.state import State
from vap_edge_export.own_models import SHIPPED_WEIGHTS, load_own_model


@pytest.fixture(scope="module")
def weights():
    try:
        return MIMI.download()
    except VapEdgeError as error:
        pytest.skip(str(error))


@torch.no_grad()
def test_the_stream_matches_transformers_well_past_the_attention_window(weights):
    from transformers import MimiModel

    speech = samplerate.resample(parity_audio().sum(0), 1.5, "sinc_fastest")
    audio = torch.from_numpy(speech[: 640 * 960])[None]  # the window is 250 frames
    theirs, seen = MimiModel.from_pretrained(MIMI.repository), []
    transformer = next(
        module for name, module in theirs.named_modules() if name.endswith("encoder_transformer")
    )
    transformer.register_forward_hook(lambda _module, _inputs, output: seen.append(output[0]))
    theirs.encode(audio[:, None])

    ours, state, pieces = load_mimi(weights), State(), []
    for chunk in audio[..., None].split(37 * 960, 1):
        frames, state = ours(chunk, state)
        pieces.append(frames)
    torch.testing.assert_close(torch.cat(pieces, 1), seen[0], rtol=0, atol=1e-3 * seen[0].std().item())


@pytest.fixture(scope="module")
def exported(weights, tmp_path_factory):
    """The bundle's folder and its drift, on audio that is longer than the window."""
    folder = tmp_path_factory.mktemp("mimi")
    return folder, export(load_own_model("mimi"), folder, audio=torch.from_numpy(parity_audio()[:, :208_000]))


def test_the_bundle_agrees_with_torch_and_ends_a_turn(exported):
    folder, drift = exported
    assert drift.logits < 1e-3
    with Pipeline(folder) as pipeline:
        assert types(pipeline.push(one_turn())).count("take_turn") == 1
        assert pipeline.manifest.provenance["encoder_sha256"] == MIMI.pinned_sha256


def test_any_number_of_blocks_at_once_gives_what_one_at_a_time_does(exported):
    model = Model(exported[0])
    graph, blocks = model.manifest.encoders[1], parity_audio()[0, 16_000:][: 36 * 640].reshape(36, 1, 640)
    together, singly = (ChannelEncoder(model.weights, graph, np.zeros((1, 640), "f4")) for _ in range(2))
    for some in np.split(blocks, np.cumsum(range(1, graph.max_blocks))):
        together.run_on(some)
        for block in some:
            singly.run_on([block])
        np.testing.assert_allclose(together.features, singly.features, atol=1e-3)


def test_mimi_runs_seldom_and_a_pause_gets_the_shift_of_hearing_every_hop(exported, monkeypatch):
    loads, run_on, shifts = [], ChannelEncoder.run_on, []
    monkeypatch.setattr(ChannelEncoder, "run_on", lambda self, x: (loads.append(len(x)), run_on(self, x)))
    for coast_s in (0, 0.2):
        loads.clear()
        with Pipeline(exported[0], config={"decisions": {"coast_s": coast_s}}) as pipeline:
            messages = pipeline.push(one_turn())
        end = [m.t for m in messages if m.type == "speech_end"][-1]
        shifts.append([m.shift for m in messages if m.type == "frame" and end <= m.t < end + 0.5])
    assert 4 * len(loads) < sum(loads) < len(one_turn()) // 640
    np.testing.assert_allclose(*shifts, atol=0.05)


def test_only_our_own_weights_are_shipped():
    assert (SHIPPED_WEIGHTS / "mimi.safetensors").stat().st_size < 1_000_000
