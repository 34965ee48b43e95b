"""A state folder's identity. It is kept beside the store, so that no backup carries it along."""

import hashlib
import logging
import os
from pathlib import Path

import msgspec

from edge.protocol.presence import decoded

log = logging.getLogger(__name__)

FILE = "identity.json"
KEPT_TOKENS = 64  # a broker that restarts from its saved state shows an older one


def _random() -> str:
    return os.urandom(8).hex()


class _Record(msgspec.Struct):
    identity: str = msgspec.field(default_factory=_random)
    tokens: list[str] = []  # one for each run that claimed an id, oldest first
    refused: list[str] = []  # ids that another device was found to hold


class Identity:
    """A copy of the folder has the same identity, but its tokens differ from the next run on."""

    def __init__(self, folder: Path, port: str | None) -> None:
        self._path = folder / FILE
        stored = decoded(self._path.read_bytes(), _Record) if self._path.exists() else None
        self._record = stored or _Record()
        self._token: str | None = None
        # These are equal only on one machine between two boots, whatever was copied or cloned.
        stat = folder.stat()
        self.port_hash = _hash_with_boot(_full_name(port))
        self.folder_hash = _hash_with_boot(stat.st_dev, stat.st_ino)

    @property
    def name(self) -> str:
        return self._record.identity

    def wrote(self, token: str) -> bool:
        return token in self._record.tokens

    def was_refused(self, device: str) -> bool:
        return device in self._record.refused

    def claim(self, device: str) -> str:
        """This run's token, which is on disk before the broker can have it."""
        record = self._record
        if self._token is None or device in record.refused:
            earlier = record.tokens
            record.tokens = [*earlier, _random()][-KEPT_TOKENS:]
            record.refused = [name for name in record.refused if name != device]
            if not self._save() and earlier:  # the next run would not know a new one
                record.tokens = earlier
            self._token = record.tokens[-1]
        return self._token

    def refuse(self, device: str, copied: bool) -> None:
        """Remember that the id is another's. A copy of that one's folder becomes its own."""
        if copied:
            self._record, self._token = _Record(refused=self._record.refused), None
        if copied or device not in self._record.refused:
            self._record.refused = sorted({*self._record.refused, device})
            self._save()

    def _save(self) -> bool:
        partial = self._path.with_suffix(".partial")
        try:
            with partial.open("wb") as file:
                file.write(msgspec.json.encode(self._record))
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self._path)
            folder = os.open(self._path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
        except OSError as error:
            log.warning("cannot write %s: %s", self._path, error.strerror)
            return False
        return True


def _full_name(port: str | None) -> str | None:
    """A link is not followed: its target, such as /dev/ttyACM0, can pass to another board."""
    return os.path.abspath(port) if port and "://" not in port else port  # noqa: PTH100


def _hash_with_boot(*parts: object) -> str:
    boot = Path("/proc/sys/kernel/random/boot_id")
    text = repr((boot.read_text() if boot.exists() else os.uname().nodename, *parts))
    return hashlib.blake2s(text.encode(), digest_size=8).hexdigest()
