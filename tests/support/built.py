"""Where the build leaves its programs."""

import os
from pathlib import Path

CLI = Path(os.environ.get("INGOT_CLI", Path(__file__).parents[2] / "build/bin/ingot-cli"))
