"""The OpenVINO graph: boxes stay in fp32, and INT8 leaves the sensitive layers alone."""

import logging
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import openvino.opset15 as opset
from ultralytics.utils.export.openvino import torch2openvino

SAMPLERS = {"GridSample", "EmbeddingBagOffsets", "EmbeddingBagPacked"}
PRODUCTS = {"Convolution", "GroupConvolution", "MatMul", "ScaledDotProductAttention", "ShapeOf", *SAMPLERS}
# Small layers whose output is a score, a position or a gate.
SENSITIVE = re.compile(
    r"_(score|bbox)_head|query_pos_head\.layers\.0|sampling_offsets|attention_weights|gate\.|\.(offset|reach)/"
)


def convert(model: Any, im: Any, dynamic: bool, quantize: Any, calibration_dataset: Any, prefix: str, **_: Any) -> Any:
    """Stand in for Ultralytics' `torch2openvino`."""
    for layer in model.model[-1].decoder.layers:
        layer.cross_attn.gather = not dynamic
    graph = torch2openvino(model.cpu(), im.cpu(), dynamic=dynamic, prefix=prefix)
    if quantize == 8:
        graph = _quantize(graph, calibration_dataset)
    _keep_in_fp32(graph, _geometry(graph))
    return graph


def _keep_in_fp32(graph: Any, geometry: list[Any]) -> None:
    """Protect operations from fp16 and bf16.

    OpenVINO has a mark for this, but its CPU plugin rewrites subtractions and divisions, and drops the mark. It
    does spare whatever reaches an output without a matrix product. So one element of each result, times zero, is added
    to the first output.
    """
    result = graph.get_results()[0]
    output = result.input_value(0)
    for op in geometry:
        op.get_rt_info()["precise_0"] = ""
        for value in _real_outputs(op) if op.get_type_name() != "Constant" else ():
            if {target.get_node().get_type_name() for target in value.get_target_inputs()} & PRODUCTS - {"ShapeOf"}:
                flat = opset.reshape(value, opset.constant([-1]), False)
                first = opset.gather(flat, opset.constant(0), opset.constant(0))
                output = opset.add(output, opset.multiply(first, np.float32(0))).output(0)
    result.input(0).replace_source_output(output)
    graph.validate_nodes_and_infer_types()


def _producers(op: Any) -> list[Any]:
    return [value.get_node() for value in op.input_values()]


def _real_outputs(op: Any) -> list[Any]:
    """Leave out indices and shapes, which carry no rounding along."""
    return [output for output in op.outputs() if output.get_element_type().is_real()]


def _consumers(op: Any) -> list[Any]:
    return [target.get_node() for output in _real_outputs(op) for target in output.get_target_inputs()]


def _reach(start: Iterable[Any], step: Callable[[Any], list[Any]]) -> list[Any]:
    found, waiting = {}, list(start)
    while waiting:
        op = waiting.pop()
        if op.get_name() not in found and op.get_type_name() not in PRODUCTS:
            found[op.get_name()] = op
            waiting += step(op)
    return list(found.values())


def _geometry(graph: Any) -> list[Any]:
    """Return the arithmetic on boxes and sampling positions, between the matrix products that feed and read it."""
    grids = [source for op in graph.get_ops() if op.get_type_name() in SAMPLERS for source in _producers(op)[1:]]
    before = _reach([*graph.get_results(), *grids], _producers)
    computed = [op for op in before if op.get_type_name() != "Constant"]
    return list({op.get_name(): op for op in before + _reach(computed, _consumers)}.values())


def _quantize(graph: Any, images: Any) -> Any:
    """Quantize the products with weights, which are nearly all the work. Sums and gates gain no speed from it."""
    import nncf

    nncf.set_log_level(logging.WARNING)  # it would list the thousand operations that stay in float

    def stays_float(op: Any) -> bool:
        kind, name = op.get_type_name(), op.get_friendly_name()
        weighted = kind in {"Convolution", "GroupConvolution"} or (kind == "MatMul" and "aten::linear" in name)
        return not (weighted or kind in {"Concat", "MaxPool"}) or bool(SENSITIVE.search(name))

    ignored = nncf.IgnoredScope([op.get_friendly_name() for op in graph.get_ops() if stays_float(op)], validate=False)
    return nncf.quantize(
        graph, images, preset=nncf.QuantizationPreset.MIXED, subset_size=images.get_length(), ignored_scope=ignored
    )
