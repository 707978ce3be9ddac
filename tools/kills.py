"""Kill a training 20 times, every other time while it saves, and check that it ends where an unbroken one does.

python tools/kills.py
"""

import random
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from ultralytics import YOLO

from ultralytics_aero.adapter.durable import STAGING
from ultralytics_aero.images.scenes import write_dataset

KILLS, EPOCHS = 20, 50


def yolo(*words: str) -> subprocess.Popen:
    return subprocess.Popen([Path(sys.executable).with_name("yolo"), "train", *words], stdout=subprocess.DEVNULL)


def wait(process: subprocess.Popen, condition: Callable[[], bool]) -> None:
    while not condition():
        if process.poll() is not None:
            sys.exit(f"training ended by itself, with status {process.returncode}")
        time.sleep(0.001)


def main(folder: Path) -> None:
    data = write_dataset(folder / "scenes", 32, 8, (96, 128))
    words = ["model=aero-n.yaml", f"data={data}", f"epochs={EPOCHS}", "imgsz=128", "plots=False", f"project={folder}"]
    last, during_saves = folder / "killed/weights/last.pt", 0

    def stamp() -> int:
        return last.stat().st_mtime_ns if last.exists() else 0

    def saving() -> bool:
        return any(last.parent.glob(f"{STAGING}*"))

    process = yolo(*words, "name=killed")
    for kill in range(KILLS):
        before = stamp()
        wait(process, lambda before=before: stamp() != before and not saving())  # it has resumed, and saved an epoch
        if kill % 2:
            wait(process, saving)
        time.sleep(random.uniform(0, 0.08 if kill % 2 else 0.5))
        process.kill()
        process.wait()
        during_saves += saving()
        process = yolo("resume", f"model={last}")
    if process.wait() or yolo(*words, "name=whole").wait():
        sys.exit("a training failed")

    killed, whole = (YOLO(folder / name / "weights/last.pt") for name in ("killed", "whole"))
    assert killed.ckpt["train_results"]["epoch"] == list(range(1, EPOCHS + 1))
    assert killed.ckpt["train_results"]["train/giou_loss"] == whole.ckpt["train_results"]["train/giou_loss"]
    torch.testing.assert_close(killed.model.state_dict(), whole.model.state_dict(), rtol=5e-3, atol=1e-3)
    print(f"{KILLS} kills, {during_saves} during a save. Every epoch's loss equals the unbroken run's.")


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        main(Path(name))
