"""The protocol as a JSON Schema, made from the dataclasses. `python -m vap_edge.ipc.schema` prints it."""

import json
from typing import Any, get_args

import msgspec

from vap_edge.ipc.wire import LIVE_ONLY
from vap_edge.messages import PROTOCOL, Message
from vap_edge.requests import MAX_GROUP, Request


def protocol_schema() -> dict[str, Any]:
    """Matches any one line. `#/$defs/FromService` and `#/$defs/FromClient` match one direction each."""
    messages, requests = get_args(Message), get_args(Request)
    references, definitions = msgspec.json.schema_components([*messages, *requests])
    for kind in (*messages, *requests):
        definition = definitions[kind.__name__]
        fields = definition["properties"]
        fields["type"] = {"const": kind.type}
        if kind in requests:
            definition["required"] = ["type", *definition["required"]]
            continue
        # The service writes every field, but leaves out the live ones where they would be null.
        definition["required"] = [name for name in fields if name not in LIVE_ONLY]
        for name, field in fields.items():
            field.pop("default", None)
            if name in LIVE_ONLY:
                fields[name] = field["anyOf"][0]
    definitions["Activity"]["description"] += f" It may name {MAX_GROUP} people at most."
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"vap-edge socket protocol {PROTOCOL}",
        "description": "One line of the socket, in either direction. Unknown fields are allowed.",
        # Not `oneOf`: a status report would also pass for the request.
        "anyOf": [{"$ref": "#/$defs/FromService"}, {"$ref": "#/$defs/FromClient"}],
        "$defs": {
            "FromService": {"oneOf": references[: len(messages)]},
            "FromClient": {"oneOf": references[len(messages) :]},
            **definitions,
        },
    }


if __name__ == "__main__":
    print(json.dumps(protocol_schema(), indent=2))
