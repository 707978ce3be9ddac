import ctypes
from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from ultralytics import YOLO

from ultralytics_aero.images import scenes
from ultralytics_aero.runtime import backends, kernels, memory, precision

WEIGHTS = "aero-n-hituav.pt"
FRAMES = [scenes.scene(np.random.default_rng(seed), (128, 160))[0] for seed in range(3)]


def boxes(model=None, **settings):
    results = (model or YOLO(WEIGHTS)).predict(FRAMES, **{"imgsz": 160, "quantize": 32, "verbose": False} | settings)
    assert all(len(result) for result in results)
    return [result.boxes.data for result in results]


@pytest.fixture
def network():
    network = YOLO(WEIGHTS).model.fuse(verbose=False).eval()
    backends.accelerate(accelerated := deepcopy(network), torch.float32)
    if backends.computes_in(accelerated) is None:
        pytest.skip("oneDNN's kernels are for x86")
    kernels.work.cache_clear()
    yield network
    kernels.work.cache_clear()


def test_predicting_leaves_the_model_as_it_was():
    model = YOLO(WEIGHTS)
    before = deepcopy(model.model)
    boxes(model, queries=7)
    assert (repr(model.model), model.model.model[-1].num_queries) == (repr(before), before.model[-1].num_queries)
    torch.testing.assert_close(model.model.state_dict(), before.state_dict(), atol=0, rtol=0)
    model.save("again.pt")
    assert not YOLO("again.pt").model.is_fused()


@pytest.mark.parametrize(
    ("probe", "bits", "dtype"),
    [
        (False, None, torch.float32),
        (None, None, torch.float32),
        (True, 32, torch.float32),
        (True, None, torch.bfloat16),
    ],
)
def test_layers_compute_in_bf16_only_where_it_is_native_and_allowed(probe, bits, dtype, network, monkeypatch):
    if dtype == torch.bfloat16 and not precision.has_bf16():
        pytest.skip("this processor has no bf16")
    if probe is None:
        monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported")
    else:
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: probe)
    model, seen = YOLO(WEIGHTS), []
    model.model.model[1].register_forward_hook(lambda _module, _inputs, output: seen.append(output.dtype))
    assert all(found.dtype == torch.float32 for found in boxes(model, quantize=bits))
    assert seen[-1] == dtype


@pytest.mark.parametrize("fault", [None, "missing", "wrong"])
@torch.no_grad()
def test_kernels_give_the_plain_layers_output_and_give_way_to_them(fault, network, monkeypatch):
    if fault:
        changed = {name: getattr(kernels.ONEDNN, name) for name in dir(kernels.ONEDNN) if "_reorder" in name}
        if fault == "wrong":
            changed["_convolution_pointwise"] = SimpleNamespace(default=lambda x, *_: x + 9)
        monkeypatch.setattr(kernels, "ONEDNN", SimpleNamespace(**changed))
    x = backends.batch(network, FRAMES[:1])
    expected, state = network(x)[0][0, :5], torch.get_rng_state()
    backends.accelerate(network, torch.float32)
    assert torch.equal(state, torch.get_rng_state())
    assert any(type(m.forward).__module__ == kernels.__name__ for m in network.modules()) == (not fault)
    torch.testing.assert_close(network(x)[0][0, :5], expected, atol=1e-4, rtol=0)


def test_a_batch_in_parts_gives_the_same_boxes(monkeypatch):
    whole = boxes()
    monkeypatch.setattr(memory, "LARGEST_REUSED", 1)
    torch.testing.assert_close(boxes(), whole, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("name", "value", "changes"),
    [
        (memory.SWITCH, "", 2),
        (memory.SWITCH, "0", 0),
        ("MALLOC_TRIM_THRESHOLD_", "131072", 0),
        ("GLIBC_TUNABLES", "glibc.malloc.mmap_threshold=65536", 0),
    ],
)
def test_the_user_can_keep_the_allocator_as_it_is(name, value, changes, monkeypatch):
    calls = []
    monkeypatch.setenv(name, value)
    monkeypatch.setattr(memory.platform, "libc_ver", lambda: ("glibc", "2.36"))
    monkeypatch.setattr(ctypes, "CDLL", lambda _: SimpleNamespace(mallopt=lambda *setting: calls.append(setting)))
    memory.keep_freed.__wrapped__()
    assert len(calls) == changes
