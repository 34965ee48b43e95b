"""The rig that a model was taught on: its channels, and how its exposures become features."""

from typing import Self

from msgspec import structs

from calibration.signals import feature_sets
from calibration.signals.exposure import Exposure
from calibration.signals.feature_sets import Feature, Floats
from calibration.signals.whole_sample import WHOLE_SAMPLE
from edge.store.records import RigRecord
from firmware_bridge.samples import Hello, default_names


class Rig(RigRecord):
    """The stored record with its behaviour. New fields go in `RigRecord`."""

    @classmethod
    def of_record(cls, record: RigRecord) -> Self:
        rig = cls(**structs.asdict(record))
        rig.layout()  # which refuses a feature set from a later version
        return rig

    @classmethod
    def of_board(cls, hello: Hello, feature_set: str) -> Self:
        return cls(hello.channels, hello.units, hello.rate_hz, feature_set=feature_set)

    @classmethod
    def of_table(cls, features: Floats, columns: tuple[str, ...] = ()) -> Self:
        """The rig that rows of features came from. It has no channels unless they are a board's."""
        sensors = feature_sets.TRANSIENTS.sensors_in(features)
        name = feature_sets.TRANSIENTS.name if sensors else feature_sets.TABLE
        return cls(default_names(sensors), columns=columns, feature_set=name)

    def features(self, exposure: Exposure) -> Floats:
        if exposure.row is not None:
            return exposure.row
        return feature_sets.named(self.feature_set).extract(exposure)

    def measured_alike(self, exposure: Exposure) -> bool:
        """The features of a whole recording and of an exposure in clean air do not compare."""
        is_whole = WHOLE_SAMPLE in exposure.flags
        return exposure.row is not None or is_whole == bool(self.whole_seconds)

    def layout(self) -> list[Feature]:
        return feature_sets.named(self.feature_set).layout(self.channels) if self.channels else []

    def mismatch(self, board: Hello | RigRecord) -> str | None:
        """Why the model cannot serve this board, or None if it can."""
        count = len(self.channels)
        if not count:
            return "the model is for a table's own features, not those that a board's sensors give"
        if len(board.channels) != count:
            return f"the model is for {count} channels, but the array has {len(board.channels)}"
        if default_names(count) not in (self.channels, board.channels):
            for ours, theirs in zip(self.channels, board.channels, strict=True):
                if ours.casefold() != theirs.casefold():
                    return f"the model has the channel {ours!r} where the array has {theirs!r}"
        if self.units and board.units and self.units != board.units:
            return f"the model is for readings in {self.units}, but the array gives {board.units}"
        return None

    def same_features(self, other: RigRecord) -> bool:
        """Whether an exposure measured for one model can be an example of the other."""
        if self.feature_set != other.feature_set:
            return False
        if bool(self.whole_seconds) != bool(other.whole_seconds):
            return False
        return self.mismatch(other) is None if self.channels else self.columns == other.columns
