import logging

import pytest
from infer.ground import small_weights
from ultralytics import YOLO
from ultralytics.utils import LOGGER


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    return small_weights(tmp_path_factory.mktemp("weights") / "small.pt")


@pytest.fixture(scope="session")
def model(weights):
    """One model for all tests, which is right because a call leaves nothing behind for the next."""
    return YOLO(weights)


@pytest.fixture
def log(caplog):
    LOGGER.addHandler(caplog.handler)
    with caplog.at_level(logging.INFO, LOGGER.name):
        yield caplog
    LOGGER.removeHandler(caplog.handler)
