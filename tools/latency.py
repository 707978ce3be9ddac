"""Time `predict` of untrained YAMLs against the stock baseline, interleaved, in fp32 on all cores.

python tools/latency.py IMAGE_FOLDER la-detr.yaml aerortd.yaml aero-n.yaml
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch
from ultralytics import RTDETR

from ultralytics_aero import hardware
from ultralytics_aero.compare.measure import latencies

if __name__ == "__main__":
    folder, *names = sys.argv[1:]
    images = sorted(Path(folder).glob("*.jpg"))
    calls = {}
    for name in ("rtdetr-r18.yaml", *names):
        model = RTDETR(name)
        for module in model.modules():  # with untouched statistics all queries of a model would look at one spot
            module.momentum = 1.0
        model.model.train()(torch.rand(2, 3, 320, 320))
        calls[name] = partial(model.predict, device="cpu", verbose=False)
        calls[name](images[0])
    with hardware.threads(hardware.cpu_threads()):
        medians = {name: np.median(times) for name, times in latencies(calls, images).items()}
    for name, median in medians.items():
        print(f"{name:20}{median:8.1f} ms{medians['rtdetr-r18.yaml'] / median:8.2f}×")
