"""Recognise a raw dataset's layout and read it."""

from ..errors import AeroError
from . import coco, visdrone, voc, yolo
from .frames import ANY_CLASS, Labels, clean
from .tree import Tree


def read(tree: Tree, names: list[str] | None = None) -> Labels:
    """Return clean labels, in order of image path.

    `names` numbers the classes if the dataset has just these, in any order or letter case, or names none.
    """
    labels = next(filter(None, (layout.read(tree, names) for layout in (visdrone, coco, voc, yolo))), None)
    if labels is None:
        raise AeroError(f"{tree.root}: found no images with VisDrone, HIT-UAV, COCO JSON, Pascal VOC or YOLO labels")
    if not labels.frames or not labels.names:
        missing = "classes" if labels.frames else "images that are in this folder"
        raise AeroError(f"{tree.root}: its {labels.layout} labels name no {missing}")
    if names and sorted(name.lower() for name in names) == sorted(name.lower() for name in labels.names):
        _renumber(labels, names)

    labels.frames.sort(key=lambda frame: frame.image)
    for frame in labels.frames:
        frame.boxes, frame.ignored = (clean(rows, frame.size, labels.notes) for rows in (frame.boxes, frame.ignored))
    return labels


def _renumber(labels: Labels, names: list[str]) -> None:
    lower = [name.lower() for name in names]
    new = {i: lower.index(name.lower()) for i, name in enumerate(labels.names)} | {ANY_CLASS: ANY_CLASS}
    for frame in labels.frames:
        for rows in frame.boxes, frame.ignored:
            rows[:, 0] = [new[int(i)] for i in rows[:, 0]]
    labels.names = names
