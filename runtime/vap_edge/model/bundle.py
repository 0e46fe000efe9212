"""A model on disk: ONNX graphs, their starting state and the manifest that describes them."""

import hashlib
import math
import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from vap_edge.errors import BundleError

FORMAT_VERSION = 1
MANIFEST_FILE = "manifest.json"
STATE_FILE = "state.npz"
REFERENCE_FILE = "reference.npz"
# What `vap-export engine` adds on the board. The manifest does not list these, so it never changes there.
ENGINE_FILE, ENGINE_RECORD_FILE, TIMING_CACHE_FILE = ENGINE_FILES = (
    "engine.plan",
    "engine.json",
    "timing.cache",
)
BUILT_IN = Path(__file__).parents[1] / "models"

Positive = Annotated[int, msgspec.Meta(gt=0)]
Shape = tuple[Positive, ...]
FileName = Annotated[str, msgspec.Meta(pattern=r"^\w[\w.-]*$")]
Precision = Literal["fp32", "fp16", "int8"]
Target = Literal["cpu", "tensorrt"]
Head = Literal["stereo", "mono", "backchannel"]
_HEAD_OUTPUTS: dict[Head, dict[str, int]] = {
    "stereo": {"logits": 256, "vad": 2},
    "mono": {"logits": 16, "vad": 1},
    "backchannel": {"logits": 1, "vad": 2},
}


class State(msgspec.Struct, frozen=True, omit_defaults=True):
    """A float32 tensor carried between steps: the graph reads `name` and returns `name + ".next"`.

    With a `ring_axis`, the graph returns one row, which replaces the oldest along that axis. With
    `in_place`, it has finished reading the tensor before it writes the next, so they may share a buffer.
    """

    name: str
    shape: Shape
    ring_axis: int | None = None
    in_place: bool = False

    @property
    def next_name(self) -> str:
        return f"{self.name}.next"

    @property
    def next_shape(self) -> Shape:
        return tuple(1 if axis == self.ring_axis else size for axis, size in enumerate(self.shape))


class Graph(msgspec.Struct, frozen=True, kw_only=True):
    """One ONNX graph. Its inputs and outputs are float32 at every precision."""

    file: FileName
    inputs: dict[str, Shape]
    outputs: dict[str, Shape]
    state: tuple[State, ...]

    @property
    def weights_file(self) -> str:
        """Where a large graph keeps its weights. Loading them from there takes much less memory."""
        return f"{self.file}.data"

    @property
    def tensors(self) -> dict[str, Shape]:
        """Everything that the graph reads or returns, state included."""
        state = {state.name: state.shape for state in self.state}
        return (
            self.inputs | self.outputs | state | {state.next_name: state.next_shape for state in self.state}
        )


class Encoder(Graph, frozen=True, kw_only=True):
    """Runs on each block of each of `channels`; its one output fills the predictor's input of that name."""

    channels: tuple[Literal[0, 1], ...]
    settle_blocks: Positive | None
    """After this many blocks of exact zeros, more of them change neither its output nor its state."""
    pair: Graph | None = None
    """The same for both channels at once, each with a row of the state: quicker while neither is silent."""
    max_blocks: Annotated[int, msgspec.Meta(gt=0, le=64)] = 1
    """Its graph takes up to this many blocks at once. The shapes here are those for one."""

    def for_blocks(self, count: int) -> Graph:
        inputs, outputs = (
            {name: (shape[0], count * shape[1], *shape[2:]) for name, shape in shapes.items()}
            for shapes in (self.inputs, self.outputs)
        )
        return Graph(file=self.file, inputs=inputs, outputs=outputs, state=self.state)

    @property
    def gives_voice(self) -> bool:
        """As in our own models: its first feature is a voice's logit."""
        return "voice" in self.outputs


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    name: str
    head: Head
    sample_rate: Positive
    block_samples: Positive
    hop_samples: Positive
    context_s: float
    precision: Precision
    target: Target
    encoders: tuple[Encoder, ...]
    predictor: Graph
    """Runs once a hop. With no encoders it reads the hop's `audio` itself."""
    thresholds: dict[str, float]
    hashes: dict[FileName, str]
    provenance: dict[str, str]
    licence: str

    def __post_init__(self) -> None:
        """The parts must fit each other. Each backend then checks them against the graphs."""
        predictor = self.predictor
        whole_hop = predictor.inputs.get("audio") == (2, self.hop_samples) == (2, self.block_samples)
        if self.hop_samples % self.block_samples or not (self.encoders or whole_hop):
            raise ValueError("its block and hop do not fit its graphs")
        for name, size in _HEAD_OUTPUTS[self.head].items():
            if math.prod(predictor.outputs.get(name, (0,))) != size:
                raise ValueError(f"a {self.head} head gives {size} values of '{name}'")
        for encoder in self.encoders:
            blocks = self.hop_samples // self.block_samples
            given = {
                name: (len(encoder.channels), blocks * shape[-2], shape[-1])
                for name, shape in encoder.outputs.items()
                if len(shape) == 3
            }
            fits = len(given) == 1 and given.items() <= predictor.inputs.items()
            if not fits or encoder.inputs != {"audio": (1, self.block_samples)}:
                raise ValueError(f"its channels, block and hop do not fit {encoder.file}")

    @property
    def voice_encoder(self) -> Encoder | None:
        """Any other encoder then refines this one's features."""
        return self.encoders[0] if self.encoders and self.encoders[0].gives_voice else None

    @property
    def block_s(self) -> float:
        return self.block_samples / self.sample_rate

    @property
    def hop_s(self) -> float:
        return self.hop_samples / self.sample_rate


