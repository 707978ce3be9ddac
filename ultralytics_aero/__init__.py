"""Tiny-object detection in drone imagery, as an Ultralytics plugin.

Every Python start imports this file, so it imports nothing itself: public names load on first use.
"""

__version__ = "0.4.0"

_EXPORTS = {
    "AeroError": "errors",
    "benchmark": "benchmarking.run",
    "check": "quickstart.check",
    "convert": "labels.convert",
    "demo": "quickstart.demo",
    "evaluate": "metrics.saved",
    "import_weights": "train.published",
    "locate": "surveying.run",
    "prune": "pruning.run",
    "register": "plugin",
    "register_block": "nn.registry",
    "survey": "surveying.run",
}
__all__ = list(_EXPORTS)
_NEED_THE_PLUGIN = {"benchmark", "import_weights", "prune", "survey"}  # even where Python did not start it

TYPE_CHECKING = False  # importing `typing` would cost every start several milliseconds
if TYPE_CHECKING:
    from .benchmarking.run import benchmark as benchmark
    from .errors import AeroError as AeroError
    from .labels.convert import convert as convert
    from .metrics.saved import evaluate as evaluate
    from .nn.registry import register_block as register_block
    from .plugin import register as register
    from .pruning.run import prune as prune
    from .quickstart.check import check as check
    from .quickstart.demo import demo as demo
    from .surveying.run import locate as locate
    from .surveying.run import survey as survey
    from .train.published import import_weights as import_weights


def __getattr__(name: str) -> object:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    if name in _NEED_THE_PLUGIN:
        import_module(f"{__name__}.plugin").register()
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)
