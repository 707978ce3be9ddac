"""The OpenVINO graph: boxes stay in fp32, and INT8 leaves the decoder's queries alone."""

from collections.abc import Callable, Iterable
from typing import Any

from ultralytics.utils.export.openvino import torch2openvino

SAMPLERS = {"GridSample", "EmbeddingBagOffsets", "EmbeddingBagPacked"}
PRODUCTS = {"Convolution", "GroupConvolution", "MatMul", "ScaledDotProductAttention", "ShapeOf", *SAMPLERS}


def convert(model: Any, im: Any, dynamic: bool, quantize: Any, calibration_dataset: Any, prefix: str, **_: Any) -> Any:
    """Stand in for the host's `torch2openvino`."""
    for layer in model.model[-1].decoder.layers:
        layer.cross_attn.gather = not dynamic
    graph = torch2openvino(model, im, dynamic=dynamic, prefix=prefix)
    if quantize == 8:
        graph = _quantize(graph, calibration_dataset)
    for op in _geometry(graph):
        op.get_rt_info()["precise_0"] = ""  # OpenVINO's mark for what neither fp16 nor bf16 may touch
    return graph


def _producers(op: Any) -> list[Any]:
    return [value.get_node() for value in op.input_values()]


def _consumers(op: Any, real_only: bool = False) -> list[Any]:
    outputs = [output for output in op.outputs() if output.get_element_type().is_real() or not real_only]
    return [target.get_node() for output in outputs for target in output.get_target_inputs()]


def _reach(start: Iterable[Any], step: Callable[[Any], list[Any]], stop: set[str]) -> list[Any]:
    found, waiting = {}, list(start)
    while waiting:
        op = waiting.pop()
        if op.get_name() not in found and op.get_type_name() not in stop:
            found[op.get_name()] = op
            waiting += step(op)
    return list(found.values())


def _geometry(graph: Any) -> list[Any]:
    """Return the arithmetic on boxes and sampling positions, between the matrix products that feed and read it."""
    grids = [source for op in graph.get_ops() if op.get_type_name() in SAMPLERS for source in _producers(op)[1:]]
    before = _reach([*graph.get_results(), *grids], _producers, PRODUCTS)
    computed = [op for op in before if op.get_type_name() != "Constant"]
    return before + _reach(computed, lambda op: _consumers(op, real_only=True), PRODUCTS)


def _quantize(graph: Any, images: Any) -> Any:
    """Quantize what is computed for every cell of a map, which is nearly all the work."""
    import nncf

    chosen = [op for op in graph.get_ops() if op.get_type_name() == "TopK"]
    scores = [op for op in graph.get_ops() if ".enc_score_head/" in op.get_friendly_name()]
    queries = _reach(chosen + scores, _consumers, set())
    ignored = nncf.IgnoredScope(names=[op.get_friendly_name() for op in queries], validate=False)
    return nncf.quantize(
        graph, images, preset=nncf.QuantizationPreset.MIXED, subset_size=images.get_length(), ignored_scope=ignored
    )
