"""Folders with several flights, tools and splits."""

import shutil
from collections import Counter
from pathlib import Path

import pytest
from labels.flights import CAR, ROW, coco, names, read, shot, text, voc, yolo
from PIL import Image

from ultralytics_aero import AeroError, convert


def sources_by_split():
    """Say which of the source's images each split holds."""
    raw = {path.read_bytes(): path.relative_to("raw").as_posix() for path in sorted(Path("raw").rglob("*.jpg"))}
    return {s.name: sorted(raw[p.read_bytes()] for p in s.iterdir()) for s in Path("out/images").iterdir()}


def flights_by_split():
    convert("raw", "out")
    return {split: Counter(name.split("/")[0] for name in found) for split, found in sources_by_split().items()}


def test_each_flight_is_read_by_its_own_tool_and_class_list():
    yolo("raw/a", names="car\nperson")
    yolo("raw/b", row=f"1 {ROW}", names="person\nCar")
    text("raw/c/annotations/instances_default.json", coco([shot("raw/c/images/default/DJI_0.jpg").name]))
    text(shot("raw/d/DJI_0.jpg").with_suffix(".xml"), voc())
    text("raw/e/annotations/DJI_0.txt", "80,95,40,10,1,4,0,0")
    shot("raw/e/images/DJI_0.jpg")
    convert("raw", "out")
    assert list(read().values()) == [[CAR]] * 7
    assert sum(name.lower() in {"car", "person"} for name in names()) == 2


def test_a_flight_does_not_borrow_its_neighbours_class_list():
    yolo("raw/a")
    yolo("raw/b", names=None)
    with pytest.raises(AeroError, match=r"b.labels: has class numbers .* classes\.txt"):
        convert("raw", "out")


@pytest.mark.parametrize(
    ("files", "culprit"),
    [
        ({"a/DJI_1.xml": voc(), "b/DJI_1.xml": voc()}, r"b.DJI_1\.xml"),
        ({"b/DJI_1.xml": voc(), "b/DJI_2.jpg": None}, r"b.DJI_1\.xml"),
        ({"b/DJI_1.json": {"shapes": []}, "b/DJI_2.jpg": None}, r"b.DJI_1\.json"),
        ({"b/c.json": coco(["DJI_1.jpg", "DJI_2.jpg"]), "b/DJI_2.jpg": None}, r"b.c\.json"),
        ({"c.json": coco(["b/DJI_1.jpg", "b/DJI_2.jpg"]), "b/DJI_2.jpg": None}, r"c\.json"),
        ({"c.json": coco(["a/DJI_1.jpg", "b/DJI_1.jpg"])}, r"c\.json"),
        ({"train.json": coco(["DJI_1.jpg"]), "val.json": coco(["DJI_1.jpg"], bbox=[1, 1, 9, 9])}, r"val\.json"),
        ({"annotations/b.json": coco(["DJI_1.jpg", "DJI_2.jpg"]), "b/DJI_2.jpg": None}, r"b\.json"),
    ],
)
def test_labels_never_land_on_another_flights_image(files, culprit):
    for name, content in {"a/DJI_1.jpg": None, **files}.items():
        text(f"raw/{name}", content) if content else shot(f"raw/{name}")
    with pytest.raises(AeroError, match=culprit):
        convert("raw", "out")


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("photos", "boxes"),
        ("{}/photos", "{}/boxes"),
        ("images/{}", "xml/{}"),
        ("{}_img", "{}_labels"),
        ("{}", "{}/done"),
    ],
)
def test_labels_find_their_images_in_any_usual_layout(images, labels):
    flights = ["east", "west"] if "{" in images else ["east"]
    for flight in flights:
        shot(f"raw/{images.format(flight)}/a.jpg")
        text(f"raw/{labels.format(flight)}/a.xml", voc(name=flight))
    convert("raw", "out")
    for name, [(flight, *_)] in read().items():
        assert Path(f"out/images/{name}.jpg").read_bytes() == Path(f"raw/{images.format(flight)}/a.jpg").read_bytes()
    assert len(read()) == len(flights)


def test_every_image_and_label_file_is_accounted_for(capsys):
    yolo("raw/a", 3)
    Path("raw/a/labels/DJI_0.txt").unlink()
    Path("raw/a/images/DJI_1.jpg").unlink()
    text(shot("raw/b/DJI_0.jpg").with_suffix(".xml"), voc())
    text("raw/b/DJI_0.txt", f"0 {ROW}")
    shot("raw/b/DJI_1.jpg")
    shot("raw/previews/DJI_0.jpg")
    convert("raw", "out")
    assert sorted(read().values()) == [[], [CAR], [CAR]]
    said = [line.replace(str(Path("raw").absolute()), "") for line in capsys.readouterr().out.splitlines()]
    assert {
        "images without a label file, kept as background, such as /a/images/DJI_0.jpg: 1",
        "images without labels, left out, such as /b/DJI_1.jpg: 2",
        "label files without an image, such as /a/labels/DJI_1.txt: 1",
        "text files of images that are labelled in another format, not read, such as /b/DJI_0.txt: 1",
    } <= set(said)


