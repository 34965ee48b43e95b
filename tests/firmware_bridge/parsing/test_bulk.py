"""The compiled parser against Python's own."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmware_bridge.parsing import bulk
from firmware_bridge.parsing.bulk_kernel import parse


@pytest.mark.parametrize("form", ["%d", "%.4f", "%+.3e", "%.9g", "%r", "%.18e"])
def test_numbers_are_rounded_as_python_rounds_them(form):
    random = np.random.default_rng(0)
    values = random.choice([-1, 1], 20_000) * 10 ** random.uniform(-3, 12, 20_000)
    cells = [form % value for value in values.tolist()]
    got = parse("\n".join(cells), ",", (1, 1), [0], ".")
    np.testing.assert_array_equal(got[:, 0], [*map(float, cells)])


@given(
    st.lists(st.sampled_from([*'0123456789.,;eE+- \n"x\t', "1;2;3\n", "1 2 3\n", "9" * 19])).map(
        "".join
    ),
    st.sampled_from("; "),
    st.sampled_from(".,"),
    st.sampled_from([([0, 1, 2], 3), ([2, 0], 3), ([1], 2)]),
)
def test_whatever_it_accepts_python_reads_alike(text, separator, mark, columns):
    wanted, width = columns
    if (got := parse(text, separator, (width, 3), wanted, mark)) is not None:
        rows = [line.split(separator.strip() or None) for line in text.split("\n") if line.strip()]
        assert got.tolist() == [
            [float(row[at].replace(mark, ".")) for at in wanted] for row in rows
        ]


@pytest.mark.parametrize("rows", [3, 9000])
@pytest.mark.parametrize("odd", ["1,2", "1,2,3,4", "1,,3", "1,2x,3", "1,1_0,3", '1,2,"3', "1,e5,3"])
def test_one_odd_line_sends_them_all_back(odd, rows):
    text = "1,2,ok\n" * rows
    assert bulk.numbers(text, ",", (3, 3), [1, 0], ".").tolist() == [[2, 1]] * rows
    assert bulk.numbers(f"{text}{odd}\n{text}", ",", (3, 3), [1, 0], ".") is None


def test_a_damaged_cache_costs_only_a_compile(tmp_path):
    code = "from firmware_bridge.parsing.bulk_kernel import parse\n"
    code += "print(parse('1.5', ',', (1, 1), [0], '.'))"
    run = [sys.executable, "-c", code]
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert subprocess.check_output(run, env=env) == b"[[1.5]]\n"
    (index,) = tmp_path.rglob("*.nbi")
    index.write_bytes(b"damaged")
    assert subprocess.check_output(run, env=env) == b"[[1.5]]\n"
    assert index.read_bytes() != b"damaged"
