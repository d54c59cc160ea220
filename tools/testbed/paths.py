"""Where the bed's inputs are, and what Windows programs under Wine call a host path."""

from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
REQUIREMENTS = CHECKOUT / "tools/testbed/requirements.txt"
HOST_REQUIREMENTS = CHECKOUT / "tools/testbed/requirements-host.txt"


def windows_path(path: str | Path) -> str:
    return "Z:" + str(Path(path).absolute()).replace("/", "\\")
