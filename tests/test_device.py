"""Training and prediction on the device in `AERO_TEST_DEVICE`. Without that they run on the CPU."""

import os

import numpy as np
import pytest
import torch
from support import QUICK
from ultralytics import YOLO

from ultralytics_aero.images.scenes import scene

pytestmark = pytest.mark.gpu
DEVICE = os.environ.get("AERO_TEST_DEVICE", "cpu")


@pytest.mark.parametrize("amp", ["bf16", "fp16", "fp32"])
@pytest.mark.slow
def test_every_block_trains_to_finite_losses(amp, scenes, request, monkeypatch):
    monkeypatch.setattr("ultralytics.engine.trainer.check_amp", lambda _: DEVICE != "cpu")  # it downloads a model
    model = YOLO(request.config.rootpath / "tests/nn/every-block.yaml")
    model.train(data=scenes, **QUICK | {"device": DEVICE, "amp": amp, "epochs": 2})
    losses = [column for name, column in model.trainer.read_results_csv().items() if "loss" in name]
    assert np.shape(losses) == (6, 2)
    assert np.isfinite(losses).all()


@pytest.mark.parametrize("settings", [{}, {"quantize": 16}, {"tile": 320}])
def test_boxes_are_those_of_the_cpu_in_fp32(settings):
    frame = scene(np.random.default_rng(0), (512, 640))[0][..., [1, 1, 1]]
    exact, found = (
        YOLO("aero-n-hituav.pt").predict(frame, conf=conf, **settings | given)[0].boxes.data.float().cpu()
        for conf, given in ((0.01, {"device": "cpu", "quantize": 32}), (0.005, {"device": DEVICE}))
    )
    nearest = torch.cdist(exact[:5, :4], found[:, :4], p=torch.inf).argmin(1)
    assert len(nearest) == 5
    torch.testing.assert_close(found[nearest, :4], exact[:5, :4], atol=1.5, rtol=0)
    torch.testing.assert_close(found[nearest, 4], exact[:5, 4], atol=0.1, rtol=0)
