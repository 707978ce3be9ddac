"""The files of a prediction. OpenCV does not report a failed write, so each is checked."""

import json
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import cv2
from torch import Tensor
from ultralytics.engine.predictor import BasePredictor
from ultralytics.utils import MACOS

from ..errors import AeroError
from ..labels.detections import from_corners, write_submission
from . import sources, videos


class SavingPredictor(BasePredictor):
    """Adds `submission` and `save_json` to Ultralytics' predictor, and fails where it would lose results."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.entries: dict[Path, dict[str, list[dict[str, Any]]]] = {}  # calls into one folder share its JSON file

    def stream_inference(self, *args: Any, **kwargs: Any) -> Iterator[Any]:
        """Finish the files of a call, however it ends."""
        self.vid_writer: dict[Path, Any] = {}
        self.written = Counter[Path]()  # the frames of each video
        try:
            with closing(super().stream_inference(*args, **kwargs)) as results:
                yield from results
        finally:
            for writer in self.vid_writer.values():
                writer.release()
            if self.args.save_json and self.save_dir in self.entries:
                entries = [entry for frame in list(self.entries[self.save_dir].values()) for entry in frame]
                with self._saving():
                    (self.save_dir / "predictions.json").write_text(json.dumps(entries))
            for source, count in self.written.items():
                file = source.with_suffix(".mp4" if MACOS else ".avi")
                if self._disk_is_full() or videos.packets(file) < count:
                    raise AeroError(f"{file}: could not save all {count} frames. Is the disk full?")

    def run_callbacks(self, event: str) -> None:
        """Note a batch's results for `save_json`, once a tracker has had them."""
        super().run_callbacks(event)
        if event == "on_predict_postprocess_end" and self.args.save_json:
            names = sources.names(self.dataset, self.batch[0])
            self.entries.setdefault(self.save_dir, {}).update(
                zip(names, map(_entries, names, self.results), strict=True)
            )

    def submit(self, i: int, boxes: Tensor) -> None:
        """Write the submission file of one frame of the batch."""
        name = sources.names(self.dataset, self.batch[0])[i]
        with self._saving():
            write_submission(self.save_dir, Path(self.batch[0][i]), boxes.cpu().numpy(), name)

    def write_results(self, *args: Any, **kwargs: Any) -> str:
        if not (self.args.save or self.args.save_txt or self.args.save_crop):
            return super().write_results(*args, **kwargs)
        with self._saving():
            return super().write_results(*args, **kwargs)

    def save_predicted_images(self, save_path: Path, *args: Any, **kwargs: Any) -> None:
        if self.dataset.mode not in {"stream", "video"}:
            save_path.with_suffix(".jpg").write_bytes(cv2.imencode(".jpg", self.plotted_img)[1].tobytes())
            return
        super().save_predicted_images(save_path, *args, **kwargs)
        self.written[save_path] += 1
        if self._disk_is_full():  # rather than find out at the end of the flight
            raise AeroError(f"{self.save_dir}: cannot save the results (the disk is full)")

    def _disk_is_full(self) -> bool:
        disk = shutil.disk_usage(self.save_dir)
        return disk.total > 0 and disk.free == 0  # some network drives report no sizes

    @contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            self.save_dir.mkdir(parents=True, exist_ok=True)
            yield
        except OSError as error:
            where = error.filename or self.save_dir
            raise AeroError(f"{where}: cannot save the results ({error.strerror or error})") from error


def _entries(name: str, result: Any) -> list[dict[str, Any]]:
    """Return COCO results as `val` writes them, with ltwh boxes and classes from 1."""
    boxes = result.boxes.cpu().numpy()
    image = {"image_id": int(name) if name.isdecimal() else name, "file_name": name + Path(result.path).suffix}
    entries = [
        image | {"category_id": int(kind) + 1, "bbox": [round(x, 3) for x in box[:4]], "score": round(score, 5)}
        for *box, score, kind in from_corners(boxes.data).tolist()
    ]
    if boxes.is_track:
        for entry, number in zip(entries, boxes.id, strict=True):
            entry["track_id"] = int(number)
    return entries
