"""YOLO: one text file per image, with rows `class cx cy w h` as fractions of the image, or a polygon."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..errors import AeroError
from ..images.files import image_size
from . import visdrone
from .frames import ANY_CLASS, Frame, class_index, clean, enclosing, table
from .text import numbers, rows

MOST_UNNAMED_CLASSES = 10_000
COLUMNS = (
    "class|(class|category|label|cls)(id|index)?",
    "x|x?cent(er|re)x|xcent(er|re)|cx|xc",
    "y|y?cent(er|re)y|ycent(er|re)|cy|yc",
    "width|w",
    "height|h",
)


def sidecar(image: Path, folder: str) -> Path:
    """Return an image's text file under `folder`, which replaces the last `images` in its path, or else beside it."""
    parts = list(image.with_suffix(".txt").parts)
    if places := [i for i, part in enumerate(parts[:-1]) if part.lower() == "images"]:
        parts[places[-1]] = folder
    return Path(*parts)


def read_rows(
    path: Path, size: tuple[int, int], classes: int, any_class: bool = False, keypoints: bool = False
) -> np.ndarray:
    """Read one file as boxes of `class, left, top, right, bottom` in pixels. A missing file has none.

    Args:
        path: rows of boxes, turned boxes or polygons. Keypoints, a confidence and a track id may follow.
        size: the image's width and height.
        classes: how many there are.
        any_class: whether class -1 is allowed, as it is for ignored regions.
        keypoints: whether the dataset declares `kpt_shape`, so that no row is a polygon.
    """
    found = [(where, numbers(fields, where)) for where, fields in (rows(path, COLUMNS) if path.is_file() else ())]
    long = [values[1:] for _, values in found if len(values) > 6]
    polygons = long and not keypoints and not (all(map(_is_tracked_box, long)) or _have_keypoints(long))
    boxes = []
    for where, (label, *values) in found:
        if len(values) < 4 or (len(values) == 5 and values[4] % 1 and not 0 < values[4] < 1):
            raise AeroError(f"{where}: expected 5 values, found {len(values) + 1}")
        if polygons and len(values) > 5:
            box = enclosing(_outline(values), where)
        else:
            x, y, w, h = values[:4]
            box = [x - w / 2, y - h / 2, x + w / 2, y + h / 2]
        if max(box[2] - box[0], box[3] - box[1]) > 2 or min(box[2] - box[0], box[3] - box[1]) > 1.5:
            raise AeroError(f"{where}: these look like pixels, but YOLO boxes are fractions of the image")
        boxes.append([label if any_class and label == ANY_CLASS else class_index(label, classes, where), *box])
    return (table(boxes) * (1, *size, *size)).round(3)  # whole pixels come back whole, so IoU ties score as they should


def _is_tracked_box(values: Sequence[float]) -> bool:
    """Tell a box with a confidence and a track id, in either order, from a triangle."""
    return len(values) == 6 and (values[5].is_integer() or (values[4].is_integer() and values[4] > 0))


def _have_keypoints(long: list[list[float]]) -> bool:
    """Tell keypoints from polygons where no `kpt_shape` does.

    A visibility of 2 is no coordinate. Failing that, keypoints lie in their box, whose size would be a stray vertex.
    """
    flags = {flag for values in long for flag in values[6::3]}
    if 2 in flags and flags <= {0, 1, 2}:
        return True

    def fit(values: list[float], step: int) -> bool:
        x, y, w, h = values[:4]
        points = [(values[i], values[i + 1]) for i in range(4, len(values) - step + 1, step)]
        inside = all((abs(u - x) <= 0.6 * w and abs(v - y) <= 0.6 * h) or u == v == 0 for u, v in points)
        return bool(points) and inside and (abs(w - x) > 1.2 * w or abs(h - y) > 1.2 * h)

    alike = len(set(map(len, long))) == 1
    return alike and any(all(fit(values, step) for values in long) for step in (2, 3))


def _outline(values: list[float]) -> list[float]:
    """Drop the confidence and track id after a polygon. An id of 1 would be a vertex far below all the others."""
    if len(values) % 2:
        return values[:-1]
    heights = values[1:-2:2]
    far = values[-1] == 1 and len(values) > 8 and 1 - max(heights) > 2 * (max(heights) - min(heights)) + 0.01
    return values[:-2] if far or (values[-1] >= 2 and values[-1].is_integer()) else values


def read_frame(image: Path, classes: int, label_file: Path | None = None, keypoints: bool = False) -> Frame:
    """Read an image's size, labels and ignored regions. `keypoints` says that the dataset declares `kpt_shape`."""
    size, file = image_size(image), label_file or sidecar(image, "labels")
    frame = Frame(image, size, read_rows(file, size, classes, keypoints=keypoints), label_file=file)
    if (regions := sidecar(image, "ignore")) != image.with_suffix(".txt"):
        frame.ignored = clean(read_rows(regions, size, classes, any_class=True), size, Counter())
        if (published := sidecar(image, "visdrone")).is_file():
            frame.visdrone_rows = visdrone.read_rows(published)
    return frame


def format_rows(boxes: np.ndarray, size: tuple[int, int]) -> str:
    """Return the text that `read_rows` reads back."""
    low, high = boxes[:, 1:3] / size, boxes[:, 3:] / size
    values = np.column_stack([boxes[:, 0], (low + high) / 2, high - low]).tolist()
    return "".join("{:.0f} {:.8f} {:.8f} {:.8f} {:.8f}\n".format(*row) for row in values)
