"""Build YAMLs that name our blocks, with Ultralytics' own parser.

Ultralytics knows how wide only its own blocks are. So it parses a stand-in for each of our rows that has the same
output width, followed by batch norms that reveal the widths of our rows' inputs. Then our blocks take their places.
"""

import ast
import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..errors import AeroError

Row = list[Any]  # [source, repeats, block, arguments]


def _foreign(name: str) -> bool:
    from ultralytics.nn import tasks

    return "." not in name and not hasattr(tasks, name)


def names_our_blocks(config: dict[str, Any]) -> bool:
    """Say whether a model YAML names a registered block. A stock YAML does not make us import our networks."""
    foreign = {row[2] for row in config.get("backbone", []) + config.get("head", []) if _foreign(row[2])}
    if not foreign:
        return False
    from ..nn.registry import BLOCKS

    return bool(foreign & BLOCKS.keys())


def parse_model(
    original: Callable[..., Any], d: dict[str, Any], ch: int, verbose: bool = True, *args: Any, **kwargs: Any
) -> Any:
    """Wrap `tasks.parse_model`."""
    if not names_our_blocks(d):
        return original(d, ch, verbose, *args, **kwargs)
    return _build(original, d, ch, verbose)


def _build(original: Callable[..., Any], d: dict[str, Any], ch: int, verbose: bool) -> Any:
    from torch import nn

    from ..nn.registry import BLOCKS
    from ..nn.widths import restore

    rows = [_scaled(row, d) if _foreign(row[2]) else row for row in d["backbone"] + d["head"]]
    ours = {i: row for i, row in enumerate(rows) if row[2] in BLOCKS}
    stand_ins = [_stand_in(row) if i in ours else row for i, row in enumerate(rows)]
    probes = [[j, 1, "nn.BatchNorm2d", []] for i, row in ours.items() if i for j in _sources(i, row[0])]
    layers = list(original({**d, "backbone": stand_ins, "head": probes}, ch, False)[0])
    layers, widths = layers[: len(rows)], (probe.num_features for probe in layers[len(rows) :])

    for i, (source, repeats, name, args) in ours.items():
        inputs = [next(widths) if i else ch for _ in _sources(i, source)]
        output = args[0] if _sets_width(name) else sum(inputs)
        first = BLOCKS[name](inputs if isinstance(source, list) else inputs[0], *args)
        layer: Any = first
        if repeats > 1:
            layer = nn.Sequential(first, *(BLOCKS[name](output, *args) for _ in range(repeats - 1)))
        layer.i, layer.f, layer.type, layer.np = i, source, name, sum(p.numel() for p in layer.parameters())
        layers[i] = layer
    network = nn.Sequential(*layers)
    restore(network, d.get("widths", {}))
    if verbose:
        _log(rows, layers)
    saved = {j for i, row in enumerate(rows) if row[0] != -1 for j in _sources(i, row[0])}
    return network, sorted(saved)


def _sources(i: int, source: int | list[int]) -> list[int]:
    return [j if j >= 0 else i + j for j in (source if isinstance(source, list) else [source])]


def _sets_width(name: str) -> bool:
    from ..nn.registry import BLOCKS

    return list(inspect.signature(BLOCKS[name]).parameters)[1:2] in (["c2"], ["out_channels"])


def _scaled(row: Row, config: dict[str, Any]) -> Row:
    """Treat one of our rows as Ultralytics treats its own: literals, `nc`, and the depth and width gains."""
    from ultralytics.utils.ops import make_divisible

    from ..nn.registry import BLOCKS

    source, repeats, name, args = row
    if name not in BLOCKS:
        raise AeroError(
            f"{config.get('yaml_file', 'model')}: unknown block {name!r}. Besides Ultralytics' there are "
            f"{', '.join(sorted(BLOCKS))}, and those you decorate with ultralytics_aero.register_block"
        )
    depth, width, widest = config.get("depth_multiple", 1.0), config.get("width_multiple", 1.0), float("inf")
    if scales := config.get("scales"):
        depth, width, widest = scales[config.get("scale") or next(iter(scales))]
    args = [_literal(arg, config) for arg in args]
    if _sets_width(name):
        args[0] = make_divisible(min(args[0], widest) * width, 8)
    return [source, max(round(repeats * depth), 1) if repeats > 1 else repeats, name, args]


def _literal(arg: Any, config: dict[str, Any]) -> Any:
    if arg == "nc":
        return config["nc"]
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(arg) if isinstance(arg, str) else arg
    return arg


def _stand_in(row: Row) -> Row:
    source, _, name, args = row
    sources = source if isinstance(source, list) else [source]
    return [sources[0], 1, "Index", [args[0]]] if _sets_width(name) else [sources, 1, "Concat", []]


def _log(rows: list[Row], layers: list[Any]) -> None:
    from ultralytics.utils import LOGGER

    table = [("", "from", "n", "params", "module", "arguments")]
    table += [(m.i, str(m.f), row[1], m.np, row[2], row[3]) for m, row in zip(layers, rows, strict=True)]
    LOGGER.info("\n" + "\n".join("{:>3}{:>20}{:>3}{:>10}  {:<16}{}".format(*line) for line in table))
