"""The CPC encoder of the published checkpoints, as a stream."""

import torch
from torch import Tensor, nn

from vap_edge_export.network.convolution import KaratsubaConv, Taps, TwoTapConv
from vap_edge_export.network.model import Encoder
from vap_edge_export.network.state import History, Slot, State, size

FRAME_SAMPLES = 160
CONVOLUTIONS = ((10, 5), (8, 4), (4, 2), (4, 2), (4, 2))  # kernel, stride
NORM_EPS = 1e-5

# The published frame j ends at sample 160j + 311, which is 8 samples short of a multiple of 160. So a causal
# stack on audio that is 8 samples late gives the same frames, preceded by one (j = -1) that they lack.
_DELAY_SAMPLES = 8


class Padding(nn.Module):
    """Zeros the first frames of a stream: in a padded network, those lie in the padding."""

    def __init__(self, frames: int) -> None:
        super().__init__()
        self.begun = History(frames)

    def forward(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        if not self.begun.frames:
            return x, state
        mask, state = self.begun(torch.ones(size(x, 0), size(x, 1), 1), state)
        return x * mask[:, : size(x, 1)], state


class FirstLayer(nn.Module):
    """The first convolution, its channel norm and ReLU.

    Its output is the largest tensor in the model but has only 11 degrees of freedom (10 samples and a bias).
    So the norm is taken in that small space, where it is a division by a vector's length.
    """

    reduce: Tensor
    offset: Tensor
    expand: Tensor
    shift: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        kernel, stride = CONVOLUTIONS[0]
        self.taps = Taps(kernel, stride)
        shapes = {"reduce": (kernel, kernel + 2), "offset": (kernel + 2,), "expand": (kernel + 2, width)}
        for name, shape in (shapes | {"shift": (width,)}).items():
            self.register_buffer(name, torch.zeros(shape))

    @staticmethod
    def factorise(weight: Tensor, bias: Tensor, gain: Tensor) -> dict[str, Tensor]:
        affine = torch.cat([weight[:, 0], bias[:, None]], 1).double()
        spread = (len(bias) - 1) ** 0.5  # the published norm's variance is unbiased
        basis, coordinates = torch.linalg.qr(affine - affine.mean(0))
        # A twelfth, constant coordinate adds eps to the squared length, and nothing to the output.
        reduce = nn.functional.pad(coordinates.T / spread, (0, 1))
        reduce[-1, -1] = NORM_EPS**0.5
        expand = nn.functional.pad(basis.T * spread * gain, (0, 0, 0, 1))
        return {"reduce": reduce[:-1].float(), "offset": reduce[-1].float(), "expand": expand.float()}

    def forward(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        x, state = self.taps(x, state)
        small = torch.addmm(self.offset, x.reshape(-1, size(x, 2)), self.reduce)
        y = torch.addmm(self.shift, small / small.norm(dim=1, keepdim=True), self.expand).relu()
        return y.reshape(size(x, 0), size(x, 1), -1), state


class StridedLayer(nn.Module):
    def __init__(self, width: int, stride: int, steady: bool) -> None:
        super().__init__()
        self.conv: TwoTapConv | KaratsubaConv = TwoTapConv(width, stride, steady)
        # With this eps and a gain smaller by sqrt((width - 1) / width), LayerNorm is the unbiased norm.
        self.norm = nn.LayerNorm(width, eps=NORM_EPS * (width - 1) / width)

    def forward(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        x, state = self.conv(x, state)
        return self.norm(x).relu(), state


class CpcConvolutions(Encoder):
    """With `padded`, each layer starts from zeros (Ekstedt); otherwise the stream follows silence (MaAI)."""

    paired = True
    memory_samples = 465 + _DELAY_SAMPLES

    def __init__(self, width: int, stereo: bool, padded: bool) -> None:
        super().__init__()
        self.channels = (0, 1) if stereo else (0,)
        self.delay = History(_DELAY_SAMPLES)
        self.layers = nn.ModuleList([FirstLayer(width)])
        self.layers.extend(StridedLayer(width, stride, steady=not padded) for _, stride in CONVOLUTIONS[1:])
        # The last layer's frame -1 is left to the LSTM, which must skip it rather than read zeros.
        self.paddings = nn.ModuleList(Padding(frames * padded) for frames in (2, 1, 1, 1, 0))

    def specialise(self) -> None:
        # Only for the layer with two thirds of the arithmetic: the larger weights cost time to load.
        layer = self.layers[1]
        if isinstance(layer.conv, TwoTapConv) and isinstance(layer.conv.linear, nn.Linear):  # not quantized
            layer.conv = KaratsubaConv(layer.conv)

    def forward(self, audio: Tensor, state: State) -> tuple[Tensor, State]:
        x, state = self.delay(audio[..., None], state)
        x = x[:, :-_DELAY_SAMPLES]
        for layer, padding in zip(self.layers, self.paddings, strict=True):
            x, state = padding(*layer(x, state))
        return x, state


class Lstm(nn.Module):
    """Unrolled, so that a graph has no loop and its products can be quantized. Gates go i, f, o, g."""

    def __init__(self, width: int, skipped_frames: int) -> None:
        super().__init__()
        self.width = width
        self.input = nn.Linear(width, 4 * width)
        self.recurrent = nn.Linear(width, 4 * width, bias=False)
        self.hidden, self.cell = Slot(), Slot()
        self.padding = Padding(skipped_frames)

    def forward(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        hidden, cell = (
            state.read(slot, lambda: torch.zeros_like(x[:, 0])) for slot in (self.hidden, self.cell)
        )
        # With no drive, a fresh cell stays at zero and so does its output: the frame is skipped.
        drives, state = self.padding(self.input(x), state)
        outputs = []
        for drive in drives.reshape(size(x, 0), -1).split(4 * self.width, 1):
            gates, candidate = (self.recurrent(hidden) + drive).split([3 * self.width, self.width], -1)
            admit, keep, emit = gates.sigmoid().split(self.width, -1)
            cell = keep * cell + admit * candidate.tanh()
            hidden = emit * cell.tanh()
            outputs.append(hidden)
        return torch.cat(outputs, 1).reshape(size(x, 0), -1, self.width), state.write(
            self.hidden, hidden
        ).write(self.cell, cell)
