"""The default learner without each of its mechanisms in turn: python -m benchmarks.ablation"""

from contextlib import ExitStack
from unittest.mock import patch

import numpy as np

from benchmarks.accuracy import SEVENTY_LABELS
from benchmarks.arrays import fit, line, live, recordings_sets, stream_sets

SHUFFLES = range(2)
WITHOUT = {
    "nothing": {},
    "relevance": {"metric.SMOOTH_POWER": 0.0, "metric.SHARP_POWER": 0.0},
    "sharp units, choice of ridge": {"selection.CLEARLY_BETTER": 2.0},
    "link rows": {"unlabelled_rows.LINK_WEIGHT": 0.0},
    "guess rows": {"odaelm_s.SURE": np.inf},
    "retraction": {"odaelm_s.RETRACT_SHARE": np.inf},
    "discounting shifted inputs": {"metric.SHIFT_COST": 0.0},
    "asking by influence": {"margin_policy.MOST_INFLUENCE": 0.0},
}


def stream(name, **settings):
    if name not in stream_sets():
        return ""
    runs = [live(stream_sets()[name], shuffle, **settings) for shuffle in SHUFFLES]
    share, labels = np.mean([(run.accuracy, run.labels) for run in runs], axis=0)
    return f"{100 * share:.1f} / {labels:.0f}"


def smellnet():
    """Every third recording is tested."""
    if "smellnet" not in recordings_sets():
        return ""
    rows = recordings_sets()["smellnet"][0]
    tested = np.arange(len(rows)) % 3 == 0
    model = fit(rows.take(~tested))
    guesses = [model.classify(x).best_guess for x in rows.features[tested]]
    return f"{100 * np.mean(guesses == rows.gases[tested]):.0f}"


def main():
    line("without", "UCI, 70 labels", "twin-boards", "twins, no answers", "rooms", "smellnet")
    for name, constants in WITHOUT.items():
        with ExitStack() as stack:
            for constant, value in constants.items():
                stack.enter_context(patch(f"calibration.learning.{constant}", value))
            line(
                name,
                stream("uci-drift", **SEVENTY_LABELS),
                stream("twin-boards"),
                stream("twin-boards", ignored=1),
                stream("ai-nose-rooms"),
                smellnet(),
            )


if __name__ == "__main__":
    main()
