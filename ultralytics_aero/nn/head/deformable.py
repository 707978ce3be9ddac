"""Ultralytics' deformable attention, with fp32 positions and a faster route for inference on a CPU."""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional as F
from ultralytics.nn.modules.transformer import MSDeformAttn

from ..blocks.layers import eager_on_cpu, is_recorded, plain_cpu_inference
from ..registry import loadable

GATHER_COST = 4  # a gathered multiply-add takes about as long as this many in a matrix product


def bilinear_taps(locations: Tensor, weights: Tensor, shapes: list[list[int]]) -> tuple[Tensor, Tensor]:
    """Turn weighted sampling points into weighted rows of the flattened feature maps.

    Args:
        locations: (B, Q, heads, levels · points, 2), as fractions of the image's width and height.
        weights: (B, Q, heads, levels · points).
        shapes: each level's height and width, both at least 2.

    Returns:
        Row numbers within the batch, and their weights: both (4 corners, B · Q, heads, levels · points).
    """
    batch, _, heads, points = map(int, weights.shape)
    sizes, starts = (_levels.__wrapped__ if is_recorded() else _levels)(tuple(map(tuple, shapes)), heads, points)
    # Coordinates and corners lead, so that every loop below runs over all of a query's points.
    position = locations.permute(4, 0, 1, 2, 3).flatten(3).mul(sizes).sub_(0.5)
    low = position.floor().clamp_(min=0).minimum(sizes - 2)  # a corner that this moves is too far away to count
    near = position.sub_(low)
    along, down = torch.stack([near, near - 1], 1).abs_().neg_().add_(1).relu_()
    share = (down * weights.flatten(2))[:, None] * along

    (columns, rows), width = low.int(), sizes[0].int()
    first = rows * width + columns + starts
    first += torch.arange(batch, dtype=torch.int32)[:, None, None] * sum(h * w for h, w in shapes)
    index = torch.stack([first, first + 1, first + width, first + (width + 1)])
    return index.view(4, -1, heads, points), share.view(4, -1, heads, points)


def _bags(taps: Tensor) -> Tensor:
    """(4, A, B, points) to (A · B, 4 · points)."""
    return taps.permute(1, 2, 0, 3).reshape(-1, 4 * taps.shape[3])


@lru_cache(8)
def _levels(shapes: tuple[tuple[int, ...], ...], heads: int, points: int) -> tuple[Tensor, Tensor]:
    """Return the width and height of each point's level, and the row at which that level starts."""
    sides = torch.tensor(shapes).flip(1)
    cells = sides.prod(1)
    level = torch.arange(len(shapes)).repeat_interleave(points // len(shapes)).repeat(heads)
    return sides.T[:, None, None, level].float(), (cells.cumsum(0) - cells)[level].int()


def _sampling_first_pays(weights: Tensor, features: Tensor, shapes: list[list[int]]) -> bool:
    return min(map(min, shapes)) > 1 and GATHER_COST * 4 * weights[0].numel() < features[0].numel()


@loadable
class DeformableAttention(MSDeformAttn):
    """Read a few points around each query's box from every level. Has Ultralytics' parameters and result."""

    gather = False  # set for an OpenVINO export of a fixed size

    def forward(self, query: Tensor, boxes: Tensor, features: Tensor, shapes: list[list[int]]) -> Tensor:
        """Attend from (B, Q, C) queries with (B, Q, 4) normalised fp32 boxes to (B, N, C) features."""
        batch, count = query.shape[:2]
        offsets = self.sampling_offsets(query).float().view(batch, count, self.n_heads, -1, 2)
        weights = self.attention_weights(query).float().view(batch, count, self.n_heads, -1)
        # A CPU is slow at a softmax along a short last axis.
        weights = weights.movedim(3, 0).softmax(0).movedim(0, 3) if eager_on_cpu(query) else weights.softmax(-1)
        centres, sides = boxes[:, :, None, None].chunk(2, -1)
        locations = centres + offsets * (sides * (0.5 / self.n_points))
        read = self.project_then_sample
        if self.gather and min(map(min, shapes)) > 1:
            read = self.project_then_gather
        elif plain_cpu_inference(features) and _sampling_first_pays(weights, features, shapes):
            read = self.sample_then_project
        return self.output_proj(read(features, shapes, locations, weights).to(query.dtype))

    def project_then_sample(
        self, features: Tensor, shapes: list[list[int]], locations: Tensor, weights: Tensor
    ) -> Tensor:
        """The usual order, which trains and exports. Queries are the last axis, so that every loop runs along it."""
        batch, count = weights.shape[:2]
        values = self.value_proj(features).float().transpose(1, 2).split([h * w for h, w in shapes], 2)
        grids = (2 * locations - 1).permute(0, 2, 3, 1, 4).flatten(0, 1).split(self.n_points, 1)
        shares = weights.permute(0, 2, 3, 1).flatten(0, 1)[:, None].contiguous().split(self.n_points, 2)
        heard = [
            (F.grid_sample(level.reshape(batch * self.n_heads, -1, *shape), grid, align_corners=False) * share).sum(2)
            for level, shape, grid, share in zip(values, shapes, grids, shares, strict=True)
        ]
        return sum(heard[1:], heard[0]).view(batch, -1, count).transpose(1, 2)

    def project_then_gather(
        self, features: Tensor, shapes: list[list[int]], locations: Tensor, weights: Tensor
    ) -> Tensor:
        """The same result from rows of the values, which `grid_sample` would have to transpose first."""
        batch, _, width = features.shape
        index, share = bilinear_taps(locations, weights, [[int(side) for side in shape] for shape in shapes])
        index = index * self.n_heads + torch.arange(self.n_heads, dtype=torch.int32)[:, None]
        values = self.value_proj(features).view(-1, width // self.n_heads)
        rows = F.embedding_bag(_bags(index), values, per_sample_weights=_bags(share), mode="sum")
        return rows.view(batch, -1, width)

    def sample_then_project(
        self, features: Tensor, shapes: list[list[int]], locations: Tensor, weights: Tensor
    ) -> Tensor:
        """The same result without projecting positions that no query reads. Exact, because both steps are linear."""
        batch, _, width = features.shape
        index, share = (_bags(t.transpose(1, 2)) for t in bilinear_taps(locations.nan_to_num(), weights, shapes))
        share = share.to(features.dtype)
        rows = F.embedding_bag(index, features.flatten(0, 1), per_sample_weights=share, mode="sum")
        # Taps outside the map read zeros, not the bias, so the bias counts by the weight that fell inside.
        bias = share.sum(1).view(self.n_heads, -1, 1) * self.value_proj.bias.view(self.n_heads, 1, -1)
        slices = self.value_proj.weight.view(self.n_heads, -1, width).transpose(1, 2)
        values = torch.baddbmm(bias, rows.view(self.n_heads, -1, width), slices)
        return values.transpose(0, 1).reshape(batch, -1, width)
