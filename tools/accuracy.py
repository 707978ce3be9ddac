"""Score models on a dataset's val split by the COCO protocol, through `predict` as `aero benchmark` does.

    python tools/accuracy.py OUT.csv hit-uav.yaml aero-n-hituav.pt "In fp32: aero-n-hituav.pt quantize=32"
    python tools/accuracy.py OUT.csv hit-uav.yaml "aero-n-hituav.pt enlarge=3" "aero-n-hituav.pt sheet=3840,2160"

`enlarge` and `sheet` make large frames out of val frames that are all of one size. Other arguments go to `predict`.
"""

import math
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
from figures import Entry, save

from ultralytics_aero.benchmarking.plan import Terms
from ultralytics_aero.benchmarking.runner import Runner
from ultralytics_aero.labels import split
from ultralytics_aero.labels.frames import Frame
from ultralytics_aero.metrics import coco
from ultralytics_aero.runtime import threads

COLUMNS = {"main_AP50": "Main AP50", "main_AP": "Main AP", "AP50": "AP50", "AP": "AP"}


def large(frames: list[Frame], zoom: float, sheet: tuple[int, int] | None, folder: Path) -> Iterator[Frame]:
    """Write the frames enlarged, and side by side on grey if there is a `sheet`."""
    width, height = (round(side * zoom) for side in frames[0].size)
    size = sheet or (width, height)
    across, down = size[0] // width, size[1] // height
    count = math.ceil(len(frames) / (across * down))
    for first in range(count):
        picture, boxes = np.full((*size[::-1], 3), 114, np.uint8), []
        for i, frame in enumerate(frames[first::count]):
            top, left = np.multiply(divmod(i, across), (height, width))
            image = cv2.resize(cv2.imread(str(frame.image)), (width, height), interpolation=cv2.INTER_CUBIC)
            picture[top : top + height, left : left + width] = image
            boxes.append(frame.boxes * (1, *[zoom] * 4) + (0, left, top, left, top))
        cv2.imwrite(str(file := folder / f"{first}.jpg"), picture, [cv2.IMWRITE_JPEG_QUALITY, 98])
        yield Frame(file, size, np.concatenate(boxes))


def score(data: str, entry: Entry) -> dict[str, Any]:
    labels, name = split.load(data)
    arguments = dict(entry.arguments)
    zoom, sheet = arguments.pop("enlarge", 1), arguments.pop("sheet", None)
    with TemporaryDirectory() as folder, threads.using():
        if zoom != 1 or sheet:
            labels = replace(labels, frames=list(large(labels.frames, zoom, sheet, Path(folder))))
        terms = Terms(data, name, labels, {}, None, "", threads.count(), None, Path(folder))
        runner = Runner(entry.model, terms, arguments, scoring=True)
        figures = coco.score(labels, [runner.detect(frame.image) for frame in labels.frames], data, name)
    main = not all(c.trusted for c in figures.classes.values())
    return {"Model": entry.label} | {
        column: figures[key] for key, column in COLUMNS.items() if main or "main" not in key
    }


if __name__ == "__main__":
    out, data, *texts = sys.argv[1:]
    save(out, [score(data, Entry.of(text)) for text in texts])
