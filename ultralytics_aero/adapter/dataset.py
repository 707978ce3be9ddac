"""Ultralytics' dataset, read without touching the user's files and without losing an image to one bad box."""

from collections import Counter
from copy import copy
from pathlib import Path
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


class AeroDataset(YOLODataset):
    """Frames as `resize` describes them, for validation."""

    @classmethod
    def build(
        cls, args: Any, data: dict[str, Any], path: Any, batch: int | None, split: str, rect: bool, **more: Any
    ) -> Any:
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
            **more,
        )

    @property
    def npy_files(self) -> list[Path]:
        return self._npy_files

    @npy_files.setter
    def npy_files(self, _: list[Path]) -> None:
        # Ultralytics reads, replaces or deletes `frame.npy` beside `frame.jpg`, where thermal cameras keep raw values.
        self._npy_files = [Path(f"{file}.aero.npy") for file in self.im_files]

    def seen_shape(self, i: int) -> tuple[int, int]:
        """Return the height and width at which the network sees a frame."""
        return resize.scaled_shape(self.frames[self.im_files[i]].size[::-1], (self.imgsz, self.imgsz))

    def decode(self, i: int) -> np.ndarray:
        """Return a frame as the network sees it, from its file or from the copy that `cache=disk` made."""
        image = np.load(self.npy_files[i]) if self._is_cached(i) else images.read(self.im_files[i], self.channels)
        return resize.to_shape(image, self.seen_shape(i))

    def load_image(self, i: int, *_: Any, **__: Any) -> tuple[np.ndarray, Any, Any]:
        image = self.decode(i) if self.ims[i] is None else self.ims[i]
        return image, self.frames[self.im_files[i]].size[::-1], image.shape[:2]

    def cache_images_to_disk(self, i: int) -> None:
        if not self._is_cached(i):
            partial = self.npy_files[i].with_suffix(".partial.npy")
            np.save(partial, images.read(self.im_files[i], self.channels))
            partial.replace(self.npy_files[i])

    def _is_cached(self, i: int) -> bool:
        file = self.npy_files[i]
        if self.cache != "disk" or not file.is_file() or file.stat().st_mtime < Path(self.im_files[i]).stat().st_mtime:
            return False
        return np.atleast_3d(np.load(file, mmap_mode="r")).shape[2] == self.channels

    def get_labels(self) -> list[dict[str, Any]]:
        """Read headers and labels. Ultralytics' scan would re-encode any JPEG that has bytes after its end marker."""
        classes = yolo.MOST_UNNAMED_CLASSES if self.single_cls else len(self.data["names"])
        self.label_files = self.get_label_files()
        self.frames: dict[str, Frame] = {}
        labels, notes = [], Counter[str]()
        for image, file in zip(self.im_files, self.label_files, strict=True):
            frame = self.frames[image] = yolo.read_frame(Path(image), classes, Path(file), "kpt_shape" in self.data)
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
