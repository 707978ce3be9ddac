"""The host's dataset, read without touching the user's files and without losing an image to one bad box."""

from collections import Counter
from copy import copy
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from ultralytics.data import YOLODataset
from ultralytics.data.utils import get_split_fraction
from ultralytics.utils import LOGGER, colorstr
from ultralytics.utils.ops import xyxy2xywh

from ..images import files as images
from ..images import resize
from ..labels import yolo
from ..labels.frames import Frame, clean


def image_files(path: str | list[str]) -> list[str]:
    """List the images of a dataset YAML's entry as the host does: folders, lists in text files, or several."""
    return YOLODataset.get_img_files(SimpleNamespace(prefix="", fraction=1.0), path)


class AeroDataset(YOLODataset):
    """Frames as `resize` describes them, for validation."""

    @classmethod
    def build(cls, args: Any, data: dict[str, Any], path: Any, batch: int | None, split: str, rect: bool) -> Any:
        """Make the dataset of one split from a run's arguments."""
        return cls(
            img_path=path,
            data=data,
            hyp=copy(args),
            imgsz=args.imgsz,
            batch_size=batch,
            augment=cls is not AeroDataset,
            rect=rect,
            pad=0.0,
            cache=args.cache or None,
            single_cls=bool(args.single_cls),
            classes=args.classes,
            fraction=1.0 if data.get("complete") else get_split_fraction(args.fraction, split),
            prefix=colorstr(f"{split}: "),
        )

    @property
    def npy_files(self) -> list[Path]:
        return self._npy_files

    @npy_files.setter
    def npy_files(self, _: list[Path]) -> None:
        # The host reads, replaces or deletes `frame.npy` beside `frame.jpg`, where thermal cameras keep raw values.
        self._npy_files = [Path(f"{file}.aero.npy") for file in self.im_files]

    @property
    def cv2_flag(self) -> images.Reader:
        return self._reader

    @cv2_flag.setter
    def cv2_flag(self, flags: int) -> None:
        self._reader = images.Reader.of(flags, self.channels)

    def get_labels(self) -> list[dict[str, Any]]:
        """Read headers and labels. The host's scan would re-encode any JPEG that has bytes after its end marker."""
        classes = yolo.MOST_UNNAMED_CLASSES if self.single_cls else len(self.data["names"])
        self.label_files = self.get_label_files()
        self.frames: dict[str, Frame] = {}
        labels, notes = [], Counter[str]()
        for image, file in zip(self.im_files, self.label_files, strict=True):
            frame = self.frames[image] = yolo.read_frame(Path(image), classes, Path(file))
            frame.boxes = clean(frame.boxes, frame.size, notes)
            notes["images without a label file, kept as background"] += not Path(file).is_file()
            labels.append(
                {
                    "im_file": image,
                    "shape": frame.size[::-1],
                    "cls": frame.boxes[:, :1].astype(np.float32),
                    "bboxes": xyxy2xywh(frame.boxes[:, 1:] / (frame.size * 2)).astype(np.float32),
                    "segments": [],
                    "keypoints": None,
                    "normalized": True,
                    "bbox_format": "xywh",
                }
            )
        counts = [f"{len(labels)} images, {sum(len(label['cls']) for label in labels)} boxes"]
        LOGGER.info(self.prefix + "; ".join(counts + [f"{note}: {n}" for note, n in notes.items() if n]))
        return labels

    def build_transforms(self, hyp: Any) -> Any:
        transforms = super().build_transforms(hyp)
        if not self.augment:
            transforms[0] = resize.padding(self.imgsz)
        return transforms
