"""`python -m edge` is the `enose` command."""

from edge.cli import main

if __name__ == "__main__":
    main(prog_name="enose")
