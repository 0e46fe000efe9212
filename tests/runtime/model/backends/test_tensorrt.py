"""What is particular to the TensorRT backend: CUDA graphs, failures, teardown, and engines from elsewhere."""

import gc
import json
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import soundfile

from tests.support import gpu
from tests.support.commands import PATIENCE_S, assert_refused, json_lines, read_until, run
from tests.support.gpu import cuda, tensorrt
from vap_edge import Client, Model, Pipeline
from vap_edge.demo import DIALOGUE
from vap_edge.errors import BackendError, BundleError, FatalBackendError
from vap_edge.model.backends import open_backend
from vap_edge.model.bundle import load_bundle
from vap_edge.model.drift import run_backend
from vap_edge_export.tensorrt.install import install_engine

AUDIO = gpu.bursts(hops=9)
on_stand_ins = pytest.mark.parametrize("rig", gpu.STAND_INS)


@pytest.fixture
def rig():
    return gpu.SIMULATED


@pytest.fixture
def driver(rig, monkeypatch):
    return gpu.use(rig, monkeypatch)


@pytest.fixture
def folder(driver, toy_model, tmp_path):
    folder = gpu.retarget(toy_model, tmp_path / "my toy")
    install_engine(load_bundle(folder))
    gc.collect()
    held = cuda.held()
    yield folder
    gc.collect()
    assert cuda.held() == held
    assert driver.Context.get_current() is None


def opened(folder):
    return open_backend(load_bundle(folder), "tensorrt")


@on_stand_ins
def test_steps_replay_a_graph_and_never_call_tensorrt(folder):
    backend = opened(folder)
    tensorrt._failing |= {"execute_async_v3", "set_tensor_address"}
    assert backend.replays_cuda_graph
    assert np.ptp(run_backend(backend, AUDIO)["vad"]) > 0.9
    assert min(backend.last_times()) > 0


def test_a_step_is_one_copy_each_way_one_launch_and_one_wait(folder):
    backend = opened(folder)
    cuda.calls.clear()
    backend.step()
    once = dict.fromkeys(["memcpy_htod_async", "cuGraphLaunch", "memcpy_dtoh_async", "synchronize"], 1)
    assert cuda.calls == once | {"record": 4}


@pytest.mark.parametrize(
    ("rig", "fault"),
    [
        *(
            (gpu.SIMULATED, fault)
            for fault in ("capture", "cuStreamBeginCapture_v2", "cuGraphInstantiateWithFlags")
        ),
        pytest.param("real CUDA", "capture", marks=pytest.mark.gpu),
    ],
)
def test_a_failed_capture_falls_back_to_enqueueing_and_says_so(folder, fault, caplog):
    expected = run_backend(opened(folder), AUDIO)
    cuda.failing.add(fault)
    tensorrt._failing.add(fault)
    backend = opened(folder)
    assert not backend.replays_cuda_graph
    assert "no CUDA graph" in caplog.text
    np.testing.assert_array_equal(run_backend(backend, AUDIO)["logits"], expected["logits"])


@pytest.mark.parametrize(
    "call",
    [
        *("init", "Stream", "Event", "mem_alloc", "pagelocked_zeros", "memcpy_htod_async", "synchronize"),
        *("Runtime", "deserialize_cuda_engine", "create_execution_context", "set_tensor_address"),
        "execute_async_v3",
    ],
)
def test_a_failure_while_opening_gives_its_reason_and_leaks_nothing(folder, call):
    cuda.failing.add(call)
    tensorrt._failing.add(call)
    with pytest.raises(BackendError, match=f"{call} (failed|was made to fail)"):
        opened(folder)


@pytest.mark.parametrize(
    "call", ["memcpy_htod_async", "cuGraphLaunch", "memcpy_dtoh_async", "execute_async_v3"]
)
def test_a_failed_step_is_an_error_and_leaves_the_state_as_it_was(folder, call):
    if call == "execute_async_v3":
        tensorrt._failing.add("capture")
    steady, troubled = opened(folder), opened(folder)
    for backend in (steady, troubled):
        run_backend(backend, AUDIO)
    failing = tensorrt._failing if call == "execute_async_v3" else cuda.failing
    failing.add(call)
    with pytest.raises(BackendError, match=call) as failure:
        troubled.step()
    assert not isinstance(failure.value, FatalBackendError)
    failing.remove(call)
    for backend in (steady, troubled):
        backend.step()
    np.testing.assert_array_equal(troubled.outputs["logits"], steady.outputs["logits"])


@pytest.mark.parametrize(("verb", "call"), [("step", "cuGraphLaunch"), ("reset", "memcpy_dtod_async")])
def test_a_failure_after_which_the_gpu_stays_dead_is_fatal(folder, verb, call):
    backend = opened(folder)
    cuda.failing |= {call, "synchronize"}
    with pytest.raises(FatalBackendError, match=call):
        getattr(backend, verb)()


def test_the_service_reports_a_dead_gpu_and_exits_with_an_error(folder, short_path, start):
    code = """
import signal, sys
from tests.support.gpu import cuda
from vap_edge.cli import main
signal.signal(signal.SIGUSR1, lambda *_: cuda.failing.update(["cuGraphLaunch", "synchronize"]))
sys.exit(main(sys.argv[1:]))
"""
    path, sound = short_path / "events.sock", short_path / "a.wav"
    soundfile.write(sound, np.zeros(8000 * PATIENCE_S, np.int16), 8000)
    options = "--model", folder, "--backend", "tensorrt", "--input", sound, "--socket", path
    command = [sys.executable, "-c", code, "run", *options]
    service = start(command, env=gpu.environment(), stderr=subprocess.PIPE)
    assert "ready on" in service.stderr.readline()
    with Client(path, frames=True, reconnect=False) as client:
        messages = iter(client)
        read_until(messages, "frame")
        service.send_signal(signal.SIGUSR1)
        *_, fault, gap = messages
    assert (fault.code, gap.type, service.wait(PATIENCE_S)) == ("backend_failed", "gap", 1)
    assert "error: the GPU has failed" in service.stderr.read()


