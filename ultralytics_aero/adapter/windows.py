"""Training samples: windows of frames, at the scale at which the frames will be predicted."""

import random
from typing import Any

import cv2
import numpy as np
import torch
from scipy.spatial import KDTree
from ultralytics.data.augment import RandomPerspective

from ..errors import AeroError
from ..images import resize
from ..train import scale
from ..train.sampling import FramePool
from .dataset import AeroDataset

VISIBLE = 0.3  # a cut object keeps its label if this much of it is left
GREY = 114  # Ultralytics' padding
POOL_BYTES = 1 << 30  # of decoded frames, for all loading processes together
WIDE_SHARE = 0.25  # of the batches have a quarter as many windows, twice as wide, if some objects need those
WHOLE_VIEW = 0.1  # with tiles, the share of windows that teach the whole-frame pass its background


class RandomWindow(RandomPerspective):
    """Ultralytics' random warp, whose output may lie anywhere on the frame."""

    def get_params(self, labels: dict[str, Any]) -> dict[str, Any]:
        params = super().get_params(labels)
        matrix, size = params["M"], np.array(params["size"])
        height, width = params["orig_shape"]
        slack = np.maximum(np.array([width, height]) * params["scale"] - size, 0) / 2
        shift = np.random.uniform(-slack, slack)
        if (focus := labels.pop("focus", None)) is not None:
            centre = matrix @ (*(focus * (width, height)), 1)
            shift = (np.random.uniform(0.1, 0.9, 2) * size - centre[:2] / centre[2]).clip(-slack, slack)
        matrix[:2] += shift[:, None] * matrix[2]
        matrix[:2, 2] = matrix[:2, 2].round()  # an unscaled window is copied, not blurred
        return params

    @staticmethod
    def box_candidates(box1: np.ndarray, box2: np.ndarray, **_: Any) -> np.ndarray:
        """Keep objects however small they are. Ultralytics teaches those under 2 pixels as background."""
        before, after = ((box[2:] - box[:2]).prod(0) for box in (box1, box2))
        return after > VISIBLE * before


