"""Helpers that several test files share."""

import hashlib
import json
import os
import subprocess
import sys
from importlib.metadata import requires
from pathlib import Path

import numpy as np
import torch
from packaging.requirements import Requirement
from PIL import Image

from ultralytics_aero import shipped

OURS = sorted(path.name for path in (shipped.CFG / "models").iterdir() if path.name != "rtdetr-r18.yaml")
STORED = Path(__file__).parent / "stored"
QUICK = {"imgsz": 128, "epochs": 1, "batch": 8, "plots": False, "device": "cpu"}


def run(program, *args, ok=True, **env):
    """Run a program of this environment, and check that it succeeded (or failed) without using the network."""
    command = [str(Path(sys.executable).with_name(program)), *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | env, check=False)
    assert (done.returncode == 0) == ok, done.stdout[-3000:] + done.stderr[-3000:]
    assert "NETWORK CALL" not in done.stderr
    return done


def declared():
    """The requirements that the installed package has, with those of its extras."""
    return list(map(Requirement, requires("ultralytics-aero")))


def snapshot(folder):
    return {p.relative_to(folder): hashlib.sha256(p.read_bytes()).digest() for p in folder.rglob("*") if p.is_file()}


def shake(module):
    """Give every weight and statistic a value that no equation can ignore, and switch to evaluation."""
    with torch.no_grad():
        for p in module.parameters():
            p.add_(torch.randn_like(p) * 0.05)
        for m in module.modules():
            if isinstance(m, torch.nn.BatchNorm2d):
                m.running_mean.normal_(0, 0.2)
                m.running_var.uniform_(0.5, 2)
    return module.eval()


def as_if_trained(name, gain=1.0):
    """Return a YAML's model with a value in every weight, and batch norms that fit their inputs as trained ones do."""
    from ultralytics import YOLO
    from ultralytics.nn.tasks import yaml_model_load
    from ultralytics.utils import YAML

    YAML.save(Path(name).name, yaml_model_load(name) | {"nc": 2})
    model = YOLO(Path(name).name)
    with torch.no_grad():
        for p in model.model.parameters():
            p.add_(torch.randn_like(p) * 0.01)
        for norm in (m for m in model.model.modules() if isinstance(m, torch.nn.BatchNorm2d)):
            norm.momentum = 1.0
            norm.weight.mul_(gain)
        model.model.train()(torch.rand(4, 3, 128, 128))
    model.model.eval()
    return model


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def picture(path, size=(200, 100), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(0).integers(0, 255, (*size[::-1], 3), np.uint8)
    Image.fromarray(noise).save(path, **options)
    return path


# The same two 200×100 frames in every format: class name, left, top, width, height.
FRAMES = {"a": [("bicycle", 10, 20, 30, 40), ("car", 100, 50, 8, 6)], "b": []}


def write_visdrone(root, splits=("train", "val")):
    for split in splits:
        for stem, boxes in FRAMES.items():
            folder = root / f"VisDrone2019-DET-{split}"
            picture(folder / "images" / f"{stem}.jpg")
            rows = [f"{x},{y},{w},{h},1,{3 if name == 'bicycle' else 4},0,0\n" for name, x, y, w, h in boxes]
            put(folder / "annotations" / f"{stem}.txt", "".join(rows))
    return root


def write_coco(root, splits=("train", "val"), hit_uav=False):
    folder = root / "normal_json" if hit_uav else root
    for split in splits:
        images, boxes = [], []
        for i, stem in enumerate(FRAMES):
            picture(folder / split / f"{stem}.jpg")
            images.append({"id": i, "filename" if hit_uav else "file_name": f"{stem}.jpg", "width": 200, "height": 100})
            for name, *box in FRAMES[stem]:
                boxes.append({"id": len(boxes), "image_id": i, "category_id": 7 if name == "car" else 3, "bbox": box})
        categories = [{"id": 7, "name": "car"}, {"id": 3, "name": "bicycle"}]
        document = {"images": images, "annotation" if hit_uav else "annotations": boxes, "categories": categories}
        put(folder / "annotations" / f"{split}.json", json.dumps(document))
    return root


def voc_xml(boxes, size=(200, 100)):
    objects = "".join(
        f"<object><name>{name}</name><difficult>1</difficult><bndbox><xmin>{x}</xmin><ymin>{y}</ymin>"
        f"<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>\n"
        for name, x, y, w, h in boxes
    )
    return f"<annotation><size><width>{size[0]}</width><height>{size[1]}</height></size>\n{objects}</annotation>"


def write_voc(root, splits=("train", "val")):
    for split in splits:
        for stem, boxes in FRAMES.items():
            picture(root / "JPEGImages" / f"{stem}{split}.jpg")
            put(root / "Annotations" / f"{stem}{split}.xml", voc_xml(boxes))
        put(root / "ImageSets/Main" / f"{split}.txt", "".join(f"{stem}{split}\n" for stem in FRAMES))
    return root


def write_yolo(root, splits=("train", "val")):
    for split in splits:
        for stem, boxes in FRAMES.items():
            picture(root / "images" / split / f"{stem}.jpg")
            rows = [
                f"{int(name == 'car')} {(x + w / 2) / 200} {(y + h / 2) / 100} {w / 200} {h / 100}\n"
                for name, x, y, w, h in boxes
            ]
            put(root / "labels" / split / f"{stem}.txt", "".join(rows))
    put(root / "data.yaml", "train: images/train\nval: images/val\nnames: [bicycle, car]\n")
    return root
