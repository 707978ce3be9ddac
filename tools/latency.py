"""Time `predict` from files to `Results` against the stock baseline, taking turns on equal threads.

    python tools/latency.py hit-uav.yaml OUT la-detr.pt aerortd.pt aero-n.pt

Frames are the dataset's val images, also scaled to other sizes. INT8 exports are made in OUT once, for each size. The
baseline has untrained weights, which take as long as trained ones.
"""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from ultralytics import YOLO
from ultralytics.data.utils import check_det_dataset

from ultralytics_aero.adapter.dataset import image_files
from ultralytics_aero.benchmarking.measure import latencies
from ultralytics_aero.images import resize
from ultralytics_aero.runtime import backends, hardware

BATCH = 8
# A column's frames (width and height, if they are scaled), and what one call is given.
COLUMNS = {
    "As they are": (None, "file"),
    "1920×1080": ((1920, 1080), "file"),
    "640×640": ((640, 640), "file"),
    f"Folder, batch {BATCH}": (None, "folder"),
    "1920×1080 video": ((1920, 1080), "video"),
}


def untrained(name: str, classes: int, out: Path) -> Path:
    model, file = YOLO(name), out / f"{Path(name).stem}.pt"
    model.model = type(model.model)(name, nc=classes, verbose=False)
    for module in model.modules():  # with untouched statistics all queries of a model would look at one spot
        module.momentum = 1.0
    model.model.train()(torch.rand(2, 3, 320, 320))
    model.save(file)
    return file


def int8(weights: Path, shape: tuple[int, ...], data: str, out: Path, **extra: Any) -> Path:
    copy = out / f"{weights.stem}-{shape[0]}x{shape[1]}.pt"
    exported = out / f"{copy.stem}_int8_openvino_model"
    if not exported.is_dir():
        YOLO(shutil.copy(weights, copy)).export(format="openvino", quantize=8, imgsz=shape, data=data, **extra)
    return exported


def sources(files: list[str], size: tuple[int, int] | None, kind: str, folder: Path) -> list[Path]:
    frames = [cv2.imread(file) for file in files[:: len(files) // BATCH][:BATCH]]
    frames = [cv2.resize(frame, size) for frame in frames] if size else frames
    folder.mkdir(exist_ok=True)
    if kind == "video":
        video = cv2.VideoWriter(str(folder / "frames.mp4"), cv2.VideoWriter_fourcc(*"mp4v"), 30, size)
        for frame in frames:
            video.write(frame)
        video.release()
        return [folder / "frames.mp4"]
    for i, frame in enumerate(frames):
        cv2.imwrite(str(folder / f"{i}.jpg"), frame)
    return [folder] if kind == "folder" else sorted(folder.glob("*.jpg"))


def caller(file: Path, first: Path, **settings: Any) -> Callable[[Path], Any]:
    model = YOLO(file)

    def call(source: Path) -> None:
        threads = hardware.cpu_threads() if file.suffix == ".pt" else 1  # idle ones would slow OpenVINO's
        with hardware.threads(threads):
            list(model.predict(source, stream=True, device="cpu", verbose=False, **settings))

    call(first)
    backends.limit_threads(model.predictor.model, file, hardware.cpu_threads())
    return call


def main(data: str, out: Path, models: list[Path], columns: list[str]) -> None:
    out.mkdir(exist_ok=True)
    dataset = check_det_dataset(data)
    files, stock = image_files(dataset["val"]), untrained("rtdetr-r18.yaml", dataset["nc"], out)
    table: dict[str, list[str]] = {}
    for column in columns:
        size, kind = COLUMNS[column]
        inputs = sources(files, size, kind, out / column)
        fitted = resize.scaled_shape(size[::-1] if size else cv2.imread(files[0]).shape, (640, 640))
        rows = {"stock fp32": (stock, {}), "stock INT8": (int8(stock, (640, 640), data, out, fraction=0.1), {})}
        for model in models:
            rows |= {f"{model.stem} fp32": (model, {"quantize": 32}), f"{model.stem} default": (model, {})}
        rows[f"{models[0].stem} INT8"] = int8(models[0], tuple(map(resize.round_up, fitted)), data, out), {}
        frames, batch = 1 if kind == "file" else BATCH, BATCH if kind == "folder" else 1
        calls = {name: caller(file, inputs[0], batch=batch, **extra) for name, (file, extra) in rows.items()}
        timed = latencies(calls, inputs, (8, 4) if kind == "file" else (3, 1))
        medians = {name: np.median(times) / frames for name, times in timed.items()}
        for name, ms in medians.items():
            table.setdefault(name, []).append(f"{ms:.1f} ({medians['stock fp32'] / ms:.2f}×)")
    for row in [["Model", *columns], *([name, *cells] for name, cells in table.items())]:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), [Path(name) for name in sys.argv[3:]], list(COLUMNS))
