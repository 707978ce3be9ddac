import atexit
import logging
import os
import runpy
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from ultralytics_aero import offline

assert "ultralytics" not in sys.modules, "imported too early: the tests would change your own settings"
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
    """An empty folder that stands in for Ultralytics' datasets folder."""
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


@pytest.fixture
def log(caplog):
    """What Ultralytics' logger is told."""
    from ultralytics.utils import LOGGER

    LOGGER.addHandler(caplog.handler)
    with caplog.at_level(logging.INFO, LOGGER.name):
        yield caplog
    LOGGER.removeHandler(caplog.handler)