class WindowDataset(AeroDataset):
    """Augmented windows. An epoch has as many as would cover each frame once.

    With `tile`, they show frames at their own resolution, and objects too large for a tile as the whole-frame pass
    shows them.
    """

    repeats, shrunk = 1, False

    def __init__(self, *args: Any, hyp: Any, smallest: int, **kwargs: Any) -> None:
        self.tile, self.smallest = hyp.tile or 0, smallest
        super().__init__(*args, hyp=hyp, **kwargs)

    def get_labels(self) -> list[dict[str, Any]]:
        labels = super().get_labels()
        if not any(len(label["cls"]) for label in labels):
            raise AeroError(f"{self.img_path}: no labels for these images, such as {self.label_files[0]}")
        return labels

    def build_transforms(self, hyp: Any) -> Any:
        """Return Ultralytics' augmentations, with our window in place of its warp."""
        transforms = super().build_transforms(hyp)
        self.shapes = np.array([self.seen_shape(i) for i in range(len(self.labels))])
        self.sides = [
            label["bboxes"][:, 2:] * shape[::-1] for label, shape in zip(self.labels, self.shapes, strict=True)
        ]
        classes = [label["cls"][:, 0].astype(int) for label in self.labels]
        lengths, largest = np.concatenate(self.sides).max(1), self.tile or self.imgsz
        if not len(lengths):
            raise AeroError(f"{self.img_path}: none of its labels is of the classes {hyp.classes}")
        self.any_large = bool(self.tile) and lengths.max() > self.tile / 2

        usual, longest = (scale.length(lengths, np.concatenate(classes), share) for share in (0.9, 0.99))
        fitting = max(self.smallest, 1.2 * usual)
        side = min(largest, fitting if hyp.crop is None else hyp.crop or largest)
        self.narrow, self.wide = (self._window_size(min(n * side, largest)) for n in (1, 2))
        self.cropping = not self.rect and side < self.shapes.max()
        self.varied = self.cropping and hyp.crop is None and longest > side and self.wide != self.narrow
        self.repeats = max(1, round(self.shapes.prod(1).mean() / np.prod(self.narrow))) if self.cropping else 1
        room = POOL_BYTES / max(1, hyp.workers)
        fits = self.cache == "ram" or self.shapes.prod(1).sum() * self.channels <= room
        self.pool = FramePool(classes, self._pixels, room, fits)

        self.warp = RandomWindow(hyp.degrees, hyp.translate, hyp.scale, hyp.shear, hyp.perspective, self.narrow)
        geometric = transforms.transforms[0].transforms
        geometric[:] = [self.warp if isinstance(step, RandomPerspective) else step for step in geometric]
        self.buffer = range(len(self.labels))  # where a mosaic looks for its other frames
        return transforms

    def _window_size(self, side: float) -> tuple[int, int]:
        height, width = (resize.round_up(min(side, longest)) for longest in self.shapes.max(0))
        return width, height

    def seen_shape(self, i: int) -> tuple[int, int]:
        return self.frames[self.im_files[i]].size[::-1] if self.tile else super().seen_shape(i)

    def object_side(self) -> float:
        """Return the median object's √area, as the network sees it."""
        return float(np.median(np.sqrt(np.concatenate(self.sides).prod(1))))

    def frame_side(self) -> int:
        """Return the median frame's longer side, in its own pixels."""
        return int(np.median([max(frame.size) for frame in self.frames.values()]))

    def most_objects(self) -> int:
        """Return the most objects that one input of a prediction would hold: a frame, or a tile centred on one."""
        return int(self._around(self.tile).max()) if self.tile else max(map(len, self.sides))

    def crowding(self) -> float:
        """Return the mean number of objects in a window that is centred on one."""
        return float(self._around(max(self.narrow)).mean())

    def _around(self, side: int) -> np.ndarray:
        centres = (label["bboxes"][:, :2] * shape[::-1] for label, shape in zip(self.labels, self.shapes, strict=True))
        return np.concatenate(
            [KDTree(c).query_ball_point(c, side / 2, np.inf, return_length=True) for c in centres if len(c)]
        )

    def __len__(self) -> int:
        return len(self.labels) * self.repeats

    def __getitems__(self, indices: list[int]) -> list[dict[str, Any]]:
        """Return a batch."""
        wide = self.varied and len(indices) >= 8 and random.random() < WIDE_SHARE
        self.warp.size = self.wide if wide else self.narrow
        return [self[index] for index in indices[:: 4 if wide else 1]]

    def __getitem__(self, index: int) -> dict[str, Any]:
        frame, drawn = index % len(self.labels), None
        if self.cropping:
            frame, drawn = self.pool.draw(frame, self.shapes[frame].prod() / np.prod(self.warp.size))
        if drawn is None:
            self.shrunk = self.any_large and random.random() < WHOLE_VIEW
            return self.transforms(self.get_image_and_label(frame))
        # From half a tile up both passes answer, and from a whole tile up only one can.
        self.shrunk = self.any_large and self.sides[frame][drawn].max() > self.tile * random.choice((0.5, 1))
        return self.transforms(self.get_image_and_label(frame) | {"focus": self.labels[frame]["bboxes"][drawn, :2]})

    @staticmethod
    def collate_fn(samples: list[dict[str, Any]]) -> dict[str, Any]:
        """Return a channels-last batch. OpenCV interleaves bytes many times faster than PyTorch."""
        pixels = np.stack([np.atleast_3d(cv2.merge(list(sample["img"].numpy()))) for sample in samples])
        return AeroDataset.collate_fn(samples) | {"img": torch.from_numpy(pixels).permute(0, 3, 1, 2)}

    def get_image_and_label(self, index: int) -> dict[str, Any]:
        return super().get_image_and_label(index % len(self.labels))

    def load_image(self, i: int, *args: Any, **kwargs: Any) -> tuple[np.ndarray, Any, Any]:
        if not hasattr(self, "pool"):  # Ultralytics is filling its cache
            return super().load_image(i)
        image = self.pool.get(i) if self.cropping else self._pixels(i)
        if self.shrunk:
            image = resize.to_shape(image, super().seen_shape(i))
        return image, self.frames[self.im_files[i]].size[::-1], image.shape[:2]

    def _pixels(self, i: int) -> np.ndarray:
        return super().load_image(i)[0]

    def decode(self, i: int) -> np.ndarray:
        """Grey out a frame's ignored regions, so that what is in them is not taught as background."""
        image, frame = super().decode(i), self.frames[self.im_files[i]]
        if not len(frame.ignored):
            return image
        shown, gains = image.copy(), np.tile(np.array(image.shape[1::-1]) / frame.size, 2)
        for left, top, right, bottom in (frame.ignored[:, 1:] * gains).round().astype(int):
            shown[top:bottom, left:right] = GREY
        for left, top, right, bottom in (frame.boxes[:, 1:] * gains).round().astype(int):
            shown[top:bottom, left:right] = image[top:bottom, left:right]
        return shown
