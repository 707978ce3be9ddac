"""The weights that ship in the package."""

import csv
import pickletools
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import QUICK, picture, run, snapshot
from ultralytics import RTDETR, YOLO

from ultralytics_aero import benchmark, prune, shipped

NAME = "aero-n-hituav.pt"
FIGURES = Path(__file__).parents[1] / "docs/figures"
SHIPPED = {NAME: "hit-uav.yaml", "aero-n-visdrone.pt": "visdrone.yaml"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "folder", "table"), [(NAME, "HIT-UAV", "thermal"), ("aero-n-visdrone.pt", "VisDrone", "colour")]
)
def test_they_score_on_real_frames_what_their_card_says(name, folder, table, real_data, datasets):
    (datasets / folder).symlink_to(real_data / folder)
    score = YOLO(name).val(quantize=32, plots=False).protocols["coco"]
    card = {line.pop("Model"): line for line in csv.DictReader((FIGURES / f"{table}.csv").read_text().splitlines())}
    said = {column.replace("Main ", "main_"): float(cell) for column, cell in card[f"`{name} quantize=32`"].items()}
    assert {key: score[key] for key in said} == pytest.approx(said, abs=0.15)


@pytest.mark.parametrize("name", SHIPPED)
def test_they_are_small_and_name_no_folder(name):
    file = shipped.files()[name]
    assert file.stat().st_size <= 8e6
    with zipfile.ZipFile(file) as archive:
        pickled = archive.read(next(part for part in archive.namelist() if part.endswith("data.pkl")))
    texts = {text for _, text, _ in pickletools.genops(pickled) if isinstance(text, str)}
    assert SHIPPED[name] in texts
    assert not [text for text in texts if re.search(r"[/\\]", text) and not re.search(r"https:|^(metrics|val)/", text)]


@pytest.mark.slow
def test_one_command_predicts_under_restricted_loading(tmp_path):
    picture(tmp_path / "frame.jpg")
    run("yolo", "predict", f"model={NAME}", "source=frame.jpg", f"project={tmp_path}", ULTRALYTICS_SAFE_LOAD="1")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["frame.jpg", "frame.jpg", "predict"]


def test_a_local_file_of_that_name_comes_first():
    assert RTDETR(NAME).names[0] == "Person"
    YOLO("aero-n.yaml").save(NAME)
    assert len(YOLO(NAME).names) == 80


@pytest.mark.slow
def test_what_is_made_from_them_lands_in_the_working_folder(tmp_path):
    before = snapshot(shipped.WEIGHTS)
    YOLO(NAME).export(format="onnx", imgsz=128, simplify=False)
    prune(NAME, epochs=0)
    made = ["aero-n-hituav-pruned-widths.png", "aero-n-hituav-pruned.pt", "aero-n-hituav.onnx"]
    assert sorted(path.name for path in tmp_path.iterdir()) == made
    assert snapshot(shipped.WEIGHTS) == before


@pytest.mark.slow
@pytest.mark.parametrize("given", [{"model": NAME}, {"model": "aero-n.yaml", "pretrained": "aero-n-visdrone.pt"}])
def test_training_starts_from_them(given, scenes):
    settings = dict(given)
    model = YOLO(settings.pop("model"))
    model.train(data=scenes, lr0=1e-9, **QUICK | settings)
    stems = (network.model.model[0].conv.weight for network in (model, YOLO(given.get("pretrained", NAME))))
    np.testing.assert_allclose(*stems, atol=1e-3)
    assert list(model.names.values()) == ["person", "car"]


@pytest.mark.slow
def test_the_benchmark_finds_them(scenes):
    (row,) = benchmark([NAME], scenes, imgsz=128)
    assert row["MB"] == shipped.files()[NAME].stat().st_size / 1e6
