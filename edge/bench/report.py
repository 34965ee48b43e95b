"""The bench test as one web page: inline SVG and CSS, no script, and nothing fetched.

Names of files and gases are escaped: by `_text` in the HTML, and by matplotlib in the charts.
"""

from collections.abc import Callable, Sequence
from html import escape
from pathlib import Path

import numpy as np

from calibration.evaluation.lifetime import Stream
from calibration.evaluation.record import Record
from calibration.evaluation.summary import Summary
from calibration.learning.arrays import Floats
from calibration.learning.projection import Projection
from calibration.sources.rows import Rows
from edge.bench import charts
from edge.errors import RefusalError
from edge.terminal import plain

MAX_POINTS = 400  # in one drift panel, however large the batch
LIVE, FROZEN = "#0b6fb8", "#c2570c"  # the colours for learning on and off

STYLE = """
body{font:15px/1.5 system-ui,sans-serif;color:#1c2430;background:#fff;max-width:940px;
margin:2em auto;padding:0 1em;overflow-wrap:anywhere}
h1{margin-bottom:0}h2{font-size:1.15em;margin:1.8em 0 .2em}p{margin:.3em 0 .7em;color:#4a5565}
.row{display:flex;flex-wrap:wrap;gap:1em 2em;align-items:start}.row b{font-size:2em;display:block}
.panels{display:grid;grid-template-columns:repeat(auto-fill,minmax(165px,1fr));gap:.8em}
.panels svg{border:1px solid #d8dde5}figure{margin:0;align-self:end}
svg{width:100%;height:auto;display:block}
table{border-collapse:collapse;font-variant-numeric:tabular-nums;font-size:14px}
td,th{padding:.2em .5em;text-align:right;border-bottom:1px solid #e6e9ee}
tr>:first-child{text-align:left}i{font-style:normal}
"""


def check_destination(path: Path) -> None:
    """Refuse now what would otherwise fail, or overwrite data, after a long run."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise RefusalError(f"{path}: the report is a web page, so its name must end in .html")
    if not path.parent.is_dir():
        raise RefusalError(f"{path}: there is no folder {path.parent}; create it first")


def page(
    title: str,
    summary: Summary,
    runs: Sequence[tuple[Record, Record]],
    source: Rows,
    stream: Stream,
    features_of: Callable[[Floats], Floats],
) -> str:
    """`runs` holds each run's records with learning on and off.

    `stream` is the first run's, and `features_of` gives the features that its rows stand for.
    """
    overall, names = summary.overall, [name for name, _ in summary.batches]
    window = max(len(stream.batch) // 60, 10)
    live, frozen = (np.mean([run[i].correct for run in runs], axis=0) for i in (0, 1))
    accuracy = {FROZEN: 100 * _rolling(frozen, window), LIVE: 100 * _rolling(live, window)}
    asked = np.mean([run[0].asked for run in runs], axis=0).cumsum()
    sizes = np.unique(stream.batch, return_counts=True)[1].tolist()
    batches = [(plain(Path(name).stem), size) for name, size in zip(names, sizes, strict=True)]
    accuracy_chart = charts.time_chart(
        "Accuracy over time", accuracy, batches, y_label="correct (%)", y_max=100, inches=3.1
    )
    most_asked = 20 * max(np.ceil(asked[-1] / 20), 1)
    requests_chart = charts.time_chart(
        "Labels asked", {LIVE: asked}, batches, y_label="requests", y_max=most_asked, inches=2.1
    )
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Bench test: {_text(title)}</title><style>{STYLE}</style>
<h1>Bench test</h1><p>{_text(title)}</p>
<div class="row"><div><b>{overall.gas_accuracy:.1%}</b>named rightly</div>
<div><b>{overall.gas_wrong:.1%}</b>named wrongly</div>
<div><b style="color:{LIVE}">{overall.accuracy:.1%}</b>best guess right</div>
<div><b style="color:{FROZEN}">{overall.frozen_accuracy:.1%}</b>with learning off</div>
<div><b>{overall.labels:.0f}</b>labels for {overall.exposures:,} exposures</div></div>
<h2>Accuracy over time</h2><p>Per cent of best guesses right over the last {window} exposures:
{_legend_entry("learning", LIVE)} {_legend_entry("learning off", FROZEN)}</p>
{accuracy_chart}
<h2>Labels asked</h2><p>Requests so far. A steep stretch is the model catching up with a change.</p>
{requests_chart}
<h2>By batch and by gas</h2><div class="row">{"".join(map(_table, summary.tables()))}</div>
<h2>Confusion matrix</h2><p>A row for each true gas, and a column for each best guess;
counts are summed over all runs.</p>
{_confusion(summary.confusion)}
<h2>Drift</h2><p>Exposures on the two axes along which the gases differed most at calibration.
Rings mark where each gas was then.</p>
{_drift(source, stream, features_of, names)}
</html>
"""


