"""Remembers a text board's header, which many print only as they power up."""

from edge.daemon.sources import Known
from edge.device.durable_model import DurableModel
from edge.store.records import BoardSection
from firmware_bridge.decoder import Heading


class BoardMemory:
    def __init__(self, model: DurableModel, port: str | None) -> None:
        self._model, self._port = model, port or ""

    def known(self) -> Known:
        stored, rig = self._model.store.ledger.board, self._model.rig
        is_ours = stored.names and stored.port == self._port
        heading = Heading(stored.separator, stored.names) if is_ours else None
        return Known(heading, rig.channels if rig else ())

    def keep(self, heading: Heading | None) -> None:
        if heading and heading != self.known().heading:
            section = BoardSection(self._port, heading.separator, heading.names)
            self._model.store.ledger.board = section
            self._model.commit()
