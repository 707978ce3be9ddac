"""What every reader returns, and the checks that all of them share."""

import math
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..errors import AeroError
from ..images.files import header

ANY_CLASS = -1  # the class of an ignored region that hides everything
NO_AREA = "points and lines left out"


@dataclass(eq=False)
class Frame:
    """One image. Each of `boxes` and `ignored` is `class, left, top, right, bottom`, in upright pixels."""

    image: Path
    size: tuple[int, int]  # width, height
    boxes: np.ndarray
    ignored: np.ndarray = field(default_factory=lambda: np.zeros((0, 5)))
    split: str | None = None
    coco_id: str | None = None
    coco_categories: dict[str, str] = field(default_factory=dict)  # names by id, in the file that this came from
    visdrone_rows: np.ndarray | None = None  # the labels as published, which the official protocol scores
    label_file: Path | None = None


@dataclass
class Labels:
    """A dataset as it was read. `notes` counts whatever was changed or left out."""

    layout: str
    names: list[str]
    frames: list[Frame]
    notes: Counter[str] = field(default_factory=Counter)

    def number(self, name: str) -> int:
        """Return the number of a class, which is added if it is new."""
        if name not in self.names:
            self.names.append(name)
        return self.names.index(name)

    def renumber(self, names: list[str], numbers: Sequence[int]) -> None:
        """Take other names, in which the present classes have these numbers."""
        lookup = np.array([*numbers, ANY_CLASS])
        for frame in self.frames:
            for boxes in frame.boxes, frame.ignored:
                boxes[:, 0] = lookup[boxes[:, 0].astype(int)]
        self.names = names

    def sort_names(self) -> None:
        """Number the classes alphabetically, for a format that gives them no order."""
        names = sorted(self.names)
        self.renumber(names, [names.index(name) for name in self.names])


def table(rows: Sequence[Sequence[float]], columns: int = 5) -> np.ndarray:
    """Return rows as a matrix, even if there are none."""
    return np.array(rows, dtype=np.float64).reshape(-1, columns)


def note(notes: Counter[str], text: str, paths: Sequence[Path]) -> None:
    """Count files that were left out or treated specially, and name the first."""
    if paths:
        notes[f"{text}, such as {paths[0]}"] += len(paths)


def class_key(name: str) -> str:
    """Return what two spellings of one class have in common."""
    return unicodedata.normalize("NFKC", " ".join(name.split())).casefold()


def enclosing(points: Sequence[float], where: str) -> list[float]:
    """Return the `left, top, right, bottom` around points given as x, y, x, y and so on."""
    if len(points) < 4 or len(points) % 2:
        raise AeroError(f"{where}: expected two or more points, found {len(points)} numbers")
    return [min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])]


def turned(box: Sequence[float], degrees: float, ellipse: bool = False) -> list[float]:
    """Return the `left, top, right, bottom` around such a box, or the ellipse in it, once turned about its centre."""
    if not degrees:
        return list(box)
    left, top, right, bottom = box
    x, y, a, b = (left + right) / 2, (top + bottom) / 2, (right - left) / 2, (bottom - top) / 2
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    reach = [math.hypot(u, v) if ellipse else u + v for u, v in ((a * cos, b * sin), (a * sin, b * cos))]
    return [round(value, 6) for value in (x - reach[0], y - reach[1], x + reach[0], y + reach[1])]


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
    sideways = orientation >= 5 and (height, width) == frame.size  # labelled by a tool that ignores EXIF
    gains = np.array(frame.size) / stated
    if not sideways and not math.isclose(*gains, rel_tol=0.01):
        raise AeroError(
            f"{where}: labelled at {width:g}×{height:g}, but {frame.image.name} is {frame.size[0]}×{frame.size[1]}"
        )
    for boxes in frame.boxes, frame.ignored:
        if sideways:
            boxes[:, 1:] = boxes[:, [2, 1, 4, 3]]
            if orientation in {6, 7}:
                boxes[:, [1, 3]] = height - boxes[:, [3, 1]]
            if orientation in {7, 8}:
                boxes[:, [2, 4]] = width - boxes[:, [4, 2]]
        else:  # the images were resized after labelling
            boxes[:, 1:] *= np.tile(gains, 2)
    return frame


def clean(boxes: np.ndarray, size: tuple[int, int], notes: Counter[str]) -> np.ndarray:
    """Clip boxes to the image, drop empty and repeated ones, and count each in `notes`."""
    clipped = boxes.copy()
    clipped[:, 1:] = boxes[:, 1:].clip(0, size * 2)
    solid = (clipped[:, 3:] - clipped[:, 1:3] > 1e-3).all(1)
    kept = table(list(dict.fromkeys(map(tuple, clipped[solid].tolist()))))
    moved = np.abs(clipped - boxes)[solid].max(1) > 0.05  # less is a rounded YOLO label that touches the edge
    notes.update(
        {
            "boxes clipped to the image": int(moved.sum()),
            "boxes dropped for having no area in the image": int((~solid).sum()),
            "repeated boxes dropped": int(solid.sum()) - len(kept),
        }
    )
    return kept
