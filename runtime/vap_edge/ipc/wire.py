"""One JSON object a line, each with a `type`."""

from collections.abc import Mapping
from typing import Any, get_args

import msgspec

from vap_edge.errors import InputError
from vap_edge.messages import Message
from vap_edge.requests import Request

RequestLike = Request | Mapping[str, Any] | str | bytes
"""A request as a dataclass, a dict or a line of JSON."""

_MESSAGES: dict[str, type[Message]] = {kind.type: kind for kind in get_args(Message)}
_REQUESTS: dict[str, type[Request]] = {kind.type: kind for kind in get_args(Request)}
LIVE_ONLY = ("seq", "captured")
_EXAMPLE = '{"type": "status"}'


def encode(message: Message | Request, **overrides: object) -> bytes:
    fields = vars(message) | overrides
    for name in LIVE_ONLY:
        if name in fields and fields[name] is None:
            del fields[name]
    return msgspec.json.encode(fields) + b"\n"


def _parse(line: str | bytes) -> object:
    try:
        return msgspec.json.decode(line)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(
            f"the line is not JSON ({error}): send one object a line, like {_EXAMPLE}"
        ) from error


def _type_of(fields: object) -> str:
    if not isinstance(fields, Mapping) or not isinstance(fields.get("type"), str):
        raise InputError(f'the message has no "type": send one object a line, like {_EXAMPLE}')
    return fields["type"]


def _convert(fields: object, kind: Any) -> Any:
    try:
        return msgspec.convert(fields, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"bad '{kind.type}' message ({error}): see docs/protocol.md") from error


def decode_message(line: bytes) -> Message | None:
    """A line from the service, or None for a type added after this release."""
    fields = _parse(line)
    kind = _MESSAGES.get(_type_of(fields))
    return None if kind is None else _convert(fields, kind)


def _plain(value: Any) -> Any:
    """A time that was worked out with NumPy is a NumPy scalar, which msgspec takes for no number."""
    return value.item() if getattr(value, "shape", None) == () else value


def decode_request(request: RequestLike) -> Request:
    if isinstance(request, Request):
        return request
    fields = _parse(request) if isinstance(request, str | bytes) else request
    name = _type_of(fields)
    if name not in _REQUESTS:
        raise InputError(f"unknown message type {name[:40]!r}: send one of {', '.join(_REQUESTS)}")
    assert isinstance(fields, Mapping)
    return _convert({key: _plain(value) for key, value in fields.items()}, _REQUESTS[name])