def test_pipelines_share_a_models_engine(folder):
    model = Model(folder, backend="tensorrt")
    tensorrt._failing.add("deserialize_cuda_engine")
    with Pipeline(model, channels=2) as second:
        with Pipeline(model, channels=2) as first:
            expected = first.push(AUDIO.T)
        model.close()
        assert second.push(AUDIO.T) == expected


def test_a_dead_gpu_can_still_be_closed(folder, caplog):
    backend = opened(folder)
    cuda.failing.add("synchronize")
    backend.close()
    assert "synchronize failed" in caplog.text


@pytest.mark.parametrize("rig", [gpu.REAL_CUDA, gpu.REAL_TENSORRT])
@pytest.mark.filterwarnings("error")
def test_real_gpu_memory_is_given_back(folder, driver):
    def free_bytes():
        with gpu.open_gpu().current():
            return driver.mem_get_info()[0]

    def cycle():
        backend = opened(folder)
        run_backend(backend, AUDIO)
        closer = threading.Thread(target=backend.close)
        closer.start()
        closer.join()

    cycle()
    before = free_bytes()
    # CUDA hands out memory in 2 MiB pages, and this many leaked backends would need more than one.
    for _ in range(600):
        cycle()
    assert before - free_bytes() < 1 << 21


@on_stand_ins
@pytest.mark.parametrize(
    "ending", ["pass", "threading.Thread(target=work, daemon=True).start(); time.sleep(0.2)"]
)
def test_a_process_that_never_closes_it_exits_cleanly(folder, rig, ending):
    code = f"""
import contextlib, threading, time, numpy, vap_edge
pipeline = vap_edge.Pipeline({str(folder)!r}, backend="tensorrt")
def work():
    with contextlib.suppress(vap_edge.VapEdgeError):
        while True:
            pipeline.push(numpy.zeros(640, "int16"))
{ending}
"""
    result = subprocess.run(
        [sys.executable, "-c", code],
        env=gpu.environment(rig),
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )
    assert (result.returncode, result.stderr) == (0, "")


def test_replay_needs_no_onnx_runtime(folder):
    on_cpu = json_lines(run("vap_edge", "replay", DIALOGUE, "--model", folder))
    on_gpu = run(
        "vap_edge", "replay", DIALOGUE, "--model", folder, "--backend", "tensorrt", env=gpu.environment()
    )
    assert json_lines(on_gpu) == on_cpu != []


def rewrite(path, change):
    path.write_bytes(change(path.read_bytes()))


@pytest.mark.parametrize(
    ("file", "change", "words"),
    [
        (
            "engine.json",
            lambda text: text.replace(b"10.3.0", b"10.7.0"),
            r"TensorRT 10\.7\.0 .* this is TensorRT 10\.3",
        ),
        ("engine.json", lambda text: text.replace(b"Simulated GPU", b"Thor"), "on Thor"),
        ("engine.json", lambda text: text.replace(b'"8.7"', b'"11.0"'), r"SM 11\.0"),
        (
            "engine.json",
            lambda text: text.replace(b'"graph_sha256": "', b'"graph_sha256": "0'),
            "another graph",
        ),
        ("engine.json", lambda text: text.replace(b'version": 1', b'version": 2'), "unreadable"),
        ("engine.json", lambda text: b"", "unreadable"),
        ("engine.plan", lambda plan: plan[:-1], "does not match its hash"),
    ],
)
def test_an_engine_that_is_not_for_this_machine_says_how_to_rebuild(folder, file, change, words):
    rewrite(folder / file, change)
    tensorrt._failing.add("Runtime")  # it must not get as far as TensorRT
    with pytest.raises(BundleError, match=f"{words}.*vap-export engine '.*my toy'"):
        opened(folder)


def test_a_record_saved_again_by_an_editor_still_loads(folder):
    rewrite(folder / "engine.json", lambda text: json.dumps(json.loads(text)).encode("utf-8-sig") + b"\r\n")
    assert opened(folder).step()


@pytest.mark.parametrize("file", ["engine.plan", "engine.json"])
def test_a_missing_engine_says_how_to_build_one(folder, file):
    (folder / file).unlink()
    with pytest.raises(BundleError, match=r"no engine.*vap-export engine"):
        opened(folder)


@pytest.mark.parametrize(
    ("version", "words"), [("8.6.2", "JetPack 6.1"), ("10.0.1", "JetPack"), ("12.0.0", "vap-edge")]
)
def test_other_releases_are_refused(folder, monkeypatch, version, words):
    monkeypatch.setattr(tensorrt, "__version__", version)
    with pytest.raises(BackendError, match=f"{version}.*upgrade.*{words}"):
        opened(folder)


@pytest.mark.parametrize("module", ["tensorrt", "pycuda.driver"])
def test_a_missing_library_names_the_extra(folder, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(BackendError, match="'tensorrt' extra"):
        opened(folder)


def test_a_cpu_bundle_is_refused_rather_than_run_on_the_cpu():
    assert_refused(
        run("vap_edge", "replay", DIALOGUE, "--backend", "tensorrt"), "for the CPU", "--target tensorrt"
    )
