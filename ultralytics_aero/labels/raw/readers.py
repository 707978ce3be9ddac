"""Read a raw dataset: each group of files by its own format and class list, merged by class name."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from ...errors import AeroError
from ...images.files import image_size
from .. import coco, cvat, labelme, voc
from ..frames import Frame, Labels, class_key, clean, note, table
from . import classes, declared
from .pairing import Source
from .textfiles import SPARSE, TextFiles
from .tree import CAMERA_FORMATS

FORMATS = "COCO JSON, CVAT XML, DOTA, LabelMe, Pascal VOC, VisDrone or YOLO"


def read(tree: Source, names: list[str] | None = None, only_visdrone: bool = False) -> Labels:
    """Return clean labels with their declared splits, in order of image path.

    Args:
        tree: the raw dataset.
        names: numbers the classes if the dataset has just these, in any order or letter case, or names none.
        only_visdrone: whether to leave out labels in other formats.
    """
    texts = TextFiles(tree)
    groups = list(texts.read_visdrone())
    if not only_visdrone:
        groups += [*coco.read(tree), *cvat.read(tree), *voc.read(tree), *labelme.read(tree), *texts.read_dota()]
        groups += texts.read_yolo(names, [frame for group in groups for frame in group.frames])
    labels = _merge(groups, tree)
    note(labels.notes, "label files without an image", texts.orphans)
    if not labels.frames:
        why = "".join(f"; {text}" for text, count in labels.notes.items() if count and text.startswith("label files"))
        raise AeroError(f"{tree.root}: found no images with {FORMATS} labels{why}")
    if not labels.names:
        raise AeroError(f"{tree.root}: its {labels.layout} labels name no classes")
    if names and sorted(map(class_key, names)) == sorted(map(class_key, labels.names)):
        labels.renumber(names, classes.add(list(names), labels.names))

    _account_for_the_rest(labels, groups, tree)
    labels.frames.sort(key=lambda frame: frame.image)
    for frame in labels.frames:
        frame.boxes, frame.ignored = (clean(boxes, frame.size, labels.notes) for boxes in (frame.boxes, frame.ignored))
    declared.assign(labels, tree)
    return labels


def _merge(groups: list[Labels], tree: Source) -> Labels:
    """An image that is labelled in several formats is read in the first that gives it boxes."""
    merged, layouts, repeated = Labels("", [], []), dict[Path, str](), defaultdict(list)
    for group in groups:
        layouts |= {f.image: group.layout for f in group.frames if len(f.boxes) and f.image not in layouts}
    for group in groups:
        for frame in group.frames:
            if (first := layouts.setdefault(frame.image, group.layout)) != group.layout and len(frame.boxes):
                repeated[f"images labelled as {group.layout} too, read as {first}"].append(frame.image)
        group.frames = [frame for frame in group.frames if layouts[frame.image] == group.layout]
        merged.notes.update(group.notes)
    for text, images in repeated.items():
        note(merged.notes, text, images)

    groups = [group for group in groups if group.frames]
    nameless = [group for group in groups if classes.unnamed(group.names)]
    if nameless and any(group.names and not classes.unnamed(group.names) for group in groups):
        folder = Path(nameless[0].frames[0].label_file or "").parent
        raise AeroError(f"{folder}: has class numbers where other labels have names. Put a classes.txt in it")
    seen: dict[Path, Frame] = {}
    for group in groups:
        group.renumber(merged.names, classes.add(merged.names, group.names))
        for frame in group.frames:
            other = seen.setdefault(frame.image, frame)
            if other is not frame and other.label_file == frame.label_file:
                raise AeroError(f"{frame.label_file}: two of its images would be {frame.image}. Is one missing?")
            if other is not frame and sorted(other.boxes.tolist()) != sorted(frame.boxes.tolist()):
                raise AeroError(f"{frame.label_file}: labels {frame.image} otherwise than {other.label_file} does")
            if other is frame or _split(other, tree) != _split(frame, tree):
                merged.frames.append(frame)
    merged.layout = ", ".join(dict.fromkeys(group.layout for group in groups))
    return merged


def _split(frame: Frame, tree: Source) -> str | None:
    return frame.split or tree.split_of(frame.label_file or frame.image)


def _account_for_the_rest(labels: Labels, groups: list[Labels], tree: Source) -> None:
    """Keep an unlabelled image as background if its neighbours' format writes no empty files. Count the others."""
    neighbours = {frame.image.parent: frame for group in groups for frame in group.frames}
    explicit = {frame.image.parent for group in groups if group.layout not in SPARSE for frame in group.frames}
    labelled = {frame.image for frame in labels.frames}
    shots = {image.with_suffix("") for image in labelled}
    background, left_out = [], []
    for image in (image for image in tree.images if image not in labelled):
        if image.parent in explicit or image.parent not in neighbours or image.with_suffix("") in shots:
            left_out.append(image)
            continue
        background.append(image)
        frame = replace(
            neighbours[image.parent], image=image, size=image_size(image), boxes=table([]), ignored=table([])
        )
        frame.visdrone_rows = None if frame.visdrone_rows is None else table([], 6)
        labels.frames.append(frame)
    note(labels.notes, "images without a label file, kept as background", background)
    note(labels.notes, "images without labels, left out", left_out)
    note(labels.notes, "DNG and HEIC images, left out", tree.with_suffix(*sorted(CAMERA_FORMATS)))
    note(labels.notes, "folders that repeat normal_json, not read", tree.passed_over)