@pytest.mark.parametrize(
    "files",
    [
        {
            "data.yaml": "train: one.txt\nval: two.txt\nnames: [car]",
            "one.txt": "./b/images/DJI_0.jpg\n./b/images/DJI_1.jpg",
            "two.txt": "./a/images/DJI_0.jpg\n./a/images/DJI_1.jpg",
        },
        {"data.yaml": "path: /home/me/survey\ntrain: [b/images]\nval: a/images\nnames: [car]"},
        {"data.yaml": "train: B\\Images\nval: A\\Images"},
        {"data.yaml": "train: ../b/images\nval: ../a/images\ntest: ../c/photos\nnames: [car]"},
        {"data.yaml": "train: B\\Images\nval: A\\Images"},
        {"data.yaml": "train: .\nval: a"},
        {"val.txt": "D:\\survey\\a\\images\\DJI_0.jpg\nD:\\survey\\a\\images\\DJI_1.jpg"},
    ],
)
def test_declared_splits_tell_flights_with_equal_file_names_apart(files):
    for flight in "ab":
        yolo(f"raw/{flight}")
    for name, content in files.items():
        text(f"raw/{name}", content)
    assert flights_by_split() == {"train": {"b": 2}, "val": {"a": 2}}


@pytest.mark.parametrize(
    ("train", "val"),
    [
        ("2026-05-02_test_flight", "river"),
        ("test1", "train_station"),
        ("train2017", "Valid"),
        ("z_train", "z_val"),
        ("coco", "yolo"),
    ],
)
def test_a_word_inside_a_flights_name_is_no_split(train, val):
    yolo(f"raw/{train}")
    yolo(f"raw/{val}")
    assert flights_by_split() == {"train": {train: 2}, "val": {val: 2}}


def test_val_is_held_out_of_train_and_never_of_test():
    yolo("raw/train", 11)
    yolo("raw/test")
    convert("raw", "out")
    assert sources_by_split()["val"] == ["train/images/DJI_10.jpg", "train/images/DJI_9.jpg"]
    assert len(sources_by_split()["test"]) == 2


def test_val_is_not_the_empty_end_of_a_flight():
    yolo("raw", 5)
    text("raw/labels/DJI_4.txt", "")
    convert("raw", "out")
    assert read()["val/DJI_3"] == [CAR]


def test_the_flight_held_out_is_near_a_fifth_and_leaves_train_every_class():
    for flight, count, row in ("a", 7, 0), ("b", 3, 0), ("c", 2, 1):
        yolo(f"raw/{flight}", count, f"0 {ROW}\n{row} 0.1 0.1 0.1 0.1", "car\nbus")
    assert flights_by_split() == {"train": {"a": 7, "c": 2}, "val": {"b": 3}}


@pytest.mark.parametrize("name", ["DJI_0", "renamed"])
def test_a_copy_of_a_val_image_is_kept_out_of_train(name, capsys):
    yolo("raw/train", 3)
    yolo("raw/val")
    shutil.copy("raw/val/images/DJI_0.jpg", f"raw/train/images/{name}.jpg")
    convert("raw", "out")
    assert f"train/{name}" not in read()
    assert "val/DJI_0" in read()
    assert "images in both train and val, kept out of train" in capsys.readouterr().out


def test_blank_frames_are_not_taken_for_copies():
    yolo("raw/train")
    yolo("raw/val")
    for name in "train/images/DJI_0", "val/images/DJI_1":
        Image.new("L", (200, 200)).save(f"raw/{name}.jpg")
    convert("raw", "out")
    assert len(read()) == 4


def test_one_folder_named_for_both_splits_is_divided():
    yolo("raw", 5)
    text("raw/data.yaml", "train: images\nval: images\nnames: [car]")
    convert("raw", "out")
    assert list(read()) == [*(f"train/DJI_{i}" for i in range(4)), "val/DJI_4"]


def test_a_conversion_can_be_the_source_of_another():
    for split in "train", "val":
        text(f"raw/{split}/annotations/a.txt", "80,95,40,10,1,4,0,0\n0,0,9,9,0,0,0,0")
        shot(f"raw/{split}/images/a.jpg")
    convert(convert("raw", "first").parent, "out")
    assert read() == {"train/a": [CAR], "val/a": [CAR]}
    assert read(kind="ignore") == read("first", "ignore")
