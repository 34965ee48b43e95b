"""Error, labels and time per update against samples received, as in the paper's Figures 7 to 12."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from calibration.evaluation.paper.experiment import Trial
from calibration.evaluation.paper.published import METHODS
from calibration.learning.arrays import Floats

# File name -> the axis label, and a trial's curve.
QUANTITIES: dict[str, tuple[str, Callable[[Trial], Floats]]] = {
    "error": ("error so far (%)", lambda trial: 100 * (1 - trial.rescored)),
    "labels": ("labels so far", lambda trial: trial.labels.astype(float)),
    "time": ("CPU time per update (ms)", lambda trial: 1000 * trial.seconds),
}


def draw(trials: Sequence[Trial], folder: Path) -> None:
    """Write `setting<N>-<quantity>.png` into `folder`, with a panel for each domain."""
    for setting in {trial.setting for trial in trials}:
        for quantity in QUANTITIES:
            figure = _figure([trial for trial in trials if trial.setting == setting], quantity)
            figure.savefig(folder / f"setting{setting}-{quantity}.png")


def _figure(trials: list[Trial], quantity: str) -> Figure:
    label, curve_of = QUANTITIES[quantity]
    domains = sorted({trial.domain for trial in trials})
    columns = min(len(domains), 3)
    rows = math.ceil(len(domains) / columns)
    figure = Figure(figsize=(2 + 3.6 * columns, 1 + 2.6 * rows), layout="constrained")
    for place, domain in enumerate(domains, 1):
        axes = figure.add_subplot(rows, columns, place, title=f"D{domain} (batch {domain + 1})")
        for colour, method in enumerate(METHODS):
            curves = [curve_of(t) for t in trials if (t.domain, t.method) == (domain, method)]
            if not curves:
                continue
            mean = np.ma.masked_invalid(curves).mean(axis=0)
            style = "." if quantity == "time" else "-" if method.startswith("O") else "--"
            width = 1.6 if "DAELM" in method else 0.7
            received = np.arange(1, len(mean) + 1)
            axes.plot(received, mean, style, color=f"C{colour}", lw=width, ms=3, label=method)
        if quantity == "time":
            axes.set(ylim=(1e-3, 1e3), yscale="log")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper", markerscale=3)
    figure.suptitle(f"Setting {trials[0].setting}")
    figure.supxlabel("samples received")
    figure.supylabel(label)
    return figure
