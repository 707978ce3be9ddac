"""Read saved detections, as VisDrone text files or COCO JSON, and find the image and class of each."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import AeroError
from . import visdrone
from .coco import read_bbox, read_id
from .documents import load_json
from .frames import Frame, Labels, class_key, table
from .raw.places import bare
from .raw.tree import CAMERA_FORMATS, IMG_FORMATS
from .text import numbers

SAVE_JSON_KEYS = ["image_id", "file_name", "category_id", "bbox", "score"]  # its classes count from 1
VIDEO_FORMATS = {"asf", "avi", "m4v", "mkv", "mov", "mp4", "mpeg", "mpg", "ts", "webm", "wmv"}
ASK = "Say which number the first class has, with first_class=0 or first_class=1"


def read(path: Path, labels: Labels, first_class: int | None = None) -> tuple[list[np.ndarray], Counter[str]]:
    """Return the detections of each frame in the order of the file, and counts of what was missing or left over."""
    if not path.exists():
        raise AeroError(f"{path}: no such file or folder")
    reader = _read_texts if path.is_dir() or path.suffix.lower() == ".txt" else _read_json
    by_name = reader(path, labels, first_class)
    names = _names_of_frames(list(by_name), labels.frames, path)
    if by_name and not names:
        raise AeroError(f"{path}: none of its images, such as {next(iter(by_name))}, is in this split")
    notes = Counter({"images without results": len(labels.frames) - len(names)})
    notes["results of images that are not in the split"] = len(by_name) - len(names)
    return [by_name[names[frame]] if frame in names else table([], 6) for frame in labels.frames], notes


def _spellings(parts: tuple[str, ...] | list[str]) -> list[str]:
    """Return the ends of a path, the longest first, joined as prefixes are, with and without folders like `images`."""
    short = [*filter(bare, parts[:-1]), parts[-1]]
    ends = {"_".join(words[i:]).lower() for words in (parts, short) for i in range(len(words))}
    ends |= {end.replace("_images_", "_") for end in ends}
    return sorted(ends, key=lambda end: (-len(end), end))


def _names_of_frames(names: list[str], frames: list[Frame], path: Path) -> dict[Frame, str]:
    """Give each frame the result whose name agrees with most of its path."""
    index = defaultdict(list)
    for frame in frames:
        for end in {*_spellings(frame.image.parts[1:]), *_spellings(frame.image.with_suffix("").parts[1:])}:
            index[end].append(frame)
    paths = {name: re.split(r"[\\/]+", name) for name in names}
    for parts in paths.values():
        stem, _, suffix = parts[-1].rpartition(".")
        if suffix.lower() in IMG_FORMATS | CAMERA_FORMATS | VIDEO_FORMATS and parts[-1].lower() not in index:
            parts[-1] = stem
    claims = defaultdict(list)
    for name, parts in paths.items():
        if longest := next((end for end in _spellings(parts) if end in index), None):
            claims[longest].append(name)
    found: dict[Frame, str] = {}
    for end in sorted(claims, key=len, reverse=True):
        if not (free := [frame for frame in index[end] if frame not in found]):
            continue
        if len(index[end]) > 1:
            raise AeroError(
                f"{path}: {claims[end][0]} could be {index[end][0].image} or {index[end][1].image}. "
                "Keep the results in folders like the images'"
            )
        if len(claims[end]) > 1:
            raise AeroError(f"{path}: {claims[end][0]} and {claims[end][1]} could both be {free[0].image}")
        found[free[0]] = claims[end][0]
    return found


def _read_texts(path: Path, labels: Labels, first_class: int | None) -> dict[str, np.ndarray]:
    """VisDrone's format counts classes from 1, and keeps 0 for regions, which have no score."""
    folder, files = (path, sorted(path.rglob("*.[tT][xX][tT]"))) if path.is_dir() else (path.parent, [path])
    named = {file.relative_to(folder).as_posix()[:-4]: file for file in files}
    named = {name: file for name, file in named.items() if not re.search(r"(^|/)\.", name)}
    if not named and any(path.iterdir()):
        raise AeroError(f"{path}: holds no .txt files. For COCO JSON, name the file")
    found = {name: visdrone.read_rows(file, len(labels.names)) for name, file in named.items()}
    for name, boxes in found.items():
        if first_class is None and ((boxes[:, 5] == 0) & (boxes[:, 4] > 0)).any():
            raise AeroError(f"{named[name]}: has the category 0, but this format counts from 1. {ASK}")
        boxes[:, 5] -= 1 if first_class is None else first_class
    return found


