"""A config as TOML, for the commands that write one."""

import os
import re
from pathlib import Path
from typing import Any

import msgspec
import tomli_w

from vap_edge.config import Config, overridden
from vap_edge.model.bundle import model_folders


def _changed(table: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _changed(value, defaults.get(key) or {}) if isinstance(value, dict) else value
        for key, value in table.items()
        if value != defaults.get(key)
    }


def changes(config: Config) -> dict[str, Any]:
    """What differs from the defaults, shaped like the TOML file."""
    return _changed(msgspec.to_builtins(config), msgspec.to_builtins(Config()))


def with_absolute_paths(config: Config) -> Config:
    """The same config, for use from any folder."""
    installed = os.sep not in config.model and any((home / config.model).is_dir() for home in model_folders())
    model = None if installed or not Path(config.model).is_dir() else str(Path(config.model).resolve())
    table, text = (path and str(Path(path).resolve()) for path in (config.group.table, config.text_model))
    return overridden(config, {"model": model, "group.table": table, "text_model": text})


def as_toml(config: Config) -> str:
    """Only what differs from the defaults. Paths are made absolute, so the file can move."""
    text = tomli_w.dumps(changes(with_absolute_paths(config)))
    text.encode()  # refuses a path that is not UTF-8, before any file is made
    # A terminal may obey these too. They can only be inside a string.
    return re.sub("[\x80-\x9f]", lambda control: f"\\u{ord(control[0]):04x}", text)
