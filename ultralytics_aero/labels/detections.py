"""Saved detections, as VisDrone text files or COCO JSON.

An image's detections are (n, 6) rows of `left, top, width, height, score, class`, in the order of the file.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from ..errors import AeroError
from . import visdrone
from .coco import load_json, read_bbox, read_id
from .frames import Labels, numbers, table

CAP = 500  # detections per image, in a submission and under either protocol


def from_corners(boxes: np.ndarray) -> np.ndarray:
    """Turn the host's `left, top, right, bottom, score, class` rows into detections."""
    rows = boxes.astype(np.float64)
    rows[:, 2:4] -= rows[:, :2]
    return rows


def submission_names(images: Iterable[str | Path]) -> dict[str, str]:
    """Give each image a result name of its own: its stem, behind as many of its folders as tell it from the others."""
    groups = defaultdict(list)
    for image in dict.fromkeys(map(str, images)):
        groups[Path(image).stem.lower()].append(image)
    names = {}
    for group in groups.values():
        paths = [Path(image).absolute() for image in group]
        if len({str(path.with_suffix("")).lower() for path in paths}) == len(paths):  # not `a.jpg` beside `a.png`
            paths = [path.with_suffix("") for path in paths]
        depths = range(1, max(len(path.parts) for path in paths))
        depth = next((n for n in depths if len({str(p.parts[-n:]).lower() for p in paths}) == len(paths)), depths[-1])
        names |= {image: "/".join(path.parts[1:][-depth:]) for image, path in zip(group, paths, strict=True)}
    return names


def write_submission(save_dir: Path, image: Path, boxes: np.ndarray, name: str | None = None) -> None:
    """Write one image's file of a VisDrone submission, from `left, top, right, bottom, score, class` boxes.

    The file is `submission/<name>.txt`. `name` may hold folders, and is the image's stem unless given. Images that may
    share a stem need the names of `submission_names`, and a video's frames one each.
    """
    found = from_corners(boxes)[np.argsort(-boxes[:, 4], kind="stable")][:CAP]
    found[:, 5] += 1
    file = save_dir / "submission" / f"{name or image.stem}.txt"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join("{:.3f},{:.3f},{:.3f},{:.3f},{:.6f},{:.0f},-1,-1\n".format(*box) for box in found.tolist()))


def read(path: Path, labels: Labels) -> tuple[list[np.ndarray], Counter[str]]:
    """Return the detections of each frame, and counts of what was missing or left over."""
    if not path.exists():
        raise AeroError(f"{path}: no such file or folder")
    found = _read_folder(path, labels) if path.is_dir() or path.suffix.lower() == ".txt" else _read_json(path, labels)
    stems = Counter(frame.image.stem for frame in labels.frames)
    if twice := next((stem for stem in found if stems[stem] > 1), None):
        raise AeroError(f"{path}: the split has several images called {twice}. `aero convert` gives each its own name")
    if found and not found.keys() & stems.keys():
        raise AeroError(f"{path}: none of its images, such as {next(iter(found))}, is in this split")
    notes = Counter({"images without results": len(stems.keys() - found.keys())})
    notes["results of images that are not in the split"] = len(found.keys() - stems.keys())
    return [found.get(frame.image.stem, table([], 6)) for frame in labels.frames], notes


def _read_folder(path: Path, labels: Labels) -> dict[str, np.ndarray]:
    files = (
        [p for p in sorted(path.iterdir()) if p.suffix.lower() == ".txt" and p.name[0] != "."]
        if path.is_dir()
        else [path]
    )
    if not files and any(path.iterdir()):
        raise AeroError(f"{path}: holds no .txt files. For COCO JSON, name the file")
    return {file.stem: visdrone.read_rows(file, len(labels.names)) - (0, 0, 0, 0, 0, 1) for file in files}


def _read_json(path: Path, labels: Labels) -> dict[str, np.ndarray]:
    document = load_json(path)
    entries = document.get("annotations") if isinstance(document, dict) else document
    if not isinstance(entries, list):
        raise AeroError(f"{path}: not a list of COCO results")
    for number, entry in enumerate(entries, 1):
        if not isinstance(entry, dict) or not {"image_id", "category_id", "bbox", "score"} <= entry.keys():
            raise AeroError(f"{path}: result {number} lacks one of image_id, category_id, bbox and score")

    # Results made for the dataset's own COCO file use its ids. The host's name the image, and number classes from 1.
    stems = {frame.coco_id: frame.image.stem for frame in labels.frames if frame.coco_id}
    own_ids = any("file_name" not in entry and read_id(entry["image_id"]) in stems for entry in entries)
    if own_ids:
        names = [name.lower() for name in labels.names]
        named = labels.frames[0].coco_categories
        classes = {key: names.index(name.lower()) for key, name in named.items() if name.lower() in names}
    else:
        first = 0 if any(entry["category_id"] == 0 for entry in entries) else 1
        classes = {str(i + first): i for i in range(len(labels.names))}
        stems = {
            str(int(frame.image.stem)): frame.image.stem for frame in labels.frames if frame.image.stem.isdecimal()
        }

    found: dict[str, list[Any]] = defaultdict(list)
    for number, entry in enumerate(entries, 1):
        where, image = f"{path}: result {number}", read_id(entry["image_id"])
        if (label := classes.get(read_id(entry["category_id"]))) is None:
            raise AeroError(f"{where} has the category_id {entry['category_id']!r}, not one of {', '.join(classes)}")
        stem = PureWindowsPath(entry["file_name"]).stem if "file_name" in entry else stems.get(image, image)
        found[stem].append([*read_bbox(entry, where), *numbers([entry["score"]], where), label])
    return {stem: table(rows, 6) for stem, rows in found.items()}
