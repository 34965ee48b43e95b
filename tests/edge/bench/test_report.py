"""The page that `enose replay --report` writes."""

import subprocess
import sys
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pytest
from click.testing import CliRunner

from edge.bench import charts
from edge.cli import main

NAMES = ["<img src=x>&'", r"$\nosuch{$", "$x^2$", "_hidden", "乙醇"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text, self.chart_text = [], [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        (self.chart_text if self.tags[-1:] == ["text"] else self.text).append(data)


def write_table(path, gases, width=8):
    rng = np.random.default_rng(0)
    lines = [",".join(["gas", *(f"f{k}" for k in range(width))])]
    for gas, centre in zip(gases, rng.uniform(1, 100, (len(gases), width)), strict=True):
        lines += [",".join([gas, *map(str, row)]) for row in rng.normal(centre, 0.1, (6, width))]
    path.write_text("\n".join(lines), "utf-8")
    return str(path)


def report(folder, tables):
    arguments = ["replay", *tables, "--report", str(folder / "bench.html")]
    done = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return (folder / "bench.html").read_text("utf-8")


@pytest.mark.filterwarnings("error::UserWarning")
def test_it_is_one_page_in_which_names_stay_text_whatever_the_matplotlibrc(tmp_path):
    tables = [write_table(tmp_path / f"{name}.csv", NAMES) for name in ["first", *NAMES]]
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path"}):
        html = report(tmp_path, tables)
    page = Page(html)
    assert {*NAMES, *(f"{name}.csv" for name in NAMES)} <= set(page.text)
    assert set(NAMES) <= set(page.chart_text)
    assert page.tags.count("svg") == 2 + len(tables)
    assert not {"img", "image", "script", "link"} & set(page.tags)
    links = [value for name, value in page.attributes if name.endswith(("src", "href"))]
    assert {link[0] for link in links} == {"#"}
    assert "<?xml" not in html


@pytest.mark.parametrize("width", [1, 2])
def test_a_narrow_table_is_drawn_and_the_same_run_gives_the_same_page(tmp_path, width):
    tables = [write_table(tmp_path / f"{name}.csv", ["x", "y"], width) for name in "ab"]
    html = report(tmp_path, tables)
    assert Page(html).tags.count("figure") == 2
    assert html == report(tmp_path, tables)


def test_a_batch_is_named_in_a_chart_only_where_the_name_fits():
    batches = [("wide", 500), ("narrow", 5), ("last", 500)]
    svg = charts.time_chart("", {"red": np.ones(1005)}, batches, y_label="", y_max=1, inches=2)
    assert {"wide", "narrow", "last"} & set(Page(svg).chart_text) == {"wide", "last"}


def test_more_gases_than_colours_are_told_apart_by_shape():
    assert len({charts.symbol(index) for index in range(50)}) == 50


def test_no_command_imports_matplotlib_unless_it_draws(tmp_path):
    table = write_table(tmp_path / "a.csv", ["x", "y"])
    code = """
import sys, edge.cli, edge.daemon.loop
for name in edge.cli.MODULES:
    edge.cli.main.get_command(None, name)
edge.cli.main(sys.argv[1:], standalone_mode=False)
assert "matplotlib" not in sys.modules
"""
    command = [sys.executable, "-c", code, "replay", table, table]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "learning off" in done.stdout) == (0, True), done.stderr
