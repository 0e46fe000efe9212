"""A SPEDO table: the chance of speaking after each context, and its JSON file."""

import functools
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from vap_edge.errors import InputError
from vap_edge.spedo.chronogram import FRAME_HZ
from vap_edge.spedo.contexts import Coding, ContextTree, Floats

FORMAT_VERSION = 1
DEFAULT_TABLE = Path(__file__).parents[1] / "models" / "spedo-ami.json"
HORIZONS = 20
"""The frames in 2 s, which is as far as a forecast goes."""
MAX_SKIP = 100
MAX_BRIDGE_FRAMES = 10
MAX_PROBABILITIES = 2_000_000
_MAX_FILE_BYTES = 1 << 28
# Certainty would make one surprise cost an infinite perplexity.
_DOUBT = 1e-9

Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]


class _Row(msgspec.Struct):
    """msgspec studies a struct's types once, and a bare type's again for every row."""

    chances: Probability | Annotated[list[Probability], msgspec.Meta(min_length=1, max_length=HORIZONS)]


@dataclass(frozen=True, eq=False)
class Table:
    tree: ContextTree
    probabilities: Floats
    """[contexts, horizons]: column j is for the frame `skip + j` frames after the next."""
    skip: int = 0
    bridge_frames: int = 0
    """Gaps in a participant's speech up to this long count as speech, in fitting and in every use."""
    independent: tuple[float, float] | None = None
    """The baseline from the same data: the chance of speaking after silence, and after speech."""
    note: str = ""

    @property
    def coding(self) -> Coding:
        return self.tree.coding


class _File(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    format_version: int
    note: str = ""
    order: int
    kmax: int
    skip: Annotated[int, msgspec.Meta(ge=0, le=MAX_SKIP)] = 0
    bridge_s: float = 0.0
    independent: tuple[Probability, Probability] | None = None
    contexts: dict[str, Any]


def uncertain(probabilities: Floats) -> Floats:
    return probabilities.clip(_DOUBT, 1 - _DOUBT)


def whole_frames(seconds: float, name: str, lowest: int, highest: int) -> int:
    frames = seconds * FRAME_HZ
    if not lowest <= frames <= highest or abs(frames - round(frames)) > 1e-6:
        allowed = f"{lowest / FRAME_HZ:g} to {highest / FRAME_HZ:g}"
        raise InputError(f"{name} is {seconds:g}: give a multiple of 0.1 s from {allowed}")
    return round(frames)


def _tree_of(coding: Coding, contexts: Sequence[tuple[int, int]]) -> ContextTree:
    depths, keys = np.array(contexts, np.int64).T.copy()
    return ContextTree(coding, depths, keys)


def _needs_root(tree: ContextTree) -> bool:
    """Whether some history ends in none of the contexts but the empty one."""
    shortest = np.bincount(tree.depths[1:][tree.parents[1:] == 0]).tolist()
    return sum(Fraction(n, (2 * tree.coding.kmax) ** depth) for depth, n in enumerate(shortest)) < 1


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise InputError(f"{name[:100]!r} is there twice: remove one")
        fields[name] = value
    return fields


def _rows(file: _File, coding: Coding) -> dict[tuple[int, int], list[float]]:
    rows: dict[tuple[int, int], list[float]] = {}
    for text, value in file.contexts.items():
        try:
            context, row = coding.parse(text), msgspec.convert({"chances": value}, _Row).chances
            row = row if isinstance(row, list) else [row]
            if context in rows:
                raise InputError("it is there twice: remove one")
            if len(row) != len(first := next(iter(rows.values()), row)):
                raise InputError(f"it has {len(row)} probabilities: give {len(first)}, as the first has")
        except msgspec.ValidationError as error:
            raise InputError(f"context {text[:100]!r}: give a probability from 0 to 1 ({error})") from error
        except InputError as error:
            raise InputError(f"context {text[:100]!r}: {error}") from error
        rows[context] = row
    return rows


def _parse(data: bytes) -> Table:
    fields = json.loads(data, object_pairs_hook=_without_repeats)
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if isinstance(version, int) and version != FORMAT_VERSION:
        raise InputError(f"its format_version is {version} and this release reads {FORMAT_VERSION}: upgrade")
    file = msgspec.convert(fields, _File)
    coding = Coding(file.order, file.kmax)
    rows = _rows(file, coding)
    contexts = sorted({(0, 0), *rows})
    tree = _tree_of(coding, contexts)
    if (0, 0) not in rows:
        if _needs_root(tree):
            raise InputError('some histories match no context: add them, or a context "" for all the rest')
        rows[0, 0] = rows[contexts[1]]  # never matched
    return Table(
        tree,
        uncertain(np.array([rows[context] for context in contexts])),
        file.skip,
        whole_frames(file.bridge_s, "bridge_s", 0, MAX_BRIDGE_FRAMES),
        file.independent,
        file.note,
    )


def load_table(path: str | os.PathLike[str] | None = None) -> Table:
    """With no path, the table that was fitted on AMI, which is read only once."""
    return _read_table(Path(path)) if path else _shipped_table()


@functools.cache
def _shipped_table() -> Table:
    return _read_table(DEFAULT_TABLE)


def _read_table(path: Path) -> Table:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
        if len(data) > _MAX_FILE_BYTES:
            raise InputError(f"it is over {_MAX_FILE_BYTES >> 20} MiB: fit one with a higher --min-count")
        return _parse(data)
    except OSError as error:
        raise InputError(f"cannot read the table {path} ({error.strerror}): check the path") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"{path} is not a SPEDO table ({error}): see docs/groups.md") from error


