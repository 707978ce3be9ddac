import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support import QUICK, STORED, as_if_trained, put, run
from ultralytics import RTDETR, YOLO

from ultralytics_aero import AeroError, prune, shipped
from ultralytics_aero.images.scenes import write_dataset
from ultralytics_aero.pruning import report

slow = pytest.mark.slow


def shapes(model):
    return {
        name: p.shape for name, p in model.named_parameters() if "score_head" not in name and "class_embed" not in name
    }


@pytest.fixture(scope="module")
def pruned(tmp_path_factory):
    """What `aero prune` made of the stored detector of scenes, and what it printed."""
    data = write_dataset(tmp_path_factory.mktemp("more-scenes"), 160, 24, (96, 128))
    out, source = tmp_path_factory.mktemp("pruned") / "small.pt", STORED / "scenes.pt"
    original, words = source.read_bytes(), ["speedup=1.5", "scope=global", "epochs=3"]
    printed = run("aero", "prune", f"model={source}", f"data={data}", f"out={out}", *words).stdout
    assert source.read_bytes() == original
    return out, printed


@slow
def test_the_command_recovers_accuracy_and_reports(pruned):
    rows = {line[:16].strip(): line[16:].split() for line in pruned[1].splitlines()[-12:]}
    assert {"Parameters, M", "File, MB", "Latency, ms", "mAP50-95"} < rows.keys()
    assert 1.45 < float(rows["GFLOPs"][2][1:]) < 1.65  # so small a network has only coarse steps
    assert float(rows["mAP50"][1]) == pytest.approx(100 * YOLO(pruned[0]).val(plots=False).box.map50, abs=0.01)
    assert float(rows["mAP50"][1]) > 0.8 * float(rows["mAP50"][0]) > 50
    assert sorted(file.name for file in pruned[0].parent.iterdir()) == ["small-widths.png", "small.pt"]


@slow
def test_it_exports_and_prunes_again(pruned, scenes, tmp_path):
    model = YOLO(shutil.copy(pruned[0], tmp_path))
    assert len(YOLO(model.export(format="onnx", simplify=False)).predict(scenes.parent / "images/val/0000.jpg")[0])
    again = YOLO(prune("small.pt", speedup=1.2, scope="global", epochs=0)).model
    assert Path("small-pruned.pt").stat().st_size < pruned[0].stat().st_size
    assert shapes(type(again)(again.yaml, verbose=False)) == shapes(again)


@slow
def test_it_stays_narrow_through_other_classes_and_a_resume(pruned, scenes, tmp_path):
    data = put(tmp_path / "data.yaml", f"path: {scenes.parent}\ntrain: images/train\nval: images/val\nnames: [a, b, c]")
    model = YOLO(pruned[0])
    expected = shapes(model.model)

    def interrupt(_):
        raise KeyboardInterrupt

    model.add_callback("on_model_save", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.train(data=data, project=tmp_path, **QUICK | {"epochs": 2})
    run("yolo", "train", "resume", "model=train/weights/last.pt")
    finished = YOLO("train/weights/last.pt").model
    assert (shapes(finished), len(finished.names)) == (expected, 3)


@slow
def test_ultralytics_trainer_keeps_a_pruned_baseline_narrow(scenes):
    layers = shipped.files()["aero-n.yaml"].read_text().replace("AeroDecoder", "RTDETRDecoder")
    as_if_trained(put(Path("stock-head.yaml"), layers)).save("baseline.pt")
    model = RTDETR(prune("baseline.pt", speedup=1.5, scope="global", epochs=0, out="small.pt"))
    expected = shapes(model.model)
    model.train(data=scenes, **QUICK | {"imgsz": 128})
    assert shapes(model.model) == expected


@slow
def test_fine_tuning_takes_a_time_and_keeps_the_checkpoints_size_and_queries(scenes):
    model = YOLO("aero-n-hituav.pt")
    model.ckpt["train_args"]["imgsz"], model.ckpt["model"].model[-1].num_queries = 96, 450
    torch.save(model.ckpt, "crowds.pt")
    tuned = YOLO(prune("crowds.pt", scenes, scope="global", time=0.0003, cfg=put(Path("quick.yaml"), "plots: false")))
    assert [tuned.ckpt["train_args"][key] for key in ("time", "imgsz")] == [0.0003, 96]
    assert tuned.model.model[-1].num_queries == 450


def test_the_summary_leads_with_the_classes_that_have_enough_labels(tmp_path, monkeypatch):
    def metrics(*ap50):
        box = SimpleNamespace(ap_class_index=np.array([0, 2]), ap50=np.array(ap50), ap=np.array(ap50) / 2)
        box.map50, box.map = box.ap50.mean(), box.ap.mean()
        return SimpleNamespace(box=box, nt_per_class=np.array([900, 0, 3]), names=["person", "car", "boat"])

    scored = iter([metrics(0.9, 0.1), metrics(0.83, 0.4)])
    monkeypatch.setattr(YOLO, "val", lambda *_, **__: next(scored))
    monkeypatch.setattr(report, "latencies", lambda *_: {0: [2.0], 1: [1.0]})
    monkeypatch.setattr(YOLO, "predict", lambda *_, **__: None)
    lines = report.table([Path(shipped.find("aero-n-hituav.pt"))] * 2, "data.yaml", 64, "cpu", tmp_path).splitlines()
    assert lines[1].split() == ["Main", "mAP50", "90.00", "83.00", "-7.00"]
    assert lines[3].split() == ["mAP50", "50.00", "61.50", "+11.50"]
    assert lines[-2].endswith("too few to trust: boat")


def test_what_cannot_be_pruned_is_refused_and_nothing_is_written(tmp_path):
    source = shutil.copy(shipped.find("aero-n-hituav.pt"), tmp_path)
    YOLO("yolo26n.yaml").save("yolo.pt")
    YOLO(source).fuse().save("fused.pt")
    put(tmp_path / "broken.pt", "no")
    before = sorted(tmp_path.iterdir())
    for message, given in {
        "must name a new": {"out": source},
        "scope=huge": {"scope": "huge"},
        "speedup must be": {"speedup": 0.5},
        "out of reach.* Try scope=global": {"speedup": 50, "scope": "large"},
        "time= is the hours": {"time": 1},
        "nowhere.yaml": {"data": "nowhere.yaml"},
        "not a .pt file": {"model": "aero-n.yaml"},
        "not a readable": {"model": "broken.pt"},
        "only RT-DETR": {"model": "yolo.pt"},
        "after fusing": {"model": "fused.pt"},
    }.items():
        with pytest.raises(AeroError, match=message):
            prune(**{"model": source, "epochs": 0} | given)
    assert sorted(tmp_path.iterdir()) == before
