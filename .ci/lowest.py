"""Print pyproject.toml's requirements with their lower bounds as pins, for `make test-lowest`."""

import tomllib
from pathlib import Path

# The package itself, and a peer that only the benchmarks use and that needs a newer NumPy.
LEFT_OUT = ("enose-edge", "pyoselm")

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
for group in (project["dependencies"], *project["optional-dependencies"].values()):
    for requirement in group:
        if not requirement.startswith(LEFT_OUT):
            print(requirement.partition(",")[0].replace(">=", "=="))
