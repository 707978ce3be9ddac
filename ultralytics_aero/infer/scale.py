"""Choose how far to shrink a large frame, by trying the network on a few windows of it.

A frame may be large because it shows more ground, or because it shows the same ground in more pixels. So from the
whole-frame pass we zoom in by steps of at most 1.75×, each time on the busiest windows, and compare what the two scales
find on the same ground. The network grows surer until objects have the size that it was trained on, and then less sure.
Where it finds nothing to go by, the frame keeps all its pixels: anything on that ground is too small to have shown yet.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import product

import numpy as np
import torch
from torchvision.ops import box_iou

from .merging import View
from .output import LIKELY

FAINT = 0.1  # boxes above this score say where to look
STEP, FIRST_WINDOWS, WINDOWS = 1.75, 2, 3
# Evidence is the sum of (score - LIKELY)³, in which a box of 0.8 counts ten times as much as one of 0.5.
NOISE, SOME, PLENTY = 0.02, 0.03, 0.8
WORTHWHILE = 0.15  # a step pays if the evidence grows as this power of the zoom, or faster
OVERSHOOT = 1.15  # scores estimate IoU, so they still rise a little beyond the zoom that is most accurate
SAME = 1.2  # zooms within this ratio do about as well
# A video is probed again after so many frames, and earlier evidence then keeps this weight.
SURE_FRAMES, UNSURE_FRAMES, MEMORY = 30, 4, 0.7
CHANGE = 1.3  # its zoom changes when two probes in a row ask for one that differs by this ratio

# The network: from (n, 4) xyxy windows of the frame and a zoom to each window's view, all in the frame's pixels.
Look = Callable[[np.ndarray, float], list[View]]


class Scale:
    """The zoom of one photo, or of the frames of one video. A zoom is network pixels for each pixel of the frame."""

    def __init__(self, least: float, most: float, window: Sequence[int], object_side: float) -> None:
        """Choose between the whole-frame pass's zoom and `most`, on windows of this height and width when zoomed."""
        self.zooms = np.geomspace(least, most, math.ceil(math.log(most / least, STEP) - 1e-6) + 1)
        self.window, self.object_side = np.array(window[::-1]), object_side
        self.evidence = np.zeros((len(self.zooms) - 1, 3))  # of each step: before it, after it, and seen in both
        self.zoom: float | None = None
        self.wait, self.doubted = 0, False

    def choose(self, whole: View, look: Look) -> float | None:
        """Return the zoom for the next frame, or None if its whole-frame pass is enough."""
        if not self.wait:
            self.evidence *= MEMORY
            remembered = self.evidence[:, 2].sum()
            zoom = self._peak(whole, look)
            seen = self.evidence[:, 2].sum() - remembered > SOME  # empty ground is never a reason to shrink
            differs = self.zoom is not None and (zoom > self.zoom * CHANGE or (zoom < self.zoom / CHANGE and seen))
            if self.zoom is None or (differs and self.doubted):
                self.zoom = zoom
            self.doubted = differs and not self.doubted
            self.wait = SURE_FRAMES if self.evidence[:, 2].max() > PLENTY and not differs else UNSURE_FRAMES
        self.wait -= 1
        return None if self.zoom == self.zooms[0] else self.zoom

    def _peak(self, whole: View, look: Look) -> float:
        """Return the zoom at which zooming further stops paying."""
        least, most, ratio = self.zooms[0], self.zooms[-1], self.zooms[1] / self.zooms[0]
        # The more ground a frame may cover, the likelier it holds a roof or a rock that passes for an object.
        earlier, enough = math.inf, min(SOME * max(most / least / 3, 1) ** 3, PLENTY)
        for step, (before, after, _) in enumerate(self._steps(whole, look)):
            growth = math.log((after + NOISE) / (before + NOISE), ratio) - WORTHWHILE
            # What only one scale shows may be imagined, so the evidence must have held over this step or the last.
            if growth < 0 and self.evidence[max(step - 1, 0) : step + 1, 2].max() > enough:
                if not step:
                    return least
                # Between the middles of this step and the one before, where the growth passes zero.
                rise = min(max(earlier, 0), 1)
                zoom = self.zooms[step] * ratio ** (rise / (rise - growth) - 0.5) / OVERSHOOT
                return least if zoom < least * SAME else float(zoom)
            earlier = growth
        return most

    def _steps(self, whole: View, look: Look) -> Iterator[np.ndarray]:
        """Take one step after the other, and yield its evidence so far."""
        views = [whole]
        for step, zoom in enumerate(self.zooms[1:]):
            size = np.minimum(self.window / zoom, views[0].window[2:] - views[0].window[:2]).astype(int).clip(min=1)
            before = _busiest(views, size, WINDOWS if step else FIRST_WINDOWS)
            views = look(np.array([view.window for view in before]), zoom)
            for coarse, fine in zip(before, views, strict=True):
                self.evidence[step] += _compare(coarse.boxes, fine.boxes, self.object_side / zoom)
            yield self.evidence[step]


def _busiest(views: list[View], size: np.ndarray, count: int) -> list[View]:
    """Return the windows of this width and height within `views` that hold most boxes, with those boxes."""
    options = []
    for view, place in product(views, product((0.5, 0, 1), repeat=2)):
        low = view.window[:2] + ((view.window[2:] - view.window[:2] - size) * place).astype(int)
        centres = (view.boxes[:, :2] + view.boxes[:, 2:4]) / 2
        inside = ((centres >= low) & (centres < low + size)).all(1) & (view.boxes[:, 4] > FAINT)
        options.append(View(np.concatenate([low, low + size]), view.boxes[inside]))
    worth = np.array([view.boxes[:, 4].clip(max=0.5).sum() + FAINT for view in options])
    corners = np.array([view.window[:2] for view in options])
    chosen: list[View] = []
    while len(chosen) < count and worth.any():
        chosen.append(options[worth.argmax()])
        shared = (1 - np.abs(corners - chosen[-1].window[:2]) / size).clip(min=0).prod(1)
        worth = worth * (1 - shared) ** 2
    return chosen


def _compare(coarse: np.ndarray, fine: np.ndarray, usual_side: float) -> np.ndarray:
    """Return the evidence of one window at two scales, and the part of the coarser one's that the finer confirms.

    Zoomed too far, the network takes parts of things for objects. Those give themselves away by their size: an object
    larger than `usual_side` would have shown at the coarser scale too.
    """
    coarse, fine = coarse[coarse[:, 4] > LIKELY], fine[fine[:, 4] > LIKELY]
    same = box_iou(torch.from_numpy(coarse[:, :4]), torch.from_numpy(fine[:, :4])).numpy() > 0.5
    credible = np.where(same.any(0), 1, (usual_side**2 / (fine[:, 2:4] - fine[:, :2]).prod(1)).clip(max=1))
    before, after = (coarse[:, 4] - LIKELY) ** 3, (fine[:, 4] - LIKELY) ** 3
    return np.array([before.sum(), after @ credible, before @ same.any(1)])
