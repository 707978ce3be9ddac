"""Write a release's files, to be stored beside this script. Run it in an empty folder, with that release installed.

    python make.py release    a finished and an interrupted run, an ONNX file, and the boxes that they give
    python make.py scenes     scenes.pt, which detects the objects of the `scenes` fixture

Checkpoints record their folder, so choose one that says nothing, such as /tmp/flights.
"""

import shutil
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
from ultralytics import YOLO

from ultralytics_aero import __version__ as VERSION

SMALL = """
nc: 2
backbone:
  - [-1, 1, Conv, [16, 5, 4]]
  - [-1, 1, Conv, [80, 3, 2]]
  - [-1, 1, BasicBlock, [80]]
  - [-1, 1, Conv, [48, 3, 2]]
  - [-1, 1, Conv, [32, 3, 2]]
head:
  - [3, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 2], 1, Concat, [1]]
  - [-1, 1, Conv, [48, 1]]
  - [[7, 3, 4], 1, AeroDecoder, [nc, 32, 40, 2, 2, 1, 64]]
"""
SETTINGS = {"imgsz": 128, "batch": 16, "plots": False, "device": "cpu", "project": str(Path.cwd())}


def dataset(train):
    scenes = import_module(f"ultralytics_aero.{'data' if VERSION < '0.4' else 'images'}.scenes")
    return str(scenes.write_dataset(Path("scenes"), train, 16, (96, 128), seed=1))


def release():
    model = YOLO(shutil.copy(Path(__file__).parents[1] / "nn/every-block.yaml", "every-block.yaml"))
    unfinished = f"{VERSION}-unfinished.pt"
    model.add_callback("on_model_save", lambda run: run.epoch == 14 and shutil.copy(run.last, unfinished))
    model.train(data=dataset(192), epochs=16, **SETTINGS)
    shutil.copy(model.trainer.last, f"{VERSION}.pt")
    shutil.copy("scenes/images/val/0000.jpg", f"{VERSION}.jpg")
    YOLO(f"{VERSION}.pt").export(format="onnx")
    for name in f"{VERSION}.pt", unfinished, f"{VERSION}.onnx":
        np.savetxt(f"{name}.txt", YOLO(name).predict(f"{VERSION}.jpg", quantize=32)[0].boxes.data, "%.4f")


def scenes():
    Path("small.yaml").write_text(SMALL)
    model = YOLO("small.yaml")
    model.train(data=dataset(400), epochs=9, **SETTINGS | {"batch": 8})
    sys.path.append(str(Path(__file__).parents[2] / "tools"))
    import_module("release_weights").release(model.trainer.last, "small.yaml", "data.yaml", "scenes.pt")


if __name__ == "__main__":
    {"release": release, "scenes": scenes}[sys.argv[1]]()
