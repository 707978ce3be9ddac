import csv

import pytest
from surveying import flying

from ultralytics_aero import survey


@pytest.fixture
def run(monkeypatch, tmp_path):
    """`survey` into `out`, with red discs for objects. The model's name is that of their class."""
    monkeypatch.setattr("ultralytics_aero.surveying.detecting.Detector", flying.Discs)
    monkeypatch.setattr(flying.Discs, "calls", 0)
    return lambda source, name="disc", **options: survey(name, source, tmp_path / "out", **options)


@pytest.fixture
def table(tmp_path):
    """The lines of one of the CSV files in `out`."""

    def read(name):
        with (tmp_path / f"out/{name}.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    return read


@pytest.fixture
def said(monkeypatch):
    """The warnings so far."""
    from ultralytics.utils import LOGGER

    warnings = []
    monkeypatch.setattr(LOGGER, "warning", warnings.append)
    return warnings
