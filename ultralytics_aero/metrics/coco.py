"""COCO's protocol, computed by faster-coco-eval, with the cap raised from 100 detections to 500."""

from typing import Any

import numpy as np

from ..labels.detections import CAP
from ..labels.frames import Labels
from .matching import as_detections
from .score import ClassScore, Score


def score(labels: Labels, detections: list[np.ndarray], data: str, split: str) -> Score:
    """Score each frame's detections.

    An ignored region of one class is that class's crowd. COCO has nothing like VisDrone's regions, which have no
    class, so those are left out, as they are in published COCO-style figures.
    """
    from faster_coco_eval import COCO, COCOeval_faster

    classes = range(len(labels.names))

    def dataset(*groups: list[np.ndarray]) -> Any:
        rows = (
            (image, crowd, row)
            for crowd, group in enumerate(groups)
            for image, boxes in enumerate(group)
            for row in boxes[np.isin(boxes[:, 5], classes)].tolist()
        )
        coco = COCO(print_function=_quiet)
        coco.dataset = {
            "images": [{"id": i} for i in range(len(labels.frames))],
            "categories": [{"id": c} for c in classes],
            "annotations": [
                {"id": i, "image_id": image, "category_id": int(c), "bbox": [x, y, w, h], "area": w * h}
                | {"score": s, "iscrowd": crowd}
                for i, (image, crowd, (x, y, w, h, s, c)) in enumerate(rows, 1)
            ],
        }
        coco.createIndex()
        return coco

    boxes = [as_detections(frame.boxes) for frame in labels.frames]
    truth = dataset(boxes, [as_detections(frame.ignored) for frame in labels.frames])
    evaluator = COCOeval_faster(truth, dataset(detections), "bbox", print_function=_quiet)
    evaluator.params.maxDets = [CAP]
    evaluator.evaluate()
    evaluator.accumulate()
    precision = evaluator.eval["precision"][..., 0]  # (thresholds, recalls, classes, sizes)

    figures = {"AP": precision[..., 0], "AP50": precision[0, ..., 0], "AP75": precision[5, ..., 0]}
    figures |= {f"AP_{size}": precision[..., i] for i, size in enumerate(("small", "medium", "large"), 1)}
    figures[f"AR{CAP}"] = evaluator.eval["recall"][..., 0, 0]
    counts = np.bincount(np.concatenate(boxes)[:, 5].astype(int), minlength=len(classes))
    return Score(
        "coco",
        f"COCO protocol at {CAP} detections",
        data,
        split,
        len(labels.frames),
        {name: _mean(values) for name, values in figures.items()},
        {
            name: ClassScore(int(counts[c]), _mean(precision[:, :, c, 0]), _mean(precision[0, :, c, 0]))
            for c, name in enumerate(labels.names)
        },
    )


def _mean(values: np.ndarray) -> float | None:
    """Average in percent, skipping the -1 that stands where there are no labels."""
    return 100 * float(values[values > -1].mean()) if (values > -1).any() else None


def _quiet(*_: Any, **__: Any) -> None:
    pass
