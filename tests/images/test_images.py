import shutil
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image
from support import QUICK, put, snapshot
from ultralytics import YOLO
from ultralytics.utils.metrics import box_iou
from ultralytics.utils.patches import imread

from ultralytics_aero import AeroError
from ultralytics_aero.images import files as images
from ultralytics_aero.images.scenes import scene
from ultralytics_aero.images.thermal import to_8_bits

WEIGHTS = "aero-n-hituav.pt"


@pytest.fixture
def grey():
    frame = cv2.cvtColor(scene(np.random.default_rng(0), (192, 256))[0], cv2.COLOR_BGR2GRAY)
    return to_8_bits(frame.astype(np.uint16) + 1)


def raw(grey, dtype=np.uint16):
    return (7000 + 5 * grey.astype(np.int32)).astype(dtype)


def test_defects_and_gaps_do_not_move_the_mapping(grey):
    clean = to_8_bits(raw(grey)).astype(int)
    assert np.ptp(clean) > 200
    spotted = raw(grey)
    spotted[np.ix_(range(5, 190, 19), range(7, 250, 23))], spotted[:, 40], spotted[60:62, 60:62] = 65535, 3, 60000
    celsius = raw(grey, np.float32) / 100 - 50
    celsius[:8, :30], celsius[-8:, :30], celsius[99, 99] = np.nan, -3.4e38, np.inf
    for frame in spotted, celsius:
        assert np.quantile(np.abs(to_8_bits(frame) - clean), 0.95) <= 3


def test_a_fire_leaves_the_scene_visible_and_a_lone_warm_object_stands_out(grey):
    burning = raw(grey)
    burning[:12, :12] = 60000
    assert np.ptp(to_8_bits(burning)[20:]) > 30
    still = np.full((512, 640), 7000, np.uint16)
    assert not np.ptp(to_8_bits(still))
    still[100:104, 100:104] = 7100
    assert to_8_bits(still)[101, 101] > 200


@pytest.mark.parametrize(
    "kind", ["uint16.png", "uint16.tif", "float32.tif", "float64.tiff", "int16.tif", "uint16", "float32", "int64"]
)
def test_raw_frames_give_one_result_however_they_are_passed(kind, grey):
    model, frame = YOLO(WEIGHTS), raw(grey, kind.split(".")[0])
    expected = model.predict(to_8_bits(raw(grey)), imgsz=256)[0]
    sources = [frame, [frame], np.dstack([frame] * 3), np.dstack([frame] * 3 + [np.ones_like(frame)])]
    if "." in kind:
        cv2.imwrite(kind, frame)
        sources = [kind, [kind], "."] + ([Image.open(kind)] if "64" not in kind else [])
    assert len(expected)
    for source in sources:
        (found,) = model.predict(source, imgsz=256)
        assert np.abs(found.orig_img - expected.orig_img.astype(int)).max() <= 1
        assert box_iou(expected.boxes.xyxy[:2], found.boxes.xyxy).amax(1).min() > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("cache", [False, "disk"])
def test_training_and_validation_see_what_prediction_sees(cache, scenes, tmp_path):
    folder = shutil.copytree(scenes.parent, tmp_path / "data")
    for i, file in enumerate(sorted(folder.rglob("*.jpg"))):
        dtype, suffix = [(np.uint16, ".png"), (np.float32, ".tif")][i % 2]
        cv2.imwrite(str(file.with_suffix(suffix)), raw(cv2.imread(str(file), cv2.IMREAD_GRAYSCALE), dtype))
        file.unlink()
    before, model = snapshot(folder), YOLO("aero-n.yaml")
    model.train(data=folder / "data.yaml", cache=cache, **QUICK)
    assert snapshot(folder).items() >= before.items()
    for dataset in model.trainer.train_loader.dataset, model.trainer.test_loader.dataset:
        for i in 0, 1:
            seen = dataset.load_image(i)[0]
            assert np.ptp(seen) > 200
            assert np.array_equal(seen, model.predict(dataset.im_files[i])[0].orig_img)


def test_stock_models_read_as_they_did(grey):
    cv2.imwrite("raw.png", raw(grey))
    assert np.array_equal(imread("raw.png")[..., 0], raw(grey) >> 8)


@pytest.mark.parametrize("name", ["RGB.jpg", "L.jpg", "RGBA.png", "LA.png", "RGB.webp", "RGBA.tif", "L.tif"])
def test_rotated_grey_and_transparent_files_read_upright(name, grey):
    exif = Image.Exif()
    exif[images.ORIENTATION] = 6
    stored = Image.fromarray(np.rot90(grey)).convert(name.split(".")[0])
    stored.save(name, exif=exif, **{"quality": 98} if "jpg" in name else {"lossless": True})
    assert images.image_size(name) == grey.shape[::-1]
    for channels in 1, 3:
        assert np.abs(images.read(name, channels) - np.dstack([grey] * channels).astype(int)).mean() < 2


def png_header(width, height):
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0), b"IDAT"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks
    )


def test_the_limit_is_read_from_the_header(tmp_path):
    assert images.image_size(put(tmp_path / "large.png", png_header(20_000, 20_000))) == (20_000, 20_000)
    for source in put(tmp_path / "huge.png", png_header(20_001, 20_000)), ["huge.png"]:
        with pytest.raises(AeroError, match=r"huge\.png: 20001×20000 is over the limit of 400 megapixels"):
            YOLO(WEIGHTS).predict(source)


@pytest.mark.parametrize("batch", [1, 8])
def test_unreadable_files_in_a_folder_are_named_and_skipped(batch, scenes, tmp_path, monkeypatch):
    folder, said = shutil.copytree(scenes.parent / "images/val", tmp_path / "flight"), []
    good = sorted(folder.iterdir())
    bad = {"0001a.jpg": b"", "0002a.png": png_header(99, 99), "0003a.tif": b"II*\0\xff", "z.jpg": b"text"}
    for name, content in (bad | {"huge.png": png_header(40_000, 9), "a.mp4": b"no", "b.mp4": b""}).items():
        put(folder / name, content)
    monkeypatch.setattr("ultralytics_aero.adapter.sources.LOGGER.warning", said.append)
    assert [result.path for result in YOLO(WEIGHTS).predict(folder, batch=batch, imgsz=64)] == list(map(str, good))
    for name in *bad, "huge.png", "a.mp4", "b.mp4":
        assert any(f"{name}: " in line and "Going on" in line for line in said), name
    with pytest.raises(AeroError, match=r"a\.mp4: cannot read"):
        YOLO(WEIGHTS).predict(folder / "a.mp4")
