"""Convert a raw dataset for training."""

from pathlib import Path

import numpy as np
from ultralytics.data.utils import get_hash
from ultralytics.utils import LOGGER

from . import readers, writer
from .frames import Labels
from .tree import SPLITS, Tree

AREAS = (32**2, 96**2)  # where COCO's small and medium end, in pixels
HELD_OUT = 5  # a dataset without splits gives one image in this many to val


def convert(source: str | Path, out: str | Path) -> Path:
    """Convert a VisDrone, HIT-UAV, COCO JSON, Pascal VOC or YOLO folder, and print its counts per class and size.

    Args:
        source: the raw dataset. It is only read.
        out: a new or empty folder, or an earlier conversion to finish or update.

    Returns:
        The path of `data.yaml`.
    """
    return convert_tree(Tree(Path(source).expanduser()), Path(out).expanduser())


def convert_tree(tree: Tree, out: Path, names: list[str] | None = None) -> Path:
    """Convert a folder that was already listed. Everything is read before anything is written."""
    writer.check_destination(tree.root, out)
    source = fingerprint(tree)
    labels = readers.read(tree, names)
    _fill_splits(labels)
    writer.write(labels, out, source)
    LOGGER.info(f"{tree.root}: {labels.layout}\n{summary(labels)}\nWrote {out / 'data.yaml'}")
    return out / "data.yaml"


def _fill_splits(labels: Labels) -> None:
    if not any(frame.split for frame in labels.frames):
        # The last images and not a random few, because neighbouring frames of a flight are nearly the same.
        held = len(labels.frames) // HELD_OUT
        labels.notes["images held out as val, the last by name, because there were no splits"] = held
        for frame in labels.frames[len(labels.frames) - held :]:
            frame.split = "val"
    for frame in labels.frames:
        frame.split = frame.split or "train"


def fingerprint(tree: Tree) -> str:
    """Return a value that changes when any file does."""
    return get_hash([str(path) for path in tree.files])


def summary(labels: Labels) -> str:
    """Count each split's boxes by class and size, and list what was changed or left out."""
    width = max(len(name) for name in (*labels.names, "class")) + 2
    row = f"  {{:<{width}}}{{:>8}}{{:>8}}{{:>8}}{{:>8}}".format
    text = []
    for split in SPLITS:
        if not (frames := [frame for frame in labels.frames if frame.split == split]):
            continue
        boxes = np.concatenate([frame.boxes for frame in frames])
        areas = (boxes[:, 3:] - boxes[:, 1:3]).prod(1).round(2)
        counts = np.zeros((len(labels.names), len(AREAS) + 1), int)
        np.add.at(counts, (boxes[:, 0].astype(int), np.digitize(areas, AREAS)), 1)
        regions = sum(len(frame.ignored) for frame in frames)
        text.append(f"{split}: {len(frames)} images, {len(boxes)} boxes, {regions} ignored regions")
        text.append(row("class", "boxes", "small", "medium", "large"))
        text += [row(name, sizes.sum(), *sizes) for name, sizes in zip(labels.names, counts, strict=True)]
    return "\n".join(text + [f"{note}: {count}" for note, count in labels.notes.items() if count])
