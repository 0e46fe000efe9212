import threading

import numpy as np

from vap_edge import Pipeline
from vap_edge.audio.ring import Ring
from vap_edge.service.inference import Inference


def heard(model, *writes):
    """What the inference thread publishes, given audio that was all captured before it could run."""
    ring, batches = Ring(16_000, 1, 1.0), []
    for samples in writes:
        ring.write(samples[:, None], 0.0)
    ring.close()
    with Pipeline(model) as pipeline:
        Inference(pipeline, ring, batches.append).run(threading.Event())
    return [(message.type, message.t) for batch in batches for message in batch.messages]


def test_nan_from_a_device_is_one_fault_and_poisons_nothing(toy_model):
    assert heard(toy_model, np.zeros(640), np.full(1280, np.nan), np.zeros(640)) == [
        ("frame", 0.04),
        ("fault", 0.04),
        ("gap", 0.08),
        ("gap", 0.12),
        ("recovered", 0.16),
        ("frame", 0.16),
    ]


def test_inference_that_falls_behind_skips_to_the_present(toy_model):
    assert heard(toy_model, *[np.zeros(640)] * 76) == [("gap", 3.0), ("frame", 3.04)]
