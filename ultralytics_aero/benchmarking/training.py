"""Train a YAML entry on the benchmark's budget."""

from pathlib import Path

from ultralytics import RTDETR, YOLO
from ultralytics.nn.tasks import load_checkpoint
from ultralytics.utils import LOGGER
from ultralytics.utils.files import increment_path

from ..runtime import threads
from ..train import clock
from .plan import Entry, Terms


def train(entry: Entry, terms: Terms, seed: int, folder: Path) -> Path:
    """Train, or continue an interrupted training, and return the best checkpoint."""
    last, best = folder / "weights" / "last.pt", folder / "weights" / "best.pt"
    checkpoint = _readable(last)
    if _finished(checkpoint or _readable(best)):
        return best if _readable(best) else last
    arguments: dict[str, object]
    if checkpoint:
        model, arguments = YOLO(last), {"resume": True}
    else:
        if folder.exists():
            kept = folder.rename(increment_path(folder.with_name(f"{folder.name}-unfinished")))
            LOGGER.warning(f"{last} cannot be read, so this training starts again. Its files are now in {kept}")
        model = (RTDETR if entry.head == "RTDETRDecoder" else YOLO)(entry.model)
        arguments = entry.settings(terms) | {"seed": seed, "project": folder.parent, "name": folder.name}
    # Ultralytics would leave one core idle, and would give a resumed run its whole time again.
    model.add_callback("on_train_start", lambda _: threads.switch(terms.threads))
    model.add_callback("on_train_epoch_start", clock.carry_on)
    model.train(**arguments)
    return best if _readable(best) else last


def _finished(checkpoint: dict | None) -> bool:
    """A finished training numbers its checkpoints' epoch -1, unless it was stopped just before it could."""
    return checkpoint is not None and not 0 < checkpoint["epoch"] + 1 < checkpoint["train_args"]["epochs"]


def _readable(path: Path) -> dict | None:
    try:
        return load_checkpoint(path)[1] if path.is_file() else None
    except Exception:  # Ultralytics writes checkpoints in place, and one that a kill cut short fails in many ways
        return None
