"""Generated aerial scenes. They show that training works, and say nothing about accuracy on real flights."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

NAMES = ("person", "car")
_FINE = 4  # scenes are drawn this much larger, and shrunk for soft edges


def write_dataset(out: Path, train: int, val: int, shape: tuple[int, int], seed: int = 0) -> Path:
    """Write scenes of one height and width as a YOLO dataset, and return its YAML."""
    random = np.random.default_rng(seed)
    for split, count in ("train", train), ("val", val):
        for kind in "images", "labels":
            (out / kind / split).mkdir(parents=True)
        for i in range(count):
            image, rows = scene(random, shape)
            (out / "images" / split / f"{i:04}.jpg").write_bytes(cv2.imencode(".jpg", image)[1].tobytes())
            np.savetxt(out / "labels" / split / f"{i:04}.txt", rows, "%.6g")
    (out / "data.yaml").write_text(f"train: images/train\nval: images/val\nnames: [{', '.join(NAMES)}]\n")
    return out / "data.yaml"


def scene(random: np.random.Generator, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Return a BGR picture of fields, roads, roofs and trees with people and cars on them, and its YOLO rows."""
    size = np.array(shape[::-1])
    ground = random.normal((70, 115, 95), 14, (5, 5, 3)).clip(0, 255).astype(np.uint8)
    image = cv2.resize(ground, (size * _FINE).tolist(), interpolation=cv2.INTER_CUBIC)

    def slab(centre: np.ndarray, sides: tuple[float, float], angle: float, colour: object) -> np.ndarray:
        points = cv2.boxPoints((centre.tolist(), sides, angle))
        cv2.fillConvexPoly(image, (points * _FINE).astype(np.int32), np.broadcast_to(colour, 3).tolist())  # type: ignore[call-overload]
        return np.concatenate([points.min(0), points.max(0)])

    def disc(centre: np.ndarray, radius: float, colour: object) -> None:
        cv2.circle(image, (centre * _FINE).astype(int).tolist(), int(radius * _FINE), np.array(colour).tolist(), -1)

    for _ in range(2):
        slab(random.uniform(0, size), (3.0 * size.max(), 26), random.uniform(0, 180), random.uniform(85, 115))
    for _ in range(2):
        slab(random.uniform(0, size), (52, 38), random.uniform(0, 180), random.uniform((50, 60, 110), (90, 100, 170)))
    for _ in range(8):
        disc(random.uniform(0, size), random.uniform(5, 11), random.uniform((20, 55, 25), (45, 95, 55)))

    rows, spots = [], np.mgrid[20 : size[0] - 15 : 32, 20 : size[1] - 15 : 32].reshape(2, -1).T
    for spot in random.permutation(spots)[: random.integers(3, 11)]:
        centre, angle, label = spot + random.uniform(-4, 4, 2), random.uniform(0, 180), random.integers(len(NAMES))
        colour = random.permutation([random.uniform(200, 255), *random.uniform(0, 255, 2)])
        if NAMES[label] == "car":
            box = slab(centre, (random.uniform(17, 22), 9), angle, colour)
            slab(centre, (10, 7), angle, 35)
            slab(centre, (5, 7), angle, colour)
        else:
            box = slab(centre, (random.uniform(7, 9), 5), angle, colour)
            disc(centre, 1.6, (25, 30, 40))
        rows.append([label, *((box[:2] + box[2:]) / 2 / size), *((box[2:] - box[:2]) / size)])
    image = cv2.resize(image, size.tolist(), interpolation=cv2.INTER_AREA)
    return (image + random.normal(0, 4, (*shape, 1))).clip(0, 255).astype(np.uint8), np.array(rows)


def warm_figures(shape: tuple[int, int], spots: Sequence[tuple[int, int]]) -> tuple[np.ndarray, np.ndarray]:
    """Return a grey BGR frame with what a thermal model takes for a person at each `x, y`, and their xyxy boxes."""
    grey = np.full(shape, 80, np.uint8)
    for x, y in spots:
        cv2.ellipse(grey, (x, y + 2), (3, 6), 0, 0, 360, 240, -1)
        cv2.circle(grey, (x, y - 6), 2, 240, -1)
    noisy = cv2.GaussianBlur(grey, (0, 0), 1) + np.random.default_rng(0).normal(0, 2, shape)
    xyxy = np.tile(np.reshape(spots, (-1, 2)), 2) + np.array([-5, -9, 6, 10])
    return cv2.cvtColor(noisy.astype(np.uint8), cv2.COLOR_GRAY2BGR), xyxy
