"""JSON Schemas of the MQTT payloads. `python -m edge.schemas docs/schemas` writes them."""

import json
import sys
from pathlib import Path

import msgspec

from edge.mqtt.fleet import MESSAGES, PRESENCE
from edge.protocol.commands import COMMANDS
from edge.protocol.messages import Response
from edge.protocol.summaries import QUERIES

DIALECT = "https://json-schema.org/draft/2020-12/schema"


def schemas() -> dict[str, str]:
    """The text of each file, by its path: the topic's, under `enose/<id>/`."""
    responses = {f"response/{name}": kind for name, kind in QUERIES.items()}
    published: dict[str, type[msgspec.Struct]] = (
        MESSAGES | PRESENCE | {"response": Response, **responses}
    )
    kinds: dict[str, type[msgspec.Struct]] = published | {
        f"request/{name}": kind for name, kind in COMMANDS.items()
    }
    files = {}
    for name, kind in kinds.items():
        schema = msgspec.json.schema(kind)
        if name in published:  # a device always sends every field, defaults included
            for definition in schema["$defs"].values():
                definition["required"] = list(definition["properties"])
        root = schema["$defs"].pop(kind.__name__)
        parts = {"$defs": schema["$defs"]} if schema["$defs"] else {}
        files[f"{name}.json"] = json.dumps({"$schema": DIALECT, **root, **parts}, indent=2) + "\n"
    return files


if __name__ == "__main__":
    for path, text in schemas().items():
        target = Path(sys.argv[1], path)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text)
