"""The demo: train `aero-n` on generated scenes, validate it and draw what it finds."""

import os
import subprocess
import sys
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from . import host, offline
from .errors import AeroError
from .images import scenes

SHAPE = (192, 256)
PICTURES = 4


def demo(out: str | Path = "runs/demo", epochs: int = 8) -> list[Path]:
    """Train, validate and predict on generated aerial scenes, with no download.

    Args:
        out: where to write. If it holds anything, a number is added to the name.
        epochs: passes over the 400 training scenes.

    Returns:
        The pictures of what the model found.
    """
    if epochs < 1:
        raise AeroError(f"epochs={epochs} is not at least 1")
    first = Path(out).resolve()
    names = (first.with_name(f"{first.name}-{n}") if n > 1 else first for n in count(1))
    folder = next(path for path in names if not path.exists() or (path.is_dir() and not any(path.iterdir())))
    scenes.write_dataset(folder / "scenes", 400, 40, SHAPE)

    # The host decides at import whether it is online, so the run gets a process of its own.
    with TemporaryDirectory() as settings:
        env = os.environ | offline.environment(Path(settings)) | {"OMP_NUM_THREADS": host.OMP_THREADS_AT_START or ""}
        if subprocess.run([sys.executable, "-m", __name__, str(folder), str(epochs)], env=env, check=False).returncode:
            raise AeroError(f"the demo stopped early; its files so far are in {folder}")
    pictures = sorted((folder / "pictures").glob("*.jpg"))
    print("Pictures:", *pictures, sep="\n  ")
    return pictures


def _run(folder: Path, epochs: int) -> None:
    import cv2
    from ultralytics import RTDETR

    from .plugin import register

    register()
    offline.stop_loggers()
    model = RTDETR("aero-n.yaml")
    data = folder / "scenes" / "data.yaml"
    metrics = model.train(data=data, imgsz=max(SHAPE), epochs=epochs, batch=8, device="cpu", project=folder)

    (folder / "pictures").mkdir()
    for result in model.predict(sorted((data.parent / "images" / "val").iterdir())[:PICTURES], verbose=False):
        result.orig_img = cv2.resize(result.orig_img, None, fx=4, fy=4)  # so that labels do not hide the objects
        result.orig_shape = result.orig_img.shape[:2]
        result.update(boxes=result.boxes.data * result.boxes.data.new_tensor([4, 4, 4, 4, 1, 1]))
        result.save(str(folder / "pictures" / Path(result.path).name), line_width=2)
    print(f"\nmAP50 {100 * metrics.box.map50:.1f} on the generated val split (host protocol).")
    print(f"Weights: {model.trainer.best}")


if __name__ == "__main__":
    _run(Path(sys.argv[1]), int(sys.argv[2]))
