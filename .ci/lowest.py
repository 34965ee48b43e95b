"""Print pyproject.toml's lower bounds as exact pins, for `make test-lowest`."""

import tomllib
from pathlib import Path

if __name__ == "__main__":
    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for requirement in group:
            if ">=" in requirement:
                print(requirement.partition(",")[0].replace(">=", "=="))
