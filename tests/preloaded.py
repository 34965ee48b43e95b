"""What each `ForkedProcess` finds already loaded."""

import pytest  # noqa: F401  (a child imports the script that started the tests)

import edge.cli.run
import tests.support  # noqa: F401
from edge.config import Config

edge.cli.run.warm_up(Config())
