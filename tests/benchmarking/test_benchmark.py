import csv
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest
import torch
from support import put
from ultralytics import YOLO
from ultralytics.engine.trainer import BaseTrainer

from ultralytics_aero import AeroError, benchmark
from ultralytics_aero.benchmarking import measure


@pytest.fixture(autouse=True)
def few_timings(monkeypatch):
    monkeypatch.setattr(measure, "ROUNDS", 2)


def records(out="runs/benchmark"):
    return list(csv.DictReader(Path(out, "results.csv").read_text("utf-8").splitlines()))


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def test_checkpoints_and_exports_are_scored_alike_and_a_failure_keeps_the_other_rows(trained, tmp_path):
    model = YOLO(shutil.copy(trained[0], tmp_path))
    exported = model.export(format="onnx", imgsz=(192, 256), simplify=False)
    put(tmp_path / "fp32.yaml", "quantize: 32")
    rows = benchmark([put(tmp_path / "broken.pt", "no"), "best.pt@fp32.yaml", exported], trained[1])
    assert rows[1]["mAP50-95"] == pytest.approx(model.val(plots=False, quantize=32).protocols["coco"]["AP"], abs=0.05)
    assert rows[2]["mAP50-95"] == pytest.approx(rows[1]["mAP50-95"], abs=0.05)
    broken, checkpoint, onnx = records()
    assert (broken["mAP50"], "broken.pt" in broken["error"]) == ("", True)
    assert (checkpoint["runtime"], onnx["runtime"]) == ("PyTorch fp32", "ONNX Runtime fp32")
    assert 0 < float(checkpoint["p50_ms"]) <= float(checkpoint["p95_ms"])
    assert all(float(checkpoint[key]) > 0 for key in ("P", "R", "AP_small", "params", "GFLOPs", "FPS", "MB"))


def test_runtimes_are_timed_apart_and_a_peers_export_has_the_cores_to_itself(scenes, monkeypatch):
    sittings, latencies = [], measure.latencies

    def noted(calls, images):
        sittings.append((list(calls), torch.get_num_threads()))
        return latencies(calls, images)

    monkeypatch.setattr(measure, "latencies", noted)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    peer = YOLO("yolo26n.yaml")
    peer.model.names = dict(enumerate(["person", "car", *map(str, range(78))]))
    peer.save("peer.pt")
    exported = YOLO("peer.pt").export(format="onnx", imgsz=64, simplify=False)
    rows = benchmark(["peer.pt", exported, "aero-n-hituav.pt"], scenes, imgsz=64)
    assert sittings == [([0, 2], 2), ([1], 1)]
    assert all(row["p50_ms"] > 0 for row in rows)


def test_names_stay_text(trained, tmp_path):
    name, label = "=SUM(1)<img src=x>|$_$.pt", "<script>x</script>"
    shutil.copy(trained[0], name)
    data = put(tmp_path / "data.yaml", f"path: {trained[1].parent}\ntrain:\nval: images/val\nnames: ['{label}', car]\n")
    benchmark([name], data, out="out")
    assert records("out")[0]["model"] == f"'{name}"
    page = Page(tmp_path / "out/report.html")
    assert name in page.text
    assert label in page.text
    assert "script" not in dict(page.tags)
    sources = [attributes["src"] for _, attributes in page.tags if "src" in attributes]
    assert len(sources) == 9  # the chart, and four frames with their heatmaps
    assert all(source.startswith("data:image/") for source in sources)
    assert r"&lt;img src=x>\|" in (tmp_path / "out/results.md").read_text("utf-8")


def test_yamls_train_on_one_budget_and_an_interrupted_benchmark_continues(scenes, tmp_path, monkeypatch):
    saves, run_callbacks = [], BaseTrainer.run_callbacks

    def counted(trainer, event):
        run_callbacks(trainer, event)
        if event == "on_model_save":
            saves.append((trainer.args.seed, trainer.epoch, trainer.args.lr0))
            if len(saves) in {3, 5}:
                raise KeyboardInterrupt

    monkeypatch.setattr(BaseTrainer, "run_callbacks", counted)
    put(tmp_path / "all.yaml", "lr0: 0.001\nepochs: 99\n")
    put(tmp_path / "own.yaml", "lr0: 0.003\noptimizer: AdamW\n")
    given = {"epochs": 2, "seeds": [0, 1], "imgsz": 64, "cfg": "all.yaml"}
    models = ["aero-n.yaml", "yolo26n.yaml@own.yaml"]
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            benchmark(models, scenes, **given)
    rows = benchmark(models, scenes, **given)
    assert saves == [(seed, epoch, rate) for rate in (0.001, 0.003) for seed in (0, 1) for epoch in (0, 1)]
    assert [(len(row.runs), row.errors) for row in rows] == [(2, [])] * 2
    assert float(records()[0]["R_std"]) == pytest.approx(rows[0].spread("R"), abs=1e-4)
    assert "Training curves" in Page(tmp_path / "runs/benchmark/report.html").text


def test_a_changed_checkpoint_is_scored_again(trained):
    shutil.copy(trained[0], "model.pt")
    first = benchmark(["model.pt"], trained[1])[0]["mAP50"]
    model = YOLO("model.pt")
    model.model.model[0].conv.weight.zero_()
    model.save("model.pt")
    assert benchmark(["model.pt"], trained[1])[0]["mAP50"] < first / 2


def test_mistakes_are_explained_before_any_work(scenes, tmp_path):
    for budget in {}, {"epochs": 1, "time": 1}, {"epochs": 0}:
        with pytest.raises(AeroError, match="one budget"):
            benchmark(["aero-n.yaml"], scenes, **budget)
    put(tmp_path / "mine/results.csv", "mine")
    with pytest.raises(AeroError, match="Choose another folder"):
        benchmark(["aero-n.yaml"], scenes, epochs=1, out="mine")
