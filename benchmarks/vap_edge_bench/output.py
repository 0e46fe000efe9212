"""What `--json` prints."""

import msgspec


def as_json(figures: object) -> str:
    return msgspec.json.format(msgspec.json.encode(figures).decode())
