"""The arithmetic behind `Woodbury`. No kernel allocates.

The symmetric inverse K⁻¹ is kept as `half + halfᵀ − Σ step · u uᵀ`:

- `half` is zero above its diagonal tiles, and those tiles hold half of the true values. So a pass
  touches only half the matrix, and every inner loop is a whole number of SIMD vectors long.
- The vectors u, the first `count` rows of `held`, are updates that have been held back. An update
  then only reads the matrix, and `apply_held` writes many updates in one pass.

`size` is the part in use, a multiple of TILE; vectors are padded with zeros up to it. The loops
take four rows at a time, which keeps their running sums in registers.
"""

import math

from calibration.jit import in_place_kernel
from calibration.learning.arrays import Floats

TILE = 16


@in_place_kernel
def _dot(a: Floats, b: Floats, size: int) -> float:
    total = 0.0
    for j in range(size):
        total += a[j] * b[j]
    return total


@in_place_kernel
def _add(total: Floats, factor: float, vector: Floats, size: int) -> None:
    for j in range(size):
        total[j] += factor * vector[j]


@in_place_kernel
def _multiply(
    half: Floats, size: int, rows: Floats, products: Floats, count: int, backwards: bool
) -> None:
    """products[k] += (half + halfᵀ) rows[k], for k < count."""
    for step in range(0, size, 4):
        i = size - 4 - step if backwards else step
        end = i // TILE * TILE + TILE
        a0, a1, a2, a3 = half[i], half[i + 1], half[i + 2], half[i + 3]
        for k in range(count):
            row, product = rows[k], products[k]
            h0, h1, h2, h3 = row[i], row[i + 1], row[i + 2], row[i + 3]
            s0 = s1 = s2 = s3 = 0.0
            for j in range(end):
                x, b0, b1, b2, b3 = row[j], a0[j], a1[j], a2[j], a3[j]
                s0, s1, s2, s3 = s0 + b0 * x, s1 + b1 * x, s2 + b2 * x, s3 + b3 * x
                product[j] += b0 * h0 + b1 * h1 + b2 * h2 + b3 * h3
            product[i] += s0
            product[i + 1] += s1
            product[i + 2] += s2
            product[i + 3] += s3


@in_place_kernel
def _subtract_held(
    product: Floats, row: Floats, held: Floats, steps: Floats, count: int, size: int
) -> None:
    """product −= Σ step · u uᵀ row, over the first `count` held-back updates."""
    whole = count // 4 * 4
    for k in range(0, whole, 4):
        u0, u1, u2, u3 = held[k], held[k + 1], held[k + 2], held[k + 3]
        s0 = s1 = s2 = s3 = 0.0
        for j in range(size):
            x = row[j]
            s0, s1, s2, s3 = s0 + u0[j] * x, s1 + u1[j] * x, s2 + u2[j] * x, s3 + u3[j] * x
        s0, s1, s2, s3 = s0 * steps[k], s1 * steps[k + 1], s2 * steps[k + 2], s3 * steps[k + 3]
        for j in range(size):
            product[j] -= s0 * u0[j] + s1 * u1[j] + s2 * u2[j] + s3 * u3[j]
    for k in range(whole, count):
        _add(product, -steps[k] * _dot(held[k], row, size), held[k], size)


@in_place_kernel
def _factors(held: Floats, steps: Floats, k: int, i: int) -> tuple[float, float, float, float]:
    """How much of each of the updates k to k + 3 row i loses."""
    return (
        steps[k] * held[k, i],
        steps[k + 1] * held[k + 1, i],
        steps[k + 2] * held[k + 2, i],
        steps[k + 3] * held[k + 3, i],
    )


