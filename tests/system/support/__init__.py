"""Support code of the system tests. conftest.py lists the fixtures; each module shows its use."""

from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[3]
TOOLS = REPOSITORY / "tests/node_modules"
TSC = TOOLS / "@typescript/native/bin/tsc"
