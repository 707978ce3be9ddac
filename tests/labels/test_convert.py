import json
import shutil
from functools import partial

import numpy as np
import pytest
import yaml
from PIL import Image
from support import FRAMES, picture, put, snapshot, voc_xml, write_coco, write_visdrone, write_voc, write_yolo

from ultralytics_aero import AeroError, convert
from ultralytics_aero.labels import writer
from ultralytics_aero.labels.raw import readers
from ultralytics_aero.labels.raw.pairing import Source

WRITERS = [write_visdrone, write_coco, partial(write_coco, hit_uav=True), write_voc, write_yolo]
VISDRONE_FILE = "VisDrone2019-DET-val/annotations/a.txt"


def boxes(data, split, size=(200, 100), folder="labels"):
    """Read a conversion back with NumPy, as lists of (name, left, top, width, height) in order of file name."""
    names, found = yaml.safe_load(data.read_bytes())["names"], []
    for file in sorted((data.parent / folder / split).iterdir()):
        rows = np.array(file.read_text().split(), float).reshape(-1, 5) * (1, *size, *size)
        rows[:, 1:3] -= rows[:, 3:] / 2
        found.append([(names.get(row[0]), *row[1:]) for row in rows.round(3).tolist()])
    return found


@pytest.fixture
def raw(tmp_path):
    return tmp_path / "raw"


@pytest.mark.parametrize("write", WRITERS)
def test_every_layout_gives_the_same_boxes_and_is_left_alone(write, raw):
    before = snapshot(write(raw))
    data = convert(raw, "out")
    assert boxes(data, "train") == boxes(data, "val") == list(FRAMES.values())
    for image in (data.parent / "images").rglob("*.jpg"):
        image.write_bytes(b"overwritten in place")
    assert snapshot(raw) == before


@pytest.mark.parametrize("write", WRITERS)
def test_an_absent_split_is_no_error(write, raw):
    config = yaml.safe_load(convert(write(raw, ["val"]), "out").read_bytes())
    assert (config["train"], config["val"], config["test"]) == (None, "images/val", None)


@pytest.mark.parametrize("write", WRITERS)
def test_files_as_windows_and_macs_leave_them(write, raw):
    for path in list(write(raw).rglob("*.*")):
        put(path.with_name(f"._{path.name}"), b"\x00\x05\x16\x07")
        if path.suffix == ".jpg":
            path.rename(path.with_suffix(".JPG"))
        else:
            put(path, b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b" \r\n\r\n"))
    assert boxes(convert(raw, "out"), "val") == list(FRAMES.values())


def test_visdrone_regions_are_kept_and_bad_boxes_are_counted(raw):
    rows = ["10,20,30,40,1,3,0,0,"] * 2 + [
        "5,5,9,0,1,4,0,0",
        "190,90,30,30,1,4,0,0",
        "0,0,50,9,0,0,0,0",
        "1,1,5,5,0,11,0,0",
    ]
    put(write_visdrone(raw) / VISDRONE_FILE, "\n".join(rows))
    assert sorted(count for count in readers.read(Source(raw)).notes.values() if count) == [1, 1, 1, 1]
    data = convert(raw, "out")
    assert boxes(data, "val")[0] == [("bicycle", 10, 20, 30, 40), ("car", 190, 90, 10, 10)]
    assert boxes(data, "val", folder="ignore") == [[(None, 0, 0, 50, 9)]]


def test_coco_crowds_become_regions_of_their_class(raw):
    file = write_coco(raw) / "annotations/val.json"
    put(file, file.read_text().replace('"category_id": 7', '"iscrowd": 1, "category_id": 7'))
    data = convert(raw, "out")
    assert (boxes(data, "val")[0], boxes(data, "val", folder="ignore")[0]) == (FRAMES["a"][:1], FRAMES["a"][1:])


