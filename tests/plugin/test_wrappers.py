"""The contract with Ultralytics, function by function."""

from pathlib import Path

import numpy as np
import pytest
import torch
from support import QUICK, put
from torch import nn
from ultralytics import RTDETR, YOLO
from ultralytics.cfg import entrypoint
from ultralytics.models.rtdetr.train import RTDETRTrainer
from ultralytics.nn.tasks import DetectionModel, RTDETRDetectionModel
from ultralytics.utils import ROOT
from ultralytics.utils.checks import check_yaml

from ultralytics_aero import AeroError, register_block, shipped
from ultralytics_aero.nn.model import AeroModel

IMAGE = np.zeros((64, 64, 3), np.uint8)


@pytest.mark.loads
def test_a_local_file_comes_first_then_ours_then_a_stock_one(tmp_path):
    assert Path(check_yaml("visdrone.yaml")).is_relative_to(shipped.CFG)
    assert Path(check_yaml("VisDrone.yaml")).is_relative_to(ROOT)
    put(tmp_path / "visdrone.yaml", "")
    assert check_yaml("visdrone.yaml") == "visdrone.yaml"


@pytest.mark.parametrize("opener", [YOLO, RTDETR])
@pytest.mark.loads
def test_the_head_decides_who_runs_a_model(opener, tmp_path):
    text = shipped.files()["aero-n.yaml"].read_text()
    ours = opener(put(tmp_path / "rtdetr-named.yaml", text))
    assert type(ours.model) is AeroModel
    runners = [ours._smart_load(key).__name__ for key in ("trainer", "validator", "predictor")]
    assert runners == ["AeroTrainer", "AeroValidator", "AeroPredictor"]
    stock = opener(put(tmp_path / "mine.yaml", text.replace("AeroDecoder", "RTDETRDecoder")))
    assert type(stock.model) is RTDETRDetectionModel
    assert stock._smart_load("trainer") is RTDETRTrainer


def test_stock_models_reject_our_arguments(scenes):
    for model in YOLO("yolo11n.yaml"), RTDETR("rtdetr-r18.yaml"):
        for _ in range(2):  # the second time, the predictor is reused
            with pytest.raises(SyntaxError, match="queries"):
                model.predict(IMAGE, imgsz=64, queries=10)
            model.predict(IMAGE, imgsz=64)
    with pytest.raises(SyntaxError, match="not a valid YOLO argument"):
        entrypoint(f"yolo train model=yolo11n.yaml data={scenes} queries=10")


@register_block
class Blend(nn.Module):
    def __init__(self, c1, c2, gain=1.0):
        super().__init__()
        self.convs, self.gain = nn.ModuleList(nn.Conv2d(c, c2, 1) for c in c1), gain

    def forward(self, xs):
        return self.gain * sum(conv(x) for conv, x in zip(self.convs, xs, strict=True))


USERS_YAML = """
nc: 2
scales: {n: [0.5, 0.5, 96]}
backbone:
  - [-1, 1, CBR, [32, 3, 2]]
  - [-1, 1, CHMFA, [64]]
  - [-1, 1, Conv, [48, 3, 2]]
  - [-1, 4, PCE, [128]]
  - [[-1, 2], 1, Blend, [80, 0.5]]
  - [-1, 1, CSDA, []]
  - [-1, 1, Conv, [64, 3, 2]]
  - [-1, 1, PCSE, [64, 2]]
head:
  - [[5, 6, 7], 1, HEAD]
"""


@pytest.mark.loads
def test_our_blocks_and_a_users_work_under_a_yolo_head(tmp_path):
    model = YOLO(put(tmp_path / "mine.yaml", USERS_YAML.replace("HEAD", "Detect, [nc]"))).model
    assert type(model) is DetectionModel
    assert len(model.model[3]) == 2
    assert [(conv.in_channels, conv.out_channels) for conv in model.model[4].convs] == [(48, 40), (24, 40)]
    assert model.eval()(torch.rand(1, 3, 64, 64))[0].shape == (1, 6, 84)


@pytest.mark.slow
def test_a_users_block_trains_under_our_head(scenes, tmp_path):
    model = YOLO(put(tmp_path / "mine.yaml", USERS_YAML.replace("HEAD", "AeroDecoder, [nc, 32, 20, 4, 4, 1, 32]")))
    model.train(data=scenes, **QUICK)
    assert type(model.model.model[4]).__name__ == "Blend"


def test_unknown_and_clashing_block_names_are_explained(tmp_path):
    with pytest.raises(AeroError, match=r"mine\.yaml: unknown block 'PCES'.*PCSE"):
        YOLO(put(tmp_path / "mine.yaml", USERS_YAML.replace("PCSE", "PCES").replace("HEAD", "Detect, [nc]")))
    for name in "Conv", "PCSE":
        with pytest.raises(AeroError, match=f"already called {name}"):
            register_block(type(name, (nn.Module,), {}))
