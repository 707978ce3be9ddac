"""Keep Ultralytics and the runtimes that we start off the network."""

import os
import shutil
import sys
from pathlib import Path

NO_TELEMETRY = {"OPENVINO_TELEMETRY_OPTOUT": "1", "NNCF_CI": "1", "ORT_DISABLE_TELEMETRY": "1"}


def stop_telemetry() -> None:
    """Opt this process out of OpenVINO's, NNCF's and ONNX Runtime's usage statistics, unless the user set these.

    Call it before they are imported, which is when they first report.
    """
    for name, value in NO_TELEMETRY.items():
        os.environ.setdefault(name, value)
    if "onnxruntime" in sys.modules and os.environ["ORT_DISABLE_TELEMETRY"] == "1":  # too late for the variable
        sys.modules["onnxruntime"].disable_telemetry_events()


def environment(folder: Path) -> dict[str, str]:
    """Prepare a private settings folder, and return the variables to set before Ultralytics is imported."""
    import matplotlib

    settings = folder / "Ultralytics"
    settings.mkdir(parents=True, exist_ok=True)
    for name in "Arial.ttf", "Arial.Unicode.ttf":  # Ultralytics downloads these even when it is told that it is offline
        shutil.copyfile(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), settings / name)
    return {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(folder)} | NO_TELEMETRY


def stop_loggers() -> None:
    """Turn off analytics and remote loggers. Ultralytics saves this, so call it only under `environment`."""
    from ultralytics import settings

    settings.update({key: False for key, value in settings.items() if value is True})
