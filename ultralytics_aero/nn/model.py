"""The detection model of every YAML that ends in our head."""

from typing import Any

import torch
from torch import Tensor
from ultralytics.nn.tasks import RTDETRDetectionModel
from ultralytics.utils import DEFAULT_CFG

from .loss import AeroLoss
from .registry import loadable


@loadable
class AeroModel(RTDETRDetectionModel):
    """The host's RT-DETR model with our loss."""

    criterion: AeroLoss | None = None

    def init_criterion(self) -> AeroLoss:
        """Build the loss. `box` and `cls` scale its terms, relative to the host's defaults for them."""
        args = dict(getattr(self, "args", {}))
        box, cls = (args.get(key, DEFAULT_CFG.get(key)) / DEFAULT_CFG.get(key) for key in ("box", "cls"))
        return AeroLoss(self.model[-1].nc, box, cls, getattr(self, "class_weights", None))

    def loss(self, batch: dict[str, Any], preds: Any = None) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the loss of a batch and its displayed terms, running the network unless `preds` has its output."""
        self.criterion = self.criterion or self.init_criterion()
        images = batch["img"]
        index = batch["batch_idx"].view(-1).long()
        labels = {
            "cls": batch["cls"].view(-1).to(images.device, torch.long),
            "bboxes": batch["bboxes"].to(images.device, torch.float32),
            "batch_idx": index.to(images.device),
            "gt_groups": index.bincount(minlength=len(images)).tolist(),
        }
        if preds is None:
            with torch.autocast("cpu", enabled=getattr(self, "bf16", False)):
                preds = self.predict(images, batch=labels)
        with torch.autocast(images.device.type, enabled=False):
            return self.criterion(preds if self.training else preds[1], labels)
