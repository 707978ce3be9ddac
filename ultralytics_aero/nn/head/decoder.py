"""RT-DETR's decoder, changed so that tiny objects are found and nothing depends on the size of the frame."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from ultralytics.models.utils.ops import get_cdn_group
from ultralytics.nn.modules import RTDETRDecoder

from ..blocks.layers import attend
from ..fusing.layers import Attention
from ..registry import register_block
from . import geometry
from .deformable import DeformableAttention
from .targets import Targets

CLASS_PRIOR = 0.01
FRAME_CELLS = 8400  # cells of a 640×640 input, for which `queries` is stated


class Dense(NamedTuple):
    """The proposal layers' view of the cells, for the loss that teaches several of them per object."""

    logits: Tensor  # (B, N, classes)
    cells: Tensor  # (labels, K): those around each label
    boxes: Tensor  # (labels, K, 4)


class Predictions(NamedTuple):
    """What the loss reads. Boxes are in pixels; the first `D` queries of the decoder's layers are denoising queries."""

    boxes: Tensor  # (layers, B, D + Q, 4)
    logits: Tensor  # (layers, B, D + Q, classes)
    proposal_boxes: Tensor  # (B, Q, 4)
    proposal_logits: Tensor  # (B, Q, classes)
    denoising: dict[str, Any] | None  # the host's record of which label each denoising query came from
    anchors: Tensor  # (N, 4)
    dense: Dense | None  # only in training

    @classmethod
    def join(cls, raw: Sequence[tuple[Any, ...]]) -> "Predictions":
        """Put together what inference gave for the parts of a batch."""
        parts = [cls(*part) for part in raw]
        axes = {"boxes": 1, "logits": 1, "proposal_boxes": 0, "proposal_logits": 0}
        joined: Any = {name: torch.cat([getattr(part, name) for part in parts], axis) for name, axis in axes.items()}
        return parts[0]._replace(**joined)


