"""COCO JSON as HIT-UAV (`annotation`, `filename`), CVAT, Roboflow and Label Studio write it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import AeroError
from ..images.files import image_size
from .frames import Frame, Labels, enclosing, fit_to_image, note, table, turned
from .raw.pairing import Source
from .text import numbers

OTHER_TASKS = ("captions_", "image_info_", "labels_", "panoptic_", "person_keypoints_", "stuff_")


def read_id(value: Any) -> str:
    """Return an id as text, the same for 7, 7.0 and "7"."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def read_bbox(entry: dict[str, Any], where: str) -> list[float]:
    """Return an entry's `left, top, width, height`."""
    box = numbers(entry["bbox"], where)
    if len(box) != 4:
        raise AeroError(f"{where}: bbox has {len(box)} values, not 4")
    return box


def read(tree: Source) -> Iterator[Labels]:
    """Read each COCO file. One that is named for a split, or `instances_*`, overrules one of all images together."""
    files = [
        path
        for path, document in tree.json.items()
        if isinstance(document.get("images"), list) and document.keys() & {"categories", "annotations", "annotation"}
    ]
    with_instances = {path.parent for path in files if path.name.startswith("instances_")}
    files = [path for path in files if not (path.parent in with_instances and path.name.startswith(OTHER_TASKS))]
    ranks = {
        path: (not path.name.startswith("instances_"), not (tree.split_of_name(path) or tree.split_of(path)))
        for path in files
    }
    owners: dict[Path, Path] = {}
    for path in sorted(files, key=ranks.__getitem__):
        try:
            labels = _read_file(path, tree)
        except KeyError as error:
            raise AeroError(f"{path}: an entry has no {error}") from error
        except (TypeError, AttributeError) as error:
            raise AeroError(f"{path}: not laid out as COCO JSON ({error})") from error
        overruled = {f.image for f in labels.frames if ranks[owners.setdefault(f.image, path)] < ranks[path]}
        note(labels.notes, f"images that {path.name} labels again, read from the other file", sorted(overruled))
        labels.frames = [frame for frame in labels.frames if frame.image not in overruled]
        yield labels


def _read_file(path: Path, tree: Source) -> Labels:
    document, labels = tree.json[path], Labels("COCO JSON", [], [])
    annotations = document.get("annotations") or document.get("annotation") or []
    classes = _classes(document["categories"], annotations, path)
    class_numbers = {key: labels.number(name) for key, name in classes.items()}

    entries = {read_id(entry["id"]): entry for entry in document["images"]}
    if len(entries) < len(document["images"]):
        raise AeroError(f"{path}: two images have the same id")
    objects: dict[str, list[list[float]]] = {key: [] for key in entries}
    crowds: dict[str, list[list[float]]] = {key: [] for key in entries}
    for number, entry in enumerate(annotations, 1):
        where = f"{path}: annotation {number}"
        for key, known in ("image_id", entries), ("category_id", classes):
            if key not in entry:
                raise AeroError(f"{where} has no {key}")
            if read_id(entry[key]) not in known:
                raise AeroError(f"{where} has the unknown {key} {entry[key]!r}")
        box = [class_numbers[read_id(entry["category_id"])], *_corners(entry, where)]
        (crowds if _is_ignored(entry) else objects)[read_id(entry["image_id"])].append(box)

    names = [entry.get("filename") or entry["file_name"] for entry in entries.values()]
    images = tree.find_images(names, path, whole=True)
    if not any(images):
        note(labels.notes, "label files without any of their images", [path])
        return labels
    split = tree.split_of_name(path)
    for (key, entry), name, image in zip(entries.items(), names, images, strict=True):
        if not image:
            raise AeroError(f"{path}: its image {name} is missing")
        frame = Frame(image, image_size(image), table(objects[key]), table(crowds[key]), split, key, classes)
        frame.label_file = path
        stated = numbers([entry.get("width") or 0, entry.get("height") or 0], f"{path}: image {key}")
        labels.frames.append(fit_to_image(frame, stated, str(path)))
    return labels


def _classes(categories: list[dict[str, Any]], annotations: list[dict[str, Any]], path: Path) -> dict[str, str]:
    """Return names by id, without the unused category that Roboflow puts above the others."""
    used = {read_id(entry.get("category_id")) for entry in annotations}
    classes: dict[str, str] = {}
    for category in sorted(categories, key=lambda category: numbers([category["id"]], str(path))):
        if category["name"] is None or not (name := str(category["name"]).strip()):
            raise AeroError(f"{path}: category {category['id']} has no name")
        above = any(other is not category and other.get("supercategory") == category["name"] for other in categories)
        key = read_id(category["id"])
        root = above and category.get("supercategory") == "none" and key not in used
        if not root and classes.setdefault(key, name) != name:
            raise AeroError(f"{path}: two categories have the id {key}")
    return classes


def _corners(entry: dict[str, Any], where: str) -> list[float]:
    if entry.get("bbox"):
        left, top, width, height = read_bbox(entry, where)
        box = enclosing([left, top, left + width, top + height], where)
        return turned(box, numbers([_attributes(entry).get("rotation") or 0], where)[0])
    if entry.get("segmentation") and isinstance(entry["segmentation"], list):
        return enclosing(numbers([value for part in entry["segmentation"] for value in part], where), where)
    raise AeroError(f"{where} has no bbox")


def _attributes(entry: dict[str, Any]) -> dict[str, Any]:
    return entry["attributes"] if isinstance(entry.get("attributes"), dict) else {}


def _is_ignored(entry: dict[str, Any]) -> bool:
    """CVAT, which is known by its `attributes`, marks every mask as a crowd. Its real crowds have an attribute."""
    attributes = _attributes(entry)
    cvat_mask = "attributes" in entry and isinstance(entry.get("segmentation"), dict)
    flags = entry.get("ignore"), not cvat_mask and entry.get("iscrowd"), *map(attributes.get, ("iscrowd", "is_crowd"))
    return any(flag and str(flag).lower() in {"1", "1.0", "true"} for flag in flags)
