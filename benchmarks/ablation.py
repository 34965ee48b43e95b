"""The default learner without each of its mechanisms in turn: python -m benchmarks.ablation"""

from contextlib import ExitStack
from unittest.mock import patch

import numpy as np

from benchmarks.accuracy import SEVENTY_LABELS
from benchmarks.arrays import fit, line, recordings_sets, stream_sets
from calibration.evaluation import lifetime
from calibration.evaluation.lifetime import Conditions

SHUFFLES = range(4)
WITHOUT = {
    "nothing": {},
    "relevance": {"metric.SMOOTH_POWER": 0.0, "metric.SHARP_POWER": 0.0},
    "sharp units, choice of ridge": {"selection.CLEARLY_BETTER": 2.0},
    "link rows": {"unlabelled_rows.LINK_WEIGHT": 0.0},
    "guess rows": {"odaelm_s.SURE": np.inf},
    "neighbours' votes": {"odaelm_s.VOTE": 0.0},
    "favouring rare gases": {"odaelm_s.RARE_BONUS": 0.0},
    "retraction": {"odaelm_s.OdaelmS._retract": lambda *_: None},
    "decay of labels": {"label_weights.DECAY": 0.0},
    "discounting shifted inputs": {"metric.SHIFT_COST": 0.0},
    "refitting sooner after labels and novelty": {"odaelm_s.LABEL_COUNTS_AS": 1},
    "asking by gap and contest": {
        "margin_policy.GAP_COST": 0.0,
        "margin_policy.CONTESTED_COST": 0.0,
    },
    "passing over lone exposures": {"margin_policy.LONE": 0.0, "margin_policy.THRIFT": 0.0},
    "asking about novel runs": {"suspicion.LONG_RUN": np.inf},
    "second opinions": {"suspicion.NEAR": 0.0},
}


def stream(name, shuffles=SHUFFLES, options=None, **conditions):
    if name not in stream_sets():
        return ""
    first, *later = stream_sets()[name]
    runs = [
        lifetime.run(
            fit(first, **options or {}), lifetime.stream(later, Conditions(shuffle=n, **conditions))
        )
        for n in shuffles
    ]
    share, labels = np.mean([(run.accuracy, run.labels) for run in runs], axis=0)
    return f"{100 * share:.2f} / {labels:.0f}" if labels else f"{100 * share:.1f}"


def second_opinions():
    """A locked cluster is too rare to show in a few shuffles, so this takes many shorter ones."""
    first, *later = stream_sets()["uci-drift"][:6]
    slips = [Conditions(shuffle=n, wrong=0.1) for n in range(100, 140)]
    runs = (lifetime.run(fit(first), lifetime.stream(later, each)) for each in slips)
    return f"{np.mean([run.accuracy for run in runs]):.1%}"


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
    line(
        "without",
        "UCI",
        "70 labels",
        "file order",
        "wrong answers",
        "no answers",
        "twin-boards",
        "twins, no answers",
        "rooms",
        "smellnet",
    )
    for name, constants in WITHOUT.items():
        with ExitStack() as stack:
            for constant, value in constants.items():
                stack.enter_context(patch(f"calibration.learning.{constant}", value))
            line(
                name,
                stream("uci-drift"),
                stream("uci-drift", options=SEVENTY_LABELS),
                stream("uci-drift", [None]),
                stream("uci-drift", wrong=0.1),
                stream("uci-drift", SHUFFLES[:2], ignored=1),
                stream("twin-boards"),
                stream("twin-boards", ignored=1),
                stream("ai-nose-rooms"),
                smellnet(),
            )
    if "uci-drift" in stream_sets():
        with patch("calibration.learning.suspicion.NEAR", 0.0):
            without = second_opinions()
        print(f"\nWrong answers: {second_opinions()} with second opinions, {without} without")


if __name__ == "__main__":
    main()
