"""Weights that release 0.1.0 trained must build in every later release, and mean the same."""

import numpy as np
import torch
from safetensors.torch import load_file

from tests.support.released import FROZEN_LITE, RELEASED
from tests.support.scenes import SCENES, log_of, play
from vap_edge_export import own_models
from vap_edge_export.exporter import export
from vap_edge_export.network.mimi import Mimi


def test_lite_gives_the_released_bundles_frames_and_events(tmp_path):
    export(own_models.load_own_model("lite", RELEASED / "weights"), tmp_path / "lite")
    ours, released = (play(SCENES["dialogue"](), model) for model in (tmp_path / "lite", FROZEN_LITE))
    assert log_of("", ours) == log_of("", released)
    frames = ([(*m.vad, m.shift) for m in messages if m.type == "frame"] for messages in (ours, released))
    np.testing.assert_allclose(*frames, atol=1e-4)


def test_mimi_keeps_its_head_and_its_share_of_each_logit(monkeypatch):
    monkeypatch.setattr(type(own_models.MIMI), "download", lambda _: None)
    monkeypatch.setattr(own_models, "load_mimi", lambda *_: Mimi(layers=0))
    network = own_models.load_own_model("mimi", RELEASED / "weights").network
    saved = load_file(RELEASED / "weights/mimi.safetensors")
    assert torch.equal(network.mimi.head.linear.weight[:2], saved["mimi.head.linear.weight"].float())
    assert torch.equal(
        network.predictor.user_logits(torch.zeros(3), torch.ones(3))[:2], torch.tensor([0.5, 0.8])
    )