class _Versioned(msgspec.Struct):
    format_version: int


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    def damaged(self, detail: object) -> BundleError:
        return _damaged(self.folder, detail)

    def file(self, name: str) -> Path:
        """The path of one of the bundle's files, once its hash has been checked."""
        path = self.folder / name
        try:
            intact = sha256(path) == self.manifest.hashes.get(name)
        except OSError as error:
            raise self.damaged(f"{name}: {error.strerror}") from error
        if not intact:
            raise self.damaged(f"{name} does not match its hash in {MANIFEST_FILE}")
        return path

    def initial_state(self) -> dict[str, NDArray[np.float32]]:
        """Starting values by state name. Each broadcasts to its tensor's shape."""
        with np.load(self.file(STATE_FILE), allow_pickle=False) as arrays:
            return dict(arrays)


def _damaged(folder: Path, detail: object) -> BundleError:
    return BundleError(f"the bundle {folder} is damaged ({detail}): copy or export it again")


def _own_models() -> Path:
    data_home = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")  # noqa: PTH111
    return Path(data_home, "vap-edge/models")


def model_folders() -> list[Path]:
    """Where bundles are found by name, in order."""
    return [BUILT_IN, _own_models(), Path("/usr/local/share/vap-edge/models")]


def _locate(model: str | os.PathLike[str]) -> Path:
    # A bare name means the installed bundle, whatever happens to lie in the working directory.
    by_name = isinstance(model, str) and os.sep not in model
    for folder in [*(home / model for home in model_folders() if by_name), Path(model)]:
        if os.path.isfile(folder / MANIFEST_FILE):  # noqa: PTH113 (false, not an error, where we may not look)
            return folder
    if model == "mimi":
        raise BundleError(
            "the model 'mimi' is not installed: with vap-edge's 'export' extra, run "
            f"`vap-export build mimi --precision int8 -o {shlex.quote(str(_own_models() / 'mimi'))}`"
        )
    names = sorted({path.parent.name for home in model_folders() for path in home.glob(f"*/{MANIFEST_FILE}")})
    raise BundleError(
        f"no model '{model}': give a bundle's folder (one with a {MANIFEST_FILE}, made by vap-export) "
        f"or an installed name ({', '.join(names)})"
    )


def load_bundle(model: str | os.PathLike[str]) -> Bundle:
    """Open a bundle given its folder or the name of an installed one."""
    folder = _locate(model)
    try:
        text = (folder / MANIFEST_FILE).read_text(encoding="utf-8-sig")
        version = msgspec.json.decode(text, type=_Versioned).format_version
        if version != FORMAT_VERSION:
            raise BundleError(
                f"the bundle {folder} has format version {version} and this release reads "
                f"{FORMAT_VERSION}: upgrade vap-edge"
            )
        return Bundle(folder, msgspec.json.decode(text, type=Manifest))
    except (OSError, UnicodeDecodeError, msgspec.DecodeError) as error:
        raise _damaged(folder, f"{MANIFEST_FILE}: {error}") from error
