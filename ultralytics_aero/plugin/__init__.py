"""Every lasting patch of Ultralytics. `ultralytics_aero.pth` calls `autostart` when Python starts.

Each module is patched as it finishes loading, so a program that never imports Ultralytics pays for nothing else.
"""

import os
import sys

from .names import WRAPPED_MODULES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

DISABLE = "ULTRALYTICS_AERO_DISABLE"
_MODULES = {f"ultralytics.{module}" for module in WRAPPED_MODULES}
_NETWORKS = {"ultralytics_aero.nn", "ultralytics_aero.nn.model"}  # opening a checkpoint imports these


class _PatchOnImport:
    """An import finder that leaves the finding to the others, and patches what they load."""

    def find_spec(
        self, name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name not in _MODULES and name not in _NETWORKS and name != "ultralytics":
            return None
        others = (finder for finder in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_patch(module: "ModuleType") -> None:
                if name == "ultralytics":
                    _watch_threads(lambda: execute(module))
                elif name in _NETWORKS:
                    from .capabilities import importing_for

                    with importing_for("load"):  # Ultralytics would answer an `ImportError` by running pip
                        execute(module)
                else:
                    execute(module)
                    _patch(name)

            spec.loader.exec_module = execute_and_patch  # type: ignore[method-assign]
        return spec


_FINDER = _PatchOnImport()


def _patch(module: str) -> None:
    from .patching import patch

    patch(module)


def _watch_threads(import_ultralytics: "Callable[[], None] | None" = None) -> None:
    from .threads import watch

    watch(import_ultralytics)


def register() -> None:
    """Activate the plugin in this process, before or after Ultralytics was imported. Calling it again does nothing.

    Only needed where Python did not run our path file: after `pip install --target`, or in a notebook that was
    already running.
    """
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
        for module in _MODULES & sys.modules.keys():
            _patch(module)
        if "ultralytics" in sys.modules:
            _watch_threads()


def autostart() -> None:
    """Activate the plugin, unless the environment turns it off."""
    if os.environ.get(DISABLE, "").lower() in {"", "0", "false"}:
        register()
