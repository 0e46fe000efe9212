"""One `Model` for many pipelines."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.released import FROZEN_LITE
from tests.support.scenes import SCENES, Scene, play
from tests.support.speech import dialogue
from vap_edge import Model, Pipeline, VapEdgeError
from vap_edge.model.backends.onnx_library import ort


def test_pipelines_in_threads_give_what_each_gives_alone():
    scenes = [Scene(list(np.roll(dialogue(), 9001 * turn, axis=0)[:160_000].T)) for turn in range(4)]
    scenes.append(SCENES["a group"]())
    model = Model(FROZEN_LITE)
    with ThreadPoolExecutor(len(scenes)) as threads:
        together = list(threads.map(lambda scene: play(scene, model), scenes))
    assert together == [play(scene) for scene in scenes]


@pytest.mark.parametrize("group", [{}, {"source": "microphones"}, {"source": "activity"}])
def test_a_further_pipeline_loads_nothing(monkeypatch, group):
    model = Model()
    Pipeline(model).close()
    monkeypatch.delattr(ort, "InferenceSession")
    monkeypatch.delattr("pathlib.Path.open")
    with Pipeline(model=model, channels=2, config={"group": group}) as pipeline:
        assert pipeline.push(dialogue()[:3200])


def test_closing_one_pipeline_or_the_model_leaves_the_others_working():
    audio = dialogue()[:96_000]
    with Model(FROZEN_LITE) as model:
        weights = weakref.ref(model.weights)
        first, second = Pipeline(model, channels=2), Pipeline(model, channels=2)
        messages = second.push(audio[:48_000])
        first.push(audio)
        first.close()
    assert messages + second.push(audio[48_000:]) == play(Scene(list(audio.T)))
    with pytest.raises(VapEdgeError, match="closed"):
        Pipeline(model)
    second.close()
    gc.collect()
    assert weights() is None


@pytest.mark.parametrize(
    "options", [{"backend": "tensorrt"}, {"config": {"backend": "tensorrt"}}, {"threads": 1}]
)
def test_a_pipeline_cannot_ask_a_loaded_model_to_run_otherwise(toy_model, options):
    model = Model(toy_model, threads=2)
    with pytest.raises(VapEdgeError, match="the Model was loaded with"):
        Pipeline(model, **options)
    assert Pipeline(model).config.threads == Pipeline(model, threads=2).config.threads == 2


@pytest.mark.parametrize(("options", "words"), [({"threads": 0}, "threads"), ({"backend": "cuda"}, "choose")])
def test_bad_options_are_named(toy_model, options, words):
    with pytest.raises(VapEdgeError, match=words):
        Model(toy_model, **options)
