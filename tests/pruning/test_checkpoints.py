import shutil
from pathlib import Path

import pytest
from support import QUICK, put, run
from ultralytics import RTDETR, YOLO

from ultralytics_aero import AeroError, prune


def shapes(model):
    return {
        name: p.shape for name, p in model.named_parameters() if "score_head" not in name and "class_embed" not in name
    }


@pytest.fixture(scope="module")
def pruned(trained, tmp_path_factory):
    out, original = tmp_path_factory.mktemp("pruned") / "small.pt", trained[0].read_bytes()
    printed = run(
        "aero", "prune", f"model={trained[0]}", "speedup=1.5", "scope=global", "epochs=1", f"out={out}"
    ).stdout
    assert trained[0].read_bytes() == original
    return out, printed


def test_the_command_recovers_accuracy_and_reports(pruned, trained):
    rows = {line[:16].strip(): line[16:].split() for line in pruned[1].splitlines()[-9:]}
    assert {"Parameters, M", "File, MB", "Latency, ms", "mAP50-95"} < rows.keys()
    assert float(rows["GFLOPs"][2][1:]) == pytest.approx(1.5, rel=0.03)
    assert float(rows["mAP50"][1]) == pytest.approx(100 * YOLO(pruned[0]).val(plots=False).box.map50, abs=0.01)
    assert float(rows["mAP50"][1]) > 0.8 * float(rows["mAP50"][0])
    assert sorted(file.name for file in pruned[0].parent.iterdir()) == ["small-widths.png", "small.pt"]


def test_it_exports_and_prunes_again(pruned, trained, tmp_path):
    model = YOLO(shutil.copy(pruned[0], tmp_path))
    assert len(YOLO(model.export(format="onnx", simplify=False)).predict(trained[1].parent / "images/val/0000.jpg")[0])
    again = YOLO(prune("small.pt", speedup=1.2, scope="global", epochs=0)).model
    assert Path("small-pruned.pt").stat().st_size < pruned[0].stat().st_size
    assert shapes(type(again)(again.yaml, verbose=False)) == shapes(again)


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


def test_the_hosts_trainer_keeps_a_pruned_baseline_narrow(briefly_trained, scenes):
    model = RTDETR(prune(briefly_trained("rtdetr-r18.yaml"), speedup=1.5, scope="global", epochs=0, out="small.pt"))
    expected = shapes(model.model)
    model.train(data=scenes, **QUICK | {"imgsz": 128})
    assert shapes(model.model) == expected


def test_what_cannot_be_pruned_is_refused_and_nothing_is_written(trained, tmp_path):
    source = shutil.copy(trained[0], tmp_path)
    YOLO("yolo26n.yaml").save("yolo.pt")
    YOLO(source).fuse().save("fused.pt")
    put(tmp_path / "broken.pt", "no")
    before = sorted(tmp_path.iterdir())
    for message, given in {
        "must name a new": {"out": source},
        "scope=huge": {"scope": "huge"},
        "speedup must be": {"speedup": 0.5},
        "out of reach": {"speedup": 50},
        "nowhere.yaml": {"data": "nowhere.yaml"},
        "not a .pt file": {"model": "aero-n.yaml"},
        "not a readable": {"model": "broken.pt"},
        "only RT-DETR": {"model": "yolo.pt"},
        "after fusing": {"model": "fused.pt"},
    }.items():
        with pytest.raises(AeroError, match=message):
            prune(**{"model": source, "epochs": 0} | given)
    assert sorted(tmp_path.iterdir()) == before
