"""Converting into an earlier conversion loses nothing."""

import json
import os
import shutil
from pathlib import Path

import pytest
from labels.flights import CAR, ROW, names, read, shot, text, yolo
from support import snapshot

from ultralytics_aero import AeroError, convert, evaluate
from ultralytics_aero.labels import writer

STORED = Path(__file__).parents[1] / "stored/format-1"  # `converted/` is what 0.3.1 made of `raw/`
EDIT, EDITED = "0 0.1 0.1 0.1 0.1\n", ("car", 10, 10, 20, 20)
OTHER, MOVED = "0 0.6 0.5 0.2 0.05\n", ("car", 100, 95, 40, 10)


@pytest.fixture
def first():
    """A flight of five, converted."""
    yolo("raw", 5)
    convert("raw", "out")
    return read()


def test_a_rerun_changes_nothing(first):
    before = snapshot(Path("out"))
    convert("raw", "out")
    assert snapshot(Path("out")) == before


def test_changes_by_hand_stay_while_the_rest_follows_the_source(first, capsys):
    text("out/labels/train/DJI_0.txt", EDIT)
    Path("out/images/train/DJI_1.jpg").unlink()
    Path("out/labels/train/DJI_1.txt").unlink()
    retouched = shot("out/images/train/DJI_2.jpg").read_bytes()
    for i in 0, 3:
        text(f"raw/labels/DJI_{i}.txt", OTHER)
    for _ in range(2):
        convert("raw", "out")
        assert read() == {"train/DJI_0": [EDITED], "train/DJI_2": [CAR], "train/DJI_3": [MOVED], "val/DJI_4": [CAR]}
        assert "changed by hand, kept, such as out/labels/train/DJI_0.txt: 1" in capsys.readouterr().out
    assert Path("out/images/train/DJI_2.jpg").read_bytes() == retouched


def test_an_edited_image_outlives_its_original(first):
    text("out/labels/train/DJI_0.txt", EDIT)
    for i in 0, 1:
        Path(f"raw/images/DJI_{i}.jpg").unlink()
    convert("raw", "out")
    assert read() == {"train/DJI_0": [EDITED], "train/DJI_2": [CAR], "train/DJI_3": [CAR], "val/DJI_4": [CAR]}


@pytest.mark.parametrize("second", ["north", "raw"])  # a memory card has the same path each day
def test_a_second_source_is_added_by_class_name(second, first):
    shutil.rmtree("raw")
    yolo("card", row=f"1 {ROW}\n0 0.1 0.1 0.1 0.1", names="bus\ncar")
    Path("card").rename(second)
    added = {f"train/{second}_DJI_{i}": [CAR, ("bus", *EDITED[1:])] for i in range(2)}
    for _ in range(2):
        convert(second, "out")
        assert (read(), names()) == (first | added, ["car", "bus"])


def test_a_source_that_moved_is_updated_and_not_added_again(first):
    Path("raw").rename("archive")
    text("archive/labels/DJI_0.txt", OTHER)
    convert("archive", "out")
    assert read() == first | {"train/DJI_0": [MOVED]}


def test_another_sources_labels_of_the_same_image_do_not_replace_the_first(first, capsys):
    shutil.copytree("raw", "copy")
    text("copy/labels/DJI_0.txt", OTHER)
    convert("copy", "out")
    assert read() == first
    assert "here already with other labels" in capsys.readouterr().out


def test_val_stays_val_as_the_source_grows(first):
    yolo("raw", 10)
    convert("raw", "out")
    assert ([name for name in read() if name.startswith("val")], len(read())) == (["val/DJI_4"], 10)


def test_edits_follow_an_image_into_its_new_split(first):
    text("out/labels/train/DJI_0.txt", EDIT)
    text("raw/val.txt", "DJI_0")
    convert("raw", "out")
    assert read() == {f"train/DJI_{i}": [CAR] for i in range(1, 5)} | {"val/DJI_0": [EDITED]}


def test_edited_labels_keep_their_meaning_when_the_source_renumbers(first):
    text("out/labels/train/DJI_0.txt", EDIT)
    yolo("raw", 5, f"1 {ROW}", "bus\ncar")
    convert("raw", "out")
    assert read() == first | {"train/DJI_0": [EDITED]}


