"""Any Ultralytics detector, as a function from a picture to its boxes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torchvision.ops import nms
from ultralytics import YOLO
from ultralytics.utils.downloads import GITHUB_ASSETS_NAMES

from .. import shipped
from ..adapter.predictor import AeroPredictor
from ..errors import AeroError, one_line
from ..infer import tiles
from ..infer.detector import LARGE
from ..infer.merging import View

SAME_BOX = 0.7  # of two boxes that overlap more, whatever their classes, only the better is a detection
MOST_BOXES = 3000  # of a stock model in one pass


class Detector:
    """Our models choose their own scale. A stock model would shrink a large picture, so it gets tiles."""

    def __init__(self, model: str | Path, classes: Sequence[str | int] | None, **options: Any) -> None:
        """`options` are `conf`, `imgsz`, `tile` and `device`, where None leaves the choice to the model."""
        if Path(model).suffix in {".yaml", ".yml"}:
            raise AeroError(f"model={model} is an untrained network. Give weights, such as aero-n-hituav.pt")
        file = Path(shipped.find(model))
        if not (file.exists() or "://" in str(model) or file.name in GITHUB_ASSETS_NAMES):
            raise AeroError(f"model={model}: no such file")  # Ultralytics would first look for it online
        options = {name: value for name, value in options.items() if value is not None}
        self.options = {name: value for name, value in options.items() if name != "tile"}
        self.options |= {"verbose": False, "save": False}
        try:
            self.model = YOLO(str(model))
            blank = np.zeros((64, 64, getattr(self.model.model, "yaml", {}).get("channels", 3)), np.uint8)
            (result,) = self.model.predict(blank, **self.options)
        except AeroError:
            raise
        except Exception as error:  # each format's loader has its own
            raise AeroError(f"model={model}: cannot run this model ({one_line(error)[:200]})") from error
        if result.boxes is None and result.obb is None:
            raise AeroError(f"model={model} is a {self.model.task} model, which gives no boxes")
        predictor = self.model.predictor
        self.names: dict[int, str] = {number: str(name) for number, name in result.names.items()}
        self.channels, self.ours = predictor.model.channels, isinstance(predictor, AeroPredictor)
        self.options["classes"] = options["classes"] = None if classes is None else self._numbers(classes)
        self.tile, self.imgsz, self.side = options.get("tile"), options.get("imgsz"), max(predictor.imgsz)
        self.options |= {} if self.ours else {"max_det": MOST_BOXES}
        parts = sorted(file.iterdir()) if file.is_dir() else [file] * file.exists()
        options.pop("device", None)
        self.identity = [file.name, [(part.stat().st_size, part.stat().st_mtime_ns) for part in parts], options]

    def _numbers(self, classes: Sequence[str | int]) -> list[int]:
        known = {str(number): number for number in self.names}
        known |= {name.lower(): number for number, name in self.names.items()}
        wanted = [str(name).lower() for name in ([classes] if isinstance(classes, str | int) else classes)]
        if not wanted or set(wanted) - known.keys():
            raise AeroError(f"classes={','.join(wanted)}: the model's classes are {', '.join(self.names.values())}")
        return sorted({known[name] for name in wanted})

    def __call__(self, picture: np.ndarray, video: bool = False, mosaic: bool = False) -> np.ndarray:
        """Return (n, 6) `xyxy, score, class`. Frames of a `video` share their scale, until `forget_scale`.

        `imgsz` asks for one pass, except on a window of a `mosaic`, whose size is not the user's. There it is the tile.
        """
        tile = self.tile if self.tile is not None or not self.imgsz else self.imgsz * mosaic
        if self.ours:
            boxes = self._predict(picture, tile=tile, mode="track" if video else "predict")  # no tracker is attached
        else:
            boxes = self._predict(picture)
            large = not video and max(picture.shape) > LARGE * self.side
            if tile := self.side * large if tile is None else tile:
                boxes, _ = tiles.detect(picture, boxes, (tile, tile), False, self._look)
        found = torch.from_numpy(boxes)
        return boxes[nms(found[:, :4], found[:, 4], SAME_BOX).numpy()]

    def forget_scale(self) -> None:
        """Start another video."""
        if self.ours:
            self.model.predictor.tracked_scales.clear()

    def _predict(self, picture: np.ndarray, **more: Any) -> np.ndarray:
        (result,) = self.model.predict(picture, **self.options, **more)
        found = result.boxes if result.obb is None else result.obb
        return torch.column_stack([found.xyxy, found.conf, found.cls]).float().cpu().numpy()

    def _look(self, picture: np.ndarray, windows: np.ndarray) -> list[View]:
        views = [View(w, self._predict(picture[w[1] : w[3], w[0] : w[2]])) for w in windows]
        for window, boxes in views:
            boxes[:, :4] += np.tile(window[:2], 2)
        return views
