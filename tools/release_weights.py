"""Make a finished checkpoint fit to ship: its model, scores and settings, with nothing of the machine that made it.

python tools/release_weights.py best.pt aero-n.yaml hit-uav.yaml ultralytics_aero/weights/aero-n-hituav.pt
"""

import sys
from pathlib import Path

import torch
from ultralytics.nn.tasks import torch_safe_load

KEPT = "date", "version", "license", "docs", "epoch", "train_metrics"
LOCAL = "project", "name", "save_dir", "pretrained", "resume", "cfg", "device", "workers", "cache", "compile"


def release(source: str | Path, config: str, data: str, out: str | Path) -> None:
    checkpoint, _ = torch_safe_load(source)
    model, names = checkpoint["model"], {"model": config, "data": data}
    model.args = {key: value for key, value in checkpoint["train_args"].items() if key not in LOCAL} | names
    model.yaml["yaml_file"] = config
    for name in "pt_path", "bf16", "compile_mode":
        vars(model).pop(name, None)
    torch.save({key: checkpoint[key] for key in KEPT} | {"model": model, "train_args": model.args}, out)


if __name__ == "__main__":
    release(*sys.argv[1:])
