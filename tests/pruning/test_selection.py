from copy import deepcopy
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support import OURS, STORED, as_if_trained, shake
from torch import nn
from ultralytics import YOLO
from ultralytics.nn.modules import AIFI, Conv, DWConv, RepC3

from ultralytics_aero import AeroError
from ultralytics_aero.nn import AGU, CHMFA, CSDA, MSCSA, PCE, PCSE, SCFR, BasicBlock, widths
from ultralytics_aero.nn.blocks.layers import ChannelGate, PartialConv
from ultralytics_aero.pruning import rules, select
from ultralytics_aero.pruning.channels import Tracer
from ultralytics_aero.pruning.scores import Scores

OWN = str(Path(__file__).parents[1] / "nn/own.yaml")
BLOCKS = [
    lambda: BasicBlock(32, 32),
    lambda: PCSE(32, 32),
    lambda: PCSE(32, 64, 2),
    lambda: PCE(32, 32),
    lambda: PCE(32, 64, 2),
    lambda: CHMFA(32, 64),
    lambda: SCFR(32, 32),
    lambda: AGU(32),
    lambda: CSDA(32),
    lambda: MSCSA(32, 64, 4),
    lambda: AIFI(32, 64, 4),
    lambda: RepC3(32, 32, 2, 0.5),
    lambda: DWConv(32, 32, 3),
]


