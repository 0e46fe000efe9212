import numpy as np
import pytest
import torch

from tests.support.checkpoints import load_case, parity_audio
from vap_edge.model.backends import open_backend
from vap_edge.model.bundle import load_bundle
from vap_edge.model.drift import run_backend
from vap_edge_export.network.convolution import CausalConv, KaratsubaConv, TwoTapConv, conv_matrix
from vap_edge_export.network.mimi import Upsample
from vap_edge_export.network.state import State
from vap_edge_export.own_models import load_own_model

AUDIO = torch.from_numpy(parity_audio()[:, 16_000:80_000])


@pytest.fixture(params=["lite", "maai_vap_20hz_2500msec", "ekstedt_stereo_50hz"])
def network(request, tmp_path):
    name = request.param
    return (load_own_model(name) if name == "lite" else load_case(name, tmp_path, context_s=1)).network


def test_any_number_of_hops_at_a_time_gives_the_same(network):
    whole = network.score(AUDIO, chunk_s=10)["logits"]
    for chunk_s in (0.01, 0.7):
        np.testing.assert_allclose(network.score(AUDIO, chunk_s)["logits"], whole, rtol=0, atol=2e-4)


def test_later_audio_changes_no_earlier_frame(network):
    hops = 32_000 // network.spec.hop_samples
    changed = AUDIO.clone()
    changed[:, 32_000:] = torch.randn(2, 32_000, generator=torch.Generator().manual_seed(0))
    before, after = network.score(AUDIO)["logits"], network.score(changed)["logits"]
    np.testing.assert_array_equal(before[:hops], after[:hops])
    assert not np.allclose(before[hops], after[hops], atol=1e-3)


@pytest.mark.parametrize(("kernel", "stride", "dilation"), [(3, 1, 4), (8, 4, 1), (5, 5, 1)])
def test_a_causal_convolution_is_torchs(kernel, stride, dilation):
    torch.manual_seed(0)
    ours, theirs = (
        CausalConv(3, 7, kernel, stride, dilation),
        torch.nn.Conv1d(3, 7, kernel, stride, 0, dilation),
    )
    ours.linear.load_state_dict({"weight": conv_matrix(theirs.weight), "bias": theirs.bias})
    x = torch.randn(2, 40, 3)
    padded = torch.nn.functional.pad(x.mT, ((kernel - stride) * dilation, 0))
    torch.testing.assert_close(ours(x, State())[0], theirs(padded).mT)


def test_the_fast_convolutions_are_torchs():
    torch.manual_seed(0)
    ours, theirs, x = TwoTapConv(16, 4, steady=False), torch.nn.Conv1d(16, 16, 8, 4), torch.randn(2, 48, 16)
    ours.load_state_dict(TwoTapConv.tensors(theirs.weight, theirs.bias))
    for conv in (ours, KaratsubaConv(ours)):
        torch.testing.assert_close(conv(x, State())[0], theirs(torch.nn.functional.pad(x.mT, (4, 0))).mT)


@pytest.mark.parametrize("hz", [200, 3000, 6000])
def test_upsampling_keeps_a_tone_one_millisecond_late(hz):
    tone = torch.sin(2 * torch.pi * hz * torch.arange(1600) / 16_000)
    expected = torch.sin(2 * torch.pi * hz * (torch.arange(2400) / 24_000 - 0.001))
    found = Upsample()(tone[None, :, None], State())[0].flatten()
    torch.testing.assert_close(found[100:], expected[100:], rtol=0, atol=0.01)


def test_the_built_in_bundle_is_the_shipped_weights():
    model, bundle = load_own_model("lite"), load_bundle("lite")
    outputs = run_backend(open_backend(bundle), AUDIO.numpy())
    np.testing.assert_allclose(outputs["logits"], model.network.score(AUDIO)["logits"], rtol=0, atol=1e-3)
    assert bundle.manifest.thresholds == model.thresholds