@in_place_kernel
def _scale_diagonal_tiles(half: Floats, size: int, factor: float) -> None:
    for i in range(size):
        tile = half[i, i // TILE * TILE :]
        for j in range(TILE):
            tile[j] *= factor


@in_place_kernel
def apply_held(half: Floats, size: int, held: Floats, steps: Floats) -> None:
    """Write a full set of held-back updates into `half`."""
    _scale_diagonal_tiles(half, size, 2.0)
    for i in range(0, size, 4):
        a0, a1, a2, a3 = half[i], half[i + 1], half[i + 2], half[i + 3]
        for k in range(0, len(held), 4):
            u0, u1, u2, u3 = held[k], held[k + 1], held[k + 2], held[k + 3]
            f0, f1 = _factors(held, steps, k, i), _factors(held, steps, k, i + 1)
            f2, f3 = _factors(held, steps, k, i + 2), _factors(held, steps, k, i + 3)
            for j in range(i // TILE * TILE + TILE):
                v0, v1, v2, v3 = u0[j], u1[j], u2[j], u3[j]
                a0[j] -= f0[0] * v0 + f0[1] * v1 + f0[2] * v2 + f0[3] * v3
                a1[j] -= f1[0] * v0 + f1[1] * v1 + f1[2] * v2 + f1[3] * v3
                a2[j] -= f2[0] * v0 + f2[1] * v1 + f2[2] * v2 + f2[3] * v3
                a3[j] -= f3[0] * v0 + f3[1] * v1 + f3[2] * v2 + f3[3] * v3
    _scale_diagonal_tiles(half, size, 0.5)


@in_place_kernel
def absorb(
    half: Floats,
    held: Floats,
    steps: Floats,
    count: int,
    padded: Floats,
    output_weights: Floats,
    rows: Floats,
    targets: Floats,
    weights: Floats,
) -> int:
    """Learn `rows` (k, L). Returns the new count, or -1 - count if K stopped being positive."""
    total, width = rows.shape
    size = (width + TILE - 1) // TILE * TILE
    done = 0
    while done < total:
        block = min(total - done, len(held) - count)
        for k in range(block):
            for j in range(width):
                padded[k, j] = rows[done + k, j]
            for j in range(size):
                held[count + k, j] = 0.0
        # Turning round for each update starts it on the rows that the last one left in the cache.
        _multiply(half, size, padded, held[count:], block, count % 2 == 1)
        for k in range(block):
            row, gain, weight = padded[k], held[count], weights[done]
            _subtract_held(gain, row, held, steps, count, size)
            pivot = 1.0 + weight * _dot(gain, row, size)
            if not 0.0 < pivot < math.inf:
                return -1 - count
            step = weight / pivot
            for output in range(targets.shape[1]):
                error = targets[done, output] - _dot(output_weights[output], row, size)
                _add(output_weights[output], step * error, gain, size)
            steps[count] = step
            count += 1
            done += 1
        if count == len(held):
            apply_held(half, size, held, steps)
            count = 0
    return count


@in_place_kernel
def assess(
    half: Floats,
    held: Floats,
    steps: Floats,
    count: int,
    padded: Floats,
    output_weights: Floats,
    vector: Floats,
    outputs: Floats,
) -> float:
    """Write the prediction for `vector` (L,) into `outputs`, and return h K⁻¹ hᵀ."""
    size = (len(vector) + TILE - 1) // TILE * TILE
    row = padded[0]
    for j in range(len(vector)):
        row[j] = vector[j]
    for output in range(len(outputs)):
        outputs[output] = _dot(output_weights[output], row, size)
    leverage = 0.0
    for i in range(0, size, 4):
        a0, a1, a2, a3 = half[i], half[i + 1], half[i + 2], half[i + 3]
        h0, h1, h2, h3 = row[i], row[i + 1], row[i + 2], row[i + 3]
        for j in range(i // TILE * TILE + TILE):
            leverage += row[j] * (a0[j] * h0 + a1[j] * h1 + a2[j] * h2 + a3[j] * h3)
    leverage *= 2.0
    for k in range(count):
        leverage -= steps[k] * _dot(held[k], row, size) ** 2
    return leverage
