import pytest
import samplerate
import torch

from tests.support.checkpoints import parity_audio
from tests.support.speech import one_turn, types
from vap_edge import Pipeline
from vap_edge.errors import VapEdgeError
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


def test_the_bundle_agrees_with_torch_and_ends_a_turn(weights, tmp_path):
    # Longer than the window, so that the rings wrap.
    drift = export(
        load_own_model("mimi"), tmp_path / "mimi", audio=torch.from_numpy(parity_audio()[:, :208_000])
    )
    assert drift.logits < 1e-3
    with Pipeline(tmp_path / "mimi") as pipeline:
        assert types(pipeline.push(one_turn())).count("take_turn") == 1
        assert pipeline.manifest.provenance["encoder_sha256"] == MIMI.pinned_sha256


def test_only_our_own_weights_are_shipped():
    assert (SHIPPED_WEIGHTS / "mimi.safetensors").stat().st_size < 1_000_000
