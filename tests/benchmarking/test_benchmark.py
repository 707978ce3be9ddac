import csv
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import torch
from support import put, snapshot
from ultralytics import YOLO
from ultralytics.engine.trainer import BaseTrainer

import ultralytics_aero
from ultralytics_aero import AeroError, benchmark, shipped
from ultralytics_aero.benchmarking import measure, training
from ultralytics_aero.benchmarking.plan import Entry, Terms
from ultralytics_aero.benchmarking.runner import Runner
from ultralytics_aero.images.scenes import write_dataset
from ultralytics_aero.labels import split
from ultralytics_aero.runtime import threads

slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def few_timings(monkeypatch):
    monkeypatch.setattr(measure, "ROUNDS", 2)
    monkeypatch.setattr(measure, "CALLS", 1)


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    """The shipped weights at a small size, and scenes that they labelled themselves, with every third class changed."""
    folder, model = tmp_path_factory.mktemp("known"), YOLO("aero-n-hituav.pt")
    model.ckpt["train_args"]["imgsz"] = 256
    torch.save(model.ckpt, folder / "best.pt")
    data = write_dataset(folder / "scenes", 1, 4, (192, 256))
    for result in model.predict(data.parent / "images/val", imgsz=256, verbose=False):
        labels = np.column_stack([result.boxes.cls, result.boxes.xywhn])
        labels[::3, 0] = 1 - labels[::3, 0].clip(max=1)
        np.savetxt(data.parent / "labels/val" / f"{Path(result.path).stem}.txt", labels, "%.6g")
    return folder / "best.pt", put(data, f"train: images/train\nval: images/val\nnames: {list(model.names.values())}")


def terms_for(data, **budget):
    return Terms(str(data), "val", split.load(data, "val")[0], budget, None, "cpu", 1, None, Path("out").resolve())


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


@slow
def test_checkpoints_and_exports_are_scored_alike_and_a_failure_keeps_the_other_rows(known, tmp_path):
    model = YOLO(shutil.copy(known[0], tmp_path))
    exported = model.export(format="onnx", imgsz=(192, 256), simplify=False)
    put(tmp_path / "fp32.yaml", "quantize: 32")
    rows = benchmark([put(tmp_path / "broken.pt", "no"), "best.pt@fp32.yaml", exported], known[1])
    assert rows[1]["mAP50-95"] == pytest.approx(
        model.val(data=known[1], plots=False, quantize=32).protocols["coco"]["AP"], abs=0.05
    )
    assert rows[2]["mAP50-95"] == pytest.approx(rows[1]["mAP50-95"], abs=0.05)
    broken, checkpoint, onnx = records()
    assert (checkpoint["imgsz"], onnx["imgsz"]) == ("256", "256")
    assert (broken["mAP50"], "broken.pt" in broken["error"]) == ("", True)
    assert (checkpoint["runtime"], onnx["runtime"]) == ("PyTorch fp32", "ONNX Runtime fp32")
    assert 0 < float(checkpoint["p50_ms"]) <= float(checkpoint["p95_ms"])
    assert all(float(checkpoint[key]) > 0 for key in ("P", "R", "AP_small", "params", "GFLOPs", "FPS", "MB"))


@slow
def test_runtimes_are_timed_apart_and_a_peers_export_has_the_cores_to_itself(scenes, monkeypatch):
    sittings, latencies = [], measure.latencies

    def noted(calls, images):
        sittings.append((list(calls), torch.get_num_threads()))
        return latencies(calls, images)

    monkeypatch.setattr(measure, "latencies", noted)
    monkeypatch.setattr(threads, "chosen", 2)
    peer = YOLO("yolo26n.yaml")
    peer.model.names = dict(enumerate(["person", "car", *map(str, range(78))]))
    peer.save("peer.pt")
    exported = YOLO("peer.pt").export(format="onnx", imgsz=64, simplify=False)
    rows = benchmark(["peer.pt", exported, "aero-n-hituav.pt"], scenes, imgsz=64)
    assert sittings == [([0, 2], 2), ([1], 1)]
    assert all(row["p50_ms"] > 0 for row in rows)


