"""Box arithmetic for the head. Boxes are fp32 `cxcywh` in pixels, so nothing depends on the frame's size.

An exported file may be run in fp16, which ends at 65,504. So lengths are squared only in `UNIT`s, never in pixels.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from ..blocks.layers import steps

COARSEST_STRIDE = 32
ANCHOR_CELLS = 2  # an anchor's side, in cells of its level
MAX_GROWTH = 4.0  # one refinement changes a side by at most e⁴
UNIT = 32  # pixels; the square of 8,000 pixels still fits in fp16
LONGEST = 170 * UNIT  # two such areas together do too


def grid_anchors(shapes: list[list[int]], like: Tensor) -> Tensor:
    """Return one square anchor per cell of every level, border cells included: (N, 4), on the device of `like`."""
    anchors = []
    for height, width in shapes:
        stride = COARSEST_STRIDE * shapes[-1][0] / height
        y, x = torch.meshgrid(steps(height, like) + 0.5, steps(width, like) + 0.5, indexing="ij")
        side = x * 0 + ANCHOR_CELLS  # a trace of `full_like` would name its device
        anchors.append(torch.stack([x, y, side, side], -1).view(-1, 4) * stride)
    return torch.cat(anchors)


def frame_size(anchors: Tensor) -> Tensor:
    """Return `(W, H, W, H)` of the input that `grid_anchors` covers."""
    return (anchors[-1, :2] + COARSEST_STRIDE / 2).repeat(2)


def cells_around(boxes: Tensor, shapes: list[list[int]]) -> Tensor:
    """Return the 3×3 cells of every level around each of (n, 4) boxes' centres, as indices of the anchors: (n, K)."""
    cells, start, near = [], 0, torch.arange(-1, 2, device=boxes.device)
    for height, width in shapes:
        x, y = (boxes[:, :2] * (height / shapes[-1][0] / COARSEST_STRIDE)).long().split(1, 1)
        across, down = ((centre + near).clamp(0, n - 1) for centre, n in ((x, width), (y, height)))
        cells.append((start + down[:, :, None] * width + across[:, None]).flatten(1))
        start += height * width
    return torch.cat(cells, 1)


def refine(boxes: Tensor, deltas: Tensor) -> Tensor:
    """Move and resize boxes in proportion to their own size."""
    (centres, sides), (shift, growth) = boxes.chunk(2, -1), deltas.float().chunk(2, -1)
    grown = (sides * growth.clamp(-MAX_GROWTH, MAX_GROWTH).exp()).clamp(max=LONGEST)
    return torch.cat([centres + 0.5 * shift * sides, grown], -1)


def corners(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Return the top-left and bottom-right corners."""
    centres, sides = boxes.chunk(2, -1)
    return centres - sides / 2, centres + sides / 2


def clip(boxes: Tensor) -> Tensor:
    """Clip normalised boxes to the frame."""
    low, high = (corner.clamp(0, 1) for corner in corners(boxes))
    return torch.cat([(low + high) / 2, high - low], -1)


def overlaps(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Return the IoU and the GIoU of broadcastable boxes."""
    (low, high), (other_low, other_high) = corners(a), corners(b)
    shared = _area((high.minimum(other_high) - low.maximum(other_low)).relu())
    hull = _area(high.maximum(other_high) - low.minimum(other_low)) + 1e-7
    union = _area(a[..., 2:]) + _area(b[..., 2:]) - shared + 1e-7
    return shared / union, shared / union + union / hull - 1


def _area(sides: Tensor) -> Tensor:
    width, height = sides.unbind(-1)
    return width * height


class Pairs(NamedTuple):
    """How each of (B, Q) boxes stands to each of (B, K) others."""

    distances: Tensor  # (B, Q, K): log(d² + area + 1), up to a constant, with the area of the first box
    covered: Tensor  # (B, Q): the highest IoU with a box that has a higher logit

    @classmethod
    def of(cls, boxes: Tensor, logits: Tensor, others: Tensor, other_logits: Tensor) -> "Pairs":
        """Compare boxes. "Higher" is a steep ramp and not a step, so that another runtime's rounding cannot flip it."""
        x, y, w, h = (column[:, :, None] for column in _columns(boxes))
        x2, y2, w2, h2 = (column[:, None] for column in _columns(others))
        dx, dy = (x - x2).abs_(), (y - y2).abs_()

        def shared_length(side: Tensor, other: Tensor, apart: Tensor) -> Tensor:
            return (side / 2 + other / 2).sub_(apart).relu_().minimum(side).minimum(other)

        shared = shared_length(w, w2, dx).mul_(shared_length(h, h2, dy))
        union = ((w * h).clamp(min=1e-4) + w2 * h2).sub_(shared)
        higher = (20 * other_logits[:, None] - 20 * logits[:, :, None]).clamp_(0, 1)
        distances = dx.mul_(dx).add_(dy.mul_(dy)).add_(w * h + UNIT**-2).log_()
        return cls(distances, higher.mul_(shared).div_(union).amax(-1))


def _columns(boxes: Tensor) -> tuple[Tensor, ...]:
    """Return four (B, Q) columns in `UNIT`s, each contiguous so that pairwise arithmetic on them is vectorised."""
    return (boxes.detach() / UNIT).permute(2, 0, 1).contiguous().unbind(0)
