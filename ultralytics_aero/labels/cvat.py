"""CVAT's own XML, "for images" and "for video"."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import AeroError
from ..images.files import image_size
from .frames import NO_AREA, Frame, Labels, enclosing, fit_to_image, note, table, turned
from .raw.pairing import Source
from .raw.places import split_named
from .text import numbers


def read(tree: Source) -> Iterator[Labels]:
    """Read each CVAT file. Classes keep the order of its list of labels."""
    for path, root in tree.xml.items():
        if root.tag != "annotations":
            continue
        labels = Labels("CVAT XML", [], [])
        for label in root.iterfind("meta/*/labels/label"):
            if label.findtext("type") not in {"tag", "points", "polyline", "skeleton"}:
                labels.number(label.findtext("name", "").strip())
        (_read_tracks if root.find("image") is None else _read_images)(root, path, tree, labels)
        yield labels


def _read_images(root: Any, path: Path, tree: Source, labels: Labels) -> None:
    entries = root.findall("image")
    names = [f"{entry.get('subset', '')}/{entry.get('name', '')}" for entry in entries]  # a project's folders
    images = tree.find_images(names, path, whole=True)
    if not any(images):
        return note(labels.notes, "label files without any of their images", [path])
    task_split = tree.split_of_name(path) or split_named(root.findtext("meta/*/subset", ""))
    for entry, image in zip(entries, images, strict=True):
        if not image:
            raise AeroError(f"{path}: its image {entry.get('name')} is missing")
        boxes = [_box(shape, shape.get("label"), path, labels) for shape in entry if shape.tag != "tag"]
        split = split_named(entry.get("subset", "")) or task_split
        frame = Frame(image, image_size(image), table(list(filter(None, boxes))), split=split, label_file=path)
        stated = numbers([entry.get(key) or 0 for key in ("width", "height")], f"{path}:{entry.sourceline}")
        labels.frames.append(fit_to_image(frame, stated, str(path)))


def _read_tracks(root: Any, path: Path, tree: Source, labels: Labels) -> None:
    """A track is seen from each of its shapes to the next, unless that shape is `outside`."""
    if len(root.findall("meta/project/tasks/task")) > 1:
        raise AeroError(f'{path}: holds the videos of several tasks. Export it as "CVAT for images", or task by task')
    if not (images := _numbered(tree.frames_of(path), root, path)):
        return note(labels.notes, "label files without any of their images", [path])
    boxes = defaultdict(list)
    for track in root.iterfind("track"):
        steps = []
        for shape in track:
            number, outside = numbers([shape.get("frame"), shape.get("outside", 0)], f"{path}:{shape.sourceline}")
            if box := _box(shape, track.get("label"), path, labels):
                steps.append((int(number), outside, np.array(box)))
        steps.sort(key=lambda step: step[0])
        for (start, outside, first), (end, _, last) in zip(steps, steps[1:] + steps[-1:], strict=True):
            for number in () if outside else range(start, max(end, start + 1)):
                boxes[number].append(first + (last - first) * (number - start) / max(end - start, 1))
    labels.notes["labelled frames without an image"] += len(boxes.keys() - images.keys())
    stated = numbers([root.findtext(f"meta//original_size/{key}") or 0 for key in ("width", "height")], str(path))
    split = tree.split_of_name(path) or split_named(root.findtext("meta//subset", ""))
    for number, image in images.items():
        frame = Frame(image, image_size(image), table(boxes[number]), split=split, label_file=path)
        labels.frames.append(fit_to_image(frame, stated, str(path)))


def _numbered(images: list[Path], root: Any, path: Path) -> dict[int, Path]:
    """Number a video's images: in order if all are there, since other tools count from 1, or else by CVAT's names."""
    size, start = (int(numbers([root.findtext(f"meta//{k}") or 0], str(path))[0]) for k in ("size", "start_frame"))
    step = int("".join(re.findall(r"\d", root.findtext("meta//frame_filter", ""))) or 1)
    if len(images) == size:
        return {start + i * step: image for i, image in enumerate(images)}
    named = {int(match[1]): image for image in images if (match := re.fullmatch(r"frame_(\d+)", image.stem))}
    if images and not named:
        raise AeroError(f'{path}: cannot tell which frame {images[0].name} is. Export it with "Save images"')
    return named


def _box(shape: Any, name: str | None, path: Path, labels: Labels) -> list[float] | None:
    where = f"{path}:{shape.sourceline}"

    def values(*keys: str) -> list[float]:
        return numbers([shape.get(key) for key in keys], f"{where}: {', '.join(keys)}")

    if shape.tag == "box":
        points = values("xtl", "ytl", "xbr", "ybr")
    elif shape.tag == "polygon":
        points = numbers(re.split("[;,]", shape.get("points", "")), where)
    elif shape.tag == "ellipse":
        x, y, a, b = values("cx", "cy", "rx", "ry")
        points = [x - a, y - b, x + a, y + b]
    elif shape.tag == "mask":
        left, top, width, height = values("left", "top", "width", "height")
        points = [left, top, left + width, top + height]
    elif shape.tag == "cuboid":
        points = values(*(axis + y + x + face for face in "12" for y in "tb" for x in "lr" for axis in "xy"))
    else:
        labels.notes[NO_AREA] += 1
        return None
    if not (name := (name or "").strip()):
        raise AeroError(f"{where}: this shape has no label")
    degrees = numbers([shape.get("rotation") or 0], where)[0]
    return [labels.number(name), *turned(enclosing(points, where), degrees, ellipse=shape.tag == "ellipse")]
