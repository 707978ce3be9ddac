"""YOLO: one text file per image, with rows `class cx cy w h` as fractions of the image, or a polygon."""

from collections import Counter
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import yaml

from ..errors import AeroError
from ..images.files import image_size
from . import visdrone
from .frames import ANY_CLASS, Frame, Labels, class_index, clean, lines, numbers, table
from .tree import SPLITS, Tree

MOST_UNNAMED_CLASSES = 10_000


def sidecar(image: Path, folder: str) -> Path:
    """Return an image's text file under `folder`, which replaces the last `images` in its path, or else beside it."""
    parts = list(image.with_suffix(".txt").parts)
    if places := [i for i, part in enumerate(parts[:-1]) if part.lower() == "images"]:
        parts[places[-1]] = folder
    return Path(*parts)


def read_rows(path: Path, size: tuple[int, int], classes: int, any_class: bool = False) -> np.ndarray:
    """Read one file as rows of `class, left, top, right, bottom` in pixels. A missing file has none."""
    rows = []
    for where, line in lines(path) if path.is_file() else ():
        label, *values = numbers(line.split(), where)
        if len(values) in {4, 5}:  # a fifth is the confidence of a saved prediction
            x, y, w, h = values[:4]
            box = [x - w / 2, y - h / 2, x + w / 2, y + h / 2]
        elif len(values) >= 6 and len(values) % 2 == 0:
            box = [min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])]
        else:
            raise AeroError(f"{where}: expected 5 values, found {len(values) + 1}")
        if min(box[2] - box[0], box[3] - box[1]) > 1.5:
            raise AeroError(f"{where}: these look like pixels, but YOLO boxes are fractions of the image")
        rows.append([label if any_class and label == ANY_CLASS else class_index(label, classes, where), *box])
    return (table(rows) * (1, *size, *size)).round(3)  # whole pixels come back whole, so IoU ties score as they should


def read_frame(image: Path, classes: int, label_file: Path | None = None) -> Frame:
    """Read an image's size, labels and ignored regions."""
    size = image_size(image)
    frame = Frame(image, size, read_rows(label_file or sidecar(image, "labels"), size, classes))
    if (regions := sidecar(image, "ignore")) != image.with_suffix(".txt"):
        frame.ignored = clean(read_rows(regions, size, classes, any_class=True), size, Counter())
        if (published := sidecar(image, "visdrone")).is_file():
            frame.visdrone_rows = visdrone.read_rows(published)
    return frame


def format_rows(rows: np.ndarray, size: tuple[int, int]) -> str:
    """Return the text that `read_rows` reads back."""
    low, high = rows[:, 1:3] / size, rows[:, 3:] / size
    values = np.column_stack([rows[:, 0], (low + high) / 2, high - low]).tolist()
    return "".join("{:.0f} {:.8f} {:.8f} {:.8f} {:.8f}\n".format(*row) for row in values)


def read(tree: Tree, names: list[str] | None) -> Labels | None:
    """Read a tree of YOLO labels, or return None if it has none. `names` serves if the tree names no classes."""
    texts = {str(path).lower(): path for path in tree.with_suffix("txt")}

    def label_file(image: Path) -> Path | None:
        beside = image.with_suffix(".txt")
        places = (sidecar(image, "labels"), beside, image.parent.with_name("labels") / beside.name)
        return next(filter(None, (texts.get(str(place).lower()) for place in places)), None)

    files = {image: label_file(image) for image in tree.images}
    # Pictures in a folder with no labels at all are previews or an unlabelled split, not background.
    labelled = {image.parent for image, file in files.items() if file}
    if not labelled:
        return None
    config = _config(tree)
    names = _names(tree, config) or names

    frames, notes = [], Counter[str]()
    for image, file in files.items():
        if image.parent not in labelled:
            notes["images in folders without labels, left out"] += 1
            continue
        notes["images without a label file, kept as background"] += file is None
        frames.append(read_frame(image, len(names) if names else MOST_UNNAMED_CLASSES, file))
        frames[-1].split = tree.listed_split(image) or _configured_split(image, config) or tree.split_of(image)
    used = set(filter(None, files.values()))
    folders = {path.parent for path in used}
    orphans = [path for path in texts.values() if path.parent in folders and path not in used]
    notes["label files without an image"] = sum(path.stem not in {"classes", *SPLITS} for path in orphans)
    highest = max(frame.boxes[:, 0].max(initial=0) for frame in frames)
    return Labels("YOLO", names or [f"class_{i}" for i in range(int(highest) + 1)], frames, notes)


def _config(tree: Tree) -> dict[str, Any]:
    for path in sorted(tree.with_suffix("yaml", "yml"), key=lambda path: (len(path.parts), path.stem != "data")):
        try:
            config = yaml.load(path.read_bytes(), yaml.BaseLoader)  # all text, so a class called "no" stays one
        except yaml.YAMLError as error:
            raise AeroError(f"{path}: not valid YAML ({' '.join(str(error).split())})") from error
        if isinstance(config, dict) and "names" in config:
            names = config["names"]
            if isinstance(names, dict):
                names = [names.get(str(i)) for i in range(len(names))]
            if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
                raise AeroError(f"{path}: names must be a list, or be numbered from 0 without gaps")
            return {**config, "names": names}
    return {}


def _names(tree: Tree, config: dict[str, Any]) -> list[str]:
    lists = [path for path in tree.files if path.name.lower() == "classes.txt" or path.suffix == ".names"]
    return config.get("names") or [line for path in lists[:1] for _, line in lines(path)]


def _configured_split(image: Path, config: dict[str, Any]) -> str | None:
    """Return the one split whose entry in the dataset's YAML is a folder above the image."""
    found = set()
    for split in SPLITS:
        entry = config.get(split) or []
        for folder in [entry] if isinstance(entry, str) else entry:
            tail = "/".join([part for part in PureWindowsPath(folder).parts if part != ".."][-2:])
            if tail and f"/{tail}/" in image.as_posix():
                found.add(split)
    return found.pop() if len(found) == 1 else None
