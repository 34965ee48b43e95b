"""From stored facts to a Recognizer that agrees with them, and from a Recognizer to facts.

The quick way is the cache: a saved state, brought up to date with the exposures and new labels
recorded since, which gives back exactly the Recognizer that was running. If there is no cache, or
its result disagrees with the facts, the Recognizer is rebuilt from the facts alone.
"""

import logging
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

import numpy as np
from msgspec import structs

from calibration.errors import InputError
from calibration.learning.facts import LabelledExposure, UnlabelledExposure
from calibration.learning.options import Options
from calibration.learning.recognizer import Recognizer
from edge.device.shared_rows import whole_state
from edge.store.records import (
    Array,
    Cache,
    CalibrationRow,
    Conditions,
    Measurement,
    ModelCopy,
    ModelInfo,
    RigRecord,
)

log = logging.getLogger(__name__)


def copy_of(
    recognizer: Recognizer,
    rig: RigRecord,
    conditions: Sequence[Conditions] = (),
    time: datetime | None = None,
) -> ModelCopy:
    """A model with no past: all its examples are its calibration set, in these `conditions`."""
    examples, options = recognizer.examples(), structs.asdict(recognizer.options)
    rows = [
        CalibrationRow(Measurement(Array.of(e.features), time=time, conditions=each), e.gas, e.ppm)
        for e, each in zip(examples, conditions or [Conditions()] * len(examples), strict=True)
    ]
    info = ModelInfo(rig, recognizer.n_features, options, len(rows))
    return ModelCopy(info, rows, cache=cache_of(recognizer, 0, 0))


def cache_of(recognizer: Recognizer, next_exposure_id: int, revision: int) -> Cache:
    state = {name: Array.of(array) for name, array in recognizer.state().items()}
    return Cache(state, next_exposure_id, revision)


def stored_options(info: ModelInfo) -> Options:
    known = {name: v for name, v in info.options.items() if name in Options.__struct_fields__}
    return Options().changed(**known)


def resume(
    copy: ModelCopy, recent: dict[int, Measurement], open_ids: Collection[int]
) -> tuple[Recognizer, bool]:
    """The Recognizer of a store, and whether it had to be rebuilt from the facts.

    `recent` includes every exposure since the cache was saved.
    """
    options = structs.asdict(stored_options(copy.info))
    if (recognizer := _from_cache(copy, recent, options)) is None:
        return _from_facts(copy, recent, open_ids, options), True
    for number in set(recognizer.open_requests) - set(open_ids):
        recognizer.skip(number)
    if len(recognizer.open_requests) != len(open_ids):
        offer(recognizer, recent, open_ids)
    return recognizer, False


def restore(
    copy: ModelCopy, recent: dict[int, Measurement], open_ids: Collection[int], options: Options
) -> Recognizer:
    """The Recognizer of a checkpoint or a calibration, able to label today's `recent` exposures."""
    recent = {number: each for number, each in recent.items() if number not in copy.labels}
    if (recognizer := _from_cache(copy, {}, structs.asdict(options))) is None:
        return _from_facts(copy, recent, open_ids, structs.asdict(options))
    offer(recognizer, recent, open_ids)
    return recognizer


def offer(
    recognizer: Recognizer, recent: dict[int, Measurement], open_ids: Collection[int]
) -> None:
    """Make these the exposures that it can label, and these its open requests."""
    recognizer.set_unlabelled(_unlabelled(recent, open_ids, set(recognizer.labelled_ids)))


def _from_cache(
    copy: ModelCopy, recent: dict[int, Measurement], options: dict[str, Any]
) -> Recognizer | None:
    if (cache := copy.cache) is None:
        return None
    # A label comes before the exposure that was next when it was given.
    steps = sorted(
        [(number, 1, 0, number) for number in recent if number >= cache.next_exposure_id]
        + [
            (label.next_exposure_id, 0, label.first_revision, number)
            for number, label in copy.labels.items()
            if label.first_revision > cache.revision
        ]
    )
    try:
        recognizer = Recognizer.from_state(whole_state(cache, copy, recent), **options)
        for _, is_exposure, _, number in steps:
            if is_exposure:
                _observe(recognizer, number, recent[number])
            else:
                event = copy.labels[number].event
                recognizer.teach(number, str(event.gas), event.ppm)
    except InputError as refusal:
        log.info("the learner's cache cannot be used: %s", refusal)
        return None
    agrees = _labelling(recognizer.examples()) == _labelling(_examples(copy))
    return recognizer if agrees else None


def _labelling(examples: list[LabelledExposure]) -> list[tuple[int | None, str, float | None]]:
    return [(each.exposure_id, each.gas, each.ppm) for each in examples]


def _from_facts(
    copy: ModelCopy,
    recent: dict[int, Measurement],
    open_ids: Collection[int],
    options: dict[str, Any],
) -> Recognizer:
    log.info("rebuilding the learner from its examples")
    unlabelled = _unlabelled(recent, open_ids, copy.labels)
    return Recognizer.from_examples(copy.info.n_features, _examples(copy), unlabelled, **options)


def _observe(recognizer: Recognizer, number: int, measured: Measurement) -> None:
    features = measured.features.to_numpy()
    missing = np.isin(np.arange(len(features)), measured.missing) if measured.missing else None
    recognizer.observe(
        features, measured.age, exposure_id=number, missing=missing, ask=not measured.announced
    )


def _examples(copy: ModelCopy) -> list[LabelledExposure]:
    labels = sorted(copy.labels.values(), key=lambda label: label.first_revision)
    return [
        LabelledExposure(None, row.measurement.features.to_numpy(), row.gas, row.ppm)
        for row in copy.calibration
    ] + [
        LabelledExposure(event.exposure_id, measured.features.to_numpy(), str(event.gas), event.ppm)
        for event, measured in ((label.event, label.measurement) for label in labels)
        if measured
    ]


def _unlabelled(
    recent: dict[int, Measurement], open_ids: Collection[int], labelled: Collection[int]
) -> list[UnlabelledExposure]:
    return [
        UnlabelledExposure(number, each.features.to_numpy(), each.guess, number in open_ids)
        for number, each in sorted(recent.items())
        if number not in labelled
    ]
