"""A loaded model in any format: what it was trained on, and how many queries a call gets from it."""

from threading import RLock
from typing import Any

from torch import Tensor
from ultralytics.utils import LOGGER

from ..errors import AeroError
from ..runtime import backends
from .output import LIKELY

USUAL_SIDE = 24  # of objects in network pixels, for weights that do not say
# A frame gets a query for each proposal above FLOOR. Fainter ones rarely end above LIKELY, so a call that wants no
# less than that needs only FEWEST of them.
FLOOR, FEWEST = 0.05, 100
FULL = 0.75  # the share of an export's queries that likely boxes take up when objects begin to go without one


class Network:
    """Shared by all calls of one model. They take turns by `lock`, because each sets its own queries in the head."""

    def __init__(self, model: Any) -> None:
        """Take an `AutoBackend`, or the bare model of a training run."""
        self.model, self.lock, self.warned = model, RLock(), False
        exported = getattr(model, "format", "pt") != "pt"
        inner = model.model if hasattr(model, "format") else model
        self.head = None if exported else inner.model[-1]
        self.queries = 0 if self.head is None else self.head.num_queries
        self.size: list[int] | None = None if backends.takes_any_size(model) else list(model.imgsz)

        def stored(name: str) -> float:
            value = model.metadata.get(name) if exported else getattr(inner, name, None)
            return 0.0 if value in (None, "None") else float(value)  # some formats keep their metadata as text

        self.tile, self.frame_side = int(stored("tile")), stored("frame_side")
        self.object_side = stored("object_side") or USUAL_SIDE
        self.imgsz = stored("trained_imgsz")  # of an export, which may itself have been given another size

    def set_queries(self, asked: int | None, conf: float, least: int = 0) -> None:
        """Give frames the `asked` number of queries, or else what boxes above `conf` need and at `least` so many."""
        if self.head is None:
            if asked:
                raise AeroError("queries= cannot change an exported model: it has the count of its export")
            return
        self.head.num_queries = asked or self.queries
        self.head.floor = None if asked else FLOOR
        self.head.fewest = min(FEWEST, self.queries) if conf >= LIKELY else max(self.queries, least)

    def watch(self, found: Tensor, cap: int | None) -> None:
        """Say once if an export's (B, Q, 6) detections show a crowd that it has too few queries for."""
        count = found.shape[1]
        if self.head is not None or self.warned or (cap is not None and cap <= count):
            return
        if (found[..., 4] > LIKELY).sum(1).max() >= FULL * count:
            self.warned = True
            LOGGER.warning(
                f"This exported model finds at most {count} objects in a frame or tile, and a crowd may have more. "
                f"Export it again with queries={3 * count}, or use the .pt file"
            )
