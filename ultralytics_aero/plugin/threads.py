"""Learn which thread count the user asked for.

Importing Ultralytics sets `OMP_NUM_THREADS` to 1 if it is unset, and loading any model on a CPU calls
`torch.set_num_threads`. Afterwards the user's own count cannot be told from these, so it is noted as it is given.
"""

import os
import sys
from collections.abc import Callable
from functools import wraps


def watch(import_ultralytics: Callable[[], None] | None = None) -> None:
    """Note the user's choice before `import_ultralytics` runs, if that is still to come, and from then on."""
    variable, torch_came_first = os.environ.get("OMP_NUM_THREADS"), "torch" in sys.modules
    if import_ultralytics:
        import_ultralytics()

    import torch

    from ..runtime import threads

    if import_ultralytics and variable:
        threads.chosen = threads.from_environment()
    now = torch.get_num_threads()
    if torch_came_first and now < (threads.chosen or threads.available()) and (import_ultralytics or now > 1):
        threads.chosen = now  # lower than PyTorch would have started with
    original = torch.set_num_threads

    @wraps(original)
    def set_num_threads(count: int, /) -> None:
        original(count)
        caller = sys._getframe(1).f_globals.get("__name__", "")
        if caller.partition(".")[0] not in {"ultralytics", "ultralytics_aero"}:
            threads.chosen = int(count)

    torch.set_num_threads = set_num_threads  # type: ignore[assignment]