@pytest.mark.parametrize(
    ("write", "file", "text", "message"),
    [
        (write_visdrone, VISDRONE_FILE, "1,2,3,4,1,4,0,0\n\n1,2,x,4,1,4,0,0", r"a\.txt:3: expected numbers"),
        (write_visdrone, VISDRONE_FILE, "1,2,3", r"a\.txt:1: expected 8 values"),
        (write_visdrone, VISDRONE_FILE, "1,2,3,4,1,12,0,0", r"a\.txt:1: class 12"),
        (write_visdrone, VISDRONE_FILE, "1,2,3,4,1,4,0,0 é".encode("cp1252"), r"a\.txt: not UTF-8"),
        (write_visdrone, VISDRONE_FILE, "80,5,95,40,10,1,4", r"a\.txt:1: expected VisDrone's score"),
        (write_visdrone, VISDRONE_FILE, "1.080;95;40;10;1;4", r"a\.txt:1: 1\.080 may have a thousands separator"),
        (write_yolo, "labels/val/a.txt", "0 .5 .5 nan .1", r"a\.txt:1: expected numbers"),
        (write_yolo, "labels/val/a.txt", "car .5 .5 .1 .1", r"a\.txt:1: expected numbers"),
        (write_visdrone, VISDRONE_FILE, "#DIV/0!,95,40,10,1,4", r"a\.txt:1: expected numbers"),
        (write_coco, "annotations/val.json", "", r"val\.json:1: not valid JSON"),
        (write_yolo, "labels/val/a.txt", "no cars here", r"a\.txt:1: expected numbers"),
        (write_yolo, "labels/val/a.txt", "class,x1,y1,x2,y2\n0,.1,.1,.2,.2", r"a\.txt:1: expected the columns"),
        (write_yolo, "labels/val/a.txt", "0 .5 .5 .1 .1 1.57", r"a\.txt:1: expected 5 values"),
        (write_yolo, "classes.txt", "car\nbicycle", r"classes\.txt: numbers the classes otherwise than"),
        (write_yolo, "labels/val/a.txt", "2 .5 .5 .1 .1", r"a\.txt:1: class 2"),
        (write_yolo, "labels/val/a.txt", "0 50 50 10 10", r"a\.txt:1: these look like pixels"),
        (write_yolo, "images/val/a.jpg", "", r"a\.jpg: cannot read this image"),
        (write_coco, "annotations/val.json", '{"images":\n[', r"val\.json:2: not valid JSON"),
        (
            write_coco,
            "annotations/val.json",
            '{"images": [], "annotations": []}',
            r"val\.json: an entry has no 'categories'",
        ),
        (write_voc, "Annotations/aval.xml", "<annotation>\n<object>", r"aval\.xml:2: not valid XML"),
        (write_voc, "Annotations/aval.xml", voc_xml([], (100, 100)), r"aval\.xml: labelled at 100×100"),
        (write_voc, "Annotations/gone.xml", voc_xml([]), r"gone\.xml: its image is missing"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(write, file, text, message, raw, tmp_path):
    put(write(raw) / file, text)
    with pytest.raises(AeroError, match=message):
        convert(raw, "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_labels_drawn_without_exif_follow_the_rotated_image(orientation, raw):
    from PIL import ImageOps

    image, exif = Image.new("L", (200, 100)), Image.Exif()
    image.paste(255, (10, 20, 40, 60))
    exif[274] = orientation
    put(raw / "a.xml", voc_xml(FRAMES["a"][:1]))
    image.save(raw / "a.png", exif=exif)
    left, top, right, bottom = ImageOps.exif_transpose(Image.open(raw / "a.png")).getbbox()
    assert boxes(convert(raw, "out"), "train", (100, 200)) == [[("bicycle", left, top, right - left, bottom - top)]]


def test_folders_that_share_no_class_each_give_their_last_frames_to_val(raw):
    for flight in "east", "west":
        for i in range(5):
            picture(raw / flight / f"{i}.jpg")
            put(raw / flight / f"{i}.xml", voc_xml([(flight, i, 0, 10, 10)]))
    data = convert(raw, "out")
    assert len(boxes(data, "train")) == 8
    assert boxes(data, "val") == [[("east", 4, 0, 10, 10)], [("west", 4, 0, 10, 10)]]


def test_yolo_polygons_beside_their_images_with_a_class_list(raw):
    picture(raw / "a.png")
    put(raw / "a.txt", "1 .1 .2 .3 .2 .2 .6\n")
    put(raw / "classes.txt", "no\nwind turbine\n")
    assert boxes(convert(raw, "out"), "train") == [[("wind turbine", 20, 20, 40, 40)]]


def test_an_interrupted_conversion_is_unusable_until_it_is_rerun(raw, tmp_path, monkeypatch):
    def interrupted(source, target):
        target.write_bytes(b"half")
        raise KeyboardInterrupt

    whole = snapshot(convert(write_coco(raw), "whole").parent)
    with monkeypatch.context() as patch:
        patch.setattr(writer.shutil, "copyfile", interrupted)
        with pytest.raises(KeyboardInterrupt):
            convert(raw, "out")
    assert not (tmp_path / "out/data.yaml").exists()
    assert snapshot(convert(raw, "out").parent) == whole


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_an_image_that_is_cut_short_is_named(suffix, raw, tmp_path):
    image = picture(write_yolo(raw) / f"images/train/cut.{suffix}")
    put(image, image.read_bytes()[:3000])
    with pytest.raises(AeroError, match=rf"cut\.{suffix}: cannot read this image"):
        convert(raw, "out")
    assert not (tmp_path / "out").exists()


def test_a_rerun_removes_only_its_own_stale_files(raw):
    out = convert(write_yolo(raw), raw / "converted").parent
    mine = put(out / "labels/val/notes.md", "mine")
    (raw / "images/val/b.jpg").unlink()
    convert(raw, out)
    assert [path.name for path in (out / "images/val").iterdir()] == ["a.jpg"]
    assert mine.read_text() == "mine"


def test_a_folder_with_the_users_files_is_refused(raw, tmp_path):
    write_yolo(raw)
    for out in raw, tmp_path, raw / "labels":
        with pytest.raises(AeroError, match="Choose"):
            convert(raw, out)


def test_hit_uav_as_json_and_as_voc_agree(real_data, raw):
    source = real_data / "HIT-UAV"
    shutil.copytree(source / "normal_xml/Annotations", raw / "val/Annotations")
    (raw / "val/JPEGImages").symlink_to(source / "normal_json/val")
    from_json = readers.read(Source(source))
    from_voc = readers.read(Source(raw), from_json.names)
    counts = np.bincount(np.concatenate([f.boxes[:, 0] for f in from_json.frames if f.split == "val"]).astype(int))
    assert counts.tolist() == [1168, 719, 554, 12, 7]
    a, b = (
        {f.image.name: sorted(f.boxes.tolist()) for f in d.frames if f.split == "val"} for d in (from_json, from_voc)
    )
    assert a == b
    assert len(json.loads((source / "normal_json/annotations/val.json").read_bytes())["images"]) == len(a)