def _read_json(path: Path, labels: Labels, first_class: int | None) -> dict[str, np.ndarray]:
    document = load_json(path)
    entries = document.get("annotations") if isinstance(document, dict) else document
    if not isinstance(entries, list):
        raise AeroError(f"{path}: not a list of COCO results")
    for number, entry in enumerate(entries, 1):
        if not isinstance(entry, dict) or not {"image_id", "category_id", "bbox", "score"} <= entry.keys():
            raise AeroError(f"{path}: result {number} lacks one of image_id, category_id, bbox and score")

    images, categories = _ids(document if isinstance(document, dict) else {}, entries, labels, path)
    if categories and first_class is None:
        keys = list(map(class_key, labels.names))
        classes = {key: keys.index(class_key(name)) for key, name in categories.items() if class_key(name) in keys}
    else:
        first = _first_class(entries, len(labels.names), path) if first_class is None else first_class
        classes = {str(first + i): i for i in range(len(labels.names))}
    found = defaultdict(list)
    for number, entry in enumerate(entries, 1):
        where, image = f"{path}: result {number}", read_id(entry["image_id"])
        if (label := classes.get(read_id(entry["category_id"]))) is None:
            raise AeroError(f"{where} has the category_id {entry['category_id']!r}, not one of {', '.join(classes)}")
        name = str(entry.get("file_name") or images.get(image, image))
        found[name].append([*read_bbox(entry, where), *numbers([entry["score"]], where), label])
    return {name: table(boxes, 6) for name, boxes in found.items()}


def _ids(
    document: dict[str, Any], entries: list[Any], labels: Labels, path: Path
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the names of images and classes by id: the file's own, or those of the dataset's COCO file, or stems."""
    try:
        listed = {read_id(e["id"]): str(e.get("file_name") or e["filename"]) for e in document.get("images", ())}
        categories = {read_id(entry["id"]): str(entry["name"]) for entry in document.get("categories", ())}
    except (KeyError, TypeError, AttributeError) as error:
        raise AeroError(f"{path}: its images or categories lack an id or a name") from error
    used = {read_id(entry["image_id"]) for entry in entries if "file_name" not in entry}
    stems = {str(int(f.image.stem)): f.image.stem for f in labels.frames if f.image.stem.isdecimal()}
    frames = [frame for frame in labels.frames if frame.coco_id in used]
    if listed or not frames or len(frames) < len(used & stems.keys()):
        return listed or stems, categories
    images = {str(frame.coco_id): str(frame.image) for frame in frames}
    own = frames[0].coco_categories
    if len(images) < len(frames) or not own or any(frame.coco_categories != own for frame in frames):
        raise AeroError(
            f"{path}: this split joins several COCO files, so its ids are unclear. Add file_name to results"
        )
    return images, categories or own


def _first_class(entries: list[Any], count: int, path: Path) -> int:
    """Decide only on proof: an id that one numbering lacks, or the file of Ultralytics' `save_json`."""
    ids = {read_id(entry["category_id"]) for entry in entries}
    if "0" in ids:
        return 0
    by_ultralytics = path.name == "predictions.json" and all(list(entry)[:5] == SAVE_JSON_KEYS for entry in entries)
    if by_ultralytics or not entries or not ids <= set(map(str, range(count))):
        return 1
    raise AeroError(f"{path}: its category ids fit classes counted from 0 and from 1. {ASK}")
