"""RT-DETR's decoder, changed so that tiny objects are found and nothing depends on the size of the frame."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from ultralytics.nn.modules import RTDETRDecoder

from ..blocks.layers import attend, steps, to_tokens
from ..fusing.layers import Attention
from ..registry import register_block
from . import geometry
from .crowds import CROWD, Everyone, Neighbourhoods
from .deformable import DeformableAttention
from .denoising import Denoising
from .outputs import Dense, Predictions, stack
from .targets import Targets, send

CLASS_PRIOR = 0.01
QUERY_STEP = 32  # counts are rounded up to this, because oneDNN builds and keeps kernels for every new one
FRAME_CELLS = 8400  # cells of a 640×640 input, for which `queries` is stated


class Cells(NamedTuple):
    """All positions of all levels, as one list."""

    features: Tensor  # (B, N, C)
    memory: Tensor  # (B, N, C): what a query starts from
    logits: Tensor  # (B, N, classes)
    anchors: Tensor  # (N, 4)
    shapes: list[list[int]]

    def of(self, images: Any) -> "Cells":
        """Return the cells of some images."""
        return Cells(self.features[images], self.memory[images], self.logits[images], self.anchors, self.shapes)


@register_block
class AeroDecoder(RTDETRDecoder):
    """Ultralytics' decoder, with its arguments and its output: (B, Q, 6) normalised `cx, cy, w, h, score, class`.

    Ultralytics describes a query by its box as a fraction of the frame, which ties weights to one frame size. Here a
    query knows its size in pixels, its score and how far a better-scored query covers it, and self-attention fades
    with distance. So weights trained on crops work on whole frames.
    """

    floor: float | None = None  # if set, an image gets a query for each proposal above this score
    fewest = 16  # and at least this many
    decoded_share = 1.0  # of a training batch. The other images teach only the proposals, at a fraction of the cost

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
        """Return what the loss reads in training. Otherwise return detections, with `scores` or all raw output."""
        maps = [project(level) for project, level in zip(self.input_proj, x, strict=True)]
        for level in maps if self.training else ():
            if level.requires_grad:  # a batch norm takes ten times as long over a slice of the cells' gradient
                level.register_hook(lambda grad: grad.contiguous(memory_format=torch.channels_last))
        features, shapes = torch.cat([to_tokens(m) for m in maps], 1), [list(m.shape[2:]) for m in maps]
        memory = self.enc_output(features)
        logits = self.enc_score_head(memory).float()
        cells = Cells(features, memory, logits, geometry.grid_anchors(shapes, logits), shapes)
        if self.training and batch is not None:
            return self._teach(cells, batch)

        if self.dynamic:  # an export for any input size, where the number of cells is only known when the graph runs
            parts = [self._decode(cells, torch._shape_as_tensor(logits)[1].clamp(max=self.num_queries))]
        elif self.floor is None or self.export:
            parts = [self._decode(cells, min(self.num_queries, logits.shape[1]))]
        else:
            likely = (logits.amax(-1).sigmoid() > self.floor).sum(1)
            counts = [min(max(n + -n % QUERY_STEP, self.fewest), logits.shape[1]) for n in likely.tolist()]
            parts = [self._decode(cells.of(slice(i, i + 1)), n, crowded=n > CROWD) for i, n in enumerate(counts)]
        if self.training:
            return parts[0]
        size = geometry.frame_size(cells.anchors)
        found, scores = zip(
            *(self._rank(part.boxes[-1] / size, part.logits[-1].sigmoid()) for part in parts), strict=True
        )
        if self.export:
            return found[0][:, : self.max_det], scores[0][:, : self.max_det]
        raw = Predictions.join([part._replace(scores=own) for part, own in zip(parts, scores, strict=True)])
        return stack(found), tuple(raw)  # Ultralytics' heatmaps need a plain tuple

    def _teach(self, cells: Cells, targets: Targets) -> Predictions | Dense:
        """Run the proposal layers around every label, and the decoder on a share of the images."""
        near, total = geometry.cells_around(targets.boxes, cells.shapes), len(cells.anchors)
        memory = cells.memory.flatten(0, 1).index_select(0, (targets.images[:, None] * total + near).flatten())
        boxes = geometry.refine(cells.anchors[near], self.enc_bbox_head(memory).view(*near.shape, 4))
        dense = Dense(cells.logits, cells.anchors, near, boxes)

        if not self.decoded_share:
            return dense
        if self.decoded_share < 1:
            images = targets.alike(math.ceil(self.decoded_share * len(targets.counts)))
            cells, targets = cells.of(send(images, near.device)), targets.take(images)
        # A crop gets its share of the queries, unless it is crowded.
        count = max(math.ceil(self.num_queries * total / FRAME_CELLS), 2 * int(targets.counts.max()))
        count, denoising = min(count, self.num_queries, total), None
        if len(targets.classes):
            denoising = Denoising.of(targets, min(self.num_denoising, math.ceil(count / 3)), count, self.nc)
        return self._decode(cells, count, denoising)._replace(decoded=targets, denoising=denoising, dense=dense)

    def _decode(
        self, cells: Cells, count: Any, denoising: Denoising | None = None, crowded: bool = False
    ) -> Predictions:
        """Refine each image's `count` best cells."""
        chosen = cells.logits.amax(-1).topk(count, 1).indices
        embed, proposal_logits = _take(cells.memory, chosen), _take(cells.logits, chosen)
        proposal_boxes = geometry.refine(cells.anchors[chosen], self.enc_bbox_head(embed))
        boxes, logits = proposal_boxes, proposal_logits
        if self.training:
            embed, boxes = embed.detach(), boxes.detach()
        if denoising:
            embed = torch.cat([self.denoising_class_embed(denoising.classes), embed], 1)
            boxes = torch.cat([denoising.boxes, boxes], 1)
            logits = F.pad(logits, (0, 0, denoising.boxes.shape[1], 0))
        elif self.training:  # DDP needs a gradient for every parameter
            embed = embed + 0 * self.denoising_class_embed.weight.sum()

        size, stages, undetached = geometry.frame_size(cells.anchors), [], boxes
        groups = Neighbourhoods.of(boxes[0].detach()) if crowded else Everyone()
        for layer, box_head, score_head in zip(
            self.decoder.layers, self.dec_bbox_head, self.dec_score_head, strict=True
        ):
            best = logits.detach().amax(-1)
            if denoising:  # these have no standing: they neither cover others nor are covered
                real = torch.arange(best.shape[1], device=best.device) >= denoising.boxes.shape[1]
                best = best.where(real, -1e3)
            (own, others), (own_best, others_best) = groups.split(boxes), groups.split(best)
            distances, covered = geometry.Pairs.of(own, own_best, others, others_best)
            if denoising:
                distances, covered = distances.masked_fill(denoising.blocked, math.inf), covered * real

            embed = embed + self._describe(boxes, best, groups.join(covered)).to(embed.dtype)
            embed = layer.norm1(embed + groups.join(self._attend(layer.self_attn, *groups.split(embed), distances)))
            read = layer.cross_attn(embed, boxes / size, cells.features, cells.shapes)
            embed = layer.forward_ffn(layer.norm2(embed + read))
            deltas, logits = box_head(embed), score_head(embed).float()
            refined = geometry.refine(boxes, deltas)
            # As in RT-DETR, a layer's box loss also reaches the layer before it.
            stages.append((geometry.refine(undetached, deltas) if self.training else refined, logits))
            undetached, boxes = refined, refined.detach()

        layer_boxes, layer_logits = (torch.stack(stage) for stage in zip(*stages, strict=True))
        return Predictions(layer_boxes, layer_logits, proposal_boxes, proposal_logits)

    def _rank(self, boxes: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        """Return one clipped box per query under its best class, and all its scores, by falling best score."""
        best, classes = scores.max(-1, keepdim=True)
        order = best[..., 0].topk(best.shape[1], 1).indices
        return _take(torch.cat([geometry.clip(boxes), best, classes.float()], -1), order), _take(scores, order)

    def _describe(self, boxes: Tensor, best: Tensor, covered: Tensor) -> Tensor:
        """Embed each query's size and standing."""
        facts = torch.cat([(boxes[..., 2:] / 16 + 1e-3).log(), torch.stack([best.sigmoid(), covered], -1) * 4], -1)
        return self.query_pos_head(facts.to(self.enc_score_head.weight.dtype))

    def _attend(
        self, attention: nn.MultiheadAttention | Attention, x: Tensor, others: Tensor, distances: Tensor
    ) -> Tensor:
        """Let queries see each other, each head with its own reach."""
        slopes = -0.5 - steps(self.nhead, distances)[:, None] * (2 / max(self.nhead - 1, 1))
        if isinstance(attention, Attention):
            # With the heads as its second axis, OpenVINO would pad this product to 16 of them and copy it twice.
            bias = distances.flatten(1)[:, None, None].to(x.dtype) * slopes.to(x.dtype)
            return attention(x, others, others, bias.reshape(x.shape[0], -1, x.shape[1], others.shape[1]))
        parts = zip(
            (x, others, others), attention.in_proj_weight.chunk(3), attention.in_proj_bias.chunk(3), strict=True
        )
        query, key, value = (F.linear(*part) for part in parts)
        bias = (distances[:, None] * slopes[:, None]).to(query.dtype)
        return attention.out_proj(attend(query, key, value, self.nhead, bias))


def _take(values: Tensor, index: Tensor) -> Tensor:
    """Pick (B, K) entries out of (B, N, C)."""
    return values.gather(1, index[..., None].expand(-1, -1, values.shape[-1]))
