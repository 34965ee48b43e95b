"""The broker's address, the login and the TLS files."""

import os
import ssl
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from edge.errors import RefusalError

PORTS = {"mqtt": 1883, "mqtts": 8883}
CREDENTIAL_STORE = "credstore"


class MqttSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The `[mqtt]` table of the config."""

    url: str = "mqtt://localhost"
    username: str | None = None
    password_file: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    keepalive: int = 15
    version: Literal["auto", "5", "3.1.1"] = "auto"

    def __post_init__(self) -> None:
        # The URL is never echoed here, since it may hold a password.
        parts = urlsplit(self.url)
        if parts.password is not None:
            raise RefusalError("the broker URL holds a password; put it in [mqtt] password_file")
        if parts.scheme not in PORTS or not parts.hostname or parts.path.strip("/"):
            raise RefusalError("the broker URL must be mqtt://HOST[:PORT] or mqtts://HOST[:PORT]")
        if self.address[1] == 0:
            raise RefusalError("the broker URL's port must be from 1 to 65535")
        if (self.ca_file or self.cert_file) and parts.scheme != "mqtts":
            raise RefusalError("ca_file and cert_file need a broker URL that starts with mqtts://")
        if self.key_file and not self.cert_file:
            raise RefusalError("key_file needs cert_file")
        if not 1 <= self.keepalive <= 65535:
            raise RefusalError("keepalive must be from 1 to 65535 seconds")

    @property
    def address(self) -> tuple[str, int]:
        parts = urlsplit(self.url)
        try:
            return parts.hostname or "", PORTS[parts.scheme] if parts.port is None else parts.port
        except ValueError:
            return "", 0

    def login(self) -> tuple[str | None, str | None]:
        """The user's name, and the password from its file or the systemd credential."""
        username = self.username or unquote(urlsplit(self.url).username or "") or None
        path = self.password_file
        # Only root can read the credential store, so a unit reads systemd's copy in its place.
        in_store = path is None or Path(path).parent.name == CREDENTIAL_STORE
        if in_store and (folder := os.environ.get("CREDENTIALS_DIRECTORY")):
            path = next(map(str, Path(folder).glob("mqtt-password")), path)
        password = Path(path).read_text("utf-8-sig").rstrip("\r\n") if path else None
        return username, password or None

    def tls(self) -> ssl.SSLContext | None:
        """For `mqtts://`, a context that verifies the broker's certificate and name."""
        if urlsplit(self.url).scheme != "mqtts":
            return None
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                context.load_cert_chain(self.cert_file, self.key_file)
        except OSError as error:
            files = ", ".join(filter(None, (self.ca_file, self.cert_file, self.key_file)))
            raise RefusalError(f"cannot load the TLS files {files}: {error.strerror}") from error
        return context
