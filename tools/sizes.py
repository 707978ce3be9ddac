"""Time networks from a file to `Results`, in PyTorch and OpenVINO at equal precision and threads, taking turns.

    python tools/sizes.py hit-uav.yaml OUT aero-n.yaml yolo26n.yaml best.pt

A YAML gets untrained weights. OpenVINO files are exported once, for the shape of the dataset's val frames.
"""

import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
from latency import caller, untrained
from ultralytics import YOLO
from ultralytics.data.utils import check_det_dataset

from ultralytics_aero.adapter.dataset import image_files
from ultralytics_aero.benchmarking.measure import latencies
from ultralytics_aero.images import resize
from ultralytics_aero.runtime import hardware

if __name__ == "__main__":
    data, folder, *names = sys.argv[1:]
    out, dataset = Path(folder), check_det_dataset(data)
    out.mkdir(exist_ok=True)
    files = [Path(file) for file in image_files(dataset["val"])]
    shape = tuple(map(resize.round_up, resize.scaled_shape(cv2.imread(str(files[0])).shape, (640, 640))))
    pytorch, openvino = {}, {}
    for name in names:
        weights = untrained(name, dataset["nc"], out) if name.endswith(".yaml") else Path(shutil.copy(name, out))
        exported = out / f"{weights.stem}_openvino_model"
        if not exported.is_dir():
            YOLO(weights).export(format="openvino", imgsz=shape)
        pytorch[name, "PyTorch fp32"] = caller(weights, files[0], quantize=32)
        pytorch[name, "PyTorch default"] = caller(weights, files[0])
        openvino[name, "OpenVINO"] = caller(exported, files[0], imgsz=shape)
    # One runtime after the other: at these speeds, changing thread pools between turns would be much of the time.
    for calls, threads in (pytorch, hardware.cpu_threads()), (openvino, 1):
        with hardware.threads(threads):
            for (name, runtime), times in latencies(calls, files, (10, 4)).items():
                print(f"{name:24}{runtime:18}{np.median(times):7.1f} ms")
