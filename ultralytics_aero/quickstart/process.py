"""Run a function in a process of its own, offline, with settings and a working folder that are deleted afterwards.

Ultralytics reads its settings and decides whether it is online when it is imported, so this process will not do.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .. import offline
from ..plugin import register


@contextmanager
def private(function: Callable[..., None], *args: str, **options: Any) -> Iterator["subprocess.Popen[str]"]:
    """Start `function(*args)`, with `options` for `subprocess.Popen`. Leaving the block waits for its end."""
    command = [sys.executable, "-m", __name__, function.__module__, function.__name__, *args]
    with TemporaryDirectory(prefix="aero-") as folder:
        env = os.environ | _threads() | dict.fromkeys(("MPLCONFIGDIR", "XDG_CACHE_HOME"), folder)
        env["PYTHONPATH"] = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)  # the same packages
        with subprocess.Popen(command, cwd=folder, env=env, **options) as process:
            try:
                yield process
                process.wait()
            finally:
                process.kill()
                process.wait()


def _threads() -> dict[str, str]:
    """Pass on the user's count where the environment no longer shows it."""
    if "torch" not in sys.modules:
        return {}
    from ..runtime import threads

    count = threads.count() if "ultralytics" in sys.modules else sys.modules["torch"].get_num_threads()
    return {"OMP_NUM_THREADS": str(min(count, threads.count()))}


def _main(module: str, function: str, *args: str) -> None:
    os.environ.update(offline.environment(Path.cwd()))
    register()
    offline.stop_loggers()
    getattr(import_module(module), function)(*args)


if __name__ == "__main__":
    _main(*sys.argv[1:])
