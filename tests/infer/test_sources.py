"""Nothing that was given is passed over, and nothing that was found is lost."""

import json
import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from infer import ground
from support import put

from ultralytics_aero import AeroError, evaluate
from ultralytics_aero.adapter.videos import Video

pytestmark = pytest.mark.loads

FRAMES = [ground.frame(spots=ground.SPOTS[:count])[0] for count in (1, 2, 3)]
FULL = Path("/dev/full")


def submitted(folder):
    files = sorted(folder.rglob("*.txt"))
    return {file.relative_to(folder).as_posix(): len(file.read_text().splitlines()) for file in files}


@pytest.mark.parametrize("source", ["card", "card/*/*.jpg", ["card/a/DJI_0001.jpg", "card/b/DJI_0001.jpg"]])
def test_two_flights_photos_of_one_name_get_a_submission_each(source, model, tmp_path):
    for flight, picture in zip("ab", FRAMES, strict=False):
        ground.save(tmp_path / f"card/{flight}/DJI_0001.jpg", picture)
    model.predict(source, submission=True, project=tmp_path)
    assert submitted(tmp_path / "predict/submission") == {"a/DJI_0001.txt": 1, "b/DJI_0001.txt": 2}


@pytest.mark.parametrize("batch", [1, 2])
def test_each_frame_of_a_video_gets_a_submission(batch, model, tmp_path):
    model.predict(ground.video(tmp_path / "clip.avi", FRAMES), submission=True, batch=batch, project=tmp_path)
    assert submitted(tmp_path / "predict/submission") == {f"clip/000000{n}.txt": n for n in (1, 2, 3)}


def test_save_json_writes_what_eval_reads_also_over_several_calls(model, tmp_path):
    data = ground.dataset(tmp_path / "data", {"a": ground.frame(), "007": ground.frame(spots=ground.SPOTS[:2])})
    for file in (tmp_path / "data/images").iterdir():
        model.predict(file, save_json=True, project=tmp_path)
    entries = json.loads((tmp_path / "predict/predictions.json").read_text())
    assert sorted((entry["file_name"], entry["category_id"]) for entry in entries) == [
        *[("007.png", 1)] * 2,
        *[("a.png", 1)] * 5,
    ]
    assert evaluate(tmp_path / "predict/predictions.json", data)["AP50"] == pytest.approx(100)


def test_every_page_of_a_tiff_is_predicted(model, tmp_path):
    cv2.imwritemulti("stack.tif", FRAMES)
    for source in "stack.tif", ["stack.tif"]:
        assert [len(result) for result in model.predict(source, submission=True, project=tmp_path)] == [1, 2, 3]
    assert submitted(tmp_path / "predict/submission") == {f"stack/000000{n}.txt": n for n in (1, 2, 3)}


def test_subfolders_beside_images_are_named(model, tmp_path, log):
    for name in "top.jpg", "second flight/a.jpg":
        ground.save(tmp_path / "card" / name, FRAMES[0])
    put(tmp_path / "card/logs/flight.txt", "")
    assert len(model.predict("card")) == 1
    assert "skipping the images and videos in its subfolders (second flight). For all, give" in log.text
    assert len(model.predict(os.path.join("card", "**", "*"))) == 2  # noqa: PTH118


@pytest.mark.parametrize("name", ["cut.avi", "holed.mp4"])
def test_a_damaged_video_gives_what_it_has_and_then_fails(name, model, tmp_path, log):
    noise = np.random.default_rng(0).integers(0, 255, (24, 64, 64, 3), np.uint8)
    data = (file := ground.video(tmp_path / "card" / name, noise)).read_bytes()
    third = len(data) // 3
    file.write_bytes(data[:third] + (bytes(third) + data[2 * third :] if name == "holed.mp4" else b""))
    results = []
    with pytest.raises(AeroError, match=f"{name}: this video is damaged or cut short") as error:
        results.extend(model.predict(file, stream=True, imgsz=64))
    assert f"only {len(results)} of its 24 frames" in str(error.value)
    assert len(results) >= (12 if name == "holed.mp4" else 4)
    ground.video(tmp_path / "card/whole.avi", FRAMES)
    assert len(model.predict("card", imgsz=64)) == len(results) + 3
    assert f"{name}: this video is damaged" in log.text


def test_a_stride_does_not_make_a_video_look_short(tmp_path):
    with Video(str(ground.video(tmp_path / "clip.mp4", FRAMES * 5))) as video:
        assert [number for number, _ in video.frames(4)] == [4, 8, 12]
        video.check()


@pytest.mark.skipif(not FULL.exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    ("source", "target", "given"),
    [
        ("a.png", "a.jpg", {"save": True}),
        ("a.avi", "a.avi", {"save": True}),
        ("a.png", "predictions.json", {"save_json": True}),
        ("a.png", "submission/a.txt", {"submission": True}),
    ],
)
def test_a_full_disk_is_an_error(source, target, given, model, tmp_path):
    ground.save(tmp_path / "a.png", FRAMES[0])
    ground.video(tmp_path / "a.avi", FRAMES)
    model.predict(source, save_dir=tmp_path / "out", **given)
    (tmp_path / "out" / target).unlink()
    (tmp_path / "out" / target).symlink_to(FULL)
    with pytest.raises(AeroError, match=r"(cannot|could not) save"):
        model.predict(source, save_dir=tmp_path / "out", **given)
