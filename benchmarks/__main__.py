"""Time each path beside its peer, on one thread, and print a Markdown table.

    python -m benchmarks [kernels] [learners] [wire] [process] [commands] [latency] [soak]

The exit status is 1 if a row misses its "must reach".
"""

import os
import platform
import sys
from importlib import import_module

GROUPS = ("kernels", "learners", "wire", "process", "commands", "latency", "soak")


def rounded(value):
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def figure(value, unit):
    if unit != "s":
        return f"{rounded(value)} {unit}"
    scale, name = next((s, n) for s, n in ((1, "s"), (1e-3, "ms"), (0, "µs")) if value >= s)
    return f"{value / (scale or 1e-6):.3g} {name}"


def cells(row):
    form = {"faster": "{}× faster", "within": "{}× as long", "extra": f"+{{}} {row.unit}"}[row.goal]
    result = rounded(row.result)
    verdict = "aim" if row.reaches(row.aim) else "must" if row.reaches(row.must) else "**neither**"
    times = figure(row.ours, row.unit), figure(row.theirs, row.unit)
    measured = (*times, form.format(result)) if row.peer else (times[0], "", "")
    return row.what, row.peer, *measured, f"{row.must:g} / {row.aim:g}", verdict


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
            for row in import_module(f"benchmarks.{group}").measure():
                print(f"| {' | '.join(cells(row))} |", flush=True)
                missed |= not row.reaches(row.must)
        except FileNotFoundError as error:
            print(f"{group} lacks rows, for want of {error.filename}", file=sys.stderr)
            missed = True
    sys.exit(missed)


if __name__ == "__main__":
    main()
