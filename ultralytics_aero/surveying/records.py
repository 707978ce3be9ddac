"""One record for each object, from its sightings."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from . import geodesy
from .sources import Source

CUT = 0.1  # the weight of a sighting that the picture's edge cuts
SEEN_WITH = 0.5  # seconds around its best sighting that place an object in a video, where it may move


@dataclass
class Record:
    """An object. Without coordinates it has a `reason`."""

    id: int
    name: str  # of its class
    score: float  # of its best sighting
    latitude: float | None
    longitude: float | None
    error_m: float | None
    sightings: int
    file: str  # that shows it best
    first_s: float | None
    last_s: float | None
    reason: str
    doubtful: bool

    def fields(self, timed: bool) -> dict[str, Any]:
        """Return the columns of `objects.csv`."""
        names = {"name": "class", "doubtful": ""} | ({} if timed else {"first_s": "", "last_s": ""})
        return {names.get(name, name): value for name, value in vars(self).items() if names.get(name, name)}


def gather(sources: list[Source], names: dict[int, str]) -> tuple[list[Record], list[tuple[Source, int]]]:
    """Return records by falling score, with the doubtful ones last, and the sighting that shows each.

    Photos and orthomosaics number their `objects` together, and each video its own. Those become the records' ids.
    """
    counts = [len(source.boxes) for source in sources]
    starts, files = np.cumsum([0, *counts]), np.repeat(np.arange(len(sources)), counts)
    boxes, cut, labels = (np.concatenate([getattr(s, name) for s in sources]) for name in ("boxes", "cut", "objects"))
    positions, errors, pixel, reasons = map(np.concatenate, zip(*(source.places for source in sources), strict=True))
    errors = np.hypot(errors, np.concatenate([source.lengths for source in sources]) * pixel / 2)
    seconds = np.concatenate([np.full(len(s.boxes), np.nan) if s.seconds is None else s.seconds for s in sources])
    keys = np.where(np.isnan(seconds), 0, files + 1) * (labels.max(initial=0) + 1) + labels
    weights = boxes[:, 4] * np.where(cut, CUT, 1)

    order = np.lexsort((-weights, keys))
    doubtful = np.concatenate([source.doubtful for source in sources])
    groups = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(order) else []
    groups.sort(key=lambda group: (doubtful[group].all(), -boxes[group, 4].max()))
    ids, records, shown = np.full(len(labels), -1), [], []
    for number, group in enumerate(groups, 1):
        ids[group], best, timed = number, group[0], not np.isnan(seconds[group[0]])
        placed = group[np.isfinite(errors[group])]
        if timed and len(placed):
            placed = placed[np.abs(seconds[placed] - seconds[placed[0]]) <= SEEN_WITH]
        name = names[int(np.bincount(boxes[group, 5].astype(int), weights[group]).argmax())]
        place = _place(positions[placed], errors[placed], cut[placed]) if len(placed) else (None, None, None)
        times = [round(float(end(seconds[group])), 3) if timed else None for end in (np.min, np.max)]
        score, source = round(float(boxes[group, 4].max()), 4), sources[files[best]]
        reason = "" if len(placed) else reasons[best]
        seen = len(group), source.name, times[0], times[1]
        records.append(
            Record(number, name, score, place[0], place[1], place[2], *seen, reason, bool(doubtful[group].all()))
        )
        shown.append((source, int(best - starts[files[best]])))
    for source, own in zip(sources, np.split(ids, starts[1:-1]), strict=True):
        source.objects = own
    return records, shown


def _place(positions: np.ndarray, errors: np.ndarray, cut: np.ndarray) -> tuple[float, float, float]:
    """Return the weighted mean and its error. Sightings share most of theirs, so more of them do not lessen it."""
    position, error = positions[0], errors.min()
    if len(errors) > 1:
        weights, offsets = np.where(cut, CUT, 1) / errors**2, geodesy.between(position, positions)
        mean = weights @ offsets / weights.sum()
        position = geodesy.moved(position, mean)[0]
        error = max(error, 2 * np.sqrt(weights @ np.abs(offsets - mean) ** 2 / weights.sum()))
    return round(float(position[0]), 7), round(float(position[1]), 7), float(np.ceil(error * 10) / 10)