def table_json(table: Table) -> str:
    """One context a line, for people to read and edit."""
    tree = table.tree
    header = {
        "format_version": FORMAT_VERSION,
        "note": table.note,
        "order": table.coding.order,
        "kmax": table.coding.kmax,
        "skip": table.skip,
        "bridge_s": table.bridge_frames / FRAME_HZ,
        "independent": table.independent and [float(f"{p:.6g}") for p in table.independent],
    }
    lines = []
    rows = zip(tree.depths.tolist(), tree.keys.tolist(), table.probabilities.tolist(), strict=True)
    for depth, key, (first, *later) in rows:
        # Near 1, it is the small chance of stopping whose digits count.
        numbers = ",".join(
            [f"{first:.6g}" if first < 0.999 else f"{first:.9g}", *(f"{p:.3g}" for p in later)]
        )
        lines.append(f'    "{table.coding.text(depth, key)}": ' + (f"[{numbers}]" if later else numbers))
    fields = "".join(f'  "{name}": {json.dumps(value)},\n' for name, value in header.items())
    contexts = ",\n".join(lines if _needs_root(tree) else lines[1:])
    return f'{{\n{fields}  "contexts": {{\n{contexts}\n  }}\n}}\n'


def interpolate(tables: Sequence[Table], weights: Sequence[float]) -> Table:
    """The table whose every probability is the weighted mean of theirs. Their orders may differ."""
    if not all(0 <= weight < np.inf for weight in weights) or not sum(weights):
        raise InputError("the weights must be 0 or more, and not all 0")
    first = tables[0]
    for option, values in (
        ("kmax", {table.coding.kmax for table in tables}),
        ("skip", {table.skip for table in tables}),
        ("bridge", {table.bridge_frames / FRAME_HZ for table in tables}),
    ):
        if len(values) > 1:
            listed = " and ".join(f"{value:g}" for value in sorted(values))
            raise InputError(f"the tables differ in {option} ({listed}): fit them with the same --{option}")
    coding = Coding(max(table.coding.order for table in tables), first.coding.kmax)
    shifts = [coding.bits * (coding.order - table.coding.order) for table in tables]
    contexts: set[tuple[int, int]] = set()
    for table, shift in zip(tables, shifts, strict=True):
        contexts.update(zip(table.tree.depths.tolist(), (table.tree.keys << shift).tolist(), strict=True))
    tree = _tree_of(coding, sorted(contexts))
    horizons = min(table.probabilities.shape[1] for table in tables)
    shares = np.array(weights) / sum(weights)
    mean = np.zeros((len(tree), horizons))
    for table, shift, share in zip(tables, shifts, shares, strict=True):
        found = table.tree.find(tree.keys >> shift)
        # A context's first key goes on with silence, which may match more than the context itself says.
        while (deeper := table.tree.depths[found] > tree.depths).any():
            found[deeper] = table.tree.parents[found[deeper]]
        mean += share * table.probabilities[found, :horizons]
    baselines = [table.independent for table in tables if table.independent]
    independent = tuple((shares @ np.array(baselines)).tolist()) if len(baselines) == len(tables) else None
    note = " ".join(dict.fromkeys(table.note for table in tables if table.note))
    return Table(tree, mean, first.skip, first.bridge_frames, independent, note)
