"""Reading the TOML config. Clients use this alone, since the full `Config` needs NumPy."""

import os
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from edge.errors import RefusalError
from edge.mqtt.settings import CREDENTIAL_STORE, MqttSettings

T = TypeVar("T")


class BrokerConfig(msgspec.Struct):
    """The part of a config that an MQTT client needs."""

    mqtt: MqttSettings = MqttSettings()


def load(kind: type[T], path: Path | None, mqtt: str | None = None, **overrides: object) -> T:
    """Load the file's settings. `mqtt` (a broker URL) and `overrides` win, unless they are None."""
    table = _read_toml(path) if path else {}
    if isinstance(table.get("mqtt"), str):
        table["mqtt"] = {"url": table["mqtt"]}
    try:
        msgspec.convert(table, kind)  # without the overrides, so that an error can name the file
    except msgspec.ValidationError as error:
        raise RefusalError(f"{path}: {str(error).replace('`$.', '`')}") from error
    table |= {key: _plain(value) for key, value in overrides.items() if value is not None}
    # The service's password goes only to the broker that its own config names.
    if path and "mqtt" in table and mqtt in (None, table["mqtt"].get("url")):
        table["mqtt"] = _service_credential(path) | table["mqtt"]
    if mqtt is not None:
        table["mqtt"] = table.get("mqtt", {}) | {"url": mqtt}
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        raise RefusalError(str(error).partition(" - at `$")[0]) from error


def _service_credential(path: Path) -> dict[str, str]:
    """For a command run outside its unit, the password that systemd gives to this config."""
    folder, name = path.absolute().parent, path.stem
    unit = "enose" if name == "enose" else f"enose-{name}"
    credential = folder.parent / CREDENTIAL_STORE / f"{unit}.mqtt-password"
    readable = folder.name == "enose" and os.access(credential, os.R_OK)
    return {"password_file": str(credential)} if readable else {}


def _read_toml(path: Path) -> dict[str, Any]:
    import tomllib  # a command with no config starts sooner without it

    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:  # not UTF-8, not TOML, or an integer too long to parse
        raise RefusalError(f"{path}: {error}") from error


def _plain(value: object) -> object:
    return str(value) if isinstance(value, Path) else value
