"""A config as TOML, for the commands that write one."""

from pathlib import Path
from typing import Any

import msgspec
import tomli_w

from vap_edge.config import Config


def _changed(table: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _changed(value, defaults.get(key) or {}) if isinstance(value, dict) else value
        for key, value in table.items()
        if value != defaults.get(key)
    }


def as_toml(config: Config) -> str:
    """Only what differs from the defaults. A model's folder is made absolute, so the file can move."""
    table = _changed(msgspec.to_builtins(config), msgspec.to_builtins(Config()))
    if "model" in table and Path(config.model).is_dir():
        table["model"] = str(Path(config.model).resolve())
    return tomli_w.dumps(table)
