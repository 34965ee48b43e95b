"""What a device accepts on `enose/<id>/request/<name>`, and the limits on it.

Decoding a command validates all of it, so nothing later has a reason to refuse one of its values.
"""

from datetime import date
from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

from calibration.gas_names import checked_name
from edge.errors import RefusalError

MAX_BYTES = 4096
PER_SECOND = 50
BURST = 1000
MAX_MODEL_BYTES = 16 << 20
PART_BYTES = 45_000  # of a model in one `upload`, which alone may exceed MAX_BYTES
MAX_UPLOAD_BYTES = 1 << 16

ExposureId = Annotated[int, Meta(ge=0, le=2**53)]
PRINTABLE = r"^(?!\s*$)(?![\s\S]*[\x00-\x1f\x7f-\x9f])"
Name = Annotated[str, Meta(max_length=64, pattern=PRINTABLE)]
Ppm = Annotated[float, Meta(gt=0, le=1e100)]
Transaction = Annotated[str, Meta(max_length=128)] | int | None
Digest = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}$", max_length=64)]
# The gas that the sender believes the exposure is labelled as. Left out, there is no check.
Expectation = Name | UnsetType | None
GAS_FIELDS = ("gas", "to", "into", "expect")


class Command(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """Any command may say who sends it, and carry a `transaction` that the response echoes."""

    by: Name | None = None
    transaction: Transaction = None

    def __post_init__(self) -> None:
        for field in GAS_FIELDS:
            if isinstance(name := getattr(self, field, None), str):
                setattr(self, field, checked_name(name))


class Label(Command, kw_only=True):
    """Say what an exposure was, asked for or not. Another gas for the same id corrects it."""

    exposure_id: ExposureId
    gas: Name
    ppm: Ppm | UnsetType | None = UNSET  # null removes it; left out, the same gas keeps it
    expect: Expectation = UNSET


class Withdraw(Command, kw_only=True):
    """Take a label back, and remove its effect on the model."""

    exposure_id: ExposureId
    expect: Expectation = UNSET


class Skip(Command, kw_only=True):
    """Close a label request without an answer."""

    exposure_id: ExposureId


class History(Command, kw_only=True):
    """Fetch past results, newest first, with ids under `before`."""

    before: ExposureId | None = None
    limit: Annotated[int, Meta(ge=1, le=100)] = 50


class Trends(Command, kw_only=True):
    """Fetch the daily summaries. Long spans come in periods of several days."""

    days: Annotated[int, Meta(ge=1, le=3660)] = 90
    before: date | None = None


class Map(Command, kw_only=True):
    """Fetch where each gas lies now, and where it lay at calibration."""

    exposure_id: ExposureId | None = None


class Announce(Command, kw_only=True):
    """Name the next sample. With `gas` it is a standard: scored first, then learned."""

    sample_id: Name
    gas: Name | None = None
    ppm: Ppm | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ppm and not self.gas:
            raise RefusalError("ppm needs the gas that it is the concentration of")


class Cancel(Command):
    """Cancel the announcement of the next sample, or else of the one being measured."""


class Start(Command):
    """Begin an exposure now."""


class Stop(Command):
    """End the sampling of the running exposure now."""


class Pause(Command):
    """Stop measuring, as for cleaning."""


class Resume(Command):
    """Measure again after a pause."""


class Freeze(Command):
    """Stop learning and asking for labels."""


class Unfreeze(Command):
    """Learn again after a freeze."""


class Service(Command):
    """Say that sensors were replaced, or that the model came from a twin board."""


class Rename(Command, kw_only=True):
    """Give a gas another name."""

    gas: Name
    to: Name


class Merge(Command, kw_only=True):
    """Make every example of one gas an example of another, keeping a checkpoint."""

    gas: Name
    into: Name


class Forget(Command, kw_only=True):
    """Remove a gas and all that was learned of it, keeping a checkpoint."""

    gas: Name


class Checkpoint(Command, kw_only=True):
    """Keep the model as it is now, under a name."""

    name: Name


class Discard(Command, kw_only=True):
    """Delete a checkpoint."""

    name: Name


class Rollback(Command, kw_only=True):
    """Go back to a checkpoint, keeping one of the model that it replaces."""

    name: Name


class Reset(Command):
    """Start again with no model, keeping a checkpoint."""


class Upload(Command, kw_only=True):
    """Send the next part of a model file."""

    digest: Digest
    offset: Annotated[int, Meta(ge=0, le=MAX_MODEL_BYTES)]
    data: Annotated[bytes, Meta(min_length=1, max_length=PART_BYTES)]


class Install(Command, kw_only=True):
    """Take the uploaded model, keeping a checkpoint, and be unverified as after `service`."""

    digest: Digest


class Revert(Command, kw_only=True):
    """Go back from this installed model to the one that it replaced."""

    digest: Digest


# The last level of the topic -> its payload.
COMMANDS: dict[str, type[Command]] = {
    kind.__name__.lower(): kind for kind in Command.__subclasses__()
}


def digest_of(model: bytes) -> str:
    import hashlib  # the other commands start sooner without it

    return hashlib.sha256(model).hexdigest()


def explain(error: Exception) -> str:
    """A decoder's complaint about a command, in plain words."""
    plain = "that is not blank and has no control characters"
    return str(error).replace(f"matching regex {PRINTABLE!r}", plain).replace("`$.", "`")
