"""Corrects the cue of a frozen encoder. Its voice and claim, and the predictor, stay exactly as they are."""

import numpy as np
import torch
from torch import Tensor, nn

from vap_edge.audio.samples import Samples
from vap_edge_export.network.lite import HOP_SAMPLES, LiteEncoder
from vap_edge_export.progress import progress
from vap_edge_export.training.effects import sped_up
from vap_edge_export.training.losses import CUE_TRUST, hear
from vap_edge_export.training.site.correction import Examples, correct
from vap_edge_export.training.site.listening import Visit
from vap_edge_export.training.site.split import Part

CUE = 1
_HEARD_HOPS = 72
_READ_HOPS = 3  # the last, which are those from which the predictor has been taught to read the cue
_MOST_VIEWS, _VIEWS_IN_ALL = 16, 6000
_SUREST = 0.002


def varied(rng: np.random.Generator, visit: Visit, end: int, count: int) -> Samples:
    """`count` samples up to about `end`, as if in another voice, at another distance."""
    speed, gain = np.exp(rng.uniform(-0.12, 0.12)), 10 ** (rng.uniform(-6, 6) / 20)
    needed = int(count * speed) + 4
    return (gain * sped_up(visit.audio(end - needed, needed), speed)[-count:]).astype(np.float32)


def _views(rng: np.random.Generator, visit: Visit, hop: int, views: int) -> Tensor:
    end, count = (hop + 1) * HOP_SAMPLES, _HEARD_HOPS * HOP_SAMPLES
    ends = end + rng.integers(-HOP_SAMPLES, HOP_SAMPLES // 2, views - 1)
    heard = [visit.audio(end - count, count), *(varied(rng, visit, end, count) for end in ends)]
    return torch.from_numpy(np.stack(heard))


@torch.no_grad()
def correct_cue(encoder: LiteEncoder, train: Part, seed: int) -> None:
    """A few pauses are each heard in many ways, so that what is learnt depends less on their voices."""
    rng, (norm, linear) = np.random.default_rng(seed), encoder.head
    assert isinstance(linear, nn.Linear)
    views = min(max(_VIEWS_IN_ALL // len(train.items), 1), _MOST_VIEWS)
    # Allocated once: small tensors kept between the large passing ones would fragment the heap.
    features = torch.empty(len(train.items), views, encoder.width)
    in_speech, voiced_hops = torch.zeros(encoder.width), 0
    for index, (visit, pause) in enumerate(progress(train.items, "hearing the pauses")):
        hidden = norm(hear(encoder.body, _views(rng, visit, pause.hop, views)))
        features[index] = hidden[:, -_READ_HOPS:].mean(1)
        voiced = hidden[linear(hidden)[..., 0] > 0]
        in_speech += voiced.sum(0)
        voiced_hops += len(voiced)
    cue = linear(features)[..., CUE]
    shift = torch.tensor([pause.shift for _, pause in train.items]).logit(_SUREST)
    examples = Examples(
        features, shift[:, None] + CUE_TRUST * (cue - cue[:, :1]), train.ends_turn, train.groups
    )
    # `prepare` reads `shift` while the user is still speaking.
    correct(linear, CUE, CUE_TRUST, examples, in_speech[None] / voiced_hops if voiced_hops else None)
