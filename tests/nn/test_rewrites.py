from collections import Counter
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
import torch
from support import OURS, as_if_trained, run
from ultralytics import YOLO

from ultralytics_aero import AeroError
from ultralytics_aero.runtime import backends

PAPERS = "la-detr.yaml", "aerortd.yaml"
OWN = str(Path(__file__).with_name("own.yaml"))
BACKBONE = {"FusedGatedPartialConv": 8, "OverwritingPartialConv": 8}
EXPECTED = {
    "la-detr.yaml": BACKBONE | {"Folded": 4, "SplitConv": 4, "FusedAIFI": 1, "Attention": 4},
    "aerortd.yaml": {"OverwritingPartialConv": 8, "Attention": 3},
    OWN: {"Folded": 3, "SplitConv": 1, "FusedAIFI": 1},
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in PAPERS)) for name in (*OURS, OWN)]
)
def test_every_rewrite_keeps_the_output(name):
    plain = as_if_trained(name, gain=0.3).model  # at full gain, a deep random network enlarges fp32's rounding
    plain.model[-1].num_queries = 20  # few enough for attention to sample first
    fused = deepcopy(plain).fuse(verbose=False).fuse(verbose=False)
    kinds = Counter(type(module).__name__ for module in fused.modules())
    assert kinds.items() >= EXPECTED.get(name, {}).items()
    assert not kinds["BatchNorm2d"]
    fast = deepcopy(fused).to(memory_format=torch.channels_last)
    backends.accelerate(fast, torch.float32)
    for shape in (2, 3, 160, 192), (1, 3, 32, 224):
        x = torch.rand(shape)
        maps, expected = plain.head_inputs(x), plain(x)[0]
        for model, recorded in (fused, True), (fused, False), (fast, False):
            with torch.set_grad_enabled(recorded):
                torch.testing.assert_close(model.head_inputs(x), maps, atol=1e-4, rtol=1e-4)
                assert torch.cdist(expected, model(x)[0], p=torch.inf).amin(2).max() < 1e-4  # near ties may swap


@pytest.mark.slow
def test_a_fused_model_is_saved_and_opened_under_restricted_loading():
    model = as_if_trained(OWN)
    model.fuse().save("fused.pt")
    run("python", "-c", "from ultralytics import YOLO; YOLO('fused.pt')", ULTRALYTICS_SAFE_LOAD="true")
    x = torch.rand(1, 3, 64, 64)
    as_saved = model.model.half().float()
    torch.testing.assert_close(YOLO("fused.pt").model.head_inputs(x), as_saved.head_inputs(x), atol=1e-3, rtol=1e-3)


def test_a_row_that_was_merged_away_gives_no_embedding():
    model, image = as_if_trained(OWN), np.zeros((64, 64, 3), np.uint8)
    assert model.embed(image)[0].shape == (32,)
    with pytest.raises(AeroError, match="embed=13"):
        model.embed(image, embed=[13])