def test_a_renamed_class_and_other_settings_stay(first):
    text("out/data.yaml", "# mine\n" + Path("out/data.yaml").read_text().replace("car", "auto") + "channels: 1\n")
    yolo("north", row=f"1 {ROW}", names="bus\ncar")
    convert("north", "out")
    assert (names(), read()["train/north_DJI_0"]) == (["auto", "bus"], [("auto", *CAR[1:])])
    assert {"# mine", "channels: 1"} <= set(Path("out/data.yaml").read_text().splitlines())


def test_classes_renumbered_by_hand_stop_the_update():
    yolo("raw", names="car\nbus")
    text(convert("raw", "out"), "train: images/train\nnames: [bus, car]\n")
    before = snapshot(Path("out"))
    with pytest.raises(AeroError, match="renumbered by hand"):
        convert("raw", "out")
    assert snapshot(Path("out")) == before


def test_an_update_that_is_interrupted_while_files_move_is_finished(first, monkeypatch):
    text("out/labels/train/DJI_0.txt", EDIT)
    text("raw/val.txt", "DJI_0")

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(writer.shutil, "move", interrupt)
        with pytest.raises(KeyboardInterrupt):
            convert("raw", "out")
    assert not Path("out/data.yaml").exists()
    convert("raw", "out")
    assert (read()["val/DJI_0"], len(read())) == ([EDITED], 5)


def test_a_newer_format_is_refused(first):
    text("out/.aero-convert.json", {"format": 3})
    with pytest.raises(AeroError, match="newer version"):
        convert("raw", "out")


@pytest.fixture
def format_1():
    """The stored folder, with times as a copy has them."""
    for name, target in ("raw", "raw"), ("converted", "out"):
        shutil.copytree(STORED / name, target, copy_function=shutil.copyfile)
    return snapshot(Path("out"))


def without_records(files):
    return {path: content for path, content in files.items() if not path.name.startswith(".")}


def test_format_1_opens_whole(format_1):
    text("results.json", [{"image_id": 14, "category_id": 3, "bbox": [8, 4, 8, 6], "score": 1}])
    assert evaluate("results.json", "out")["AP"] == pytest.approx(100)
    convert("raw", "out")
    assert without_records(snapshot(Path("out"))) == without_records(format_1)
    assert json.loads(Path("out/.aero-convert.json").read_bytes())["format"] == 2


def test_format_1_keeps_its_edits_and_its_images_beside_a_second_source(format_1):
    edited = text("out/labels/train/1.txt", EDIT)
    before = without_records(snapshot(Path("out")))
    yolo("north")
    for source in "north", "north", "raw":
        convert(source, "out")
        assert before.items() <= snapshot(Path("out")).items()
        assert (len(read()), read()["train/DJI_0"], edited.read_text()) == (7, [CAR], EDIT)


def test_format_1_in_its_own_place_follows_the_source_except_where_edited(format_1):
    for image in Path("out/images").rglob("*.png"):  # as 0.3.1 leaves the times
        os.utime(image, (1, 1))
    (manifest := Path("out/.aero-convert.json")).touch()
    edited = text("out/labels/train/1.txt", "")
    os.utime(edited, (manifest.stat().st_mtime + 60,) * 2)
    document = json.loads(Path("raw/labels.json").read_bytes())
    document["annotations"][2]["bbox"] = [0, 0, 20, 10]
    text("raw/labels.json", document)
    convert("raw", "out")
    assert (read()["train/1"], read()["train/2"], len(read())) == ([], [("person", 0, 0, 100, 100)], 5)


def test_format_1_that_was_interrupted_is_finished(format_1):
    manifest = json.loads(Path("out/.aero-convert.json").read_bytes())
    text("out/.aero-convert.json", {"format": 1, "files": manifest["files"]})
    text("out/images/train/1.png", b"\x89PNG")
    for name in "data.yaml", "images/train/2.png", "images/train/east_0.png", "labels/train/2.txt":
        Path("out", name).unlink()
    convert("raw", "out")
    assert without_records(snapshot(Path("out"))) == without_records(format_1)
