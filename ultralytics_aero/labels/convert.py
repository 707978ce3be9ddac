"""Convert a raw dataset for training."""

from pathlib import Path

import numpy as np
from filelock import FileLock

from . import writer
from .converted import pictures, update
from .converted.manifest import CONFIG
from .frames import Labels
from .raw import readers
from .raw.pairing import Source
from .raw.places import SPLITS

AREAS = (32**2, 96**2)  # where COCO's small and medium end, in pixels


def convert(source: str | Path, out: str | Path) -> Path:
    """Convert labelled images into a YOLO dataset, and print its counts per class and size.

    Args:
        source: a folder of images with COCO JSON, CVAT XML, DOTA, HIT-UAV, LabelMe, Pascal VOC, VisDrone or YOLO
            labels, in any mix. It is only read.
        out: a new or empty folder, or an earlier conversion to update or add to. Changes made there by hand are kept.

    Returns:
        The path of `data.yaml`.
    """
    return convert_tree(Source(Path(source).expanduser()), Path(out).expanduser())


def convert_tree(
    tree: Source, out: Path, names: list[str] | None = None, only_visdrone: bool = False, sole_source: bool = False
) -> Path:
    """Convert a folder that was already listed. Everything is read before anything is written."""
    writer.check_destination(tree.root, out)
    _ = tree.fingerprint  # before reading, so that a file saved meanwhile counts as a change
    labels = readers.read(tree, names, only_visdrone)
    digests = pictures.survey(frame.image for frame in labels.frames)
    out.mkdir(parents=True, exist_ok=True)
    with FileLock(out / ".aero-convert.lock"):
        writer.finish(out)
        writer.write(update.plan(labels, digests, tree, out, sole_source), out)
    print(f"{tree.root}: {labels.layout}\n{summary(labels)}\nWrote {out / CONFIG}")
    return out / CONFIG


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
