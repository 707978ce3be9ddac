"""The detection model of every YAML that ends in our head."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor
from ultralytics.nn.tasks import RTDETRDetectionModel
from ultralytics.utils import DEFAULT_CFG, LOGGER

from ..errors import AeroError
from . import transfer
from .blocks.layers import sources
from .fusing import rewrites
from .fusing.layers import Folded, SplitConcat
from .head.geometry import COARSEST_STRIDE
from .head.outputs import Predictions
from .head.targets import Targets
from .loss import AeroLoss
from .registry import loadable


@loadable
class AeroModel(RTDETRDetectionModel):
    """Ultralytics' RT-DETR model with our loss."""

    criterion: AeroLoss | None = None
    tile = 0  # the side of the tiles that it was trained on, if any
    object_side: float | None = None  # the median √area of the objects that it was trained on, in its input's pixels
    frame_side: int | None = None  # and the longer side of the median frame, in its own pixels
    # The trainer sets these two. They apply to training steps alone.
    bf16 = False
    compile_mode: str | bool = False

    def init_criterion(self) -> AeroLoss:
        """Build the loss. `box` and `cls` scale its terms, relative to Ultralytics' defaults for them."""
        args = dict(getattr(self, "args", {}))
        box, cls = (args.get(key, DEFAULT_CFG.get(key)) / DEFAULT_CFG.get(key) for key in ("box", "cls"))
        return AeroLoss(box, cls, getattr(self, "class_weights", None))

    def loss(self, batch: dict[str, Any], preds: Any = None) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the loss of a batch and its displayed terms, running the network unless `preds` has its output."""
        self.criterion = self.criterion or self.init_criterion()
        images, targets = batch["img"], Targets.of(batch)
        if preds is None:
            trunk = _compiled(self.compile_mode) if self.compile_mode else AeroModel.head_inputs
            with torch.autocast("cpu", enabled=self.bf16):
                maps = trunk(self, images)
                if maps[-1].shape[2] != math.ceil(images.shape[2] / COARSEST_STRIDE):  # it would learn nothing
                    raise AeroError(
                        f"{self.yaml.get('yaml_file', 'model')}: the last input of AeroDecoder must have stride "
                        f"{COARSEST_STRIDE}, and has {images.shape[2] // maps[-1].shape[2]}"
                    )
                preds = self.model[-1](maps, targets)
        with torch.autocast("cpu" if images.is_meta else images.device.type, enabled=False):
            return self.criterion(preds if self.training else Predictions(*preds[1]), targets)

    def head_inputs(self, x: Tensor) -> list[Tensor]:
        """Run all but the head. This is the part that compiles: the head's shapes change with every batch's labels."""
        outputs = self.row_outputs(x)
        return [outputs[j] for j in sources(self.model[-1])]

    def row_outputs(self, x: Tensor) -> dict[int, Any]:
        """Return what leaves every row before the head, and the image as row -1."""
        outputs = {-1: x}
        for row in list(self.model)[:-1]:
            inputs = [outputs[j] for j in sources(row)]
            outputs[row.i] = row(inputs if isinstance(row.f, list) else inputs[0])
        return outputs

    @torch.no_grad()
    def probe(self) -> dict[int, Tensor]:
        """Return every row's map for a small blank image, which shows the widths as they are after any pruning."""
        training, image = self.training, next(self.parameters()).new_zeros(1, self.yaml.get("channels", 3), 64, 64)
        outputs = AeroModel.row_outputs(self.eval(), image)  # pruning calls this for Ultralytics' head too
        self.train(training)
        return {i: output for i, output in outputs.items() if isinstance(output, Tensor)}

    def predict(self, x: Tensor, *args: Any, embed: list[int] | None = None, **kwargs: Any) -> Any:
        """Run the network, as Ultralytics does."""
        if gone := [i for i in embed or () if isinstance(self.model[i], Folded | SplitConcat)]:
            raise AeroError(f"embed={gone[0]}: fusing has merged this row with others. Choose a later one")
        return super().predict(x, *args, embed=embed, **kwargs)

    def fuse(self, *args: Any, **kwargs: Any) -> "AeroModel":
        """Make the model faster for inference, with the same output."""
        super().fuse(*args, **kwargs)
        rewrites.apply(self)
        return self

    def load(self, weights: Any, verbose: bool = True) -> None:
        """Take every tensor that has a counterpart in another model, wherever its layer stands there."""
        source = (weights.get("ema") or weights["model"]) if isinstance(weights, dict) else weights
        aligned = transfer.align(source, self)
        super().load(aligned, verbose=False)
        taken, total = transfer.complete(aligned, self), sum(p.numel() for p in self.parameters())
        if verbose:
            LOGGER.info(f"Transferred {taken:,} of {total:,} parameters ({taken / total:.1%}) from pretrained weights")
            if source.is_fused():
                LOGGER.warning("These weights are fused for inference, and have no batch norms to transfer.")


@cache
def _compiled(mode: str) -> Callable[[AeroModel, Tensor], list[Tensor]]:
    return torch.compile(AeroModel.head_inputs, mode=mode)
