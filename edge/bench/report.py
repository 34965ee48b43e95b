"""The bench test as one web page: inline SVG and CSS, no script, and nothing fetched.

All text that came from a file passes through `_text` on its way in.
"""

from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

import numpy as np

from calibration.evaluation.lifetime import Stream
from calibration.evaluation.record import Record
from calibration.evaluation.summary import Summary
from calibration.learning.arrays import Floats
from calibration.learning.scaling import Scaler
from calibration.sources.rows import Rows
from edge.errors import RefusalError
from edge.terminal import plain

WIDTH, LEFT, TOP = 900, 44, 22  # of a chart over time, and its margins
PANEL = 200  # side of a drift panel
MAX_POINTS = 400  # in one curve or panel, however long the stream
LIVE, FROZEN = "#0b6fb8", "#c2570c"
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000", "#f0e442")

STYLE = """
body{font:15px/1.5 system-ui,sans-serif;color:#1c2430;background:#fff;max-width:940px;
margin:2em auto;padding:0 1em;overflow-wrap:anywhere}
h1{margin-bottom:0}h2{font-size:1.15em;margin:1.8em 0 .2em}p{margin:.3em 0 .7em;color:#4a5565}
.row{display:flex;flex-wrap:wrap;gap:1em 2em;align-items:start}.row b{font-size:2em;display:block}
.panels{display:grid;grid-template-columns:repeat(auto-fill,minmax(165px,1fr));gap:.8em}
.panels svg{border:1px solid #d8dde5}figure{margin:0}svg{width:100%;display:block}
svg text{font-size:12px;fill:#4a5565}svg line{stroke:#d8dde5}polyline{fill:none;stroke-width:2}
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
) -> str:
    """`runs` hold each run with learning on and off; `stream` is the first of them."""
    overall, names = summary.overall, [name for name, _ in summary.batches]
    window = max(len(stream.batch) // 60, 10)
    live, frozen = (np.mean([run[i].correct for run in runs], axis=0) for i in (0, 1))
    accuracy = {FROZEN: 100 * _rolling(frozen, window), LIVE: 100 * _rolling(live, window)}
    asked = np.mean([run[0].asked for run in runs], axis=0).cumsum()
    most_asked = 20 * max(np.ceil(asked[-1] / 20), 1)
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Bench test: {_text(title)}</title><style>{STYLE}</style>
<h1>Bench test</h1><p>{_text(title)}</p>
<div class="row"><div><b style="color:{LIVE}">{overall.accuracy:.1%}</b>correct</div>
<div><b style="color:{FROZEN}">{overall.frozen_accuracy:.1%}</b>with learning off</div>
<div><b>{overall.labels:.0f}</b>labels for {overall.exposures:,} exposures</div></div>
<h2>Accuracy over time</h2><p>Per cent correct over the last {window} exposures:
{_legend(["learning", "learning off"], [LIVE, FROZEN])}</p>
{_chart("Accuracy over time", accuracy, 100, 240, stream, names)}
<h2>Labels asked</h2><p>Requests so far. A steep stretch is the model catching up with a change.</p>
{_chart("Labels asked", {LIVE: asked}, most_asked, 130, stream, names)}
<h2>By batch and by gas</h2><div class="row">{"".join(map(_table, summary.tables()))}</div>
<h2>Confusion matrix</h2><p>A row for each true gas, and a column for each best guess;
counts are summed over all runs.</p>
{_confusion(summary.confusion)}
<h2>Drift</h2><p>Exposures on the two axes along which the gases differed most at calibration.
Rings mark where each gas was then.</p>
{_drift(source, stream, names)}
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


def _legend(names: Iterable[str], colours: Iterable[str]) -> str:
    pairs = zip(names, colours, strict=True)
    return " &nbsp; ".join(f'<i style="color:{c}">●</i>&nbsp;{_text(name)}' for name, c in pairs)


def _chart(
    name: str, curves: dict[str, Floats], most: float, height: int, stream: Stream, names: list[str]
) -> str:
    """`curves` by colour, from 0 to `most`, against position in the stream."""
    count, bottom = len(stream.batch), TOP + height
    x = np.linspace(LEFT, WIDTH, count)
    marks = []
    for share in np.linspace(0, 1, 5):
        y = bottom - share * height
        marks.append(f'<line x1="{LEFT}" x2="{WIDTH}" y1="{y}" y2="{y}"/>')
        marks.append(f'<text x="{LEFT - 6}" y="{y + 4}" text-anchor="end">{share * most:g}</text>')
    starts = x[np.unique(stream.batch, return_index=True)[1]]
    for batch, start, room in zip(names, starts, np.diff(starts, append=WIDTH), strict=True):
        marks.append(f'<line x1="{start:.0f}" x2="{start:.0f}" y1="4" y2="{bottom}"/>')
        if room > 7 * len(Path(batch).stem):
            marks.append(f'<text x="{start + 4:.0f}" y="14">{_text(Path(batch).stem)}</text>')
    for colour, values in curves.items():
        ys = bottom - values / most * height
        points = " ".join(f"{x[i]:.1f},{ys[i]:.1f}" for i in _thinned(count))
        marks.append(f'<polyline stroke="{colour}" points="{points}"/>')
    marks.append(f'<text x="{WIDTH}" y="{bottom + 16}" text-anchor="end">exposure {count:,}</text>')
    return _svg(name, WIDTH, bottom + 20, marks)


def _svg(name: str, width: int, height: int, marks: Iterable[str]) -> str:
    return (
        f'<svg role="img" aria-label="{_text(name)}" viewBox="0 0 {width} {height}">'
        f"{''.join(marks)}</svg>"
    )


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
            # The root lets a confusion of one in a hundred be seen.
            shade = round(120 * (count / max(sum(row.values()), 1)) ** 0.5)
            colour = LIVE if guess == gas else FROZEN
            lines.append(f'<td style="background:{colour}{shade:02x}">{count}')
    return f"<table>{''.join(lines)}</table>"


def _drift(source: Rows, stream: Stream, names: list[str]) -> str:
    batches = [np.flatnonzero(stream.batch == batch) for batch in np.unique(stream.batch)]
    shown = np.concatenate([members[_thinned(len(members))] for members in batches])
    rows = Rows.join([source, stream.rows.take(shown)])
    panel_of = np.concatenate([np.full(len(source), -1), stream.batch[shown]])
    places = _places(rows, len(source))
    gases, gas_of = np.unique(rows.gases, return_inverse=True)
    colours = [COLOURS[gas % len(COLOURS)] for gas in range(len(gases))]
    rings = []
    for gas in np.unique(gas_of[: len(source)]):
        x, y = np.median(places[(gas_of == gas) & (panel_of < 0)], axis=0)
        ring = f'<circle cx="{x:.0f}" cy="{y:.0f}" r="8" fill="none"'
        rings.append(f'{ring} stroke="#fff" stroke-width="4"/>')
        rings.append(f'{ring} stroke="{colours[gas]}" stroke-width="2"/>')
    panels = []
    for panel, name in zip(np.unique(panel_of), ["calibration", *names], strict=True):
        members = np.flatnonzero(panel_of == panel)
        dots = [
            f'<circle cx="{places[i, 0]:.0f}" cy="{places[i, 1]:.0f}" r="1.8" opacity=".6" '
            f'fill="{colours[gas_of[i]]}"/>'
            for i in members[_thinned(len(members))]
        ]
        picture = _svg(f"Drift in {name}", PANEL, PANEL, dots + rings)
        panels.append(f"<figure><figcaption>{_text(name)}</figcaption>{picture}</figure>")
    return f'<p>{_legend(gases, colours)}</p><div class="panels">{"".join(panels)}</div>'


def _places(rows: Rows, calibrated: int) -> Floats:
    """(n, 2) positions in a panel: discriminant analysis of the first `calibrated` rows."""
    scaler, inputs = Scaler(rows.features.shape[1]), np.empty_like(rows.features)
    scaler.fit(rows.features[:calibrated])
    scaler.scale(rows.features, inputs)
    source, gases = inputs[:calibrated], rows.gases[:calibrated]
    means = np.array([source[gases == gas].mean(axis=0) for gas in np.unique(gases)])
    # The ridge keeps the axes off directions that only noise has left narrow.
    values, vectors = np.linalg.eigh(np.cov(source.T) + np.eye(source.shape[1]))
    whiten = vectors / np.sqrt(values)
    axes = np.linalg.svd((means - means.mean(axis=0)) @ whiten)[2][:2]
    flat = inputs @ whiten @ axes.T
    ends = np.vstack([np.percentile(each, [1, 99], axis=0) for each in (flat, flat[:calibrated])])
    low, high = ends.min(axis=0), ends.max(axis=0)
    shares = (flat - low) / np.maximum(high - low, 1e-9)
    return np.asarray(np.clip(0.06 + 0.88 * shares, 0.01, 0.99) * PANEL)
