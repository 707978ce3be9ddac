"""Make the splits fit for training: there is a val split, and none of its images is in train."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from ..frames import Frame, Labels, note
from ..raw.places import natural
from ..raw.tree import Place

SHARE = 0.2  # of the training images, for val


def settle(
    labels: Labels, flights: dict[Path, Place], pictures: dict[Path, str], earlier: dict[Path, str] | None
) -> None:
    """Give every frame a split.

    Args:
        labels: frames with the splits that were declared.
        flights: the flight of each image.
        pictures: a value that copies of one image share.
        earlier: if the output has a val split already, the split that it gave each of these images. Val is kept.
    """
    frames, notes = labels.frames, labels.notes
    if any(frame.split == "val" for frame in frames):
        note(notes, "images outside every split, put in train", [f.image for f in frames if not f.split])
    for frame in frames:
        frame.split = frame.split or "train"

    def shown(split: str) -> set[str]:
        return {pictures[frame.image] for frame in labels.frames if frame.split == split}

    def drop(split: str, unwanted: set[str]) -> list[Path]:
        dropped = {
            frame: frame.image for frame in labels.frames if frame.split == split and pictures[frame.image] in unwanted
        }
        labels.frames = [frame for frame in labels.frames if frame not in dropped]
        return list(dropped.values())

    for split in "val", "test":
        if (train := shown("train")) and train <= shown(split):  # as when a YAML names one folder for both
            note(notes, f"images in {split} that are all of train too, taken out of {split}", drop(split, train))
    for split in "val", "test":
        note(notes, f"images in both train and {split}, kept out of train", drop("train", shown(split)))
    in_val = shown("val")
    note(
        notes,
        "images in both val and test",
        [f.image for f in labels.frames if f.split == "test" and pictures[f.image] in in_val],
    )

    pool = [frame for frame in labels.frames if frame.split == "train"]
    if in_val or not pool:
        return
    if earlier is None:
        held, how = _choose(list({pictures[frame.image]: frame for frame in pool}.values()), flights)
        notes["images too few to hold any out as val"] = 0 if held else len(pool)
    else:
        whole = {flights[i] for i, split in earlier.items() if split == "val"}
        whole -= {flights[i] for i, split in earlier.items() if split != "val"}
        held, how = (
            [frame for frame in pool if earlier.get(frame.image) == "val" or flights[frame.image] in whole],
            "as before",
        )
    chosen = {pictures[frame.image] for frame in held}
    for frame in pool:
        if pictures[frame.image] in chosen:
            frame.split = "val"
            notes[f"images held out as val ({how})"] += 1
    if earlier is None and (lost := _classes(held) - _classes(frame for frame in pool if frame.split == "train")):
        names = ", ".join(labels.names[c] for c in sorted(lost))
        notes[f"classes that only val has, so they will not be learnt ({names})"] = len(lost)


def _choose(pool: list[Frame], flights: dict[Path, Place]) -> tuple[list[Frame], str]:
    """Take whole flights, because neighbouring frames of a flight are nearly the same.

    Flights whose classes all stay in train come first. If no two flights share a class, or there is only one, the end
    of each is taken.
    """
    groups = defaultdict(list)
    for frame in sorted(pool, key=lambda frame: natural(frame.image)):
        groups[flights[frame.image]].append(frame)
    classes = {flight: _classes(frames) for flight, frames in reversed(groups.items())}
    held: list[Frame] = []
    taken = []
    while (wanted := SHARE * len(pool) - len(held)) > 0:
        counts = Counter(c for found in classes.values() for c in found)
        lost = {flight: sum(counts[c] == 1 for c in found) for flight, found in classes.items()}
        spare = [flight for flight in classes if lost[flight] < len(classes[flight])]
        flight = min(spare, key=lambda flight: (lost[flight], abs(len(groups[flight]) - wanted)), default=None)
        if flight is None or (held and (lost[flight] or len(groups[flight]) >= 2 * wanted)):
            break
        held += groups[flight]
        taken.append("/".join(flight) or ".")
        del classes[flight]
    if held:
        return held, f"the flight {taken[0]}" if len(taken) == 1 else f"{len(taken)} whole flights"
    held = [frame for frames in groups.values() for frame in _end(frames)]
    if not held and len(pool) > 1:
        held = max(groups.values(), key=len)[-1:]
    return held, "the last of each flight"


def _end(frames: list[Frame]) -> list[Frame]:
    """Return a flight's last frames, or if they show nothing, as on the way home, the last that lead up to a label."""
    count, labelled = int(SHARE * len(frames)), [i for i, frame in enumerate(frames, 1) if len(frame.boxes)]
    end = labelled[-1] if labelled and labelled[0] + count <= labelled[-1] <= len(frames) - count else len(frames)
    return frames[end - count : end]


def _classes(frames: Iterable[Frame]) -> set[int]:
    return {int(c) for frame in frames for c in frame.boxes[:, 0].tolist()}
