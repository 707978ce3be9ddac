"""The weights that ship in the package."""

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
CARD = Path(__file__).parents[1] / "docs/aero-n-hituav.md"


def test_they_score_on_real_frames_what_their_card_says(real_data, datasets):
    (datasets / "HIT-UAV").symlink_to(real_data / "HIT-UAV")
    score = YOLO(NAME).val(quantize=32, plots=False).protocols["coco"]
    row = re.search(r"(?m)^\| PyTorch fp32 \|(.*)\|$", CARD.read_text("utf-8"))[1]
    found = [score[key] for key in ("main_AP50", "main_AP", "AP50", "AP")]
    assert found == pytest.approx([float(cell) for cell in row.split("|")], abs=0.15)
    assert score["main_AP50"] >= 90


def test_they_are_small_and_name_no_folder():
    file = shipped.files()[NAME]
    assert file.stat().st_size <= 8e6
    with zipfile.ZipFile(file) as archive:
        pickled = archive.read(next(name for name in archive.namelist() if name.endswith("data.pkl")))
    texts = {text for _, text, _ in pickletools.genops(pickled) if isinstance(text, str)}
    assert "hit-uav.yaml" in texts
    assert not [text for text in texts if re.search(r"[/\\]", text) and not re.search(r"https:|^(metrics|val)/", text)]


def test_one_command_predicts_under_restricted_loading(tmp_path):
    picture(tmp_path / "frame.jpg")
    run("yolo", "predict", f"model={NAME}", "source=frame.jpg", f"project={tmp_path}", ULTRALYTICS_SAFE_LOAD="1")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["frame.jpg", "frame.jpg", "predict"]


def test_a_local_file_of_that_name_comes_first():
    assert RTDETR(NAME).names[0] == "Person"
    YOLO("aero-n.yaml").save(NAME)
    assert len(YOLO(NAME).names) == 80


def test_what_is_made_from_them_lands_in_the_working_folder(tmp_path):
    before = snapshot(shipped.WEIGHTS)
    YOLO(NAME).export(format="onnx", imgsz=128, simplify=False)
    prune(NAME, epochs=0)
    made = ["aero-n-hituav-pruned-widths.png", "aero-n-hituav-pruned.pt", "aero-n-hituav.onnx"]
    assert sorted(path.name for path in tmp_path.iterdir()) == made
    assert snapshot(shipped.WEIGHTS) == before


@pytest.mark.parametrize("given", [{"model": NAME}, {"model": "aero-n.yaml", "pretrained": NAME}])
def test_training_starts_from_them(given, scenes):
    settings = dict(given)
    model = YOLO(settings.pop("model"))
    model.train(data=scenes, lr0=1e-9, **QUICK | settings)
    stems = (network.model.model[0].conv.weight for network in (model, YOLO(NAME)))
    np.testing.assert_allclose(*stems, atol=1e-3)
    assert list(model.names.values()) == ["person", "car"]


def test_the_benchmark_finds_them(scenes):
    (row,) = benchmark([NAME], scenes, imgsz=128)
    assert row["MB"] == shipped.files()[NAME].stat().st_size / 1e6
