"""Each tool's way of writing one car."""

import pytest
from labels.flights import BNDBOX, CAR, ROW, coco, names, read, shot, text, voc

from ultralytics_aero import AeroError, convert

UPRIGHT = ("car", 95, 80, 10, 40)
CORNERS = "0.4 0.475 0.6 0.475 0.6 0.525 0.4 0.525"
MASK = {"iscrowd": 1, "segmentation": {"size": [200, 200], "counts": [40000]}}
ROOT = [{"id": 0, "name": "things", "supercategory": "none"}, {"id": 1, "name": "car", "supercategory": "things"}]
BOX = 'xtl="80" ytl="95" xbr="120" ybr="105"'
TURN = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"


def cvat(shape):
    return f'<annotations><image id="0" name="a.jpg" width="200" height="200">{shape}</image></annotations>'


def labelme(kind, *shapes, **extra):
    return {"shapes": [{"label": "car", "shape_type": kind, "points": points} | extra for points in shapes]}


def converted(file, content):
    shot("raw/images/a.jpg")
    text("raw/classes.txt", "car")
    text(f"raw/{file}", content)
    convert("raw", "out")
    return read()["train/a"]


@pytest.mark.parametrize(
    ("file", "content", "box"),
    [
        ("a.json", coco(["a.jpg"], attributes={"rotation": 90.0}), UPRIGHT),
        ("a.json", coco(["a.jpg"], attributes={"rotation": 30}), ("car", 80.18, 85.67, 39.64, 28.66)),
        ("a.json", coco(["a.jpg"], attributes={"occluded": False}, **MASK), CAR),
        ("a.json", coco(["a.jpg"], bbox=[], segmentation=[[80, 95, 120, 95, 100, 105]]), CAR),
        ("result.json", coco(["/data/upload/1/0a1b2c3d-a.jpg"], iscrowd=0, ignore=0), CAR),
        ("a.json", coco([r"C:\Users\me\flight\a.JPG"]), CAR),
        ("a.xml", voc(BNDBOX + TURN), UPRIGHT),
        ("a.xml", voc(BNDBOX.replace("80", "80,5")), ("car", 80.5, 95, 39.5, 10)),
        ("a.xml", voc("<polygon><x1>80</x1><y1>95</y1><x2>120</x2><y2>99</y2><x3>90</x3><y3>105</y3></polygon>"), CAR),
        ("a.xml", voc("<polygon><pt><x>80</x><y>95</y></pt><pt><x>120</x><y>105</y></pt></polygon>"), CAR),
        ("a.xml", voc("<robndbox><cx>100</cx><cy>100</cy><w>40</w><h>10</h><angle>1.5708</angle></robndbox>"), UPRIGHT),
        ("a.xml", ('<?xml version="1.0" encoding="GBK"?>' + voc(name="汽车")).encode("gbk"), ("汽车", *CAR[1:])),
        ("annotations.xml", cvat(f'<box label="car" {BOX}/><tag label="day"/><points label="p" points="1,1"/>'), CAR),
        ("annotations.xml", cvat(f'<box label="car" {BOX} rotation="270"/>'), UPRIGHT),
        ("annotations.xml", cvat('<polygon label="car" points="80,95;120,95;100,105"/>'), CAR),
        ("annotations.xml", cvat('<ellipse label="car" cx="100" cy="100" rx="20" ry="5" rotation="90"/>'), UPRIGHT),
        ("annotations.xml", cvat('<mask label="car" rle="0, 400" left="80" top="95" width="40" height="10"/>'), CAR),
        ("a.json", labelme("rectangle", [[120, 105], [80, 95]]), CAR),
        ("a.json", labelme("circle", [[100, 100], [103, 104]]), ("car", 95, 95, 10, 10)),
        ("a.json", labelme("polygon", [[80, 95], [90, 95], [85, 99]], [[110, 99], [120, 105]], group_id=1), CAR),
        ("labelTxt/a.txt", "imagesource:drone\ngsd:0.1\n80 95 120 95 120 105 80 105 car 1\n", CAR),
        ("labels/a.txt", "80 95 120 95 120 105 80 105 small car\n", ("small car", *CAR[1:])),
        ("annotations/a.txt", "80,5;95;40;10;1;4\n", ("car", 80.5, 95, 40, 10)),
        ("annotations/a.txt", '"80,5",95,40,10,1,4,0,0\n', ("car", 80.5, 95, 40, 10)),
        ("annotations/a.txt", "80, 95, 40, 10, 1, 4, 0, 0\n".encode("utf-16"), CAR),
        ("annotations/a.txt", "Flight 2\ncategory,score,left,top,width,height\n4,1,80,95,40,10\n", CAR),
        ("labels/a.txt", "class;x;y;w;h\n0;0,5;0,5;0,2;0,05\n;;;;\n", CAR),
        ("labels/a.txt", "0 0,5 0,5 0,2 0,05\n", CAR),
        ("labels/a.txt", ",x_center,y_center,width,height,class_id\n7,0.5,0.5,0.2,0.05,0\n", CAR),
        ("labels/a.txt", f"0 {ROW} 0.91", CAR),
        ("labels/a.txt", f"0 {ROW} 12", CAR),
        ("labels/a.txt", f"0 {ROW} 0.91 1", CAR),
        ("labels/a.txt", f"0 {ROW} 0.1 0.1 2 0.53 0.27 1", CAR),
        ("labels/a.txt", f"0 {ROW} 0.45 0.5 0.55 0.51", CAR),
        ("labels/a.txt", f"0 {CORNERS}", CAR),
        ("labels/a.txt", f"0 {CORNERS} 0.91", CAR),
        ("labels/a.txt", f"0 {CORNERS} 0.91 1", CAR),
        ("labels/a.txt", f"0 {CORNERS} 0.91 14", CAR),
        ("labels/a.txt", "0 0.4 0.9 0.6 0.9 0.6 1 0.4 1", ("car", 80, 180, 40, 20)),
    ],
)
def test_one_car(file, content, box):
    assert converted(file, content) == [box]


