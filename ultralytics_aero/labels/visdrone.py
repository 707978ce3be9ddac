"""VisDrone-DET, with one text file per image, and VisDrone-MOT and -VID, with one per sequence."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from ..errors import AeroError
from ..images.files import image_size
from .frames import Frame, Labels, class_index, table
from .text import numbers, rows

LAYOUT = "VisDrone"
NAMES = ["pedestrian", "people", "bicycle", "car", "van", "truck", "tricycle", "awning-tricycle", "bus", "motor"]
REGION, OTHERS = 0, 11  # categories that are not classes
COLUMNS = (
    "left|bboxleft|x|xmin|x1",
    "top|bboxtop|y|ymin|y1",
    "width|bboxwidth|w",
    "height|bboxheight|h",
    "score|conf|confidence",
    "category|(object)?(category|class)(id)?|cls|label",
)
SEQUENCE_COLUMNS = ("frame|frame(index|id)", "id|(target|track)id", *COLUMNS)


def read_rows(path: Path, classes: int = len(NAMES)) -> np.ndarray:
    """Read labels or detections as (n, 6): `left, top, width, height, score, category`."""
    return _read(path, COLUMNS, classes, scored=False)


def _read(path: Path, columns: tuple[str, ...], classes: int, scored: bool) -> np.ndarray:
    """Read the named columns, which truncation and occlusion may follow."""
    found, count = [], len(columns)
    for where, fields in rows(path, columns):
        if not count <= len(fields) <= count + 2:
            raise AeroError(f"{where}: expected {count + 2} values, found {len(fields)}")
        values = numbers(fields[:count], where)
        class_index(values[-1], classes + 2, where)  # the classes lie between "region" and "others"
        if scored and not 0 <= values[-2] <= 1:  # the columns have slipped, as an unquoted decimal comma makes them
            raise AeroError(f"{where}: expected VisDrone's score of 0 or 1, found {values[-2]:g}")
        found.append(values)
    return table(found, count)


def read(pairs: dict[Path, Path]) -> Labels:
    """Read label files with their images."""
    labels = Labels(LAYOUT, list(NAMES), [])
    for file, image in pairs.items():
        labels.frames.append(_frame(image, _read(file, COLUMNS, len(NAMES), scored=True), file, labels.notes))
    return labels


def read_sequence(file: Path, images: list[Path]) -> Labels:
    """Read a sequence, whose images end in their frame's number. Track ids are dropped."""
    labels, found = Labels("VisDrone-MOT", list(NAMES), []), _read(file, SEQUENCE_COLUMNS, len(NAMES), scored=True)
    numbered = {int(match[0]): image for image in images if (match := re.search(r"\d+$", image.stem))}
    if 0 in numbered and found[:, 0].all():
        raise AeroError(f"{file}: counts frames from 1, but {numbered[0]} is number 0. Number the images from 1")
    for number, image in numbered.items():
        labels.frames.append(_frame(image, found[found[:, 0] == number, 2:], file, labels.notes))
    labels.notes["labelled frames without an image"] += len(set(found[:, 0].tolist()) - numbered.keys())
    return labels


def _frame(image: Path, published: np.ndarray, file: Path, notes: Counter[str]) -> Frame:
    corner, size, score, category = published[:, :2], published[:, 2:4], published[:, 4], published[:, 5]
    boxes = np.column_stack([category - 1, corner, corner + size])
    others = category == OTHERS
    ignored = ~others & ((category == REGION) | (score == 0))
    notes['boxes of the category "others" left out'] += int(others.sum())
    objects = boxes[~others & ~ignored]
    return Frame(image, image_size(image), objects, boxes[ignored], visdrone_rows=published, label_file=file)
