"""The daemon's settings."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, field

from calibration.learning.options import Options
from calibration.signals.settings import SignalSettings
from edge import config_file
from edge.errors import RefusalError
from edge.mqtt.settings import MqttSettings
from edge.protocol import topics
from firmware_bridge.decoder import WireFormat


class Config(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    id: str = "nose"
    port: str | None = None
    baud: Annotated[int, Meta(gt=0)] = 115200
    state_dir: str | None = None
    home_assistant: bool = True
    mqtt: MqttSettings = field(default_factory=MqttSettings)
    wire: WireFormat = field(default_factory=WireFormat)
    signal: SignalSettings = field(default_factory=SignalSettings)
    learner: Options = field(default_factory=Options)

    def __post_init__(self) -> None:
        topics.checked_id(self.id)

    def require_port(self) -> str:
        if not self.port:
            raise RefusalError("name the serial port with --port, or port in the config")
        return self.port

    @property
    def state_folder(self) -> Path:
        if not self.state_dir:
            raise RefusalError("name the state folder with --state-dir, or state_dir in the config")
        return Path(self.state_dir).expanduser()


def load_config(path: Path | None, mqtt: str | None = None, **overrides: object) -> Config:
    """The file's settings, under those of the command line that are not None."""
    return config_file.load(Config, path, mqtt, **overrides)
