"""Compare an exported file's detections with PyTorch's."""

from typing import Any

import torch
from torch import Tensor
from ultralytics.nn.autobackend import AutoBackend
from ultralytics.utils import LOGGER
from ultralytics.utils.metrics import box_iou
from ultralytics.utils.ops import xywh2xyxy

from ..errors import AeroError

FORMATS = {"onnx", "openvino", "torchscript"}
CONFIDENT = 0.25
# The least IoU, and the largest difference in score, of a detection and its counterpart.
EXACT, ROUNDED = (0.98, 0.01), (0.7, 0.2)
STRAYS = 0.1  # the share that may have none: rounding can change which of two close queries wins


@torch.no_grad()
def compare(file: str, model: Any, images: list[Tensor], args: Any) -> None:
    """Raise `AeroError` unless the file, run as `predict` runs it, finds what the unfused fp32 model finds."""
    exported = AutoBackend(file, next(model.parameters()).device, fp16=args.quantize == 16, verbose=False)
    # OpenVINO computes in the processor's fastest float, whatever is stored.
    overlap, slack = ROUNDED if args.format == "openvino" or args.quantize in {8, 16} else EXACT
    agreeing, drift = [], []
    for image in images:
        x = image[None].to(next(model.parameters()).device) / 255
        found, expected = exported(x)[0].float().cpu(), model(x)[0][0, : args.max_det].cpu()
        if found.shape != expected.shape or not found.isfinite().all():
            raise AeroError(f"{file}: its output is not finite, or has another shape than PyTorch's. Do not deploy it")
        agreeing += [_has_counterpart(*pair, overlap, slack) for pair in ((expected, found), (found, expected))]
        drift.append((found[:, 4] - expected[:, 4]).abs().mean())  # both are sorted by score
    agree, moved = torch.cat(agreeing), float(torch.stack(drift).mean())
    summary = f"{int(agree.sum())} of {len(agree)} confident boxes have a counterpart; scores differ by {moved:.1e}"
    if (~agree).sum() > max(2, STRAYS * len(agree)) or moved > slack / 4:
        raise AeroError(f"{file}: its detections differ from PyTorch's ({summary}). Do not deploy it")
    LOGGER.info(f"Checked against PyTorch on {len(images)} images: {summary}")


def _has_counterpart(rows: Tensor, others: Tensor, overlap: float, slack: float) -> Tensor:
    rows = rows[rows[:, 4] > CONFIDENT]
    near = box_iou(xywh2xyxy(rows[:, :4]), xywh2xyxy(others[:, :4]), eps=1e-12) > overlap
    return (near & (rows[:, 5:] == others[:, 5]) & ((rows[:, 4:5] - others[:, 4]).abs() < slack)).any(1)
