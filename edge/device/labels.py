"""Learning and unlearning labels, with a record of who said what, and when."""

import logging

from edge import clock
from edge.device.durable_model import DurableModel
from edge.errors import REFUSALS, RefusalError
from edge.protocol.commands import Label, Withdraw
from edge.protocol.messages import LabelEvent
from edge.store.records import Past

log = logging.getLogger(__name__)


def learn(model: DurableModel, label: Label, past: Past | None = None) -> None:
    """Teach a label. A repeat changes nothing, and another gas or ppm is a correction."""
    store, exposure_id = model.store, label.exposure_id
    past = past or store.history.get(exposure_id)
    if exposure_id >= store.ledger.next_exposure_id:
        raise RefusalError(f"there has been no exposure {exposure_id} yet")
    if past and past.classification.outcome == "fault":
        raise RefusalError(f"exposure {exposure_id} was a fault, and cannot be learned from")
    previous, edits = model.existing().label_of(exposure_id), store.ledger.edits
    model.call("teach", exposure_id=exposure_id, gas=label.gas, ppm=label.ppm)
    if store.ledger.edits == edits:
        return
    if previous is None:
        store.ledger.labels += 1
        if past and store.ledger.rig:
            store.ledger.rig.absorb(past.conditions)
    _record(model, label, previous, past)


def learn_standard(model: DurableModel, label: Label, past: Past) -> None:
    """The same for an announced gas, where nobody is waiting to hear a refusal."""
    try:
        learn(model, label, past)
    except REFUSALS as refusal:
        log.warning("the standard in exposure %d was not learned: %s", label.exposure_id, refusal)


def withdraw(model: DurableModel, request: Withdraw) -> None:
    previous = model.existing().label_of(request.exposure_id)
    said = model.store.labels.get(request.exposure_id)
    if previous is None and said and said.action == "withdrawn":
        return
    model.call("withdraw", exposure_id=request.exposure_id)
    model.store.ledger.labels -= 1
    _record(model, request, previous, model.store.history.get(request.exposure_id))


def _record(
    model: DurableModel, said: Label | Withdraw, previous: str | None, past: Past | None
) -> None:
    gas = model.existing().label_of(said.exposure_id)
    event = LabelEvent(
        exposure_id=said.exposure_id,
        time=clock.now(),
        action="withdrawn" if gas is None else "changed" if previous else "learned",
        gas=gas,
        previous_gas=previous,
        ppm=said.ppm if isinstance(said, Label) else None,
        by=said.by or "anonymous",
        sample_id=past.classification.sample_id if past else None,
        model_revision=model.store.ledger.edits,
    )
    model.store.labels.put(event.exposure_id, event)
    model.store.outbox.add("label", event)
