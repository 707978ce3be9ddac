"""Tell the formats that use text files apart, folder by folder, and read each folder by its own."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ...errors import AeroError
from .. import dota, visdrone, yolo
from ..frames import Frame, Labels, note
from ..text import is_number, rows
from . import classes
from .pairing import Source, by_folder

YOLO, DOTA, UNCLEAR = "YOLO", "DOTA", "unclear"
SPARSE = {YOLO, DOTA, visdrone.LAYOUT}  # whose tools write no file for an image without objects


class TextFiles:
    """The text files of a tree, paired with their images."""

    def __init__(self, tree: Source) -> None:
        self.tree = tree
        self.folders: dict[str, list[dict[Path, Path]]] = defaultdict(list)
        self.sequences: dict[Path, list[Path]] = {}
        self.orphans: list[Path] = []
        texts = {path for path in tree.with_suffix("txt") if path.name.lower() not in classes.LIST_NAMES}
        for files in by_folder(sorted(texts, key=str)):
            images = tree.find_images([file.stem for file in files], files[0])
            pairs = {file: image for file, image in zip(files, images, strict=True) if image}
            for file in (file for file in files if file not in pairs):
                self._unpaired(file)
            if pairs and not _accompany_yolo(pairs, texts):
                self.folders[next(filter(None, map(_layout, pairs)), UNCLEAR)].append(pairs)
        for pairs in list(self.folders[UNCLEAR]):  # without a row to go by, the folder's name decides
            name = next(iter(pairs)).parent.name.lower()
            alone = not (self.folders[YOLO] or self.folders[DOTA] or tree.json or tree.xml)
            if "labeltxt" in name or (name == "annotations" and (alone or self.folders[visdrone.LAYOUT])):
                self.folders[UNCLEAR].remove(pairs)
                self.folders[DOTA if "labeltxt" in name else visdrone.LAYOUT].append(pairs)

    def _unpaired(self, file: Path) -> None:
        try:
            layout = _layout(file)
        except AeroError:  # somebody's notes
            return
        if layout == visdrone.LAYOUT and (images := self.tree.sequence_of(file)):
            self.sequences[file] = images
        elif layout:
            self.orphans.append(file)

    def read_visdrone(self) -> Iterator[Labels]:
        """Read the folders and sequences in VisDrone's formats."""
        yield from map(visdrone.read, self.folders[visdrone.LAYOUT])
        yield from map(visdrone.read_sequence, self.sequences, self.sequences.values())

    def read_dota(self) -> Iterator[Labels]:
        """Read the folders in DOTA's format."""
        yield dota.read({file: image for pairs in self.folders[DOTA] for file, image in pairs.items()})

    def read_yolo(self, names: list[str] | None, others: list[Frame]) -> Iterator[Labels]:
        """Read each folder by its own class list, or else by `names`. Images with boxes in `others` are skipped."""
        boxed, known_images = {f.image for f in others if len(f.boxes)}, {frame.image for frame in others}
        folders = [(pairs, boxed) for pairs in self.folders[YOLO]] + [(p, known_images) for p in self.folders[UNCLEAR]]
        lists = classes.find_lists(self.tree) if folders else []
        for pairs, labelled in folders:
            labels = Labels(YOLO, [], [])
            note(
                labels.notes,
                "text files of images that are labelled in another format, not read",
                [file for file, image in pairs.items() if image in labelled],
            )
            pairs = {file: image for file, image in pairs.items() if image not in labelled}
            listed = classes.nearest(lists, self.tree, next(iter(pairs.values()))) if pairs else None
            known = listed.names if listed else names or []
            count, keypoints = len(known) or yolo.MOST_UNNAMED_CLASSES, bool(listed and listed.keypoints)
            labels.frames = [yolo.read_frame(image, count, file, keypoints) for file, image in pairs.items()]
            highest = max((frame.boxes[:, 0].max(initial=-1) for frame in labels.frames), default=-1)
            labels.names = list(known) or classes.placeholders(int(highest) + 1)
            yield labels


def _accompany_yolo(pairs: dict[Path, Path], texts: set[Path]) -> bool:
    """Recognise the `ignore/` and `visdrone/` of a conversion, which are read with its labels."""
    file, image = next(iter(pairs.items()))
    labels = yolo.sidecar(image, "labels")
    return labels != file and labels in texts and file in (yolo.sidecar(image, k) for k in ("ignore", "visdrone"))


def _layout(file: Path) -> str | None:
    """Tell a file's format by its first row that is long enough."""
    for _, fields in rows(file):
        values = [float(field) for field in fields if is_number(field)]
        if len(values) < 5:
            continue
        if len(fields) > 8 and all(map(is_number, fields[:8])) and fields[8] and not is_number(fields[8]):
            return DOTA
        fractions = sum(0 < value < 1 for value in values) > 1 or max(values[1:5]) <= 1
        return YOLO if len(values) == 5 or fractions else visdrone.LAYOUT
    return None
