"""The configuration files and weights that users name without a path."""

from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries `cfg` inside the package; a checkout has it alongside.
CFG = _PACKAGE / "cfg" if (_PACKAGE / "cfg").is_dir() else _PACKAGE.parent / "cfg"
WEIGHTS = _PACKAGE / "weights"


@cache
def files() -> dict[str, Path]:
    """Map bare names to files. Names match exactly, because Ultralytics' `VisDrone.yaml` differs only by case."""
    return {path.name: path for path in (*CFG.glob("*/*.yaml"), *WEIGHTS.glob("*.pt"))}


def find(name: str | Path) -> str | Path:
    """Return our file of that name, unless there is a local one. Any other name is returned as it is."""
    ours = files().get(str(name))
    return str(ours) if ours and not Path(name).exists() else name
