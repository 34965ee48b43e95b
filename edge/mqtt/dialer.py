"""Opening connections, in the newest MQTT version that the broker has.

The real CONNECT is sent as MQTT 5. The standard has an older broker answer "unsupported protocol
version", but RabbitMQ before 3.13 closes the connection instead, and amqtt waits for ever. A broker
that is starting or overloaded does the same. So silence counts only if the broker accepts an MQTT
3.1.1 login meanwhile, and still does not answer version 5 afterwards.
"""

import os
import ssl
import time

from paho.mqtt import client as paho
from paho.mqtt.enums import MQTTProtocolVersion

from edge.mqtt.link import Limits, Link, Login
from edge.mqtt.settings import MqttSettings

VERSIONS = {"5": paho.MQTTv5, "3.1.1": paho.MQTTv311}
PROMPT_SECONDS = 0.15  # a broker nearby answers a CONNECT well within this
# OpenSSL's verification errors for missing or wrong X.509 extensions, such as 92, "CA cert does
# not include key usage extension".
STRICT_ERRORS = range(79, 95)


class Dialer:
    """Used by one thread. It remembers the version until a connection cannot be made."""

    def __init__(self, settings: MqttSettings, name: str = "") -> None:
        self._settings, self._name = settings, name
        self._credentials, self._tls = settings.login(), settings.tls()
        self._configured = self._version = VERSIONS.get(settings.version)
        self._limits = Limits()  # of the last connection, for the next one's will
        self.patience = float(max(settings.keepalive, 2))  # seconds to wait for any answer

    def temporary(self) -> Login:
        """A login that disturbs no session."""
        return Login(f"{self._name}-{os.urandom(4).hex()}" if self._name else "")

    def open(self, login: Login) -> Link:
        """An accepted connection, or OSError with the cause."""
        version, self._version = self._version, self._configured
        link = self._accepted(self._start(version, login) if version else self._negotiate(login))
        self._version, self._limits = link.client.protocol, link.limits
        return link

    def _negotiate(self, login: Login) -> Link:
        began = time.monotonic()
        link = self._start(paho.MQTTv5, login)
        if not _answered(link, max(PROMPT_SECONDS, 4 * (time.monotonic() - began))):
            began = time.monotonic()
            try:
                self._accepted(self._start(paho.MQTTv311, self.temporary())).close()
            except OSError:
                if link.closed:
                    raise
                return link
            wait = max(PROMPT_SECONDS, 2 * (time.monotonic() - began))
            if link.closed:
                link, wait = self._start(paho.MQTTv5, login), self.patience
            _answered(link, wait)
        if link.answer is None or link.answer == "Unsupported protocol version":
            link.abort()
            return self._start(paho.MQTTv311, login)
        return link

    def _start(self, version: MQTTProtocolVersion, login: Login) -> Link:
        link = Link(version, login)
        link.client.username_pw_set(*self._credentials)
        if login.will:
            link.client.will_set(*login.will, self._limits.qos, self._limits.retain)
        if self._tls:
            link.client.tls_set_context(self._tls)
        try:
            link.connect(self._settings.address, self._settings.keepalive)
        except ssl.SSLCertVerificationError as error:
            raise ConnectionError(_certificate_fault(error)) from error
        return link

    def _accepted(self, link: Link) -> Link:
        _answered(link, self.patience)
        if link.accepted:
            return link
        failure = link.failure()
        link.abort()
        username, password = self._credentials
        if link.answer in ("Not authorized", "Bad user name or password") and password is None:
            given = f"{username!r} has no password" if username else "no user name was given"
            failure = ConnectionError(f"{failure} ({given})")
        raise failure


def _answered(link: Link, timeout: float) -> bool:
    return link.run_until(lambda: link.answer is not None, timeout)


def _certificate_fault(error: ssl.SSLCertVerificationError) -> str:
    advice = (
        "Python 3.13 and newer hold certificates to RFC 5280, so make them again with the "
        "extensions that docs/brokers.md gives"
        if error.verify_code in STRICT_ERRORS
        else "the URL must use a name that is in the certificate, and ca_file must hold its issuer"
    )
    return f"its TLS certificate was not accepted ({error.verify_message}); {advice}"
