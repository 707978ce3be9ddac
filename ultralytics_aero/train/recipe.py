"""The hyperparameters that our models train with when the user gives none."""

import math
from typing import Any

from ultralytics.utils import DEFAULT_CFG
from ultralytics.utils.torch_utils import select_device

from ..runtime import threads

DEFAULTS = {
    "lrf": 0.02,
    "warmup_epochs": 0.1,
    "warmup_bias_lr": 0.0,
    "warmup_momentum": 0.9,
    "mosaic": 0.0,
    "scale": 0.2,
    "translate": 0.05,
    "hsv_s": 0.4,
    "hsv_v": 0.2,
    "queries": None,
    "tile": None,
}
# Ultralytics' rate of 0.01 suits only its SGD variants.
ADAPTIVE = {"lr0": 5e-4, "momentum": 0.9}
BY_OPTIMIZER = {"auto": {"lr0": 3e-3, "momentum": 0.95, "weight_decay": 0.05}, "sgd": {}, "musgd": {}}
DECAY_SHARE = 0.5
CROWDED = 9  # objects in a window: between the 5 of HIT-UAV and the 13 of VisDrone, on which each way won
CPU_WINDOW, DEVICE_WINDOW = 192, 384  # a CPU learns most from small steps, on which an accelerator would idle
NORM_MOMENTUM = 0.1  # at Ultralytics' 0.03, a run of a hundred steps is validated with statistics from before it began


def defaults(given: dict[str, Any]) -> dict[str, Any]:
    """Return the recipe that goes under the user's arguments, for their optimizer, device and batch."""
    with threads.using():  # choosing a CPU changes the number of threads
        on_cpu = select_device(given.get("device") or "", verbose=False).type == "cpu"
    # An accelerator that is given `imgsz` trains on whole frames, as the papers do. `multi_scale` would stretch a crop.
    crop = {"crop": 0 if given.get("multi_scale") or ("imgsz" in given and not on_cpu) else None}
    batch = given.get("batch", DEFAULT_CFG.batch)
    every_batch = {"nbs": int(batch) if isinstance(batch, int | float) and batch >= 1 else DEFAULT_CFG.batch}
    mosaic = {} if given.get("mosaic") else {"close_mosaic": 0}
    rates = BY_OPTIMIZER.get(str(given.get("optimizer", "auto")).lower(), ADAPTIVE)
    return DEFAULTS | crop | every_batch | mosaic | rates


def rate(progress: float, final: float, cosine: bool) -> float:
    """Return the learning rate as a share of `lr0`: flat, then falling to `final` as `progress` reaches 1."""
    height = (1 + math.cos(math.pi * progress)) / 2 if cosine else min(1, (1 - progress) / DECAY_SHARE)
    return final + (1 - final) * height


def decoded_share(step: int, progress: float, crowding: float) -> float:
    """Return the share of a CPU's batch that trains the decoder too, at a step of an epoch.

    Where a window around an object holds many more (`crowding`), the decoder takes over half of a step. It then gets a
    few windows, and mostly waits until the proposals are good. Elsewhere it earns its time from the start.
    """
    if crowding < CROWDED:
        return 1.0
    return 0.25 if step % 4 == 0 or progress > 0.6 else 0.0


def average_decay(updates: int) -> float:
    """Return the decay at which averaged weights span about the last 3% of the steps so far."""
    return min(1 - 1 / (1 + updates * 0.03), 0.9999)
