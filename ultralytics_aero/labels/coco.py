"""COCO JSON, including HIT-UAV's spelling of it (`annotation`, `filename`)."""

import json
from pathlib import Path
from typing import Any

from ..errors import AeroError
from ..images.files import image_size
from .frames import Frame, Labels, fit_to_image, numbers, table
from .tree import Tree, split_in


def load_json(path: Path) -> Any:
    """Parse a JSON file."""
    try:
        return json.loads(path.read_bytes())
    except json.JSONDecodeError as error:
        raise AeroError(f"{path}:{error.lineno}: not valid JSON ({error.msg}, column {error.colno})") from error
    except UnicodeDecodeError as error:
        raise AeroError(f"{path}: not UTF-8 text ({error.reason} at byte {error.start})") from error


def read_id(value: Any) -> str:
    """Return an id as text, the same for 7, 7.0 and "7"."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def read_bbox(entry: dict[str, Any], where: str) -> list[float]:
    """Return an entry's `left, top, width, height`."""
    box = numbers(entry["bbox"], where)
    if len(box) != 4:
        raise AeroError(f"{where}: bbox has {len(box)} values, not 4")
    return box


def read(tree: Tree, names: list[str] | None) -> Labels | None:
    """Read a tree with one JSON file per split, or return None if it has none."""
    files = tree.with_suffix("json")
    files = [path for path in files if path.name.startswith("instances_")] or files
    documents = {path: load_json(path) for path in files}
    documents = {path: d for path, d in documents.items() if isinstance(d, dict) and isinstance(d.get("images"), list)}
    splits = {path: split_in(path.stem) or tree.split_of(path) for path in documents}
    if not documents:
        return None

    labels, owners = Labels("COCO JSON", [], []), dict[Path, Path]()
    for path in sorted(documents, key=lambda path: splits[path] is None):
        try:
            frames = _read_file(path, documents[path], tree, labels)
        except KeyError as error:
            raise AeroError(f"{path}: an entry has no {error}") from error
        except (TypeError, AttributeError) as error:
            raise AeroError(f"{path}: not laid out as COCO JSON ({error})") from error
        for frame in frames:
            frame.split = splits[path] or tree.split_of(frame.image)
            owner = owners.setdefault(frame.image, path)
            if owner == path or (splits[path] and splits[path] != splits[owner]):
                labels.frames.append(frame)
            elif splits[owner] == splits[path]:  # otherwise this is a file of all splits together
                raise AeroError(f"{path}: labels {frame.image.name}, and so does {owner}. Move one of them away")
    return labels


def _read_file(path: Path, document: dict[str, Any], tree: Tree, labels: Labels) -> list[Frame]:
    classes = {}
    for category in sorted(document["categories"], key=lambda category: numbers([category["id"]], str(path))):
        if category["name"] is None or not (name := str(category["name"]).strip()):
            raise AeroError(f"{path}: category {category['id']} has no name")
        if name not in labels.names:
            labels.names.append(name)
        classes[read_id(category["id"])] = name

    entries = {read_id(entry["id"]): entry for entry in document["images"]}
    if len(entries) < len(document["images"]):
        raise AeroError(f"{path}: two images have the same id")
    rows: dict[str, tuple[list[list[float]], ...]] = {key: ([], []) for key in entries}
    for number, entry in enumerate(document.get("annotations") or document.get("annotation") or [], 1):
        where = f"{path}: annotation {number}"
        if missing := {"bbox", "image_id", "category_id"} - entry.keys():
            raise AeroError(f"{where} has no {min(missing)}")
        for key, known in ("image_id", rows), ("category_id", classes):
            if read_id(entry[key]) not in known:
                raise AeroError(f"{where} has the unknown {key} {entry[key]!r}")
        left, top, width, height = read_bbox(entry, where)
        ignored = any(entry.get(flag) in (1, "1") for flag in ("iscrowd", "ignore"))
        rows[read_id(entry["image_id"])][ignored].append(
            [labels.names.index(classes[read_id(entry["category_id"])]), left, top, left + width, top + height]
        )

    named = {key: entry.get("filename") or entry["file_name"] for key, entry in entries.items()}
    images = {key: tree.find_image(name, path) for key, name in named.items()}
    if not any(images.values()):
        labels.notes["label files without any of their images"] += 1
        return []
    frames = []
    for key, entry in entries.items():
        if not (image := images[key]):
            raise AeroError(f"{path}: the image {named[key]} is not in {tree.root}")
        boxes, regions = map(table, rows[key])
        frame = Frame(image, image_size(image), boxes, regions, coco_id=key, coco_categories=classes)
        stated = numbers([entry.get("width") or 0, entry.get("height") or 0], f"{path}: image {key}")
        frames.append(fit_to_image(frame, stated, str(path)))
    return frames
