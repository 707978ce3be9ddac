"""Measure tiles and raw thermal files on copies of a dataset's val frames, which must all be of one size.

    python tools/large_frames.py best.pt hit-uav.yaml OUT [accuracy] [sahi] [limits] [video]

`sahi` needs `pip install sahi`, which this package does not use.
"""

import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import psutil
import torch
from ultralytics import YOLO
from ultralytics.utils import YAML

from ultralytics_aero.benchmarking.measure import latencies
from ultralytics_aero.infer import tiles
from ultralytics_aero.labels import split, yolo
from ultralytics_aero.labels.frames import Frame
from ultralytics_aero.metrics import coco
from ultralytics_aero.runtime import hardware

TILE, UHD = 640, (3840, 2160)


def sheet(frames: list[Frame], size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Lay frames side by side on grey. Returns the picture and its labels."""
    (width, height), picture, rows = frames[0].size, np.full((*size[::-1], 3), 114, np.uint8), []
    for i, frame in enumerate(frames[: (size[0] // width) * (size[1] // height)]):
        top, left = np.multiply(divmod(i, size[0] // width), (height, width))
        picture[top : top + height, left : left + width] = cv2.imread(str(frame.image))
        rows.append(frame.boxes + np.array([0, left, top, left, top]))
    return picture, np.concatenate(rows)


def write(folder: Path, items: Any, suffix: str) -> Path:
    for kind in "images", "labels":
        (folder / kind).mkdir(parents=True, exist_ok=True)
    for i, (picture, rows) in enumerate(items):
        cv2.imwrite(str(folder / f"images/{i:03}{suffix}"), picture)
        (folder / f"labels/{i:03}.txt").write_text(yolo.format_rows(rows, picture.shape[1::-1]))
    YAML.save(folder / "data.yaml", {"train": None, "val": "images", "names": labels.names})
    return folder / "data.yaml"


def sheets() -> Path:
    each = int(np.prod(np.floor_divide(UHD, labels.frames[0].size)))
    count = -(-len(labels.frames) // each)
    return write(out / "sheets", (sheet(labels.frames[i::count], UHD) for i in range(count)), ".jpg")


def raw(frame: Frame, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return a frame as a narrow band of a 16-bit range, with noise and with 20 hot and 20 dead pixels."""
    grey = cv2.imread(str(frame.image), cv2.IMREAD_GRAYSCALE)
    counts = (random.uniform(6000, 9000) + (grey + random.random(grey.shape)) * random.uniform(3, 8)).astype(np.uint16)
    counts.flat[random.integers(counts.size, size=40)] = [0, 65535] * 20
    return counts, frame.boxes


def show(name: str, score: Any) -> None:
    print(f"| {name} | " + " | ".join(f"{score[key]:.1f}" for key in ("main_AP50", "main_AP", "AP50", "AP")) + " |")


def accuracy() -> None:
    random = np.random.default_rng(0)
    deep = write(out / "raw", (raw(frame, random) for frame in labels.frames), ".png")
    runs = {"Frames one by one": (data, 0), "16-bit copies": (deep, 0), "4K sheets, shrunk": (sheets(), 0)}
    for name, (dataset, tile) in (runs | {"4K sheets, tiled": (sheets(), TILE)}).items():
        show(name, model.val(data=dataset, tile=tile, plots=False, project=out).protocols["coco"])


def sahi() -> None:
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    truth = split.load(sheets())[0]
    files, share = [frame.image for frame in truth.frames], tiles.overlap(TILE) / TILE
    peer = AutoDetectionModel.from_pretrained("ultralytics", model_path=weights, device="cpu")
    fixed = {"slice_height": TILE, "slice_width": TILE, "overlap_height_ratio": share, "overlap_width_ratio": share}

    def theirs(file: Path, conf: float = 0.25, merge: str = "NMS IOS", batch: int = 8, whole: bool = False) -> Any:
        kind, metric = merge.split()
        settings = {"postprocess_type": kind, "postprocess_match_metric": metric, "force_postprocess_type": True}
        settings |= {"confidence_threshold": conf, "batch_size": batch, "perform_standard_pred": whole, "verbose": 0}
        found = get_sliced_prediction(str(file), peer, **fixed, **settings).object_prediction_list
        return np.array([[*box.bbox.to_xywh(), box.score.value, box.category.id] for box in found])

    def ours(file: Path, conf: float = 0.25) -> Any:
        boxes = model.predict(file, tile=TILE, conf=conf, verbose=False)[0].boxes
        return np.column_stack([boxes.xyxy[:, :2], boxes.xywh[:, 2:], boxes.conf, boxes.cls]).astype(float)

    merges = ("NMS IOU", "NMS IOS", "GREEDYNMM IOS")
    for name, call in {"Ours": ours, **{f"SAHI, {m}": partial(theirs, merge=m) for m in merges}}.items():
        show(name, coco.score(truth, [call(file, conf=0.02) for file in files], "sheets", "val"))

    calls = {"Ours": ours, **{f"SAHI, batch {n}": partial(theirs, batch=n) for n in (1, 6, 14)}}
    calls["SAHI, batch 6, with the whole frame"] = partial(theirs, batch=6, whole=True)
    spent, networks = [0.0], {name: [] for name in calls}

    def clock(sign: int, *_: Any) -> None:
        spent[0] += sign * 1e3 * time.perf_counter()

    for owner in model, peer.model:
        owner.predictor.model.model.register_forward_pre_hook(partial(clock, -1))
        owner.predictor.model.model.register_forward_hook(partial(clock, 1))

    def watched(name: str, file: Path) -> None:
        spent[0] = 0
        calls[name](file)
        networks[name].append(spent[0])

    for name, times in latencies({name: partial(watched, name) for name in calls}, files, (4, 2)).items():
        inside = np.reshape(networks[name], (4, 3))[:, 1:].ravel()  # less each turn's untimed call
        print(f"| {name} | {np.median(times):.0f} | {np.median(inside):.0f} | {np.median(times - inside):.0f} |")


def peak(call: Any) -> tuple[float, float]:
    """Return a call's seconds, and how many megabytes this process held at most during it. Linux only."""
    Path("/proc/self/clear_refs").write_text("5")
    start = time.perf_counter()
    call()
    seconds = time.perf_counter() - start
    return seconds, int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def limits() -> None:
    for size in UHD, UHD, (10880, 7360):
        picture = sheet(labels.frames * 2, size)[0]
        seconds, megabytes = peak(partial(model.predict, picture, tile=TILE, verbose=False))
        pixels = picture[..., 0].size / 1e6
        beyond = megabytes - picture.nbytes / 2**20
        print(f"| {pixels:.1f} | {seconds:.2f} | {1e3 * seconds / pixels:.0f} | {beyond:.0f} |")


def video() -> None:
    writer = cv2.VideoWriter(str(out / "long.mp4"), cv2.VideoWriter_fourcc(*"mp4v"), 30, labels.frames[0].size)
    pictures = [cv2.imread(str(frame.image)) for frame in labels.frames]
    for i in range(5000):
        writer.write(pictures[i // 10 % len(pictures)])
    writer.release()
    for i, _ in enumerate(model.predict(out / "long.mp4", stream=True, verbose=False), 1):
        if i in {100, 1000, 2500, 5000}:
            print(f"| {i} | {psutil.Process().memory_info().rss / 2**20:.0f} |")


if __name__ == "__main__":
    weights, data, folder, *parts = sys.argv[1:]
    model, labels, out = YOLO(weights), split.load(data)[0], Path(folder).resolve()
    out.mkdir(exist_ok=True)
    torch.set_num_threads(hardware.cpu_threads())
    for part in parts:
        {"accuracy": accuracy, "sahi": sahi, "limits": limits, "video": video}[part]()
