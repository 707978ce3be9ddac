"""Training samples: windows of frames, at the scale at which the frames will be predicted."""

import os
import random
from typing import Any

import numpy as np
from ultralytics.data.augment import RandomPerspective

from ..data import resize
from ..data.dataset import AeroDataset
from ..errors import AeroError

X = os.environ.get("X", "").split(",")
SMALLEST_CROP = 320
ON_OBJECT = 0.0 if "uniform" in X else 0.75  # the share of windows that are placed around an object
VISIBLE = 0.3  # a cut object keeps its label if this much of it is left
GREY = 114  # the host's padding


class RandomWindow(RandomPerspective):
    """The host's random warp, whose output may lie anywhere on the frame."""

    def get_params(self, labels: dict[str, Any]) -> dict[str, Any]:
        params = super().get_params(labels)
        matrix, size = params["M"], np.array(params["size"])
        height, width = params["orig_shape"]
        slack = np.maximum(np.array([width, height]) * params["scale"] - size, 0) / 2
        shift = np.random.uniform(-slack, slack)
        if len(instances := labels["instances"]) and random.random() < ON_OBJECT:
            instances.convert_bbox("xyxy")
            instances.denormalize(width, height)
            centre = matrix @ (*random.choice(instances.bboxes).reshape(2, 2).mean(0), 1)
            shift = (np.random.uniform(0.1, 0.9, 2) * size - centre[:2] / centre[2]).clip(-slack, slack)
        matrix[:2] += shift[:, None] * matrix[2]
        matrix[:2, 2] = matrix[:2, 2].round()  # an unscaled window is copied, not blurred
        return params

    @staticmethod
    def box_candidates(box1: np.ndarray, box2: np.ndarray, **_: Any) -> np.ndarray:
        """Keep objects however small they are. The host drops those under 2 pixels, and teaches them as background."""
        before, after = ((box[2:] - box[:2]).prod(0) for box in (box1, box2))
        return after > VISIBLE * before


class CropDataset(AeroDataset):
    """Augmented windows. An epoch has as many as cover each frame once."""

    repeats = 1

    def get_labels(self) -> list[dict[str, Any]]:
        labels = super().get_labels()
        if not any(len(label["cls"]) for label in labels):
            raise AeroError(f"{self.img_path}: no labels for these images, such as {self.label_files[0]}")
        return labels

    def build_transforms(self, hyp: Any) -> Any:
        """Return the host's augmentations, with our window in place of its warp."""
        transforms = super().build_transforms(hyp)
        shapes = np.array(
            [resize.scaled_shape(self.frames[file].size[::-1], (self.imgsz,) * 2) for file in self.im_files]
        )
        side = self._fitting_crop(shapes) if hyp.crop is None else hyp.crop or self.imgsz
        height, width = (resize.round_up(min(side, longest)) for longest in shapes.max(0))
        if not self.rect:
            self.repeats = max(1, round(shapes.prod(1).mean() / (height * width)))
        window = RandomWindow(hyp.degrees, hyp.translate, hyp.scale, hyp.shear, hyp.perspective, (width, height))
        geometric = transforms.transforms[0].transforms
        geometric[:] = [window if isinstance(step, RandomPerspective) else step for step in geometric]
        return transforms

    def _fitting_crop(self, shapes: np.ndarray) -> float:
        """Return a side at which nearly every object of every class fits in a window twice."""
        sides = np.concatenate(
            [(lb["bboxes"][:, 2:] * s[::-1]).max(1) for lb, s in zip(self.labels, shapes, strict=True)]
        )
        classes = np.concatenate([label["cls"][:, 0] for label in self.labels])
        return max([SMALLEST_CROP, *(2 * np.quantile(sides[classes == c], 0.75) for c in np.unique(classes))])

    def __len__(self) -> int:
        return len(self.labels) * self.repeats

    def get_image_and_label(self, index: int) -> dict[str, Any]:
        """Load a frame with its ignored regions greyed out, so that what is in them is not taught as background."""
        sample = super().get_image_and_label(index % len(self.labels))
        frame, image = self.frames[sample["im_file"]], sample["img"]
        if len(frame.ignored):
            gains = np.tile(np.array(image.shape[1::-1]) / frame.size, 2)
            hidden = np.zeros(image.shape[:2], bool)
            for rows, value in (frame.ignored, True), (frame.boxes, False):
                for left, top, right, bottom in (rows[:, 1:] * gains).round().astype(int):
                    hidden[top:bottom, left:right] = value
            sample["img"] = image.copy()
            sample["img"][hidden] = GREY
        return sample
