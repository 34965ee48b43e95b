"""Woodbury updates of the inverse and the output weights, beside pyoselm, NumPy and BLAS.

Every contender learns the same rows, and must end with the same weights as ours. A timing covers
whole blocks of updates, so it includes applying those that our kernel defers.
"""

import itertools
from collections.abc import Callable

import numpy as np
from pyoselm import OSELMRegressor
from scipy.linalg import blas, lapack
from threadpoolctl import threadpool_limits

from benchmarks.timing import Row, seconds
from calibration.learning.arrays import Floats
from calibration.learning.embedding import UNITS
from calibration.learning.hidden import HiddenLayer
from calibration.learning.woodbury import Woodbury

FEATURES, GASES, ROWS = 128, 6, 256
PAPER_SIZE = 1000
DEFAULT_SIZE = HiddenLayer(FEATURES, UNITS, seed=0).size

# A contender starts from K = I, and gives its update(rows, targets) and its (size, GASES) weights.
Contender = Callable[[int], tuple[Callable[[Floats, Floats], None], Floats]]


def ours(size: int):
    model = Woodbury(size, GASES)
    return model.update, model.output_weights


def plain_numpy(size: int):
    inverse, weights = np.eye(size), np.zeros((size, GASES))

    def update(rows, targets):
        nonlocal inverse, weights
        gain = inverse @ rows[0]
        step = gain / (1 + rows[0] @ gain)
        inverse -= np.outer(step, gain)
        weights += np.outer(step, targets[0] - rows[0] @ weights)

    return update, weights


def full_blas(size: int):
    inverse, weights = np.eye(size, order="F"), np.zeros((size, GASES), order="F")

    def update(rows, targets):
        gain = blas.dsymv(1.0, inverse, rows[0])
        step = 1 / (1 + blas.ddot(rows[0], gain))
        blas.dsyr(-step, gain, a=inverse, overwrite_a=True)
        blas.dger(step, gain, targets[0] - rows[0] @ weights, a=weights, overwrite_a=True)

    return update, weights


def packed_blas(size: int):
    inverse, weights = np.eye(size)[np.tril_indices(size)], np.zeros((size, GASES), order="F")

    def update(rows, targets):
        gain = blas.dspmv(size, 1.0, inverse, rows[0])
        step = 1 / (1 + blas.ddot(rows[0], gain))
        blas.dspr(size, -step, gain, inverse, overwrite_ap=True)
        blas.dger(step, gain, targets[0] - rows[0] @ weights, a=weights, overwrite_a=True)

    return update, weights


def level_3_blas(size: int):
    inverse, weights = np.eye(size, order="F"), np.zeros((size, GASES), order="F")

    def update(rows, targets):
        gains = blas.dsymm(1.0, inverse, rows.T)
        factor, _ = lapack.dpotrf(np.eye(len(rows)) + rows @ gains)
        roots = blas.dtrsm(1.0, factor, gains, side=1, overwrite_b=True)
        errors = blas.dtrsm(1.0, factor, targets - rows @ weights, trans_a=1)
        blas.dsyrk(-1.0, roots, 1.0, inverse, overwrite_c=True)
        blas.dgemm(1.0, roots, errors, 1.0, weights, overwrite_c=True)

    return update, weights


def time_updates(contender: Contender, size: int, rank: int) -> tuple[float, Floats]:
    """Seconds for one update, and the weights after all of them."""
    rng = np.random.default_rng(0)
    rows, targets = rng.normal(size=(ROWS, size)) / size**0.5, rng.normal(size=(ROWS, GASES))
    blocks = list(zip(*(np.split(each, ROWS // rank) for each in (rows, targets)), strict=True))
    update, weights = contender(size)
    return seconds(lambda: list(itertools.starmap(update, blocks))) / len(blocks), weights


def time_pyoselm() -> float:
    """pyoselm's hidden layer cannot be skipped, so it gets one input to make its cost small."""
    rng = np.random.default_rng(0)
    inputs, targets = rng.normal(size=(PAPER_SIZE, 1)), rng.normal(size=(PAPER_SIZE, GASES))
    model = OSELMRegressor(n_hidden=PAPER_SIZE, use_woodbury=True, random_state=0)
    model.fit(inputs, targets)
    return seconds(lambda: model.partial_fit(inputs[:1], targets[:1]), calls=3)


def compare(
    size: int, rank: int, peer: str, contenders: list[Contender], must: float, aim: float
) -> Row:
    """Ours beside the fastest of `contenders`."""
    our_time, our_weights = time_updates(ours, size, rank)
    times = []
    for contender in contenders:
        time, weights = time_updates(contender, size, rank)
        np.testing.assert_allclose(weights, our_weights, atol=1e-9)
        times.append(time)
    return Row(f"rank-{rank} update, L = {size}", peer, our_time, min(times), must, aim)


def measure() -> list[Row]:
    level_2 = "SciPy BLAS, the faster of full and packed", [full_blas, packed_blas]
    level_3 = "SciPy BLAS level 3", [level_3_blas], 0.9, 1.5
    with threadpool_limits(1):
        numpy = compare(PAPER_SIZE, 1, "plain NumPy", [plain_numpy], 8, 16)
        return [
            Row(numpy.what, "pyoselm partial_fit", numpy.ours, time_pyoselm(), 200, 500),
            numpy,
            compare(PAPER_SIZE, 1, *level_2, 1.8, 2.2),
            compare(DEFAULT_SIZE, 1, *level_2, 1.1, 2),
            *(compare(PAPER_SIZE, rank, *level_3) for rank in (8, 32)),
        ]
