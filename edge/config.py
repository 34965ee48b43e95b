"""The daemon's settings."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, field

from calibration.learning.options import Options
from calibration.signals.settings import SignalSettings
from edge import config_file
from edge.errors import RefusalError
from edge.mqtt.settings import PORTS, MqttSettings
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
        self.port_topic()

    def port_topic(self) -> tuple[MqttSettings, str] | None:
        """The broker and the topic, if the port is mqtt://HOST/TOPIC.

        The login in [mqtt] goes only to the broker there, which a port with no HOST also means.
        """
        scheme, separator, rest = (self.port or "").partition("://")
        if not separator or scheme.lower() not in PORTS:
            return None
        host, _, topic = rest.partition("/")
        if "@" in host:
            raise RefusalError("the port's URL may not hold a login; give it in [mqtt]")
        topic = topic.removesuffix("/#").removesuffix("/")
        wildcards = [level for level in topic.split("/") if "+" in level or "#" in level]
        if not topic or not topic.isprintable() or wildcards not in ([], ["+"]):
            raise RefusalError(
                "the port must end in one board's topic, as in mqtt://HOST/tele/NAME/SENSOR for "
                "Tasmota or mqtt://HOST/NAME for ESPHome"
            )
        if not host:
            return self.mqtt, topic
        broker = MqttSettings(url=f"{scheme.lower()}://{host}")
        is_ours = broker.address == self.mqtt.address and self.mqtt.url.startswith(f"{scheme}:")
        return (self.mqtt if is_ours else broker), topic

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
