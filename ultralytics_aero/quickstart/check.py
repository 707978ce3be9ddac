"""`aero check`: run the trials in a private process, and report each as it ends."""

import json
import platform
import subprocess
import time
import traceback
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

from .. import __version__
from ..errors import AeroError, one_line
from .process import private

TRIALS = "devices", "load", "predict", "train", "torchscript", "onnx", "openvino", "features"
IF_TIME_ALLOWS, SECONDS = {"onnx", "openvino"}, 40  # these are not started later than that
PACKAGES = "ultralytics torch torchvision numpy opencv-python scipy onnx onnxruntime onnxruntime-gpu openvino nncf"
MARK = "aero check:"  # tells a trial's outcome from whatever else its process prints
LOG_LINES = 15  # shown for a failure


def check(device: str | None = None) -> dict[str, str]:
    """Prove that this installation predicts, trains and exports, and print its versions and devices.

    It takes under a minute, needs no network, and leaves no file or setting behind. Every part is tried even if
    another fails, and then `AeroError` names those that did.

    Args:
        device: where to predict and train, as for `yolo`. By default a GPU, if there is one.

    Returns:
        What each part found, by its name.
    """
    print(f"ultralytics-aero {__version__}, Python {platform.python_version()}, {platform.platform()}")
    print(", ".join(_versions()), flush=True)
    found: dict[str, str] = {}
    failed, deadline = [], time.time() + SECONDS
    while pending := [name for name in TRIALS if name not in found]:
        for name, status, detail in _outcomes(pending, str(device or ""), deadline):
            print(f"{name:<12}{status:<8}{detail}", flush=True)
            found[name] = detail
            failed += [name] * (status == "FAILED")
    if failed:
        raise AeroError(f"the check failed: {', '.join(failed)}. Put all of its output in a bug report")
    print("This installation works.")
    return found


def _versions() -> Iterator[str]:
    for name in PACKAGES.split():
        with suppress(PackageNotFoundError):
            yield f"{name} {version(name)}"


def _outcomes(names: list[str], device: str, deadline: float) -> Iterator[tuple[str, str, str]]:
    """Yield each trial's name, status and detail, up to one that takes its process down with it."""
    pending, log = deque(names), deque[str](maxlen=LOG_LINES)
    pipe = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "errors": "replace"}
    with private(_run, device, str(deadline), *names, **pipe) as process:
        for line in process.stdout or ():
            if not line.startswith(MARK):
                log.extend([f"\n    {line.rstrip()}"] * bool(line.strip()))
                continue
            status, detail = json.loads(line.removeprefix(MARK))
            yield pending.popleft(), status, detail + "".join(log) * (status == "FAILED")
            log.clear()
    if pending:
        yield pending[0], "FAILED", f"its process ended with status {process.returncode}{''.join(log)}"


def _run(device: str, deadline: str, *names: str) -> None:
    from . import trials

    for name in names:
        try:
            if name in IF_TIME_ALLOWS and time.time() > float(deadline):
                raise trials.Skipped("there was no time left for it")
            outcome = "ok", getattr(trials, name)(device or None)
        except trials.Skipped as reason:
            outcome = "skipped", str(reason)
        except AeroError as error:
            outcome = "FAILED", one_line(error)
        except Exception as error:
            traceback.print_exc()
            outcome = "FAILED", f"{type(error).__name__}: {one_line(error)}"
        print(f"\n{MARK}{json.dumps(outcome)}", flush=True)
