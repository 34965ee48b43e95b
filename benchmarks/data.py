"""Where the public data sets are: `ENOSE_DATA`, or `shared/data` beside the checkout."""

import os
from pathlib import Path

DATA = Path(os.environ.get("ENOSE_DATA", Path(__file__).parents[2] / "shared" / "data"))
