import atexit
import os
import runpy
import shutil
import tempfile
from functools import cache
from pathlib import Path

import pytest

from ultralytics_aero import offline

SCRATCH = Path(tempfile.mkdtemp(prefix="aero-tests-"))
atexit.register(shutil.rmtree, SCRATCH, ignore_errors=True)
GUARD = Path(__file__).parent / "guard"
os.environ.update(offline.environment(SCRATCH), HF_HUB_OFFLINE="1")
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(GUARD), os.environ.get("PYTHONPATH")]))
os.environ.setdefault("OMP_NUM_THREADS", "2")
runpy.run_path(str(GUARD / "sitecustomize.py"))


@pytest.fixture(scope="session", autouse=True)
def private_settings():
    from ultralytics import settings

    settings.update(sync=False, runs_dir=str(SCRATCH / "runs"), datasets_dir=str(SCRATCH / "datasets"))


@pytest.fixture(autouse=True)
def seeded_in_empty_folder(tmp_path, monkeypatch):
    import torch

    torch.manual_seed(0)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def datasets(tmp_path, monkeypatch):
    """An empty folder that stands in for the host's datasets folder."""
    monkeypatch.setattr("ultralytics.utils.DATASETS_DIR", tmp_path / "datasets")
    (tmp_path / "datasets").mkdir()
    return tmp_path / "datasets"


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("AERO_TEST_DATA"):
        pytest.skip("AERO_TEST_DATA is not set")
    return Path(os.environ["AERO_TEST_DATA"])


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """The YAML of a few generated 96×128 scenes."""
    from ultralytics_aero.images.scenes import write_dataset

    return write_dataset(tmp_path_factory.mktemp("scenes"), 16, 8, (96, 128))


@pytest.fixture(scope="session")
def briefly_trained(scenes, tmp_path_factory):
    """A function from a YAML to its checkpoint after a few steps, which give every weight and statistic a value."""
    from support import QUICK
    from ultralytics import YOLO

    @cache
    def train(name):
        model = YOLO(name)
        model.train(data=scenes, project=tmp_path_factory.mktemp("brief"), **QUICK | {"batch": 4, "epochs": 2})
        return model.trainer.last

    return train


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    """The folder of a short `aero demo`, and what it printed."""
    from support import run

    out = tmp_path_factory.mktemp("demo")
    return out, run("aero", "demo", f"out={out}", "epochs=5").stdout


@pytest.fixture(scope="session")
def trained(demo_run):
    """A checkpoint of `aero-n` that detects, and its dataset."""
    return demo_run[0] / "train/weights/best.pt", demo_run[0] / "scenes/data.yaml"
