"""Training samples: windows of frames, at the scale at which the frames will be predicted."""

import random
from typing import Any

import numpy as np
from ultralytics.data.augment import RandomPerspective

from ..adapter.dataset import AeroDataset
from ..errors import AeroError
from ..images import resize

SMALLEST_CROP = 192
ON_OBJECT = 0.75  # the share of windows that are placed around an object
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
        if (focus := labels.pop("focus", None)) is not None:
            centre = matrix @ (*(focus * (width, height)), 1)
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
    """Augmented windows. An epoch has as many as would cover each frame once."""

    repeats = 1

    def get_labels(self) -> list[dict[str, Any]]:
        labels = super().get_labels()
        if not any(len(label["cls"]) for label in labels):
            raise AeroError(f"{self.img_path}: no labels for these images, such as {self.label_files[0]}")
        return labels

    def build_transforms(self, hyp: Any) -> Any:
        """Return the host's augmentations, with our window in place of its warp."""
        transforms = super().build_transforms(hyp)
        largest, shapes = self.view(hyp)
        # One entry per object of the dataset.
        self.owners = np.repeat(np.arange(len(self.labels)), [len(label["cls"]) for label in self.labels])
        self.boxes, classes = (np.concatenate([label[key] for label in self.labels]) for key in ("bboxes", "cls"))
        classes = classes[:, 0].astype(int)
        self.odds = (np.bincount(classes)[classes] ** -0.5).cumsum()  # rare classes come up more often

        sides = (self.boxes[:, 2:] * shapes[self.owners, ::-1]).max(1)
        # A window must hold nearly every object of every class, or the large ones would never be seen whole.
        fitting = max([SMALLEST_CROP, *(1.25 * np.quantile(sides[classes == c], 0.99) for c in np.unique(classes))])
        side = min(largest, fitting if hyp.crop is None else hyp.crop or largest)
        height, width = (resize.round_up(min(side, longest)) for longest in shapes.max(0))
        self.cropping = not self.rect and len(self.boxes) and side < shapes.max()
        self.repeats = max(1, round(shapes.prod(1).mean() / (height * width))) if self.cropping else 1
        self.window_area = height * width
        window = RandomWindow(hyp.degrees, hyp.translate, hyp.scale, hyp.shear, hyp.perspective, (width, height))
        geometric = transforms.transforms[0].transforms
        geometric[:] = [window if isinstance(step, RandomPerspective) else step for step in geometric]
        return transforms

    def view(self, hyp: Any) -> tuple[int, np.ndarray]:
        """Return the side of the largest window, and the height and width at which each frame is seen."""
        limit = (self.imgsz, self.imgsz)
        return self.imgsz, np.array(
            [resize.scaled_shape(self.frames[file].size[::-1], limit) for file in self.im_files]
        )

    def most_objects(self) -> int:
        """Return the most objects that one input of a prediction would hold."""
        return max(len(label["cls"]) for label in self.labels)

    def __len__(self) -> int:
        return len(self.labels) * self.repeats

    def __getitem__(self, index: int) -> dict[str, Any]:
        """Return a window anywhere on frame `index` or, more often, around an object drawn from the whole dataset."""
        if not self.cropping or random.random() >= ON_OBJECT:
            return self.window(index % len(self.labels), None)
        drawn = self.odds.searchsorted(random.random() * self.odds[-1])
        return self.window(self.owners[drawn], drawn)

    def window(self, frame: int, drawn: int | None) -> dict[str, Any]:
        """Return an augmented window of a frame, around the dataset's object number `drawn` if there is one."""
        focus = {} if drawn is None else {"focus": self.boxes[drawn, :2]}
        return self.transforms(self.get_image_and_label(frame) | focus)

    def get_image_and_label(self, index: int) -> dict[str, Any]:
        return super().get_image_and_label(index % len(self.labels))

    def load_image(self, i: int, *args: Any, **kwargs: Any) -> tuple[np.ndarray, Any, Any]:
        image, original, scaled = super().load_image(i, *args, **kwargs)
        return self.without_ignored(image, i), original, scaled

    def without_ignored(self, image: np.ndarray, i: int) -> np.ndarray:
        """Grey out a frame's ignored regions, so that what is in them is not taught as background."""
        frame = self.frames[self.im_files[i]]
        if not len(frame.ignored):
            return image
        gains = np.tile(np.array(image.shape[1::-1]) / frame.size, 2)
        hidden = np.zeros(image.shape[:2], bool)
        for rows, value in (frame.ignored, True), (frame.boxes, False):
            for left, top, right, bottom in (rows[:, 1:] * gains).round().astype(int):
                hidden[top:bottom, left:right] = value
        image = image.copy()
        image[hidden] = GREY
        return image
