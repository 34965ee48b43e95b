"""A temporary connection for reading retained messages. Every call blocks."""

from collections.abc import Callable, Sequence
from typing import Any, Self

from paho.mqtt import client as paho

from edge.mqtt.dialer import Dialer
from edge.mqtt.link import reason_text


class Lookup:
    """It has no will and no session. A call raises OSError if the connection fails."""

    def __init__(self, dialer: Dialer) -> None:
        self.payloads: dict[str, bytes] = {}  # the newest on each topic
        self.live: set[str] = set()  # topics with a message that was not a retained one
        self._link, self._patience = dialer.open(dialer.temporary()), dialer.patience
        self._client, self.limits = self._link.client, self._link.limits
        self._answered: set[int] = set()
        self._retained: dict[str, bytes] = {}
        self._refusal: str | None = None
        self._client.on_publish = self._on_publish
        self._client.on_message = self._on_message
        self._client.on_subscribe = self._client.on_unsubscribe = self._on_answer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._link.close()

    def subscribe(self, topics: Sequence[str]) -> None:
        """Subscribe, and wait for the retained messages that follow."""
        self._wait(self._client.subscribe([(topic, 0) for topic in topics])[1])
        self.round_trip()

    def retained(self, topic: str) -> bytes:
        """What the broker retains on a topic now, or on the last that matches a filter."""
        self._retained.clear()
        self._wait(self._client.subscribe(topic)[1])
        self._wait(self._client.unsubscribe(topic)[1])
        matching = (p for t, p in self._retained.items() if paho.topic_matches_sub(topic, t))
        return next(matching, b"")

    def retain(self, topic: str, payload: bytes) -> str | None:
        """Returns the broker's reason if it refuses. It may then close the connection too."""
        self._refusal = None
        self._wait(self._client.publish(topic, payload, self.limits.qos, self.limits.retain).mid)
        if self._refusal is None:
            self.round_trip()
        return self._refusal

    def round_trip(self) -> None:
        self._wait(self._client.unsubscribe("enose/none")[1])

    def listen(self, seconds: float, until: Callable[[], object] = lambda: False) -> None:
        if not self._link.run_until(until, seconds) and self._link.closed:
            raise self._link.failure()

    def _wait(self, packet_id: int | None) -> None:
        if not self._link.run_until(lambda: packet_id in self._answered, self._patience):
            raise self._link.failure()
        self._answered.clear()

    def _on_answer(self, _client: paho.Client, _user: Any, packet_id: int, *_: Any) -> None:
        self._answered.add(packet_id)

    def _on_publish(
        self, _client: paho.Client, _user: Any, packet_id: int, reason: Any, properties: Any
    ) -> None:
        self._answered.add(packet_id)
        self._refusal = reason_text(reason, properties) if reason.is_failure else None

    def _on_message(self, _client: paho.Client, _user: Any, message: paho.MQTTMessage) -> None:
        self.payloads[message.topic] = payload = bytes(message.payload)
        if message.retain:
            self._retained[message.topic] = payload
        else:
            self.live.add(message.topic)