@torch.no_grad()
def zero_some(channels):
    """Zero the weights of a random third of every part's units, and return the others."""
    alive, rng = np.ones(len(channels.fixed), bool), np.random.default_rng(0)
    for units in channels.parts():
        free = units[~channels.fixed[units]]
        alive[rng.permutation(free)[: len(free) // 3]] = False
    for layer, axis, units in channels.uses:
        gone = torch.from_numpy(np.flatnonzero(~alive[units]))
        layer.weight.index_fill_(axis, gone, 0)
        if axis == widths.OUTPUTS and layer.bias is not None:
            layer.bias[gone] = 0
    return alive


def count(module):
    return sum(p.numel() for p in module.parameters())


@pytest.mark.parametrize("make", BLOCKS, ids=lambda make: type(make()).__name__)
@torch.no_grad()
def test_removing_zeroed_channels_leaves_a_blocks_output(make):
    block, x = make().eval(), torch.randn(2, 3, 16, 24)
    network = shake(nn.Sequential(Conv(3, 32), block, Conv(block(torch.zeros(1, 32, 8, 8)).shape[1], 8)))
    t = Tracer()
    t.pin(rules.follow(t, network, t.pin(t.new(3))))
    channels, before = t.finish(), count(block)
    alive = zero_some(channels)
    expected = network(x)
    channels.remove(SimpleNamespace(model=network, yaml={}), alive)
    assert count(block) < 0.95 * before
    assert expected.std((0, 2, 3)).min() > 1e-3
    torch.testing.assert_close(network(x), expected, atol=1e-5, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*OURS, "rtdetr-r18.yaml", OWN])
def test_removing_zeroed_channels_leaves_a_models_output(name):
    model, x = as_if_trained(name).model, torch.rand(2, 3, 96, 128)
    channels, unknown = rules.trace(model)
    assert [row.i for row in unknown] == ([3] if name == OWN else [])
    alive, original = zero_some(channels), deepcopy(model)
    channels.remove(model, alive)
    for path, block in original.named_modules():
        if (
            isinstance(block, PartialConv | ChannelGate | SCFR | AGU | CSDA)
            and name != OWN
            and "channel_gate" not in path
        ):
            assert count(model.get_submodule(path)) < count(block), path
    with torch.no_grad():
        for network in model, deepcopy(model).fuse(verbose=False):
            assert torch.cdist(original(x)[0][:, :20], network(x)[0], p=torch.inf).amin(2).max() < 1e-4
    rebuilt = type(model)(deepcopy(model.yaml), verbose=False)
    rebuilt.load_state_dict(model.state_dict())


def test_scores_equal_a_brute_force_lamp():
    network = shake(nn.Sequential(Conv(3, 12, 3), Conv(12, 7, 3), Conv(7, 5, 3)))
    t = Tracer()
    rules.follow(t, network, t.pin(t.new(3)))
    channels, expected = t.finish(), []
    for maker, reader in pairwise(network):
        folded = reader.conv.weight * (reader.bn.weight / (reader.bn.running_var + reader.bn.eps).sqrt()).view(
            -1, 1, 1, 1
        )
        sizes = [(folded[:, c] * gain).square().sum().item() for c, gain in enumerate(maker.bn.weight)]
        expected += [size / sum(other for other in sizes if other >= size) for size in sizes]
    alive = np.ones(27, bool)
    np.testing.assert_allclose(Scores(channels)(alive)[3:22], expected, rtol=1e-4)
    nn.init.zeros_(network[0].bn.weight)
    assert np.isfinite(Scores(channels)(alive)).all()


@pytest.mark.slow
def test_targets_are_met_with_aligned_widths_and_larger_ones_never_give_more():
    model, previous = YOLO("aero-n-hituav.pt").model, None
    for speedup in 1.05, 1.3, 1.33, 1.7, 2:
        narrow = select.pruned(model, speedup, "global", 10, 256)
        assert widths.size(model, 256)[1] / widths.size(narrow, 256)[1] == pytest.approx(speedup, rel=0.03)
        assert all(
            width % 8 == 0 < width for sides in narrow.yaml["widths"].values() for width in sides if width is not None
        )
        stages = [narrow.probe()[row].shape[1] for row in (2, 4, 6, 7)]
        assert sum(width % 16 > 0 for width in stages) <= 1
        for wider, p in zip((previous or model).parameters(), narrow.parameters(), strict=True):
            assert p.numel() <= wider.numel()
        previous = narrow
    assert narrow.model[-1].decoder.layers[0].linear1.out_features < 256
    assert "widths" not in model.yaml


@pytest.mark.parametrize("name", ["aero-n.yaml", pytest.param("aero-s.yaml", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("speedup", "scope"), [(1.1, "medium+large"), (2, "global")])
def test_our_own_networks_reach_the_default_and_twice_the_speed(name, speedup, scope):
    model = as_if_trained(name).model
    narrow = select.pruned(model, speedup, scope, 10, 640)
    assert widths.size(model, 640)[1] / widths.size(narrow, 640)[1] == pytest.approx(speedup, rel=0.03)
    assert narrow(torch.rand(1, 3, 64, 96))[0].isfinite().all()


@pytest.mark.parametrize(("scope", "strides"), [("small", {8}), ("medium+large", {16, 32})])
def test_a_scope_narrows_only_its_maps(scope, strides):
    model = YOLO("aero-n-hituav.pt").model
    narrow = select.pruned(model, 1.1, scope, 10, 256)
    before, after = model.probe(), narrow.probe()
    made_here = (row.i for row in model.model[:-1] if count(row))
    assert {64 // before[i].shape[2] for i in made_here if after[i].shape != before[i].shape} == strides
    assert count(narrow.model[-1].decoder) == count(model.model[-1].decoder)


def test_a_network_of_a_few_wide_layers_gets_at_least_its_target():
    model = YOLO(STORED / "scenes.pt").model
    gain = widths.size(model, 128)[1] / widths.size(select.pruned(model, 2, "global", 10, 128), 128)[1]
    assert 1.94 < gain < 2.3


def test_an_unreachable_target_names_one_that_is_met():
    model = YOLO("aero-n-hituav.pt").model
    with pytest.raises(AeroError, match="speedup=2 is out of reach: scope=large gives at most") as error:
        select.pruned(model, 2, "large", 10, 256)
    most, advice = str(error.value).split("at most ")[1].split(". ")
    assert count(select.pruned(model, float(most), "large", 10, 256)) < count(model)
    assert advice.startswith("Try scope=global")


@pytest.mark.slow
def test_the_default_takes_la_detr_to_the_papers_size():
    parameters, gflops = widths.size(
        select.pruned(as_if_trained("la-detr.yaml").model, 1.1, "medium+large", 10, 640), 640
    )
    assert (parameters <= 12.3e6, 41 < gflops <= 42.5) == (True, True)
