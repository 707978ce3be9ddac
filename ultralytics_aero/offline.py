"""An environment in which Ultralytics makes no network call and reads none of the user's settings."""

import shutil
from pathlib import Path

import matplotlib


def environment(folder: Path) -> dict[str, str]:
    """Prepare a private settings folder, and return the variables to set before Ultralytics is imported."""
    settings = folder / "Ultralytics"
    settings.mkdir(parents=True, exist_ok=True)
    for name in "Arial.ttf", "Arial.Unicode.ttf":  # the host downloads these even when it is told that it is offline
        shutil.copyfile(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), settings / name)
    no_telemetry = {"CI": "true", "NNCF_CI": "1"}  # for OpenVINO and its quantizer
    return {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(folder)} | no_telemetry


def stop_loggers() -> None:
    """Turn off analytics and remote loggers. The host saves this, so call it only under `environment`."""
    from ultralytics import settings

    settings.update({key: False for key, value in settings.items() if value is True})
