"""VisDrone-DET: `images/` beside `annotations/`, whose rows are `left,top,width,height,score,category,...`."""

from collections import Counter
from pathlib import Path

import numpy as np

from ..errors import AeroError
from ..images.files import image_size
from .frames import Frame, Labels, class_index, lines, numbers, table
from .tree import Tree

NAMES = ["pedestrian", "people", "bicycle", "car", "van", "truck", "tricycle", "awning-tricycle", "bus", "motor"]
REGION, OTHERS = 0, 11  # categories that are not classes


def read_rows(path: Path, classes: int = len(NAMES)) -> np.ndarray:
    """Read labels or detections as (n, 6) rows of `left, top, width, height, score, category`."""
    rows = []
    for where, line in lines(path):
        row_text = line.replace('"', "").replace(";", ",").rstrip(", \t")
        if not (fields := row_text.split("," if "," in row_text else None)):
            continue  # a spreadsheet's empty row
        if not 6 <= len(fields) <= 8:
            raise AeroError(f"{where}: expected 8 values, found {len(fields)}")
        row = numbers(fields, where)
        class_index(row[5], classes + 2, where)  # the classes lie between "region" and "others"
        rows.append(row[:6])
    return table(rows, 6)


def read(tree: Tree, names: list[str] | None) -> Labels | None:
    """Read a tree of one or more VisDrone splits, or return None if it has none."""
    files = {
        (path.parent.parent, path.stem): path
        for path in tree.with_suffix("txt")
        if path.parent.name.lower() == "annotations"
    }
    first = next((line for path in files.values() for _, line in lines(path)), ",")
    folders = {folder for folder, _ in files}
    images = [path for path in tree.images if path.parent.name.lower() == "images" and path.parent.parent in folders]
    paired = any((image.parent.parent, image.stem) in files for image in images)
    if not paired or ("," not in first and len(first.split()) == 5):  # five spaced values are YOLO's
        return None

    frames, notes = [], Counter[str]()
    for image in images:
        file = files.pop((image.parent.parent, image.stem), None)
        notes["images without a label file, kept as background"] += file is None
        rows = read_rows(file) if file else table([], 6)
        boxes = np.column_stack([rows[:, 5] - 1, rows[:, :2], rows[:, :2] + rows[:, 2:4]])
        others = rows[:, 5] == OTHERS
        ignored = ~others & ((rows[:, 5] == REGION) | (rows[:, 4] == 0))
        notes['boxes of the category "others" left out'] += int(others.sum())
        frames.append(
            Frame(
                image,
                image_size(image),
                boxes[~others & ~ignored],
                boxes[ignored],
                tree.split_of(image),
                visdrone_rows=rows,
            )
        )
    notes["label files without an image"] = len(files)
    return Labels("VisDrone", NAMES, frames, notes)
