"""The benchmark's two measurements."""

import time
from base64 import b64encode
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from ultralytics.utils import TQDM
from ultralytics.utils.metrics import ap_per_class, smooth

from ..metrics.matching import as_detections, match
from ..metrics.saved import PROTOCOLS, protocols_of
from .plan import Terms
from .runner import Runner

ROUNDS, CALLS = 12, 5
PICTURES = 4

K = TypeVar("K", bound=Hashable)


def pictured(terms: Terms) -> list[int]:
    """Choose the frames that the report shows, from typical to crowded. No model has a say in it."""
    order = np.argsort([len(frame.boxes) for frame in terms.labels.frames], kind="stable")
    return list(dict.fromkeys(order[(np.linspace(0.5, 0.95, PICTURES) * len(order)).astype(int)].tolist()))


def accuracy(runner: Runner, terms: Terms) -> dict[str, Any]:
    """Predict every frame, and return the table's accuracy columns with what the report's pictures need."""
    labels = terms.labels
    found = [runner.detect(frame.image) for frame in TQDM(labels.frames, desc=f"Scoring {Path(runner.weights).name}")]
    scores = {name: PROTOCOLS[name](labels, found, terms.data, terms.split) for name in protocols_of(labels)}

    # P and R are Ultralytics': means over the classes, at the confidence with the best mean F1.
    truths, every = [as_detections(frame.boxes) for frame in labels.frames], np.concatenate(found)
    hits = np.concatenate([match(*pair)[0] for pair in zip(found, truths, strict=True)])
    _, _, p, r, *_, f1, confidences, _ = ap_per_class(hits, every[:, 4], every[:, 5], np.concatenate(truths)[:, 5])
    threshold = float(confidences[smooth(f1.mean(0), 0.1).argmax()])

    coco = scores["coco"]
    columns = {"P": 100 * p.mean(), "R": 100 * r.mean(), "mAP50": coco["AP50"], "mAP50-95": coco["AP"]}
    columns |= {key: coco[key] for key in ("AP_small", "AP_medium", "AP_large")}
    columns |= {"main_mAP50": coco["main_AP50"], "main_mAP50-95": coco["main_AP"]}
    if official := scores.get("visdrone"):
        columns |= {"VisDrone_AP50": official["AP50"], "VisDrone_AP": official["AP"]}
    heatmaps = [runner.heatmap(labels.frames[i].image) for i in pictured(terms)]
    return {
        "columns": columns,
        "scores": {name: score.as_dict() for name, score in scores.items()},
        "threshold": threshold,
        "pictured": [found[i][found[i][:, 4] >= threshold].tolist() for i in pictured(terms)],
        "heatmaps": [jpeg and b64encode(jpeg).decode() for jpeg in heatmaps],
    }


def latencies(
    calls: Mapping[K, Callable[[Path], Any]], images: Sequence[Path], turns: tuple[int, int] | None = None
) -> dict[K, list[float] | Exception]:
    """Time each call on the same images, in milliseconds, taking turns so that a busy moment hits all alike.

    Every turn starts with an untimed call, during which the previous model's threads stop spinning.
    """
    times: dict[K, Any] = {key: [] for key in calls}
    rounds, repeats = turns or (ROUNDS, CALLS)
    chosen = np.linspace(0, len(images) - 1, rounds * repeats).astype(int).reshape(repeats, rounds).T
    for number, turn in enumerate(chosen):
        for key in list(calls)[:: -1 if number % 2 else 1]:
            if isinstance(times[key], Exception):
                continue
            try:
                calls[key](images[turn[-1]])
                for i in turn:
                    start = time.perf_counter()
                    calls[key](images[i])
                    times[key].append(1e3 * (time.perf_counter() - start))
            except Exception as error:
                times[key] = error
    return times
