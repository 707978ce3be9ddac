"""Box arithmetic for the head. Boxes are fp32 `(cx, cy, w, h)` in pixels, so nothing depends on the frame's size."""

import torch
from torch import Tensor

COARSEST_STRIDE = 32
ANCHOR_CELLS = 2  # an anchor's side, in cells of its level
MAX_GROWTH = 4.0  # one refinement changes a side by at most e⁴


def grid_anchors(shapes: list[list[int]], device: torch.device) -> Tensor:
    """Return one square anchor per cell of every level, border cells included: (N, 4)."""
    anchors = []
    for height, width in shapes:
        stride = COARSEST_STRIDE * shapes[-1][0] / height
        rows, columns = (torch.arange(n, device=device, dtype=torch.float32) + 0.5 for n in (height, width))
        y, x = torch.meshgrid(rows, columns, indexing="ij")
        side = torch.full_like(x, ANCHOR_CELLS)
        anchors.append(torch.stack([x, y, side, side], -1).view(-1, 4) * stride)
    return torch.cat(anchors)


def frame_size(anchors: Tensor) -> Tensor:
    """Return `(W, H, W, H)` of the input that `grid_anchors` covers."""
    return (anchors[-1, :2] + COARSEST_STRIDE / 2).repeat(2)


def cells_around(boxes: Tensor, shapes: list[list[int]]) -> Tensor:
    """Return the 3×3 cells of every level around each of (n, 4) boxes' centres, as rows of the anchors: (n, K)."""
    cells, start, steps = [], 0, torch.arange(3, device=boxes.device)
    for height, width in shapes:
        x, y = (boxes[:, :2] * (height / shapes[-1][0] / COARSEST_STRIDE)).long().split(1, 1)
        columns, rows = ((centre + steps - 1).clamp(0, n - 1) for centre, n in ((x, width), (y, height)))
        cells.append((start + rows[:, :, None] * width + columns[:, None]).flatten(1))
        start += height * width
    return torch.cat(cells, 1)


def refine(boxes: Tensor, deltas: Tensor) -> Tensor:
    """Move and resize boxes in proportion to their own size."""
    (centres, sides), (shift, growth) = boxes.chunk(2, -1), deltas.float().chunk(2, -1)
    return torch.cat([centres + 0.5 * shift * sides, sides * growth.clamp(-MAX_GROWTH, MAX_GROWTH).exp()], -1)


def corners(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Return the top-left and bottom-right corners."""
    centres, sides = boxes.chunk(2, -1)
    return centres - sides / 2, centres + sides / 2


def clip(boxes: Tensor) -> Tensor:
    """Clip normalised boxes to the frame."""
    low, high = (corner.clamp(0, 1) for corner in corners(boxes))
    return torch.cat([(low + high) / 2, high - low], -1)


def log_distances(boxes: Tensor) -> Tensor:
    """Return log(1 + d²/area) from each of (B, Q, 4) boxes to each other, in units of the first: (B, Q, Q)."""
    x, y, w, h = _columns(boxes)
    squares = (x - x.transpose(1, 2)).pow_(2).add_((y - y.transpose(1, 2)).pow_(2))
    return squares.mul_(1 / (w * h + 1)).add_(1).log_()


def overshadowed(boxes: Tensor, logits: Tensor) -> Tensor:
    """Return each of (B, Q, 4) boxes' highest IoU with a box that has a higher one of (B, Q) logits: (B, Q).

    "Higher" is a steep ramp and not a step, so that rounding in another runtime cannot flip the result.
    """
    x, y, w, h = _columns(boxes)

    def shared_length(centre: Tensor, side: Tensor) -> Tensor:
        low, high = centre - side / 2, centre + side / 2
        return high.minimum(high.transpose(1, 2)).sub_(low.maximum(low.transpose(1, 2))).relu_()

    shared, area = shared_length(x, w).mul_(shared_length(y, h)), w * h + 5e-7
    higher = (20 * logits[:, None] - 20 * logits[:, :, None]).clamp_(0, 1)
    return higher.mul_(shared).div_((area + area.transpose(1, 2)).sub_(shared)).amax(-1)


def _columns(boxes: Tensor) -> tuple[Tensor, ...]:
    """Return four (B, Q, 1) columns, each contiguous so that pairwise arithmetic on them is vectorised."""
    return boxes.detach().permute(2, 0, 1).contiguous()[..., None].unbind(0)
