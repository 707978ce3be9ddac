"""The labelled frames of one split, for scoring."""

import glob
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ..errors import AeroError
from . import yolo
from .converted.manifest import COCO_IDS
from .documents import load_json
from .frames import Labels, clean
from .raw import readers
from .raw.pairing import Source
from .raw.tree import CAMERA_FORMATS, IMG_FORMATS
from .text import lines


def load(data: str | Path, split: str | None = None) -> tuple[Labels, str]:
    """Read a split from a dataset YAML or a raw folder, and return it with its name.

    Without `split` it is val, or the only one that a raw folder holds.
    """
    folder = Path(data).expanduser()
    if not folder.is_dir() or (folder / "data.yaml").is_file():
        return _from_yaml(str(folder / "data.yaml" if folder.is_dir() else data), split or "val"), split or "val"
    labels = readers.read(Source(folder))
    present = {frame.split for frame in labels.frames}
    wanted = split or (present.pop() if len(present) == 1 else "val")
    labels.frames = [frame for frame in labels.frames if frame.split == wanted]
    if not labels.frames:
        raise AeroError(f"{data}: has no {wanted} split")
    return labels, wanted or "whole"


def image_files(path: str | Path | Sequence[str | Path]) -> list[str]:
    """List, sorted, the images of a dataset YAML's entry: a folder, a text file that lists images, or several."""
    files: list[str] = []
    for entry in map(Path, [path] if isinstance(path, str | Path) else path):
        if entry.is_dir():
            files += glob.glob(f"{glob.escape(str(entry))}/**/*.*", recursive=True)  # noqa: PTH207 (follows links)
        elif entry.is_file():
            files += [str(entry.parent / line if line.startswith("./") else Path(line)) for _, line in lines(entry)]
        else:
            raise AeroError(f"{entry}: no such file or folder")
    if images := sorted(file for file in files if file.rpartition(".")[2].lower() in IMG_FORMATS | CAMERA_FORMATS):
        return images
    raise AeroError(f"{path}: has no images")


def _from_yaml(name: str, split: str) -> Labels:
    from ultralytics.data.utils import check_det_dataset

    try:
        data = check_det_dataset(name, split=split)
        images = [Path(file) for file in image_files(data[split])]
    except AeroError:
        raise
    except Exception as error:  # Ultralytics raises many kinds for a faulty YAML
        raise AeroError(f"{name}: {error}") from error
    frames = [yolo.read_frame(image, data["nc"], keypoints="kpt_shape" in data) for image in images]
    labels = Labels("YOLO", list(data["names"].values()), frames)
    file = Path(data["path"], COCO_IDS)
    ids = (load_json(file) if file.is_file() else {}).get(split, {"categories": {}, "images": {}})
    for frame in labels.frames:
        frame.boxes = clean(frame.boxes, frame.size, Counter())
        frame.coco_id, frame.coco_categories = ids["images"].get(frame.image.stem), ids["categories"]
    return labels
