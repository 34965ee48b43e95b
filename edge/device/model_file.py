"""A model apart from any device's past: its rig and its examples, as MessagePack.

It holds no history, label requests, exposure ids or learner state. The device that takes it learns
from the examples again. A file may come from anywhere, so `decode` checks every value in it.
"""

import math

import msgspec
import numpy as np
from msgspec.structs import replace

from calibration.gas_names import checked_name
from edge.device.conditions import RANGES
from edge.device.rig import Rig
from edge.errors import RefusalError
from edge.protocol.commands import MAX_MODEL_BYTES
from edge.store.records import (
    CalibrationRow,
    ConditionSummary,
    Measurement,
    ModelCopy,
    ModelInfo,
    RigRecord,
)

MAGIC = b"enose-model 1\n"
MAX_FEATURES = 4096


class _Contents(msgspec.Struct):
    rig: RigRecord
    n_features: int
    examples: list[CalibrationRow]
    earlier_conditions: ConditionSummary


def encode(copy: ModelCopy) -> bytes:
    """The same examples give the same bytes, so a digest names the model."""
    labels = sorted(copy.labels.values(), key=lambda label: label.first_revision)
    rows = copy.calibration + [
        CalibrationRow(label.measurement, str(label.event.gas), label.event.ppm)
        for label in labels
        if label.measurement
    ]
    if not rows:
        raise RefusalError("the model knows no gas; make one with `enose calibrate`")
    examples = [replace(row, measurement=_without_past(row.measurement)) for row in rows]
    info = copy.info
    data = MAGIC + msgspec.msgpack.encode(
        _Contents(info.rig, info.n_features, examples, info.earlier_conditions)
    )
    check_size(len(data))
    return data


def check_size(size: int) -> None:
    if size > MAX_MODEL_BYTES:
        raise RefusalError(f"the model has {size:,} bytes; the limit is {MAX_MODEL_BYTES:,}")


def decode(data: bytes) -> ModelCopy:
    if not data.startswith(MAGIC):
        raise RefusalError("this is not a model that this version of enose-edge can read")
    try:
        contents = msgspec.msgpack.decode(data[len(MAGIC) :], type=_Contents)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise RefusalError(f"the model is damaged: {error}") from error
    if fault := _fault_of(contents):
        raise RefusalError(f"the model is damaged: {fault}")
    info = ModelInfo(contents.rig, contents.n_features, {}, len(contents.examples))
    info.earlier_conditions = contents.earlier_conditions
    return ModelCopy(info, contents.examples)


def _without_past(measured: Measurement) -> Measurement:
    return replace(measured, age=None, guess=None, announced=False)


def _fault_of(contents: _Contents) -> str | None:
    rig, width, summary = contents.rig, contents.n_features, contents.earlier_conditions
    if not (contents.examples and 0 < width <= MAX_FEATURES and len(rig.channels) <= width):
        return f"it needs an example, and from 1 to {MAX_FEATURES} features"
    if rig.channels and len(Rig.of_record(rig).layout()) != width:
        return f"its channels do not give {width} features"
    if not all(x is None or 0 < x < math.inf for x in (rig.rate_hz, rig.whole_seconds)):
        return "its sample rate or sample length is not a positive number"
    if summary.ranges.keys() - RANGES.keys():
        return "it has conditions of an unknown kind"
    for number, row in enumerate(contents.examples, 1):
        measured, conditions = row.measurement, row.measurement.conditions
        features = measured.features
        if (features.dtype, features.shape, len(features.data)) != ("<f8", (width,), 8 * width):
            return f"example {number} is not a row of {width} numbers"
        if not (
            np.isfinite(features.to_numpy()).all()
            and all(0 <= index < width for index in measured.missing)
            and conditions.quantities.keys() <= RANGES.keys()
            and all(map(math.isfinite, conditions.quantities.values()))
            and len(conditions.polarity) in (0, len(rig.channels))
            and (row.ppm is None or 0 < row.ppm < math.inf)
            and checked_name(row.gas) == row.gas
        ):
            return f"example {number} has a value that is out of range"
    return None
