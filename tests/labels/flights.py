"""Small flights whose 200×200 images all differ, and a reader of what they are converted to."""

import json
import zlib
from pathlib import Path

import numpy as np
import yaml
from PIL import Image
from support import put

CAR = ("car", 80, 95, 40, 10)  # name, left, top, width, height
ROW = "0.5 0.5 0.2 0.05"  # that box, for YOLO


def shot(path, seed=None):
    """Write an image that only its own path, or the same seed, gives."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    blocks = np.random.default_rng(zlib.crc32(str(seed or path).encode())).integers(0, 255, (5, 5), np.uint8)
    Image.fromarray(blocks).resize((200, 200), Image.NEAREST).save(path)
    return path


def text(path, content):
    return put(Path(path), content if isinstance(content, str | bytes) else json.dumps(content))


def yolo(folder, count=2, row=f"0 {ROW}", names="car"):
    for i in range(count):
        shot(f"{folder}/images/DJI_{i}.jpg")
        text(f"{folder}/labels/DJI_{i}.txt", f"{row}\n")
    if names:
        text(f"{folder}/classes.txt", names)


def coco(files, categories=None, **extra):
    categories = [{"id": 1, "name": "car"}] if categories is None else categories
    boxes = [{"image_id": i, "category_id": 1, "bbox": CAR[1:]} | extra for i in range(len(files))]
    images = [{"id": i, "file_name": name, "width": 200, "height": 200} for i, name in enumerate(files)]
    return {"images": images, "categories": categories, "annotations": boxes}


BNDBOX = "<bndbox><xmin>80</xmin><ymin>95</ymin><xmax>120</xmax><ymax>105</ymax></bndbox>"


def voc(shape=BNDBOX, name="car"):
    return f"<annotation><object><name>{name}</name>{shape}</object></annotation>"


def read(out="out", kind="labels"):
    """Return the boxes of a conversion by `split/stem`, and check that each belongs to an image."""
    out, found = Path(out), {}
    names = yaml.safe_load((out / "data.yaml").read_bytes())["names"]
    for file in sorted(out.glob(f"{kind}/*/*.txt")):
        assert any(out.glob(f"images/{file.parent.name}/{file.stem}.*"))
        boxes = np.array(file.read_text().split(), float).reshape(-1, 5) * (1, 200, 200, 200, 200)
        boxes[:, 1:3] -= boxes[:, 3:] / 2
        found[f"{file.parent.name}/{file.stem}"] = [(names.get(c), *box) for c, *box in boxes.round(2).tolist()]
    return found


def names(out="out"):
    return list(yaml.safe_load(Path(out, "data.yaml").read_bytes())["names"].values())
