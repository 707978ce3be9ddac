"""Detections, and VisDrone submissions of them.

An image's detections are (n, 6): `left, top, width, height, score, class`.
"""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

CAP = 500  # detections per image, in a submission and under either protocol


def from_corners(boxes: np.ndarray) -> np.ndarray:
    """Turn Ultralytics' `left, top, right, bottom, score, class` into detections."""
    found = boxes.astype(np.float64)
    found[:, 2:4] -= found[:, :2]
    return found


def submission_names(images: Iterable[str | Path]) -> dict[str, str]:
    """Give each image a result name of its own: its stem, behind as many of its folders as tell it from the others."""
    groups = defaultdict(list)
    for image in dict.fromkeys(map(str, images)):
        groups[Path(image).stem.lower()].append(image)
    names: dict[str, str] = {}
    for group in groups.values():
        paths = [Path(image).absolute() for image in group]
        if len({str(path.with_suffix("")).lower() for path in paths}) == len(paths):  # not `a.jpg` beside `a.png`
            paths = [path.with_suffix("") for path in paths]
        depths = range(1, max(len(path.parts) for path in paths))
        depth = next((n for n in depths if len({str(p.parts[-n:]).lower() for p in paths}) == len(paths)), depths[-1])
        names |= {image: "/".join(path.parts[1:][-depth:]) for image, path in zip(group, paths, strict=True)}
    return names


def write_submission(save_dir: Path, image: Path, boxes: np.ndarray, name: str | None = None) -> None:
    """Write one image's file of a VisDrone submission, from `left, top, right, bottom, score, class` boxes.

    The file is `submission/<name>.txt`. `name` may hold folders, and is the image's stem unless given. Images that may
    share a stem need the names of `submission_names`, and a video's frames one each.
    """
    found = from_corners(boxes)[np.argsort(-boxes[:, 4], kind="stable")][:CAP]
    found[:, 5] += 1
    file = save_dir / "submission" / f"{name or image.stem}.txt"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join("{:.3f},{:.3f},{:.3f},{:.3f},{:.6f},{:.0f},-1,-1\n".format(*box) for box in found.tolist()))
