"""LabelMe, and the tools that write its JSON: one file per image."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import AeroError
from ..images.files import image_size
from .frames import ANY_CLASS, NO_AREA, Frame, Labels, enclosing, fit_to_image, table
from .raw.pairing import Source
from .text import numbers


def read(tree: Source) -> Iterator[Labels]:
    """Read the LabelMe files. Classes are numbered in alphabetical order."""
    labels = Labels("LabelMe", [], [])
    documents = {path: d for path, d in tree.json.items() if isinstance(d.get("shapes"), list)}
    for path, image in tree.pair({path: str(d.get("imagePath") or "") for path, d in documents.items()}).items():
        try:
            boxes = table(_boxes(documents[path]["shapes"], labels, path))
        except (KeyError, TypeError, AttributeError) as error:
            raise AeroError(f"{path}: a shape has no label or no points") from error
        ignored = boxes[:, 0] == ANY_CLASS
        frame = Frame(image, image_size(image), boxes[~ignored], boxes[ignored], label_file=path)
        stated = numbers([documents[path].get(key) or 0 for key in ("imageWidth", "imageHeight")], str(path))
        labels.frames.append(fit_to_image(frame, stated, str(path)))
    labels.sort_names()
    yield labels


def _boxes(shapes: list[dict[str, Any]], labels: Labels, path: Path) -> list[list[float]]:
    """Polygons of one label and group are the parts of one object."""
    objects: dict[tuple[str, object], list[float]] = {}
    for number, shape in enumerate(shapes, 1):
        where, kind = f"{path}: shape {number}", shape.get("shape_type") or "polygon"
        if kind in {"point", "points", "line", "linestrip"}:
            labels.notes[NO_AREA] += 1
            continue
        if shape["label"] is None or not (name := str(shape["label"]).strip()):
            raise AeroError(f"{where} has no label")
        points = numbers([value for point in shape["points"] for value in point], where)
        box = enclosing(points, where)
        if kind == "circle":  # its centre, and a point on it
            (x, y), radius = points[:2], math.dist(points[:2], points[2:4])
            box = [x - radius, y - radius, x + radius, y + radius]
        elif kind == "mask":  # its first and last pixel
            box = [box[0], box[1], box[2] + 1, box[3] + 1]
        grouped = kind in {"polygon", "mask"} and shape.get("group_id") is not None
        objects.setdefault((name, shape["group_id"] if grouped else where), []).extend(box)
    return [
        [ANY_CLASS if name == "__ignore__" else labels.number(name), *enclosing(corners, str(path))]
        for (name, _), corners in objects.items()
        if name != "_background_"
    ]
