"""The detections as a COCO dataset, laid out as CVAT imports it."""

import json
import shutil
from pathlib import Path, PurePosixPath
from typing import Any

import cv2
import numpy as np

from .mosaics import Mosaic
from .photos import Photo
from .sources import Picture, Source

FOLDER, RECEIPT = "labels", ".aero-survey-labels"
AS_THEY_ARE = {".jpg", ".jpeg"}
SHOWN = 0.5  # a window of an orthomosaic gets the boxes of which it shows this share


def is_replaceable(out: Path) -> bool:
    """Say whether `out` has no dataset, or one that is still as a survey wrote it."""
    return not (out / FOLDER).exists() or ((out / RECEIPT).is_file() and (out / RECEIPT).read_text() == _listing(out))


def _listing(out: Path) -> str:
    files = sorted(file for file in (out / FOLDER).rglob("*") if file.is_file())
    return json.dumps([(file.relative_to(out).as_posix(), file.stat().st_mtime_ns) for file in files])


class Dataset:
    """Every photo, and the frames and windows that show an object best."""

    def __init__(self, folder: Path, names: dict[int, str]) -> None:
        self.folder, self.taken = folder, set[str]()
        categories = [{"id": number + 1, "name": name} for number, name in names.items()]
        self.coco: dict[str, list[dict[str, Any]]] = {"images": [], "annotations": [], "categories": categories}

    def add(self, source: Source, picture: Picture) -> None:
        """Add a picture with its boxes."""
        size, name = picture.pixels.shape[1::-1], PurePosixPath(source.name)
        copied = (
            isinstance(source, Photo) and name.suffix.lower() in AS_THEY_ARE and source.view.camera.orientation == 1
        )
        stem = str(name.with_suffix("")) + ("" if isinstance(source, Photo) else f"_{picture.part:07d}")
        while stem.lower() in self.taken:
            stem += "_"
        self.taken.add(stem.lower())
        file_name = stem + (name.suffix if copied else ".jpg")
        (file := self.folder / "images/default" / file_name).parent.mkdir(parents=True, exist_ok=True)
        if copied:
            shutil.copyfile(source.path, file)
        else:
            file.write_bytes(cv2.imencode(".jpg", picture.pixels[..., :3])[1].tobytes())
        image = len(self.coco["images"]) + 1
        self.coco["images"].append({"id": image, "file_name": file_name, "width": size[0], "height": size[1]})

        boxes = source.boxes[slice(None) if isinstance(source, Mosaic) else source.parts == picture.part].astype(float)
        xyxy = (boxes[:, :4] - np.tile(picture.corner, 2)).clip(0, np.tile(size, 2))
        ltwh = np.column_stack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]]).round(2)
        shown = ltwh[:, 2:].prod(1) > SHOWN * (boxes[:, 2:4] - boxes[:, :2]).prod(1)
        for box, (score, number) in zip(ltwh[shown].tolist(), boxes[shown, 4:].tolist(), strict=True):
            ids = {"id": len(self.coco["annotations"]) + 1, "image_id": image, "category_id": int(number) + 1}
            entry: dict[str, Any] = ids | {
                "bbox": box,
                "area": round(box[2] * box[3], 2),
                "iscrowd": 0,
                "segmentation": [],
            }
            self.coco["annotations"].append(entry | {"score": round(score, 4)})

    def save(self, out: Path) -> None:
        """Write the annotations, and move the dataset into `out`."""
        (self.folder / "annotations").mkdir(parents=True, exist_ok=True)
        (self.folder / "annotations/instances_default.json").write_text(json.dumps(self.coco), "utf-8")
        if (out / FOLDER).exists() and is_replaceable(out):
            shutil.rmtree(out / FOLDER)
        self.folder.rename(out / FOLDER)
        (out / RECEIPT).write_text(_listing(out))
