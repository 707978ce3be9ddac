"""Keep the folders of the machine that made an export out of the file."""

import re
import zipfile
from pathlib import Path, PureWindowsPath
from typing import Any


def without_folders(metadata: dict[str, Any]) -> dict[str, Any]:
    """Return Ultralytics' metadata with each dataset named by its file alone."""

    def name(path: Any) -> Any:
        return PureWindowsPath(path).name if isinstance(path, str) else path  # it splits at both kinds of slash

    description = re.sub(r"(?s)(?<= trained on ).+", lambda found: name(found[0]), metadata["description"])
    return metadata | {"description": description, "args": {k: name(v) for k, v in metadata["args"].items()}}


def drop_tracebacks(torchscript: Path) -> None:
    """Remove a trace's records of the source file and line that each operation came from. It runs without them."""
    with zipfile.ZipFile(torchscript) as source:
        kept = [(item, source.read(item)) for item in source.infolist() if not item.filename.endswith(".debug_pkl")]
    with zipfile.ZipFile(torchscript, "w") as target:
        for item, content in kept:
            target.writestr(item.filename, content, item.compress_type)
