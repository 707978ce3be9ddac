"""What every reader returns, and the checks that all of them share."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import AeroError
from ..images.files import header

ANY_CLASS = -1  # the class of an ignored region that hides everything


@dataclass
class Frame:
    """One image. Rows of `boxes` and `ignored` are `class, left, top, right, bottom`, in upright pixels."""

    image: Path
    size: tuple[int, int]  # width, height
    boxes: np.ndarray
    ignored: np.ndarray = field(default_factory=lambda: np.zeros((0, 5)))
    split: str | None = None
    coco_id: str | None = None
    coco_categories: dict[str, str] = field(default_factory=dict)  # names by id, in the file that this came from
    visdrone_rows: np.ndarray | None = None  # the labels as published, which the official protocol scores


@dataclass
class Labels:
    """A dataset as it was read. `notes` counts whatever was changed or left out."""

    layout: str
    names: list[str]
    frames: list[Frame]
    notes: Counter[str] = field(default_factory=Counter)


def table(rows: Sequence[Sequence[float]], columns: int = 5) -> np.ndarray:
    """Return rows as a matrix, even if there are none."""
    return np.array(rows, dtype=np.float64).reshape(-1, columns)


def lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yield `file:line` and the text of each line that has any."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise AeroError(f"{path}: not UTF-8 text ({error.reason} at byte {error.start})") from error
    for number, line in enumerate(text.splitlines(), 1):
        if line := line.strip():
            yield f"{path}:{number}", line


def numbers(values: Sequence[Any], where: str) -> list[float]:
    """Read finite numbers."""
    try:
        result = [float(value) for value in values]
        if all(map(math.isfinite, result)):
            return result
    except (TypeError, ValueError):
        pass
    raise AeroError(f"{where}: expected numbers, found {str(values)[:80]}")


def class_index(value: float, count: float, where: str) -> int:
    """Check a class number against the number of classes."""
    if value % 1 or not 0 <= value < count:
        raise AeroError(f"{where}: class {value:g} is not a whole number from 0 to {count - 1:g}")
    return int(value)


def fit_to_image(frame: Frame, stated: Sequence[float], where: str) -> Frame:
    """Move boxes from the image size that a label file states onto the image itself."""
    width, height = stated
    if not (width and height) or (width, height) == frame.size:
        return frame
    _, orientation = header(frame.image)
    turned = orientation >= 5 and (height, width) == frame.size  # labelled by a tool that ignores EXIF
    gains = np.array(frame.size) / stated
    if not turned and not math.isclose(*gains, rel_tol=0.01):
        raise AeroError(
            f"{where}: labelled at {width:g}×{height:g}, but {frame.image.name} is {frame.size[0]}×{frame.size[1]}"
        )
    for rows in frame.boxes, frame.ignored:
        if turned:
            rows[:, 1:] = rows[:, [2, 1, 4, 3]]
            if orientation in {6, 7}:
                rows[:, [1, 3]] = height - rows[:, [3, 1]]
            if orientation in {7, 8}:
                rows[:, [2, 4]] = width - rows[:, [4, 2]]
        else:  # the images were resized after labelling
            rows[:, 1:] *= np.tile(gains, 2)
    return frame


def clean(rows: np.ndarray, size: tuple[int, int], notes: Counter[str]) -> np.ndarray:
    """Clip boxes to the image, drop empty and repeated ones, and count each in `notes`."""
    clipped = rows.copy()
    clipped[:, 1:] = rows[:, 1:].clip(0, size * 2)
    solid = (clipped[:, 3:] - clipped[:, 1:3] > 1e-3).all(1)
    kept = table(list(dict.fromkeys(map(tuple, clipped[solid].tolist()))))
    moved = np.abs(clipped - rows)[solid].max(1) > 0.05  # less is a rounded YOLO label that touches the edge
    notes.update(
        {
            "boxes clipped to the image": int(moved.sum()),
            "boxes dropped for having no area in the image": int((~solid).sum()),
            "repeated boxes dropped": int(solid.sum()) - len(kept),
        }
    )
    return kept
