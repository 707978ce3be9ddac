"""Results whose pictures leave tiny objects visible."""

from typing import Any

import cv2
import numpy as np
from ultralytics.engine.results import Results

SIDE_PER_LINE = 32  # a line gains a pixel for so many pixels of the objects' side


class AeroResults(Results):
    """Ultralytics' results, drawn to the size of the objects and not of the frame."""

    def new(self) -> "AeroResults":
        result = super().new()
        result.__class__ = type(self)
        return result

    def plot(self, conf: bool = True, line_width: float | None = None, *args: Any, **kwargs: Any) -> Any:
        """Draw as `Results.plot` does, but leave out the labels that would cover a box or a better box's label.

        With a `line_width`, the picture is Ultralytics' own, with every label.
        """
        if line_width or args or not len(self) or kwargs.get("color_mode") == "instance":
            return super().plot(conf, line_width, *args, **kwargs)
        boxes = self.boxes.cpu().numpy()
        usual = max(round(sum(self.orig_shape) * 0.0015), 2)
        line = int(np.clip(round(np.median(np.sqrt(boxes.xywh[:, 2:].prod(1))) / SIDE_PER_LINE), 1, usual))
        kwargs["font_size"] = kwargs.get("font_size") or 10 * line  # for names that OpenCV cannot write

        ids = [f"id:{number:.0f} " for number in boxes.id] if boxes.is_track else [""] * len(boxes)
        names = [start + self.names[int(kind)] for start, kind in zip(ids, boxes.cls, strict=True)]
        texts = [name * kwargs.get("labels", True) + " 0.00" * conf for name in names]
        free = _have_room(boxes.xyxy, boxes.conf, texts, line, self.orig_shape[1])
        bare = {key: kwargs[key] for key in ("img", "boxes") if key in kwargs}
        kwargs["img"] = Results.plot(self[~free], conf=False, line_width=line, labels=False, **bare)
        return Results.plot(self[free], conf=conf, line_width=line, **kwargs)


def _have_room(xyxy: np.ndarray, scores: np.ndarray, texts: list[str], line: int, width: int) -> np.ndarray:
    """Say which labels cover nothing, where Ultralytics puts them: on the box's top edge, or inside at the frame's."""
    taken, free = np.concatenate([xyxy, np.zeros_like(xyxy)]), np.zeros(len(xyxy), bool)
    for i in np.argsort(-scores):
        (across, down), _ = cv2.getTextSize(texts[i], 0, line / 3, max(line - 1, 1))
        left, top = min(xyxy[i, 0], width - across), xyxy[i, 1] - down - 3
        top = xyxy[i, 1] if top < 0 else top
        label = np.array([left, top, left + across, top + down + 3])
        covered = (np.minimum(taken[:, 2:], label[2:]) - np.maximum(taken[:, :2], label[:2]) > line).all(1)
        covered[i] &= xyxy[i, 3] - xyxy[i, 1] < 4 * down  # a large box has room for its own
        if not covered.any():
            free[i], taken[len(xyxy) + i] = True, label
    return free