def test_declared_keypoints_are_no_polygon():
    text("raw/data.yaml", "names: [car]\nkpt_shape: [2, 2]\n")
    assert converted("labels/a.txt", f"0 {ROW} 0.1 0.1 0.53 0.27") == [CAR]


@pytest.mark.parametrize("extra", [MASK, MASK | {"attributes": {"is_crowd": True}}])
def test_true_crowds_stay_ignored(extra):
    assert converted("a.json", coco(["a.jpg"], **extra)) == []
    assert read(kind="ignore") == {"train/a": [CAR]}


def test_roboflows_root_category_is_no_class():
    assert converted("_annotations.coco.json", coco(["a.jpg"], ROOT)) == [CAR]
    assert names() == ["car"]


def test_notes_beside_an_image_are_no_labels():
    text("raw/images/a.txt", "over the river")
    text(shot("raw/images/b.jpg").with_suffix(".xml"), voc())
    assert converted("images/a.xml", "<annotation/>") == []


def test_files_that_hold_no_labels_are_passed_over():
    text("raw/flightlog.json", '{"t": 0, "images": 3}\n{"t": 1}\n')
    text("raw/mission.xml", "<mission><cut")
    text("raw/camera.yaml", "%YAML:1.0\nmatrix: !!opencv-matrix {")
    text("raw/readme.txt", "Vol d'essai à 80 m".encode("cp1252"))
    assert converted("labels/a.txt", f"0 {ROW}") == [CAR]


def test_visdrone_sequences_give_each_frame_its_rows():
    for sequence in "uav1", "uav2":
        for number in 1, 2:
            shot(f"raw/sequences/{sequence}/{number:07d}.jpg")
    text("raw/annotations/uav1.txt", "1,7,80,95,40,10,1,4,0,0\n2,7,95,80,10,40,1,4,0,0\n2,0,0,0,9,9,0,0,0,0\n")
    text("raw/annotations/uav2.txt", "2,1,80,95,40,10,1,4,0,0\n")
    convert("raw", "out")
    assert read() == {"train/0000001": [CAR], "train/0000002": [UPRIGHT], "val/0000001": [], "val/0000002": [CAR]}
    assert read(kind="ignore") == {"train/0000002": [(None, 0, 0, 9, 9)]}


@pytest.mark.parametrize("first", [0, 1])  # CVAT counts its images from 0, and FFmpeg from 1
def test_cvat_tracks_are_followed_between_keyframes_until_they_leave(first):
    for number in range(5):
        shot(f"raw/images/frame_{number + first:06d}.PNG")
    shapes = "".join(
        f'<box frame="{n}" outside="{int(n == 3)}" xtl="{10 * n}" ytl="95" xbr="{10 * n + 40}" ybr="105"/>'
        for n in (0, 2, 3)
    )
    meta = "<meta><task><size>5</size><labels><label><name>van</name></label></labels></task></meta>"
    text("raw/annotations.xml", f'<annotations>{meta}<track label="car">{shapes}</track></annotations>')
    convert("raw", "out")
    frames = {name.partition("_")[2]: boxes for name, boxes in read().items()}
    assert [frames[n] for n in sorted(frames)] == [[("car", left, 95, 40, 10)] for left in (0, 10, 20)] + [[], []]
    assert names() == ["van", "car"]


def test_a_cvat_projects_subsets_are_its_splits():
    entries = ""
    for subset, turn in ("Train", 0), ("Validation", 90):
        shot(f"raw/images/{subset}/a.jpg")
        entries += f'<image name="a.jpg" subset="{subset}"><box label="car" {BOX} rotation="{turn}"/></image>'
    text("raw/annotations.xml", f"<annotations>{entries}</annotations>")
    convert("raw", "out")
    assert read() == {"train/a": [CAR], "val/a": [UPRIGHT]}


def test_labels_without_their_video_frames_are_named():
    text("raw/annotations.xml", f'<annotations><track label="car"><box frame="0" {BOX}/></track></annotations>')
    with pytest.raises(AeroError, match=r"without any of their images, such as .*annotations\.xml"):
        convert("raw", "out")
