"""The report's charts, drawn by matplotlib as SVG elements to put inline in an HTML page.

Importing this module imports matplotlib, which is slow, so only the report does.
"""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape
from typing import NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from calibration.learning.arrays import Floats

CHART_INCHES, PANEL_INCHES = 9.0, 2.0  # the width of a time chart, and the side of a scatter panel
TEXT_COLOUR, GRID_COLOUR = "#4a5565", "#d8dde5"
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000", "#f0e442")
# A matplotlib marker and the character that looks like it. The next is used when colours run out.
SHAPES = (("o", "●"), ("^", "▲"), ("s", "■"), ("D", "◆"), ("v", "▼"), ("*", "★"), ("X", "✖"))

RC_PARAMS = {
    "text.parse_math": False,  # a `$` in a file name is not a formula
    "svg.fonttype": "none",  # write text as text, not as outlines
    "svg.hashsalt": "enose",  # the same run gives the same page
    "font.size": 8.5,
    "axes.edgecolor": GRID_COLOUR,
    "axes.labelcolor": TEXT_COLOUR,
    "grid.color": GRID_COLOUR,
    "text.color": TEXT_COLOUR,
    "xtick.color": GRID_COLOUR,
    "xtick.labelcolor": TEXT_COLOUR,
    "ytick.color": GRID_COLOUR,
    "ytick.labelcolor": TEXT_COLOUR,
}


class Symbol(NamedTuple):
    """How one gas is drawn in a scatter panel, and shown in an HTML legend."""

    colour: str
    marker: str
    character: str


def symbol(index: int) -> Symbol:
    shape, colour = divmod(index, len(COLOURS))
    return Symbol(COLOURS[colour], *SHAPES[shape % len(SHAPES)])


def time_chart(
    description: str,
    curves: Mapping[str, Floats],
    batches: Sequence[tuple[str, int]],
    *,
    y_label: str,
    y_max: float,
    inches: float,
) -> str:
    """Plot `curves`, keyed by colour, against exposure number, in a chart `inches` high.

    `batches` holds each batch's name and its number of exposures, in order.
    """
    with _style():
        figure = Figure(figsize=(CHART_INCHES, inches))
        # Margins are fixed, so that charts on one page share their x positions.
        axes = figure.add_axes((0.07, 0.45 / inches, 0.905, 1 - 0.7 / inches))
        count = sum(size for _, size in batches)
        for colour, values in curves.items():
            axes.plot(np.arange(1, count + 1), values, color=colour, clip_on=False, zorder=3)
        axes.set(xlim=(0, count), ylim=(0, y_max), xlabel="exposure", ylabel=y_label)
        for axis, ticks in ((axes.xaxis, 8), (axes.yaxis, 5)):
            axis.set_major_locator(MaxNLocator(ticks, integer=True, steps=[1, 2, 5, 10]))
            axis.set_major_formatter("{x:,.0f}")
        axes.grid(axis="y")
        _mark_batches(axes, batches)
        return _svg(figure, description)


def scatter_panel(
    description: str, points: Floats, groups: NDArray[np.intp], rings: Mapping[int, Floats]
) -> str:
    """Plot (n, 2) `points` in the unit square, and a ring at each group's place in `rings`."""
    with _style():
        figure = Figure(figsize=(PANEL_INCHES, PANEL_INCHES))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 1), ylim=(0, 1))
        axes.set_axis_off()
        for group in np.unique(groups):
            colour, marker, _ = symbol(group)
            x, y = points[groups == group].T
            axes.plot(x, y, marker, color=colour, markersize=3.5, markeredgewidth=0, alpha=0.6)
        halo = [withStroke(linewidth=3, foreground="white")]
        for index, (x, y) in rings.items():
            colour, marker, _ = symbol(index)
            axes.plot(x, y, marker, color=colour, mfc="none", ms=12, mew=1.5, path_effects=halo)
        return _svg(figure, description)


def _mark_batches(axes: Axes, batches: Sequence[tuple[str, int]]) -> None:
    """Draw a line where each batch starts, and its name above the chart if there is room."""
    start, pixels_per_exposure = 0, axes.bbox.width / axes.get_xlim()[1]
    for name, size in batches:
        axes.axvline(start, ymax=1.07, color=GRID_COLOUR, linewidth=0.8, clip_on=False, zorder=1)
        label = axes.annotate(
            name, (start, 1), (3, 4), xycoords=("data", "axes fraction"), textcoords="offset points"
        )
        label.set_visible(label.get_window_extent().width < 0.9 * size * pixels_per_exposure)
        start += size


@contextmanager
def _style() -> Iterator[None]:
    """Ignore the user's matplotlibrc, which could send names through LaTeX or link to files."""
    with matplotlib.style.context(["default", RC_PARAMS]), warnings.catch_warnings():
        # The browser draws the text with its own fonts; matplotlib's only measure it.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def _svg(figure: Figure, description: str) -> str:
    file, no_metadata = io.StringIO(), dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(file, format="svg", metadata=no_metadata)
    _xml_prolog, _, rest = file.getvalue().partition("<svg ")
    return f'<svg role="img" aria-label="{escape(description)}" {rest}'
