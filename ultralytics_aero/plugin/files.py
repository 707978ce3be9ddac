"""Let Ultralytics find our YAMLs and weights, read raw datasets, and open our checkpoints."""

import re
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from .. import shipped
from ..errors import CompatibilityError


def check_file(original: Callable[..., Any], file: Any, *args: Any, **kwargs: Any) -> Any:
    """Wrap `checks.check_file`: a local file comes first, then ours, then Ultralytics'."""
    return original(shipped.find(file), *args, **kwargs)


def torch_safe_load(original: Callable[..., Any], weight: Any, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
    """Wrap `tasks.torch_safe_load`. Our weights keep their bare name, so that exports go to the working folder."""
    found = shipped.find(weight)
    checkpoint, file = original(found, *args, **kwargs)
    return checkpoint, file if found is weight else str(weight)


def check_det_dataset(
    original: Callable[..., Any], dataset: Any, autodownload: bool = True, split: str = "", *args: Any, **kwargs: Any
) -> Any:
    """Wrap `check_det_dataset`: a YAML with a `raw_copy` entry stands for the up-to-date conversion of that copy."""
    name = str(dataset)
    file = Path(name) if Path(name).is_file() else shipped.files().get(name) or shipped.files().get(f"{name}.yaml")
    if not file or file.suffix not in {".yaml", ".yml"} or not re.search(rb"(?m)^raw_copy:", file.read_bytes()):
        return original(dataset, autodownload, split, *args, **kwargs)
    from ..labels.prepare import prepare

    data = original(prepare(file, autodownload, split), False, split, *args, **kwargs)
    return {**data, "yaml_file": name}  # checkpoints then name the dataset, not this machine's copy of it


def restricted_loading(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Wrap `_SafeLoad.loading`: our classes put themselves on the allow-list when they are imported."""
    with suppress(CompatibilityError):
        import_module("ultralytics_aero.nn.model")
    return original(*args, **kwargs)
