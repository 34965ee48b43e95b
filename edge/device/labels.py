"""The labels in force, and the audit trail beside them. Only this module writes either.

Every change to a label, whichever command caused it, is one `LabelEvent`: it is added to the
exposure's audit trail and published, so a subscriber that follows the events agrees with the model.
"""

from collections.abc import Collection
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from calibration.gas_names import same_gas
from edge import clock
from edge.errors import RefusalError
from edge.protocol.commands import Label, Withdraw
from edge.protocol.messages import LabelEvent, LabelRequest
from edge.store import store as bounds
from edge.store.records import LabelRecord, Measurement, ModelInfo
from edge.store.store import Store

AUDIT_BOUND = 20  # events for one exposure
ANONYMOUS = "anonymous"


class Author(NamedTuple):
    """Who changed the model, and with which command."""

    cause: str
    by: str | None = None


class ConflictError(RefusalError):
    """The exposure has a label that the command's sender did not expect."""

    def __init__(self, label: LabelEvent) -> None:
        super().__init__(f"exposure {label.exposure_id} is labelled {label.gas!r}, by {label.by}")
        self.label = label


class Labels:
    def __init__(self, store: Store) -> None:
        self._store, self._table = store, store.labels
        self.get = store.labels.get
        self._read: tuple[int, dict[int, LabelRecord]] | None = None  # after so many commits

    def all(self) -> dict[int, LabelRecord]:
        """By exposure id, in the order in which they were first labelled."""
        commits = self._store.ledger.progress.commits
        if self._read is None or self._read[0] != commits:  # one command may ask several times
            in_order = sorted(self._table.after(), key=lambda item: item[1].first_revision)
            self._read = commits, dict(in_order)
        return dict(self._read[1])

    def release(self) -> None:
        """Free the memory of what `all` has read."""
        self._read = None

    def is_repeat(self, command: Label | Withdraw) -> bool:
        """Whether the command has been carried out already. Refuses one whose `expect` is wrong.

        A broker may deliver a command twice, and the second copy finds what the first one made. So
        the sender's own result passes the check.
        """
        label = self.get(command.exposure_id)
        audit = self._store.audit.get(command.exposure_id)
        last = label.event if label else audit[-1] if audit else None
        gas = label.event.gas if label else None
        if isinstance(command, Withdraw):
            repeat = last is not None and gas is None
        else:
            same_ppm = label is not None and command.ppm in (UNSET, label.event.ppm)
            repeat = same_gas(gas, command.gas) and same_ppm
        if command.expect is UNSET or same_gas(command.expect, gas):
            return repeat
        if repeat and last and last.by == (command.by or ANONYMOUS):
            return True
        if label:
            raise ConflictError(label.event)
        withdrawn = f", since {last.by} withdrew {last.previous_gas!r}" if last else ""
        raise RefusalError(f"exposure {command.exposure_id} has no label{withdrawn}")

    def add(
        self,
        number: int,
        gas: str,
        ppm: float | None,
        author: Author,
        measurement: Measurement,
        request: LabelRequest | None,
        next_exposure_id: int,
    ) -> None:
        store, event = self._store, self._announce(number, None, gas, ppm, author)
        if request and request.trace:
            store.traces.put(number, request.trace)
        answered = replace(request, trace=None) if request else None
        position = event.model_revision, next_exposure_id
        self._table.put(number, LabelRecord(event, measurement, *position, answered))
        self._info.label_rows += 1

    def correct(self, label: LabelRecord, gas: str, ppm: float | None, author: Author) -> None:
        number = label.event.exposure_id
        event = self._announce(number, label.event.gas, gas, ppm, author)
        self._table.put(number, replace(label, event=event))

    def remove(self, label: LabelRecord, author: Author) -> None:
        number = label.event.exposure_id
        self._announce(number, label.event.gas, None, None, author)
        self._table.delete(number, number)
        self._info.label_rows -= 1

    def rename(self, old: str, new: str, author: Author) -> None:
        """Each label keeps its author; the audit trail shows who renamed it."""
        for number, label in self.all().items():
            if label.event.gas == old:
                self._announce(number, old, new, label.event.ppm, author)
                self._table.put(number, replace(label, event=replace(label.event, gas=new)))
        older = self._info.older_labels
        if count := older.pop(old, 0):
            older[new] = older.get(new, 0) + count

    def forget(self, gas: str, author: Author) -> list[LabelRecord]:
        """Remove a gas's labels, and return them."""
        removed = [label for label in self.all().values() if label.event.gas == gas]
        for label in removed:
            self.remove(label, author)
        self._info.older_labels.pop(gas, None)
        return removed

    def replace_all(self, labels: dict[int, LabelRecord], author: Author) -> None:
        """Take another model's labels, whose counts are already in its `ModelInfo`."""
        self.announce_changes(self.all(), labels, author)
        self._table.fill(labels.items())

    def announce_changes(
        self, old: dict[int, LabelRecord], new: dict[int, LabelRecord], author: Author
    ) -> None:
        was, now = (
            {number: (label.event.gas, label.event.ppm) for number, label in each.items()}
            for each in (old, new)
        )
        for number in sorted(was.keys() | now.keys()):
            before, after = was.get(number, (None, None)), now.get(number, (None, None))
            if before != after:
                self._announce(number, before[0], *after, author)

    def retire_all_but(self, kept: Collection[int]) -> None:
        """The other labels have made room in the model. They stay in force, without features."""
        retired = {number: each for number, each in self._table.after() if number not in kept}
        info, surplus = self._info, len(retired) - bounds.HISTORY_BOUND
        for place, (number, label) in enumerate(retired.items()):
            if place < surplus:
                gas = str(label.event.gas)
                info.older_labels[gas] = info.older_labels.get(gas, 0) + 1
                info.label_rows -= 1
                self._table.delete(number, number)
            elif label.measurement:
                self._table.put(number, replace(label, measurement=None, request=None))

    @property
    def _info(self) -> ModelInfo:
        info = self._store.ledger.model.info
        assert info  # there are no labels without a model
        return info

    def _announce(
        self, number: int, previous: str | None, gas: str | None, ppm: float | None, author: Author
    ) -> LabelEvent:
        store = self._store
        past = store.history.get(number)
        event = LabelEvent(
            exposure_id=number,
            time=clock.now(),
            action="withdrawn" if gas is None else "changed" if previous else "learned",
            gas=gas,
            previous_gas=previous,
            ppm=ppm,
            by=author.by or ANONYMOUS,
            sample_id=past.classification.sample_id if past else None,
            model_revision=store.ledger.model.revision,
            cause=author.cause,
        )
        store.audit.put(number, [*(store.audit.get(number) or ()), event][-AUDIT_BOUND:])
        store.outbox.add("label", event)
        return event
