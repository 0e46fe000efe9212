"""The published architectures give, through our runtime, what their own code gave."""

import numpy as np
import onnx
import pytest
import torch

from tests.support.checkpoints import CASES, PARITY, STEREO, load_case, parity_audio
from tests.support.speech import types
from vap_edge import Pipeline
from vap_edge.model.backends import open_backend
from vap_edge.model.bundle import load_bundle
from vap_edge.model.drift import run_backend


def expected_and_audio(case):
    return np.load(PARITY / f"{case}.expected.npz"), parity_audio()[
        :, : 12 * 16_000 if "ekstedt" in case else None
    ]


@pytest.mark.parametrize("case", [case for case in CASES if "_bc_" not in case])
def test_logits_agree_on_every_frame(imported, case):
    expected, audio = expected_and_audio(case)
    outputs = run_backend(open_backend(load_bundle(imported(case))), audio)
    np.testing.assert_allclose(outputs["logits"], expected["logits"], rtol=0, atol=1e-3)


@pytest.mark.parametrize("case", CASES)
def test_probabilities_agree_and_drive_events(imported, case):
    expected, audio = expected_and_audio(case)
    # Seeded weights give a `vad` that wanders around 0.5 or a little under.
    config = {"decisions": {"vad_on_threshold": 0.4}}
    with Pipeline(imported(case), channels=2, config=config) as pipeline:
        messages = pipeline.push(audio.T)
    frames = [message for message in messages if message.type == "frame"]
    if "_bc_" in case:
        found = {"p_bc": [frame.p_backchannel[1] for frame in frames]}
    elif "mono" in case:
        columns = zip(
            *((frame.vad[0], frame.p_active_now, frame.p_active_future) for frame in frames), strict=True
        )
        found = dict(zip(("vad", "p_now", "p_future"), columns, strict=True))
    else:
        found = {name: [getattr(frame, name) for frame in frames] for name in ("vad", "p_now", "p_future")}
    for name, values in found.items():
        np.testing.assert_allclose(values, expected[name], rtol=0, atol=1e-4)
    assert "speech_start" in types(messages)


@pytest.mark.parametrize("case", ["maai_vap_20hz_2500msec", "ekstedt_stereo_50hz"])
def test_minutes_with_digital_silence_agree_with_torch(imported, case, tmp_path):
    audio = np.tile(parity_audio(), 5 if "maai" in case else 1)
    audio[1, :40_000] = audio[0, 100_123:140_000] = audio[:, 200_000:201_700] = 0
    outputs = run_backend(open_backend(load_bundle(imported(case))), audio)
    reference = load_case(case, tmp_path).network.score(torch.from_numpy(audio))
    np.testing.assert_allclose(outputs["logits"], reference["logits"], rtol=0, atol=1e-3)


def test_block_size_and_reset_change_nothing(imported):
    audio = parity_audio().T[:48_000]
    with Pipeline(imported(STEREO), channels=2) as pipeline:
        whole = pipeline.push(audio)
        pipeline.push(audio[:777])
        pipeline.reset()
        assert [message for block in np.array_split(audio, 211) for message in pipeline.push(block)] == whole


def test_graphs_have_fixed_shapes_at_opset_17(imported):
    for path in imported(STEREO).glob("*.onnx"):
        model = onnx.load(path, load_external_data=False)
        assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 17)]
        tensors = [*model.graph.input, *model.graph.output]
        assert all(dim.dim_value for tensor in tensors for dim in tensor.type.tensor_type.shape.dim)
