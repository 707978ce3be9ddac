"""Generate a 4K flight over a dataset's val frames with moving objects on them, track it, and count the ids.

A second pass with one tile for the whole frame shows how many ids change without any seam.

    python tools/flight.py best.pt hit-uav.yaml OUT

Writes `flight.mp4` and a few tracked frames to OUT. The flight is synthetic: it tests ids, not accuracy.
"""

import sys
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import torch
from large_frames import TILE, UHD, sheet
from ultralytics import YOLO
from ultralytics.utils.metrics import box_iou

from ultralytics_aero.infer import tiles
from ultralytics_aero.labels import split

FRAMES, MOVING, PAN = 60, 40, np.array([6, 2])


def fly(data: str, file: Path) -> np.ndarray:
    """Write the video. Returns the (frames, objects, 4) boxes, with the moving objects last."""
    random, frames = np.random.default_rng(0), split.load(data)[0].frames
    ground, rows = sheet(frames[::7], (4480, 2560))
    boxes = rows[:, 1:].round().astype(int)
    alone = (box_iou(torch.tensor(boxes + np.array([-6, -6, 6, 6])), torch.tensor(boxes)) > 0).sum(1).numpy() == 1
    chosen = random.permutation(boxes[alone & (boxes[:, :2] > 6).all(1) & (boxes[:, 2:] < UHD).all(1)])[:MOVING]
    patches = [ground[top - 6 : bottom + 6, left - 6 : right + 6].copy() for left, top, right, bottom in chosen]
    starts, speeds = random.uniform(600, np.subtract(UHD, 400), (MOVING, 2)), random.uniform(-2.5, 2.5, (MOVING, 2))
    writer, truth = cv2.VideoWriter(str(file), cv2.VideoWriter_fourcc(*"mp4v"), 30, UHD), []
    for step in range(FRAMES):
        left, top = camera = PAN * step
        picture, corners = ground[top : top + UHD[1], left : left + UHD[0]].copy(), starts + speeds * step - camera
        corners = corners.round().astype(int)
        for patch, (x, y) in zip(patches, corners - 6, strict=True):
            spot = picture[y - 2 : y + patch.shape[0] + 2, x - 2 : x + patch.shape[1] + 2]
            centre = spot.shape[1] // 2, spot.shape[0] // 2
            spot[:] = cv2.seamlessClone(patch, spot.copy(), np.full_like(patch, 255), centre, cv2.NORMAL_CLONE)
        writer.write(picture)
        truth.append(np.vstack([boxes - np.tile(camera, 2), chosen + np.tile(corners - chosen[:, :2], 2)]))
    writer.release()
    return np.array(truth)


def track(weights: str, truth: np.ndarray, out: Path, **settings: int) -> None:
    ids, doubled = defaultdict(list), 0
    results = YOLO(weights).track(out / "flight.mp4", stream=True, verbose=False, **settings)
    for step, result in enumerate(results):
        if step % 10 == 9:
            cv2.imwrite(str(out / f"{settings['tile']}-{step:02}.jpg"), result.plot(line_width=1, conf=False))
        overlaps = box_iou(torch.tensor(truth[step]), result.boxes.xyxy)
        doubled += int(((box_iou(result.boxes.xyxy, result.boxes.xyxy) > 0.7).sum() - len(result)) // 2)
        for i in (overlaps.amax(1) > 0.5).nonzero()[:, 0].tolist():
            # As in CLEAR MOT, an object keeps its id for as long as that box is on it.
            kept = ids[i] and ids[i][-1] in result.boxes.id[overlaps[i] > 0.5]
            ids[i].append(ids[i][-1] if kept else int(result.boxes.id[overlaps[i].argmax()]))

    inside = (truth[..., :2] > 0).all((0, 2)) & (truth[..., 2:] < UHD).all((0, 2))
    ends = (truth[[0, -1], :, :2] + truth[[0, -1], :, 2:]) / 2
    cells = [
        np.digitize(ends[..., axis], tiles.spans(UHD[axis], TILE, True)[1:, 0] + tiles.overlap(TILE) / 2)
        for axis in (0, 1)
    ]
    crossing = (cells[0][0] != cells[0][1]) | (cells[1][0] != cells[1][1])
    moving = np.arange(len(inside)) >= len(inside) - MOVING
    for name, kind in {"Moving": moving, "Crossing a seam": crossing, "Within one tile": ~crossing}.items():
        tracks = [ids[i] for i in np.flatnonzero(inside & kind)]
        followed = [track for track in tracks if len(track) > FRAMES / 2]
        changed = sum(any(a != b for a, b in pairwise(track)) for track in followed)
        print(f"| {name} | {len(tracks)} | {len(followed)} | {len(followed) - changed} |")
    print(f"| Pairs of boxes above IoU 0.7, per frame | {doubled / FRAMES:.2f} |")


if __name__ == "__main__":
    weights, data, out = sys.argv[1], sys.argv[2], Path(sys.argv[3])
    out.mkdir(exist_ok=True)
    truth = fly(data, out / "flight.mp4")
    track(weights, truth, out, tile=TILE)
    track(weights, truth, out, tile=UHD[0], queries=2000)