def _text(value: object) -> str:
    return escape(plain(str(value)))


def _rolling(values: Floats, window: int) -> Floats:
    sums, ends = np.concatenate([[0], values.cumsum()]), np.arange(1, len(values) + 1)
    starts = np.maximum(ends - window, 0)
    return np.asarray((sums[ends] - sums[starts]) / (ends - starts))


def _thinned(count: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, MAX_POINTS), dtype=int)


def _legend_entry(name: str, colour: str, character: str = "●") -> str:
    return f'<i style="color:{colour}">{character}</i>&nbsp;<span>{_text(name)}</span> &nbsp;'


def _table(rows: list[list[str]]) -> str:
    def line(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in cells)

    return f"<table>{line('th', rows[0])}{''.join(line('td', row) for row in rows[1:])}</table>"


def _confusion(counts: dict[str, dict[str, int]]) -> str:
    guesses = next(iter(counts.values()))
    lines = ["<tr><th>" + "".join(f"<th>{_text(guess)}" for guess in guesses)]
    for gas, row in counts.items():
        lines.append(f"<tr><th>{_text(gas)}")
        for guess, count in row.items():
            # The square root makes a cell with 1% of its row visible.
            shade = round(120 * (count / max(sum(row.values()), 1)) ** 0.5)
            colour = LIVE if guess == gas else FROZEN
            lines.append(f'<td style="background:{colour}{shade:02x}">{count}')
    return f"<table>{''.join(lines)}</table>"


def _drift(
    source: Rows, stream: Stream, features_of: Callable[[Floats], Floats], names: list[str]
) -> str:
    batches = [np.flatnonzero(stream.batch == batch) for batch in np.unique(stream.batch)]
    shown = np.concatenate([members[_thinned(len(members))] for members in batches])
    taken = stream.rows.take(shown)
    rows = Rows.join([source, Rows(features_of(taken.features), taken.gases, taken.ppm)])
    panel_of = np.concatenate([np.full(len(source), -1), stream.batch[shown]])
    points = _project(rows, len(source))
    gases, gas_of = np.unique(rows.gases, return_inverse=True)
    rings = {
        gas: np.median(points[(gas_of == gas) & (panel_of < 0)], axis=0)
        for gas in np.unique(gas_of[: len(source)])
    }
    panels = []
    for panel, name in zip(np.unique(panel_of), ["calibration", *names], strict=True):
        members = np.flatnonzero(panel_of == panel)
        members = members[_thinned(len(members))]
        svg = charts.scatter_panel(
            plain(f"Drift in {name}"), points[members], gas_of[members], rings
        )
        panels.append(f"<figure><figcaption>{_text(name)}</figcaption>{svg}</figure>")
    symbols = map(charts.symbol, range(len(gases)))
    legend = [_legend_entry(g, s.colour, s.character) for g, s in zip(gases, symbols, strict=True)]
    return f'<p>{" ".join(legend)}</p><div class="panels">{"".join(panels)}</div>'


def _project(rows: Rows, calibrated: int) -> Floats:
    """(n, 2) points in the unit square, on the discriminant axes of the first `calibrated` rows."""
    flat = Projection(rows.features[:calibrated], rows.gases[:calibrated])(rows.features)
    # Percentiles set the scale, and outliers are drawn at the border.
    ends = np.vstack([np.percentile(each, [1, 99], axis=0) for each in (flat, flat[:calibrated])])
    low, high = ends.min(axis=0), ends.max(axis=0)
    shares = (flat - low) / np.maximum(high - low, 1e-9)
    return np.asarray(np.clip(0.06 + 0.88 * shares, 0.01, 0.99))
