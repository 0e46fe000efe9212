"""What every backend promises. The oracle is the toy model's arithmetic, written again in NumPy."""

import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import pytest

from tests.support import gpu
from tests.support.toy_model import AGENT_NEXT
from vap_edge import Pipeline
from vap_edge.errors import BackendError, VapEdgeError
from vap_edge.model.backends import open_backend
from vap_edge.model.bundle import STATE_FILE, load_bundle, sha256
from vap_edge.model.drift import run_backend
from vap_edge_export.tensorrt.install import install_engine

AUDIO = gpu.bursts(hops=41)  # odd, so that a pass ends on the other block of state


@pytest.fixture(
    params=[
        "onnxruntime",
        *gpu.RIGS,
        "simulated, no capture",
        pytest.param("real CUDA, no capture", marks=pytest.mark.gpu),
    ]
)
def name(request, monkeypatch):
    if request.param == "onnxruntime":
        return request.param
    rig, _, no_capture = request.param.partition(", ")
    gpu.use(rig, monkeypatch)
    if no_capture:
        gpu.tensorrt._failing.add("capture")
    return "tensorrt"


@pytest.fixture
def folder(name, toy_model, tmp_path):
    folder = gpu.retarget(toy_model, tmp_path / "toy")
    if name == "tensorrt":
        install_engine(load_bundle(folder))
    return folder


@pytest.fixture
def opened(name, folder):
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(open_backend(load_bundle(folder), name)))


def assert_right(outputs, audio, memory=0.0):
    power = (audio.reshape(2, -1, 640).astype(float) ** 2).mean(-1).T
    vad = power / (power + 1e-5)
    quiet, logits = 0.0, []
    for voice, loudness in zip(vad[:, 0], power[:, 0], strict=True):
        quiet, memory = (quiet + 0.04) * (voice < 0.5), 0.99 * memory + loudness
        logits.append(14.4 + 8 * (min(quiet, 1.5) + 0.04 * memory))
    np.testing.assert_allclose(outputs["vad"], vad, atol=1e-5)
    np.testing.assert_allclose(outputs["logits"][:, AGENT_NEXT], logits, atol=2e-5)


def step(backend, audio, hop):
    backend.audio[:] = audio[:, 640 * hop : 640 * (hop + 1)]
    assert backend.step() is True
    return {name: output.copy() for name, output in backend.outputs.items()}


def stacked(hops):
    return {name: np.stack([hop[name] for hop in hops]) for name in hops[0]}


def test_it_starts_fresh_and_carries_its_state(name, opened):
    backend = opened()
    assert backend.name == name
    assert_right(stacked([step(backend, AUDIO, hop) for hop in range(41)]), AUDIO)


def test_reset_equals_a_fresh_start_after_any_number_of_hops(opened):
    backend = opened()
    first = run_backend(backend, AUDIO)
    assert_right(first, AUDIO)
    for _ in range(2):
        np.testing.assert_array_equal(run_backend(backend, AUDIO)["logits"], first["logits"])


def test_reset_recovers_from_nan(opened):
    backend = opened()
    run_backend(backend, AUDIO * np.nan)
    assert_right(run_backend(backend, AUDIO), AUDIO)


def test_state_starts_from_the_bundle_s_values(opened, folder):
    np.savez(folder / STATE_FILE, quiet=np.float32(0), memory=np.float32(3))
    hashes = load_bundle(folder).manifest.hashes
    gpu.edit_manifest(folder, hashes=hashes | {STATE_FILE: sha256(folder / STATE_FILE)})
    assert_right(run_backend(opened(), AUDIO), AUDIO, memory=3)


def test_every_input_reaches_the_model_through_buffers_that_never_move(opened):
    backend = opened()
    flag, vad = backend.inputs["agent_speaking"], backend.outputs["vad"]
    assert (backend.audio.shape, backend.audio.dtype, vad.dtype) == ((2, 640), np.float32, np.float32)
    for speaking in (1, 0, 0, 1):
        flag[:] = speaking
        backend.step()
        assert vad.tolist() == [0, speaking]


def test_two_streams_share_nothing(opened):
    streams = [(opened(), audio, []) for audio in (AUDIO, gpu.bursts(41, seed=1))]
    for hop in range(41):
        for backend, audio, hops in streams:
            hops.append(step(backend, audio, hop))
    for _, audio, hops in streams:
        assert_right(stacked(hops), audio)


@pytest.mark.filterwarnings("error")
def test_each_call_may_come_from_another_thread(opened):
    def elsewhere(function, *arguments):
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(function, *arguments).result()

    backend = elsewhere(opened)
    step(backend, AUDIO, 0)
    elsewhere(backend.reset)
    assert_right(stacked([elsewhere(step, backend, AUDIO, hop) for hop in range(41)]), AUDIO)
    backend.close()


def test_steps_keep_no_memory(opened):
    backend = opened()
    tracemalloc.start()
    try:
        sizes = []
        for _ in range(6):
            for _ in range(200):
                backend.step()
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert np.diff(sizes).min() < 200 * 16  # caches fill, but a leak grows in every round


def test_a_closed_backend_refuses_to_step_and_its_buffers_stay_safe(opened):
    backend = opened()
    last = step(backend, AUDIO, 0)
    backend.close()
    backend.close()
    backend.reset()
    backend.audio[:] = 1
    np.testing.assert_array_equal(backend.outputs["logits"], last["logits"])
    with pytest.raises(BackendError, match="closed"):
        backend.step()


def test_a_manifest_that_misdescribes_its_graph_is_refused(opened, folder):
    manifest = folder / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"logits":[256]', '"logits":[1,256]'))
    with pytest.raises(VapEdgeError, match="disagree on 'logits'"):
        opened()


def test_a_pipeline_gives_the_same_events(name, folder, toy_model):
    audio = np.concatenate([np.random.default_rng(0).normal(0, 0.1, 32_000), np.zeros(32_000)]).astype("f")
    events = []
    for model, backend in ((toy_model, "onnxruntime"), (folder, name)):
        with Pipeline(model, backend=backend) as pipeline:
            assert pipeline.backend == backend
            events.append([message for message in pipeline.push(audio) if message.type != "frame"])
    assert events[0] == events[1]
    assert "take_turn" in [event.type for event in events[0]]
