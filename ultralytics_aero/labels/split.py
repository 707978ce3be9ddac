"""The labelled frames of one split, for scoring."""

from collections import Counter
from pathlib import Path

from ..errors import AeroError
from . import readers, yolo
from .coco import load_json
from .frames import Labels, clean
from .tree import Tree
from .writer import COCO_IDS


def load(data: str | Path, split: str | None = None) -> tuple[Labels, str]:
    """Read a split from a dataset YAML or a raw folder, and return it with its name.

    Without `split` it is val, or the only one that a raw folder holds.
    """
    folder = Path(data).expanduser()
    if not folder.is_dir() or (folder / "data.yaml").is_file():
        return _from_yaml(str(folder / "data.yaml" if folder.is_dir() else data), split or "val"), split or "val"
    labels = readers.read(Tree(folder))
    present = {frame.split for frame in labels.frames}
    wanted = split or (present.pop() if len(present) == 1 else "val")
    labels.frames = [frame for frame in labels.frames if frame.split == wanted]
    if not labels.frames:
        raise AeroError(f"{data}: has no {wanted} split")
    return labels, wanted or "whole"


def _from_yaml(name: str, split: str) -> Labels:
    from ultralytics.data.utils import check_det_dataset

    from ..adapter.dataset import image_files

    try:
        data = check_det_dataset(name, split=split)
        images = [Path(file) for file in image_files(data[split])]
    except AeroError:
        raise
    except Exception as error:  # the host raises many kinds for a faulty YAML
        raise AeroError(f"{name}: {error}") from error
    labels = Labels("YOLO", list(data["names"].values()), [yolo.read_frame(image, data["nc"]) for image in images])
    file = Path(data["path"], COCO_IDS)
    ids = (load_json(file) if file.is_file() else {}).get(split, {"categories": {}, "images": {}})
    for frame in labels.frames:
        frame.boxes = clean(frame.boxes, frame.size, Counter())
        frame.coco_id, frame.coco_categories = ids["images"].get(frame.image.stem), ids["categories"]
    return labels
