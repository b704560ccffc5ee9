"""Where the repository and the program under test are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BINARY = Path(os.environ.get("HEADRACE_BIN", ROOT / "build" / "headrace")).resolve()
BUILD = BINARY.parent
