"""Replace checkpoints only with files that are whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

STAGING = ".saving-"


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a folder to write files in. They replace those in `folder` once all are on disk, `last.pt` last."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=STAGING, dir=folder) as name:
        yield Path(name)
        files = sorted(Path(name).iterdir(), key=lambda file: file.name == "last.pt")
        for file in files:
            with file.open("rb+") as opened:
                os.fsync(opened.fileno())
        for file in files:
            file.replace(folder / file.name)
