import os
import re
import sys

import cv2
import pytest
from support import put, run

from ultralytics_aero import check
from ultralytics_aero.cli import main
from ultralytics_aero.quickstart import process
from ultralytics_aero.runtime import threads


def statuses(output):
    return dict(re.findall(r"(?m)^(\w+) +(ok|skipped|FAILED) ", output))


@pytest.mark.slow
def test_the_demo_learns_and_names_its_pictures(tmp_path):
    output = run("aero", "demo", "out=demo", "epochs=5").stdout
    assert float(re.search(r"mAP50 ([\d.]+) on the generated val split", output)[1]) > 60
    pictures = list((tmp_path / "demo/pictures").iterdir())
    assert len(pictures) == 4
    assert all(str(picture) in output and cv2.imread(str(picture)).std() > 10 for picture in pictures)


@pytest.mark.slow
@pytest.mark.trains
def test_the_check_passes_and_leaves_nothing_behind(tmp_path, monkeypatch):
    for name in "YOLO_CONFIG_DIR", "YOLO_OFFLINE", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "MPLCONFIGDIR":
        monkeypatch.delenv(name, raising=False)
    mine = put(tmp_path / "aero-n.yaml", "not a model")
    output = run("aero", "check", HOME=str(tmp_path), TMPDIR=str(tmp_path), OMP_NUM_THREADS="1").stdout
    found = statuses(output)
    assert [found.pop(name) for name in ("load", "predict", "train", "torchscript")] == ["ok"] * 4
    assert found.keys() == {"devices", "onnx", "openvino", "features"}
    for part in f"ultralytics {sys.modules['ultralytics'].__version__},", "torch 2.", "threads: 1", "found 5 of 5":
        assert part in output
    assert list(tmp_path.rglob("*")) == [mine]


@pytest.mark.slow
def test_a_part_that_fails_or_crashes_does_not_hide_the_others(tmp_path, monkeypatch, capsys):
    broken = """
import os
from ultralytics_aero.quickstart import check, trials
def _run(*args):
    from ultralytics.engine.trainer import BaseTrainer
    del BaseTrainer.save_model
    trials.torchscript = lambda _: os._exit(9)
    check._run(*args)
"""
    monkeypatch.syspath_prepend(put(tmp_path / "broken.py", broken).parent)
    module = sys.modules[check.__module__]
    monkeypatch.setattr(module, "_run", __import__("broken")._run)
    monkeypatch.setattr(module, "TRIALS", ("train", "torchscript", "predict", "onnx"))
    monkeypatch.setattr(module, "SECONDS", 0)
    assert main(["check"]) == 1
    output, error = capsys.readouterr()
    assert statuses(output) == {"train": "FAILED", "torchscript": "FAILED", "predict": "ok", "onnx": "skipped"}
    assert "BaseTrainer.save_model" in output
    assert "ended with status 9" in output
    assert error.startswith("aero: the check failed: train, torchscript.")


@pytest.mark.parametrize(("chosen", "expected"), [(3, "3"), (None, "6")])
def test_a_private_process_gets_the_users_threads_and_not_the_one_that_ultralytics_sets(chosen, expected, monkeypatch):
    monkeypatch.setitem(os.environ, "OMP_NUM_THREADS", "1")
    monkeypatch.setattr(threads, "chosen", chosen)
    monkeypatch.setattr(threads, "available", lambda: 6)
    assert process._threads() == {"OMP_NUM_THREADS": expected}
