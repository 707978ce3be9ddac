"""Compare an exported file's detections with PyTorch's."""

from typing import Any

import torch
from torch import Tensor
from ultralytics.nn.autobackend import AutoBackend
from ultralytics.utils import LOGGER
from ultralytics.utils.metrics import box_iou
from ultralytics.utils.ops import xywh2xyxy

from ..errors import AeroError
from ..runtime import backends, threads

CONFIDENT = 0.25
# The least IoU, and the largest difference in score, of a detection and its counterpart.
EXACT, ROUNDED = (0.98, 0.01), (0.7, 0.2)
STRAYS = 0.1  # the share that may have none: rounding can change which of two close queries wins


@torch.no_grad()
def compare(file: str, model: Any, images: list[Tensor], args: Any, device: torch.device) -> None:
    """Raise `AeroError` unless the file, run on `device`, finds what the unfused fp32 model finds on the CPU."""
    exported = AutoBackend(file, device, fp16=args.quantize == 16, verbose=False)
    backends.limit_threads(exported, file, threads.count())
    # OpenVINO and GPUs compute in their fastest float, whatever is stored.
    exact = args.format != "openvino" and device.type == "cpu" and args.quantize not in {8, 16}
    overlap, slack = EXACT if exact else ROUNDED
    agreeing, drift = [], []
    for image in images:
        x = image[None] / 255
        found, scores = (output[0].float().cpu() for output in exported(x.to(device)))
        expected = model(x)[0][0, : args.max_det]
        shapes = expected.shape, (len(expected), model.model[-1].nc)
        if (found.shape, scores.shape) != shapes or not (found.isfinite().all() and scores.isfinite().all()):
            raise AeroError(f"{file}: its output is not finite, or has another shape than PyTorch's. Do not deploy it")
        agreeing += [_has_counterpart(*pair, overlap, slack) for pair in ((expected, found), (found, expected))]
        drift += [(best - expected[:, 4]).abs().mean() for best in (found[:, 4], scores.amax(1))]  # all are sorted
    agree, moved = torch.cat(agreeing), float(torch.stack(drift).mean())
    summary = f"{int(agree.sum())} of {len(agree)} confident boxes have a counterpart; scores differ by {moved:.1e}"
    if (~agree).sum() > max(2, STRAYS * len(agree)) or moved > slack / 4:
        raise AeroError(f"{file}: its detections differ from PyTorch's ({summary}). Do not deploy it")
    LOGGER.info(f"Checked against PyTorch on {len(images)} images: {summary}")


def _has_counterpart(found: Tensor, others: Tensor, overlap: float, slack: float) -> Tensor:
    """Both hold `cxcywh, score, class`."""
    found = found[(found[:, 4] > CONFIDENT) & (found[:, 2:4] > 0).all(1)]  # `predict` drops boxes outside the input
    near = box_iou(xywh2xyxy(found[:, :4]), xywh2xyxy(others[:, :4]), eps=1e-12) > overlap
    return (near & (found[:, 5:] == others[:, 5]) & ((found[:, 4:5] - others[:, 4]).abs() < slack)).any(1)
