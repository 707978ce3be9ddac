"""What has been detected so far, kept in `out` so that a survey continues where it stopped."""

import hashlib
import io
import sqlite3
import time
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..errors import AeroError

NAME = ".aero-survey.sqlite"
SECONDS = 1.0  # of work that a crash may lose


class Journal:
    """Arrays for each photo, frame or window. They count while the file and the detector's settings stay the same."""

    def __init__(self, out: Path, settings: Any) -> None:
        self.path, self.settings, self.saved = out / NAME, settings, time.monotonic()

    def __enter__(self) -> "Journal":
        try:
            self.store = sqlite3.connect(self.path)
            self.store.execute("CREATE TABLE IF NOT EXISTS done (key TEXT PRIMARY KEY, arrays BLOB)")
        except sqlite3.Error as error:
            raise self._failure(error) from error
        return self

    def __exit__(self, _: Any, error: BaseException | None, __: Any) -> None:
        try:
            self.store.commit()
        except sqlite3.Error as last:
            error = error or last
        self.store.close()
        if isinstance(error, sqlite3.Error):
            raise self._failure(error) from error

    def _failure(self, error: sqlite3.Error) -> AeroError:
        return AeroError(
            f"{self.path}: cannot keep the survey's progress ({error}). If it is damaged, empty that folder"
        )

    def key(self, file: Path, name: str) -> str:
        """Return the start of the keys of a file's parts."""
        stat = file.stat()
        facts = __version__, self.settings, name, stat.st_size, stat.st_mtime_ns
        return hashlib.sha256(ascii(facts).encode()).hexdigest()[:24]

    def get(self, key: str) -> list[np.ndarray] | None:
        """Return what was `put`, or None."""
        if not (row := self.store.execute("SELECT arrays FROM done WHERE key = ?", [key]).fetchone()):
            return None
        stream, arrays = io.BytesIO(row[0]), []
        while stream.tell() < len(row[0]):
            arrays.append(np.load(stream))
        return arrays

    def put(self, key: str, *arrays: np.ndarray) -> list[np.ndarray]:
        """Keep arrays, and return them."""
        stream = io.BytesIO()
        for array in arrays:
            np.save(stream, array)
        self.store.execute("REPLACE INTO done VALUES (?, ?)", [key, stream.getvalue()])
        if time.monotonic() > self.saved + SECONDS:
            self.store.commit()
            self.saved = time.monotonic()
        return list(arrays)
