"""Score detections that anyone has saved."""

from json import dumps
from pathlib import Path

from ..errors import AeroError
from ..labels import results as saved
from ..labels import split as splits
from ..labels.frames import Labels
from . import coco, visdrone
from .score import Score

PROTOCOLS = {"coco": coco.score, "visdrone": visdrone.score}


def protocols_of(labels: Labels) -> list[str]:
    """Name the protocols that a split is scored by, with the dataset's own last."""
    return ["coco", "visdrone"] if all(frame.visdrone_rows is not None for frame in labels.frames) else ["coco"]


def evaluate(
    results: str | Path,
    data: str | Path,
    protocol: str | None = None,
    split: str | None = None,
    json: str | Path | None = None,
    first_class: int | None = None,
) -> Score:
    """Score saved detections and print the figures. An image without results has no detections.

    Args:
        results: a COCO JSON file, or a folder with one VisDrone text file per image.
        data: a dataset YAML, or a raw folder such as one VisDrone split.
        protocol: `coco` or `visdrone`. The default is `visdrone` on VisDrone, and otherwise `coco`.
        split: the default is `val`, or the only split of a raw folder.
        json: a file to write the figures to, in percent.
        first_class: the number that the results give the first class, 0 or 1. It is asked for if they do not show it.
    """
    if first_class not in {None, 0, 1}:
        raise AeroError(f"first_class={first_class} is not 0 or 1")
    if protocol and protocol.lower() not in PROTOCOLS:
        raise AeroError(f"protocol={protocol} is not one of {', '.join(PROTOCOLS)}")
    target = Path(json).expanduser() if json else None
    if target and target.is_file() and target.stat().st_size and b'"protocol"' not in target.read_bytes()[:20]:
        raise AeroError(f"{json}: exists and does not hold earlier scores. Choose another file for json=")
    labels, name = splits.load(data, split)
    found, notes = saved.read(Path(results).expanduser(), labels, first_class)
    score = PROTOCOLS[(protocol or protocols_of(labels)[-1]).lower()](labels, found, str(data), name)
    score.notes = dict(notes)
    print(score)
    if target:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(dumps(score.as_dict(), indent=2) + "\n")
    return score
