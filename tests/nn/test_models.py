"""The same checks for every shipped model."""

import numpy as np
import pytest
import torch
from support import OURS
from ultralytics.nn.tasks import RTDETRDetectionModel, yaml_model_load
from ultralytics.utils.torch_utils import get_flops, get_num_params

from ultralytics_aero import AeroError
from ultralytics_aero.nn.model import AeroModel


def size(config, nc):
    config["head"][-1][2] = "RTDETRDecoder"
    model = RTDETRDetectionModel(config, nc=nc, verbose=False).eval().fuse(verbose=False)
    return get_num_params(model), get_flops(model, 640)


def test_aerortd_has_the_papers_size():
    parameters, gflops = size(yaml_model_load("aerortd.yaml"), 3)
    assert parameters == pytest.approx(15_762_572, rel=0.01)
    assert gflops == pytest.approx(49.0, abs=0.1)  # the paper has 50.9; docs/models.md gives our reading


def test_aero_n_is_small():
    assert 1e6 <= get_num_params(AeroModel("aero-n.yaml", verbose=False).fuse(verbose=False)) <= 3e6


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", [*OURS, "rtdetr-r18.yaml"])
@torch.no_grad()
def test_any_size_and_either_channel_count(name, channels):
    model = (AeroModel if name in OURS else RTDETRDetectionModel)(name, ch=channels, nc=4, verbose=False).eval()
    for height, width in (32, 32), (96, 224), (160, 32):
        detections = model(torch.rand(2, channels, height, width))[0]
        assert detections.shape[::2] == (2, 6)
        assert detections.isfinite().all()


@pytest.mark.parametrize("objects", [0, 5, 900])
@pytest.mark.parametrize("name", OURS)
def test_loss_is_finite_and_reaches_every_parameter(name, objects):
    model = AeroModel(name, nc=4, verbose=False)
    batch = {
        "img": torch.rand(2, 3, 64, 96),
        "cls": torch.randint(4, (objects, 1)).float(),
        "bboxes": torch.rand(objects, 4) * torch.tensor([1, 1, 0.1, 0.1]),
        "batch_idx": torch.ones(objects),
    }
    loss, _ = model(batch)
    loss.backward()
    assert loss.isfinite()
    assert [key for key, p in model.named_parameters() if p.grad is None or not p.grad.isfinite().all()] == []


def test_a_head_without_stride_32_is_refused_and_not_trained_on_misplaced_labels():
    config = yaml_model_load("aero-n.yaml")
    config["head"][-1][0].pop()
    batch = {"img": torch.rand(2, 3, 64, 64), "label_table": np.array([[0, 1, 0.5, 0.5, 0.1, 0.1]], np.float32)}
    with pytest.raises(AeroError, match="must have stride 32, and has 16"):
        AeroModel(config, verbose=False)(batch)


def test_only_the_matcher_reads_from_the_device(monkeypatch):
    """The meta device holds no values, so any other read would raise."""
    calls = []
    monkeypatch.setattr(
        "ultralytics_aero.nn.loss.match", lambda *_: calls.append(1) or torch.zeros(3, 9).long().to("meta")
    )
    rows = np.array([[0, 1, 0.5, 0.5, 0.1, 0.1]] * 3, np.float32)
    AeroModel("aero-n.yaml", verbose=False).to("meta")(
        {"img": torch.rand(2, 3, 64, 64).to("meta"), "label_table": rows}
    )[0].backward()
    assert calls == [1]