def test_names_stay_text(known, tmp_path):
    name, label = "=SUM(1)<img src=x>|$_$.pt", "<script>x</script>"
    shutil.copy(known[0], name)
    data = put(
        tmp_path / "data.yaml", f"path: {known[1].parent}\ntrain:\nval: images/val\nnames: ['{label}', car, c, d, e]\n"
    )
    benchmark([name], data, out="out")
    assert records("out")[0]["model"] == f"'{name}"
    page = Page(tmp_path / "out/report.html")
    assert name in page.text
    assert label in page.text
    assert "script" not in dict(page.tags)
    sources = [attributes["src"] for _, attributes in page.tags if "src" in attributes]
    assert len(sources) == 5  # the chart, and two frames with their heatmaps
    assert all(source.startswith("data:image/") for source in sources)
    assert r"&lt;img src=x>\|" in (tmp_path / "out/results.md").read_text("utf-8")


@slow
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


def test_a_changed_checkpoint_is_scored_again(known, monkeypatch):
    monkeypatch.setattr(measure, "PICTURES", 0)
    shutil.copy(known[0], "model.pt")
    first = benchmark(["model.pt"], known[1])[0]["mAP50"]
    model = YOLO("model.pt")
    model.model.model[0].conv.weight.zero_()
    model.save("model.pt")
    assert benchmark(["model.pt"], known[1])[0]["mAP50"] < first / 2


def test_scores_are_reused_only_within_one_version(known, monkeypatch):
    scorings, accuracy = [], measure.accuracy
    monkeypatch.setattr(measure, "accuracy", lambda *given: scorings.append(1) or accuracy(*given))
    monkeypatch.setattr(measure, "PICTURES", 0)
    terms = terms_for(known[1], epochs=1)
    folders = {name: {Entry(name).folder(terms, 0)} for name in ("aero-n.yaml", "yolo26n.yaml")}
    for version, count in ("1", 1), ("1", 1), ("2", 2):
        monkeypatch.setattr(ultralytics_aero, "__version__", version)
        benchmark([known[0]], known[1])
        assert len(scorings) == count
    assert [Entry(name).folder(terms, 0) in before for name, before in folders.items()] == [False, True]


@pytest.mark.parametrize("epoch", [-1, 0])
def test_an_unreadable_last_checkpoint_loses_nothing(epoch, known, tmp_path, monkeypatch):
    trainings = []
    monkeypatch.setattr(YOLO, "train", lambda _, **given: trainings.append(given))
    put(tmp_path / "run/weights/last.pt", known[0].read_bytes()[:999])
    checkpoint = YOLO(shipped.find("aero-n-hituav.pt")).ckpt
    torch.save(checkpoint | {"epoch": epoch, "train_args": {"epochs": 3}}, tmp_path / "run/weights/best.pt")
    before = snapshot(tmp_path / "run")
    best = training.train(Entry("aero-n.yaml"), terms_for(known[1], epochs=3), 0, tmp_path / "run")
    if epoch == -1:  # it had finished
        assert (best.name, trainings, snapshot(tmp_path / "run")) == ("best.pt", [], before)
    else:
        assert snapshot(tmp_path / "run-unfinished") == before
        assert [(given["name"], "imgsz" in given) for given in trainings] == [("run", False)]


@pytest.mark.parametrize("name", ["ours", "yolo11n.yaml"])
def test_a_box_counts_under_several_classes_in_scoring_but_not_in_timing(name, known):
    weights, terms = known[0], terms_for(known[1])
    if name != "ours":
        peer = YOLO(name)
        peer.model.names = dict(enumerate([*terms.labels.names, *map(str, range(75))]))
        for branch in peer.model.model[-1].cv3:
            branch[-1].bias.data[:2] = torch.tensor([1.0, 0.5])
        peer.save(weights := "peer.pt")
    image, settings = terms.labels.frames[0].image, {"imgsz": 64}
    with threads.using():
        scored = Runner(weights, terms, settings, scoring=True).detect(image)
        timed = Runner(weights, terms, settings).predict(image, conf=0.001).boxes
    assert len(set(scored[(scored[:, :4] == scored[0, :4]).all(1), 5])) > 1
    assert len(timed.cls[(timed.xyxy == timed.xyxy[0]).all(1)].unique()) == 1


def test_mistakes_are_explained_before_any_work(scenes, tmp_path):
    for budget in {}, {"epochs": 1, "time": 1}, {"epochs": 0}:
        with pytest.raises(AeroError, match="one budget"):
            benchmark(["aero-n.yaml"], scenes, **budget)
    put(tmp_path / "mine/results.csv", "mine")
    with pytest.raises(AeroError, match="Choose another folder"):
        benchmark(["aero-n.yaml"], scenes, epochs=1, out="mine")
