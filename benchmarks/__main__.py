"""Time each path beside its peer, on one thread, and print a Markdown table.

    python -m benchmarks [kernels] [learners] [wire] [process]

The exit status is 1 if a row misses its "must reach".
"""

import os
import platform
import sys
from importlib import import_module

GROUPS = ("kernels", "learners", "wire", "process")


def figure(value, unit):
    if unit != "s":
        return f"{value:.3g} {unit}"
    scale, name = next((s, n) for s, n in ((1, "s"), (1e-3, "ms"), (0, "µs")) if value >= s)
    return f"{value / (scale or 1e-6):.3g} {name}"


def cells(row):
    form = {"faster": "{}× faster", "within": "{}× as long", "extra": f"+{{}} {row.unit}"}[row.goal]
    result = f"{row.result:.0f}" if row.result >= 100 else f"{row.result:.3g}"
    verdict = "aim" if row.reaches(row.aim) else "must" if row.reaches(row.must) else "**neither**"
    times = figure(row.ours, row.unit), figure(row.theirs, row.unit)
    return row.what, row.peer, *times, form.format(result), f"{row.must:g} / {row.aim:g}", verdict


def main():
    # Before NumPy is imported: one thread, and the best kernels that BLAS has for this processor.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    # Bytecode is cached, as it is in any installed package.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE"):
        os.environ.pop(name, None)
    groups = sys.argv[1:] or GROUPS
    if not set(groups) <= set(GROUPS):
        sys.exit(__doc__)
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print("| what | peer | ours | peer's | result | must / aim | reaches |\n" + "|---" * 7 + "|")
    missed = False
    for group in groups:
        try:
            rows = import_module(f"benchmarks.{group}").measure()
        except FileNotFoundError as error:
            print(f"{group} is left out, for lack of {error.filename}", file=sys.stderr)
            rows, missed = [], True
        for row in rows:
            print(f"| {' | '.join(cells(row))} |", flush=True)
            missed |= not row.reaches(row.must)
    sys.exit(missed)


if __name__ == "__main__":
    main()
