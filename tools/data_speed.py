"""Time `aero convert` on 10,000 images, and `aero eval` on 548 images of 500 detections, start-up included.

    python tools/data_speed.py VisDrone2019-DET-val

The given split's files are repeated to make up the numbers. Detections are its labels, moved a little at random.
"""

import subprocess
import sys
import time
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ultralytics_aero.labels.visdrone import read_rows


def repeat(split: Path, count: int, out: Path) -> Path:
    for kind, suffix in ("images", ".jpg"), ("annotations", ".txt"):
        (out / kind).mkdir(parents=True)
        for i, file in zip(range(count), cycle(sorted((split / kind).glob(f"*{suffix}")))):
            (out / kind / f"{i}{suffix}").symlink_to(file.resolve())
    return out


def timed(*words: str) -> None:
    start = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name("aero"), *words], check=True, stdout=subprocess.DEVNULL)
    print(f"{time.perf_counter() - start:5.1f} s  aero {words[0]} {' '.join(words[3:])}")


if __name__ == "__main__":
    split, random = Path(sys.argv[1]), np.random.default_rng(0)
    with TemporaryDirectory() as name:
        folder = Path(name)
        val = repeat(split, 548, folder / "val")
        (folder / "results").mkdir()
        for file in (val / "annotations").iterdir():
            rows = random.choice(read_rows(file), 500)
            rows[:, :4] += random.normal(0, 0.1, (500, 4)) * rows[:, [2, 3, 2, 3]]
            rows[:, 4] = np.sort(random.random(500))[::-1]
            np.savetxt(folder / "results" / file.name, rows, "%.2f,%.2f,%.2f,%.2f,%.4f,%d,-1,-1")
        for protocol in "visdrone", "coco":
            timed("eval", f"results={folder / 'results'}", f"data={val}", f"protocol={protocol}")
        timed("convert", f"source={repeat(split, 10_000, folder / 'train')}", f"out={folder / 'out'}")
