"""The Recognizer's settings: the `[learner]` config table, and the keywords of `fit`."""

from typing import Any, Literal

import msgspec

from calibration.errors import InputError

_LIMITS: dict[str, tuple[float, float]] = {
    "seed": (0, 2**32 - 1),
    "hidden_units": (1, 4000),
    "labels_per_exposure": (0, 1),
    "labels_per_day": (0, 1000),
    "label_burst": (1, 1000),
    "max_gases": (2, 256),
    "max_labels": (512, 100_000),
    "max_recent": (1, 100_000),
    "max_requests": (1, 10_000),
}


class Options(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Which learner and label policy to use, how often to ask, and how much to remember."""

    learner: Literal["odaelm-s", "odaelm-t", "aos-elm", "os-elm", "fos-elm", "du-os-elm"] = (
        "odaelm-s"
    )
    policy: Literal["margin", "kennard-stone", "equation-6", "equation-6-feedback"] = "margin"
    seed: int = 0
    hidden_units: int | None = None  # by default, the learner's own number
    # The label budget: what it gains with each exposure and each day, and the most it can hold.
    labels_per_exposure: float = 0.02
    labels_per_day: float = 0.8
    label_burst: int = 50
    max_gases: int = 64
    max_labels: int = 1000  # taught labels kept, beside the calibration set
    max_recent: int = 1024  # latest exposures that can be labelled unasked
    max_requests: int = 128  # latest requests that stay open

    def __post_init__(self) -> None:
        for name, (low, high) in _LIMITS.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise InputError(f"{name} must be from {low} to {high}, not {value}")

    def same_model(self, other: "Options") -> bool:
        """Whether a model learned under one serves the other as it is."""
        names = "learner", "seed", "hidden_units", "max_gases"
        return all(getattr(self, name) == getattr(other, name) for name in names)

    def same_policy(self, other: "Options") -> bool:
        return (self.policy, self.max_gases) == (other.policy, other.max_gases)

    def changed(self, **changes: Any) -> "Options":
        """A copy with `changes`, whose names and types are checked as a config file's are."""
        return msgspec.convert(msgspec.structs.asdict(self) | changes, Options)
