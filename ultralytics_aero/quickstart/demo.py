"""The demo: train `aero-n` on generated scenes, validate it and draw what it finds."""

from itertools import count
from pathlib import Path

from ..errors import AeroError
from ..images import scenes
from .process import private

SHAPE = (192, 256)
PICTURES, ACROSS = 4, 3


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
    with private(_run, str(folder), str(epochs)) as process:
        if process.wait():
            raise AeroError(f"the demo stopped early; its files so far are in {folder}")
    pictures = sorted((folder / "pictures").glob("*.jpg"))
    print("Pictures:", *pictures, sep="\n  ")
    return pictures


def _run(out: str, epochs: str) -> None:
    import numpy as np
    from ultralytics import YOLO

    model, folder = YOLO("aero-n.yaml"), Path(out)
    data = folder / "scenes" / "data.yaml"
    metrics = model.train(data=data, imgsz=max(SHAPE), epochs=int(epochs), batch=8, device="cpu", project=folder)

    (folder / "pictures").mkdir()
    random = np.random.default_rng(1)
    for i in range(PICTURES):  # each of several new scenes, side by side
        frame = np.block([[[scenes.scene(random, SHAPE)[0]] for _ in range(ACROSS)] for _ in range(ACROSS)])
        (result,) = model.predict(frame, imgsz=max(frame.shape), conf=metrics.conf, verbose=False)
        result.save(str(folder / "pictures" / f"{i:04}.jpg"))
    print(f"\nmAP50 {100 * metrics.box.map50:.1f} on the generated val split (Ultralytics' protocol).")
    print(f"Weights: {model.trainer.best}")
