"""What the Recognizer says about one exposure."""

import msgspec


class Result(msgspec.Struct, frozen=True, gc=False):
    exposure_id: int  # never reused; -1 from `classify`, which records nothing
    best_guess: str | None  # the likeliest known gas; None only until two gases are known
    gas: str | None  # the same, or None when the exposure is unknown or the model is unsure
    confidence: float  # the estimated chance that `best_guess` is right
    wants_label: bool
    reason: str | None  # why it asks: "untrained", "unknown", "uncertain"...
    scores: dict[str, float]  # for each gas, about 1 for a match and 0 otherwise
    novelty: float  # 1 for a typical exposure, and larger the stranger it is
    ppm: float | None  # None unless `gas` has been taught with concentrations
    unknown: bool = False  # unlike anything taught
