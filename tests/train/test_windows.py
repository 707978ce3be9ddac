import random

import numpy as np
import pytest
from PIL import Image
from support import put
from ultralytics.cfg import get_cfg
from ultralytics.utils import DEFAULT_CFG_DICT
from ultralytics.utils.ops import xywh2xyxy

from ultralytics_aero.adapter import windows
from ultralytics_aero.images import files
from ultralytics_aero.train import recipe
from ultralytics_aero.train.sampling import FramePool


def dataset(folder, box, regions="", **given):
    """One black 1280×720 frame with a white object."""
    image = Image.new("RGB", (1280, 720))
    image.paste((255, 255, 255), box)
    image.save(put(folder / "images/a.png", b""))
    left, top, right, bottom = np.divide(box, (1280, 720) * 2)
    put(folder / "labels/a.txt", f"0 {(left + right) / 2} {(top + bottom) / 2} {right - left} {bottom - top}")
    put(folder / "ignore/a.txt", regions)
    args = get_cfg(DEFAULT_CFG_DICT | recipe.defaults({"device": "cpu"}) | {"hsv_v": 0, "workers": 0} | given)
    random.seed(0)
    np.random.seed(0)
    return windows.WindowDataset.build(
        args, {"names": {0: "thing"}}, folder / "images", 1, "train", False, smallest=192
    )


@pytest.mark.parametrize(
    ("crop", "shape", "samples"), [(None, (192, 192), 6), (128, (128, 128), 14), (0, (384, 640), 1)]
)
def test_labels_stay_on_their_objects_with_the_aspect_ratio_kept(crop, shape, samples, tmp_path):
    data = dataset(tmp_path, (900, 200, 940, 240), crop=crop)
    assert len(data) == samples
    labelled = [sample for sample in (data[0] for _ in range(40)) if len(sample["cls"])]
    assert len(labelled) > 20
    ratios = []
    for sample in labelled:
        assert sample["img"].shape[1:] == shape
        box = xywh2xyxy(sample["bboxes"][0]).numpy() * (shape[::-1] * 2)
        seen = Image.fromarray((sample["img"][0] > 128).numpy()).getbbox()
        np.testing.assert_allclose(box, seen, atol=1)
        ratios.append((box[2] - box[0]) / (box[3] - box[1]))
    assert np.median(ratios) == pytest.approx(1, abs=0.01)


def test_large_objects_widen_the_window(tmp_path):
    assert dataset(tmp_path, (100, 100, 700, 500))[0]["img"].shape[1:] == (384, 384)


def test_an_object_of_one_pixel_keeps_its_label(tmp_path):
    assert len(dataset(tmp_path, (600, 300, 602, 302), crop=0)[0]["cls"]) == 1


def test_ignored_regions_are_hidden_but_not_the_labels_in_them(tmp_path):
    image = dataset(tmp_path, (100, 100, 140, 140), "-1 0.25 0.5 0.5 1").get_image_and_label(0)["img"]
    assert [image[60, x, 0] for x in (10, 60, 400)] == [114, 255, 0]


def test_windows_go_to_the_objects_and_still_show_empty_frames(tmp_path):
    for name in "bcd":
        Image.new("RGB", (1280, 720)).save(put(tmp_path / f"images/{name}.png", b""))
    data = dataset(tmp_path, (900, 200, 940, 240))
    assert 0.6 < np.mean([len(data[i]["cls"]) for i in range(len(data)) for _ in range(3)]) < 0.95


def sides(data, draws=60):
    samples = (data[i % len(data)] for i in range(draws))
    return [float(sample["bboxes"][0, 2] * sample["img"].shape[2]) for sample in samples if len(sample["cls"])]


@pytest.mark.parametrize(("crop", "side"), [(None, 192), (0, 320)])
def test_tiles_show_objects_at_their_own_size(crop, side, tmp_path):
    data = dataset(tmp_path, (900, 200, 910, 210), tile=320, crop=crop, scale=0)
    assert data[0]["img"].shape[1:] == (side, side)
    assert np.median(sides(data)) == pytest.approx(10)


def test_an_object_larger_than_a_tile_is_taught_as_the_whole_frame_shows_it(tmp_path):
    data = dataset(tmp_path, (400, 200, 800, 600), tile=320, imgsz=320, scale=0)
    assert np.median(sides(data)) == pytest.approx(100)


@pytest.mark.parametrize("given", [{"tile": 320}, {"imgsz": 1280}])
def test_frames_that_do_not_fit_in_memory_are_decoded_rarely(given, tmp_path, monkeypatch):
    for i in range(20):
        Image.new("RGB", (1280, 720)).save(put(tmp_path / f"images/{i}.jpg", b""))
        put(tmp_path / f"labels/{i}.txt", "0 0.5 0.5 0.01 0.01")
    decoded, read = [], files.read
    monkeypatch.setattr(files, "read", lambda file, channels: decoded.append(file) or read(file, channels))
    monkeypatch.setattr(windows, "POOL_BYTES", 10**7)
    data = dataset(tmp_path, (900, 200, 910, 210), **given)
    assert len(sides(data, 300)) > 200
    assert (len(decoded) < 35, len(set(decoded)) > 8, len(data.pool.frames)) == (True, True, 3)


@pytest.mark.parametrize(("longest", "more"), [(0.1, set()), (0.25, {(4, 3, 384, 384)})])
def test_a_few_large_objects_get_batches_of_fewer_and_wider_windows(longest, more, tmp_path):
    Image.new("RGB", (1280, 720)).save(put(tmp_path / "images/b.png", b""))
    small = "".join(f"0 {i / 25} 0.1 0.01 0.01\n" for i in range(1, 20))
    put(tmp_path / "labels/b.txt", f"{small}0 0.5 0.5 {longest} 0.1")
    data = dataset(tmp_path, (900, 200, 940, 240), imgsz=1280)
    batches = [data.collate_fn(data.__getitems__(list(range(16))))["img"] for _ in range(20)]
    assert {batch.shape for batch in batches} == {(16, 3, 192, 192)} | more


def test_a_class_with_a_hundredth_of_the_labels_gets_a_tenth_of_the_draws():
    random.seed(0)
    pool = FramePool([np.zeros(400, int), np.zeros(0, int), np.ones(4, int)], None, 0, fits=True)
    drawn = [frame for frame, place in (pool.draw(0, 1) for _ in range(4000)) if place is not None]
    assert (drawn.count(2) / drawn.count(0), drawn.count(1)) == (pytest.approx(0.1, abs=0.02), 0)


@pytest.mark.parametrize("cache", ["ram", "disk"])
def test_cached_frames_are_the_same(cache, tmp_path):
    plain, cached = (dataset(tmp_path, (900, 200, 940, 240), "-1 0.25 0.5 0.5 1", cache=how) for how in (False, cache))
    np.testing.assert_array_equal(cached.load_image(0)[0], plain.load_image(0)[0])
    assert len(list(tmp_path.rglob("*.npy"))) == (cache == "disk")