@register_block
class AeroDecoder(RTDETRDecoder):
    """The host's decoder, with its arguments and its output: (B, Q, 6) normalised `cx, cy, w, h, score, class`.

    The host describes a query by its box as a fraction of the frame, which ties weights to one frame size. Here a
    query knows its size in pixels, its score and how far a better-scored query covers it, and self-attention fades
    with distance. So weights trained on crops work on whole frames.
    """

    def __init__(
        self,
        c1: list[int],
        nc: int = 80,
        width: int = 256,
        queries: int = 300,
        points: int = 4,
        heads: int = 8,
        layers: int = 3,
        ffn: int = 1024,
    ) -> None:
        super().__init__(nc, c1, width, queries, points, heads, layers, ffn)
        for layer in self.decoder.layers:
            layer.cross_attn = DeformableAttention(width, len(c1), heads, points)
        for scores in (self.enc_score_head, *self.dec_score_head):
            nn.init.constant_(scores.bias, math.log(CLASS_PRIOR / (1 - CLASS_PRIOR)))

    def forward(self, x: list[Tensor], batch: Targets | None = None) -> Any:
        """Return `Predictions` in training, detections when exported, and otherwise both."""
        features, shapes = self._get_encoder_input(x)
        anchors = geometry.grid_anchors(shapes, features.device)
        size = geometry.frame_size(anchors)
        memory = self.enc_output(features)
        cell_logits = self.enc_score_head(memory).float()

        chosen = cell_logits.amax(-1).topk(self._query_count(cell_logits, batch), 1).indices
        embed, proposal_logits = _take(memory, chosen), _take(cell_logits, chosen)
        proposal_boxes = geometry.refine(anchors[chosen], self.enc_bbox_head(embed))
        boxes, logits, blocked, denoising, dense = proposal_boxes, proposal_logits, None, None, None
        if self.training:
            embed, boxes = embed.detach(), boxes.detach()
            if batch is not None:
                cells = geometry.cells_around(batch.boxes, shapes)
                near = geometry.refine(anchors[cells], self.enc_bbox_head(memory[batch.images[:, None], cells]))
                dense = Dense(cell_logits, cells, near)
                embed, boxes, blocked, denoising = self._add_denoising(embed, boxes, size, batch)

        count, stages, undetached = chosen.shape[1], [], boxes
        for layer, box_head, score_head in zip(
            self.decoder.layers, self.dec_bbox_head, self.dec_score_head, strict=True
        ):
            embed = embed + self._describe(boxes, logits[:, -count:]).to(embed.dtype)
            embed = layer.norm1(embed + self._self_attend(layer.self_attn, embed, boxes, blocked))
            embed = layer.forward_ffn(layer.norm2(embed + layer.cross_attn(embed, boxes / size, features, shapes)))
            deltas, logits = box_head(embed), score_head(embed).float()
            refined = geometry.refine(boxes, deltas)
            # As in the host, a layer's box loss also reaches the layer before it.
            stages.append((geometry.refine(undetached, deltas) if self.training else refined, logits))
            undetached, boxes = refined, refined.detach()

        layer_boxes, layer_logits = (torch.stack(stage) for stage in zip(*stages, strict=True))
        raw = Predictions(layer_boxes, layer_logits, proposal_boxes, proposal_logits, denoising, anchors, dense)
        if self.training:
            return raw
        detections = self.postprocess(boxes / size, logits.sigmoid())
        return detections if self.export else (detections, tuple(raw))  # the host's heatmaps need a plain tuple

    def postprocess(self, boxes: Tensor, scores: Tensor) -> Tensor:
        """Return one clipped box per query, under its best class, by falling score."""
        best, classes = scores.max(-1, keepdim=True)
        rows = torch.cat([geometry.clip(boxes), best, classes.float()], -1)
        order = best[..., 0].topk(best.shape[1], 1).indices
        return _take(rows, order[:, : self.max_det] if self.export else order)

    def _query_count(self, cell_logits: Tensor, batch: Targets | None) -> Any:
        cells = cell_logits.shape[1]
        if self.dynamic:  # an export for any input size, where `cells` is only known when the graph runs
            return torch._shape_as_tensor(cell_logits)[1].clamp(max=self.num_queries)
        if self.training and batch is not None:  # a crop gets its share of the queries, unless it is crowded
            share = max(math.ceil(self.num_queries * cells / FRAME_CELLS), 2 * max(batch.counts))
            return min(share, self.num_queries, cells)
        return min(self.num_queries, cells)

    def _add_denoising(
        self, embed: Tensor, boxes: Tensor, size: Tensor, targets: Targets
    ) -> tuple[Tensor, Tensor, Tensor | None, dict[str, Any] | None]:
        """Put the host's noised copies of the labels in front of the queries, one pair for every three of those."""
        count = embed.shape[1]
        pairs = min(self.num_denoising, math.ceil(count / 3))
        # The host's function reads its results back. On the CPU, with class numbers for embeddings, that costs nothing.
        numbers = torch.arange(self.nc, dtype=torch.float32)[:, None]
        *noised, record = get_cdn_group(
            targets.on_cpu, self.nc, count, numbers, pairs, self.label_noise_ratio, self.box_noise_scale, True
        )
        if record is None:  # no labels; DDP still needs a gradient for every parameter
            return embed + 0 * self.denoising_class_embed.weight.sum(), boxes, None, None
        classes, logit_boxes, blocked = (t.to(embed.device, non_blocking=True) for t in noised)
        embed = torch.cat([self.denoising_class_embed(classes[..., 0].long()), embed], 1)
        return embed, torch.cat([(logit_boxes.sigmoid() * size).clamp(min=1), boxes], 1), blocked, record

    def _describe(self, boxes: Tensor, logits: Tensor) -> Tensor:
        """Embed each query's size and standing. Denoising queries, which `logits` leaves out, have no standing."""
        best = logits.detach().amax(-1)
        covered = geometry.overshadowed(boxes[:, -best.shape[1] :], best)
        standing = torch.stack([best.sigmoid(), covered], -1) * 4
        if self.training:
            standing = F.pad(standing, (0, 0, boxes.shape[1] - best.shape[1], 0))
        facts = torch.cat([(boxes[..., 2:] / 16 + 1e-3).log(), standing], -1)
        return self.query_pos_head(facts.to(self.enc_score_head.weight.dtype))

    def _self_attend(
        self, attention: nn.MultiheadAttention | Attention, x: Tensor, boxes: Tensor, blocked: Tensor | None
    ) -> Tensor:
        """Let queries see each other, each head with its own reach."""
        distances = geometry.log_distances(boxes)
        if blocked is not None:
            distances = distances.masked_fill(blocked, math.inf)
        slopes = torch.linspace(-0.5, -2.5, self.nhead, device=x.device)[:, None, None]
        if isinstance(attention, Attention):
            # With the heads as its second axis, OpenVINO would pad this product to 16 of them and copy it twice.
            bias = distances.flatten(1)[:, None, None].to(x.dtype) * slopes[:, 0].to(x.dtype)
            return attention(x, x, x, bias.reshape(x.shape[0], -1, x.shape[1], x.shape[1]))
        query, key, value = F.linear(x, attention.in_proj_weight, attention.in_proj_bias).chunk(3, -1)
        return attention.out_proj(attend(query, key, value, self.nhead, (distances[:, None] * slopes).to(query.dtype)))


def _take(rows: Tensor, index: Tensor) -> Tensor:
    """Pick (B, K) rows out of (B, N, C)."""
    return rows.gather(1, index[..., None].expand(-1, -1, rows.shape[-1]))
