"""Pascal VOC: one XML file per image, also with the polygons and turned boxes that other tools put in it."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import AeroError
from ..images.files import image_size
from .frames import NO_AREA, Frame, Labels, enclosing, fit_to_image, table, turned
from .raw.pairing import Source
from .text import numbers


def read(tree: Source) -> Iterator[Labels]:
    """Read the VOC files. Classes are numbered in alphabetical order.

    Coordinates are taken as written, as edges counted from 0. Objects marked `difficult` are kept as labels: in drone
    imagery they are the tiny ones.
    """
    labels = Labels("Pascal VOC", [], [])
    stated = {path: root.findtext("filename", "") for path, root in tree.xml.items() if root.tag == "annotation"}
    for path, image in tree.pair(stated).items():
        root, boxes = tree.xml[path], []
        for number, entry in enumerate(root.iter("object"), 1):
            where = f"{path}: object {number}"
            if entry.findtext("deleted", "").strip() == "1":
                continue
            if not (name := entry.findtext("name", "").strip()):
                raise AeroError(f"{where} has no <name>")
            if box := _corners(entry, where):
                boxes.append([labels.number(name), *box])
            labels.notes[NO_AREA] += not box
        frame = Frame(image, image_size(image), table(boxes), label_file=path)
        labels.frames.append(fit_to_image(frame, _size(root, path), str(path)))
    labels.sort_names()
    yield labels


def _size(root: Any, path: Path) -> list[float]:
    return numbers([root.findtext(f"size/{k}", "").strip() or 0 for k in ("width", "height")], f"{path}: <size>")


def _corners(entry: Any, where: str) -> list[float] | None:
    def values(shape: Any, *tags: str) -> list[float]:
        found = {child.tag: child.text for child in shape}
        if missing := [tag for tag in tags if not found.get(tag)]:
            raise AeroError(f"{where} has no <{missing[0]}>")
        return numbers([found[tag] for tag in tags], where)

    if (shape := entry.find("robndbox")) is not None:  # roLabelImg
        x, y, width, height, angle = values(shape, "cx", "cy", "w", "h", "angle")
        return turned([x - width / 2, y - height / 2, x + width / 2, y + height / 2], math.degrees(angle))
    if (shape := entry.find("bndbox")) is not None and shape.find("x1") is None:
        box = enclosing(values(shape, "xmin", "ymin", "xmax", "ymax"), where)
    elif (shape := next(entry.iterchildren("polygon", "bndbox", "segm"), None)) is not None:
        axes = [[e.text for e in shape.iter("*") if re.fullmatch(rf"{axis}(\d*|min|max)", e.tag)] for axis in "xy"]
        box = enclosing(numbers([value for point in zip(*axes, strict=False) for value in point], where), where)
    elif entry.find("point") is not None:
        return None
    else:
        raise AeroError(f"{where} has no <bndbox>")
    return turned(box, _rotation(entry, where))


def _rotation(entry: Any, where: str) -> float:
    """Return the angle that CVAT keeps among an object's attributes: elements in VOC, and text in LabelMe's XML."""
    if (attributes := entry.find("attributes")) is None:
        return 0
    found = [a.findtext("value") or 0 for a in attributes if a.findtext("name", "").strip() == "rotation"]
    return numbers([*found, *re.findall(r"\brotation=([-\d.]+)", attributes.text or ""), 0], where)[0]
