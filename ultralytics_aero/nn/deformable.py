"""The host's deformable attention, with fp32 positions and a faster route for inference on a CPU."""

import torch
from torch import Tensor
from torch.nn import functional as F
from ultralytics.nn.modules.transformer import MSDeformAttn
from ultralytics.nn.modules.utils import multi_scale_deformable_attn_pytorch

from .layers import plain_cpu_inference
from .registry import loadable

GATHER_COST = 4  # a gathered multiply-add takes about as long as this many in a matrix product


def bilinear_taps(locations: Tensor, weights: Tensor, shapes: list[list[int]]) -> tuple[Tensor, Tensor]:
    """Turn weighted sampling points into weighted rows of the flattened feature maps.

    Args:
        locations: (B, Q, heads, levels · points, 2), as fractions of the image's width and height.
        weights: (B, Q, heads, levels · points).
        shapes: each level's height and width.

    Returns:
        Row numbers within the image, and their weights: both (B, Q, heads, 4 · levels · points). A tap outside its
        map has no weight.
    """
    sizes = torch.tensor(shapes).repeat_interleave(locations.shape[3] // len(shapes), 0)
    cells = torch.tensor([h * w for h, w in shapes])
    starts = (cells.cumsum(0) - cells).repeat_interleave(len(sizes) // len(shapes))

    def axis(fraction: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
        position = (fraction * length - 0.5).nan_to_num_()[..., None, :]
        neighbours = position.floor() + torch.tensor([[0.0], [1.0]])
        inside = neighbours.clamp(min=0).minimum(length - 1)
        return inside.long(), (1 - (position - inside).abs()).clamp_(min=0) * (inside == neighbours)

    (columns, along), (rows, down) = axis(locations[..., 0], sizes[:, 1]), axis(locations[..., 1], sizes[:, 0])
    index = (rows * sizes[:, 1] + starts)[..., None, :] + columns[..., None, :, :]
    share = (down * weights[..., None, :])[..., None, :] * along[..., None, :, :]
    return index.flatten(3), share.flatten(3)


@loadable
class DeformableAttention(MSDeformAttn):
    """Read a few points around each query's box from every level. Has the host's parameters and result."""

    def forward(self, query: Tensor, boxes: Tensor, features: Tensor, shapes: list[list[int]]) -> Tensor:
        """Attend from (B, Q, C) queries with (B, Q, 4) normalised fp32 boxes to (B, N, C) features."""
        batch, count = query.shape[:2]
        offsets = self.sampling_offsets(query).float().view(batch, count, self.n_heads, -1, 2)
        weights = self.attention_weights(query).float().view(batch, count, self.n_heads, -1).softmax(-1)
        centres, sides = boxes[:, :, None, None].chunk(2, -1)
        locations = centres + offsets * (sides * (0.5 / self.n_points))
        read = self.sample_then_project if self._sampling_first_pays(weights, features) else self.project_then_sample
        return self.output_proj(read(features, shapes, locations, weights).to(query.dtype))

    def _sampling_first_pays(self, weights: Tensor, features: Tensor) -> bool:
        return plain_cpu_inference(features) and GATHER_COST * 4 * weights[0].numel() < features[0].numel()

    def project_then_sample(
        self, features: Tensor, shapes: list[list[int]], locations: Tensor, weights: Tensor
    ) -> Tensor:
        """The host's order, which trains and exports."""
        values = self.value_proj(features).float().view(features.shape[0], features.shape[1], self.n_heads, -1)
        return multi_scale_deformable_attn_pytorch(values, shapes, locations, weights)

    def sample_then_project(
        self, features: Tensor, shapes: list[list[int]], locations: Tensor, weights: Tensor
    ) -> Tensor:
        """The same result without projecting positions that no query reads. Exact, because both steps are linear."""
        batch, cells, width = features.shape
        index, share = (t.permute(2, 0, 1, 3) for t in bilinear_taps(locations, weights, shapes))
        index = (index + cells * torch.arange(batch)[:, None, None]).flatten(0, 2)
        share = share.flatten(0, 2).to(features.dtype)
        rows = F.embedding_bag(index, features.flatten(0, 1), per_sample_weights=share, mode="sum")
        # Taps outside the map read zeros, not the bias, so the bias counts by the weight that fell inside.
        bias = share.sum(1).view(self.n_heads, -1, 1) * self.value_proj.bias.view(self.n_heads, 1, -1)
        slices = self.value_proj.weight.view(self.n_heads, -1, width).transpose(1, 2)
        values = torch.baddbmm(bias, rows.view(self.n_heads, -1, width), slices)
        return values.transpose(0, 1).reshape(batch, -1, width)
