"""Warm figures on cool ground, which the shipped thermal weights take for people. They prove plumbing, not accuracy."""

import cv2
import numpy as np
import torch
from support import put
from ultralytics import YOLO
from ultralytics.utils.metrics import box_iou

from ultralytics_aero import shipped
from ultralytics_aero.images.scenes import warm_figures

SHAPE = 192, 256  # of the frames that `small_weights` were trained on, as far as they say
SPOTS = [(30, 40), (85, 150), (130, 70), (180, 120), (225, 35)]
NAMES = "[Person, Car, Bicycle, OtherVehicle, DontCare]"


def small_weights(file, **facts):
    """Save the shipped weights with a small `imgsz`, so that a large frame is still quick."""
    checkpoint = YOLO(shipped.find("aero-n-hituav.pt")).ckpt
    checkpoint["train_args"]["imgsz"] = max(SHAPE)
    vars(checkpoint["model"]).update({"frame_side": None} | facts)
    torch.save(checkpoint, file)
    return file


def frame(shape=SHAPE, spots=SPOTS, zoom=1):
    """Return a picture with a figure at each `x, y`, enlarged by `zoom`, and their xyxy boxes."""
    picture, xyxy = warm_figures(shape, spots)
    return cv2.resize(picture, None, fx=zoom, fy=zoom), xyxy * zoom


def sheet(down=4, across=5):
    spots = [(x + i * SHAPE[1], y + j * SHAPE[0]) for i in range(across) for j in range(down) for x, y in SPOTS]
    return frame((down * SHAPE[0], across * SHAPE[1]), spots)


def crowd():
    return frame((512, 640), [(14 + 26 * i, 20 + 28 * j) for i in range(24) for j in range(18)])


def hits(result, truth):
    """Return how many of the true boxes a result has."""
    overlap = box_iou(torch.tensor(truth).float(), result.boxes.xyxy)
    return int((overlap > 0.5).any(1).sum())


def save(file, picture):
    return put(file, cv2.imencode(file.suffix, picture)[1].tobytes())


def dataset(folder, frames):
    """Write `{name: (picture, boxes)}` as a val split, and return its YAML."""
    for name, (picture, xyxy) in frames.items():
        save(folder / f"images/{name}.png", picture)
        share = xyxy / np.tile(picture.shape[1::-1], 2)
        cxcywh = np.hstack([(share[:, :2] + share[:, 2:]) / 2, share[:, 2:] - share[:, :2]])
        put(folder / f"labels/{name}.txt", "".join("0 {} {} {} {}\n".format(*box) for box in cxcywh))
    return put(folder / "data.yaml", f"train: images\nval: images\nnames: {NAMES}\n")


def video(file, pictures):
    file.parent.mkdir(parents=True, exist_ok=True)
    codec = cv2.VideoWriter_fourcc(*("MJPG" if file.suffix == ".avi" else "mp4v"))
    writer = cv2.VideoWriter(str(file), codec, 30, pictures[0].shape[1::-1])
    for picture in pictures:
        writer.write(picture)
    writer.release()
    return file
