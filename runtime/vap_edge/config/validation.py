"""Checking a table of settings against its struct, with errors that name the key and the remedy."""

import difflib
import re
from typing import TypeVar

import msgspec

from vap_edge.errors import InputError

Table = TypeVar("Table", bound=msgspec.Struct)


def _keys(kind: type[msgspec.Struct], prefix: str = "") -> list[str]:
    keys = []
    for field in msgspec.structs.fields(kind):
        keys.append(prefix + field.name)
        if isinstance(field.type, type) and issubclass(field.type, msgspec.Struct):
            keys += _keys(field.type, f"{prefix}{field.name}.")
    return keys


def convert(table: object, kind: type[Table], source: str) -> Table:
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        place = place.removesuffix("`")
        unknown = re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL)
        if not unknown:
            where = f"bad value for '{place}'" if place else "bad value"
            raise InputError(f"{source}: {where} ({problem}): see docs/configuration.md") from error
        key = f"{place}.{unknown[1]}" if place else unknown[1]
        misplaced = [known for known in _keys(kind) if known.rpartition(".")[2] == unknown[1]]
        close = misplaced or difflib.get_close_matches(key, _keys(kind), n=1)
        remedy = f"did you mean '{close[0]}'?" if close else "see docs/configuration.md for the keys"
        raise InputError(f"{source}: unknown key {key!r}: {remedy}") from error
