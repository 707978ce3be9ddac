import pytest
from infer.ground import small_weights
from ultralytics import YOLO


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    return small_weights(tmp_path_factory.mktemp("weights") / "small.pt")


@pytest.fixture(scope="session")
def model(weights):
    """One model for all tests, which is right because a call leaves nothing behind for the next."""
    return YOLO(weights)
