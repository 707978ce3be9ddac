"""The files of a raw dataset, and the splits that their places imply."""

import os
import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PureWindowsPath

from ..errors import AeroError
from .frames import lines

MANIFEST = ".aero-convert.json"  # marks a folder as our output
IMG_FORMATS = {"avif", "bmp", "jp2", "jpeg", "jpg", "mpo", "png", "tif", "tiff", "webp"}
SPLITS = ("train", "val", "test")
_SPLIT_WORDS = {"training": "train", "valid": "val", "validation": "val", "testing": "test"} | {s: s for s in SPLITS}


def split_in(name: str) -> str | None:
    """Return the split in a name such as `instances_val2017` or `VisDrone2019-DET-test-dev`."""
    found = {_SPLIT_WORDS[word] for word in re.findall("[a-z]+", name.lower()) if word in _SPLIT_WORDS}
    return found.pop() if len(found) == 1 else None


class Tree:
    """Every file below a folder, except hidden files and our own conversions."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise AeroError(f"{root}: no such folder")
        self.root = root = Path(os.path.abspath(root))  # noqa: PTH100 (a link's own name may give the split)
        self.files: list[Path] = []
        seen = set()
        for folder, children, names in os.walk(root, followlinks=True, onerror=_unreadable):
            here = Path(folder)
            if here.resolve() in seen or (MANIFEST in names and here != root):
                children.clear()
                continue
            seen.add(here.resolve())
            children[:] = sorted(name for name in children if not name.startswith((".", "__MACOSX")))
            self.files += [here / name for name in sorted(names) if not name.startswith(".")]
        # HIT-UAV holds its labels in four formats, two of them with rotated boxes.
        self.files = [path for path in self.files if "normal_json" in path.parts[len(root.parts) :]] or self.files

    def with_suffix(self, *suffixes: str) -> list[Path]:
        """Return the files of some types, in any letter case."""
        return [path for path in self.files if path.suffix[1:].lower() in suffixes]

    @cached_property
    def images(self) -> list[Path]:
        return self.with_suffix(*IMG_FORMATS)

    @cached_property
    def _images_by_stem(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in self.images:
            index[path.stem].append(path)
        return index

    def find_image(self, name: str, label_file: Path) -> Path | None:
        """Find the image that a label file names, perhaps by a path on another machine or with another suffix."""
        wanted = PureWindowsPath(name)  # reads both kinds of slash
        candidates = self._images_by_stem.get(wanted.stem, [])
        if len(candidates) < 2:
            return next(iter(candidates), None)
        split = split_in(label_file.stem) or self.split_of(label_file)

        def closeness(path: Path) -> tuple[int, ...]:
            return (
                _shared(path.parts[-2::-1], wanted.parts[-2::-1]),
                self.split_of(path) == split,
                _shared(path.parts, label_file.parts),
                _shared(path.parts[-2::-1], label_file.parts[-2::-1]),
                path.name == wanted.name,
                path.parent.name.lower() in {"images", "jpegimages"},
            )

        best, second = sorted(candidates, key=closeness, reverse=True)[:2]
        if closeness(best) == closeness(second):
            raise AeroError(f"{label_file}: {name} could be {best} or {second}")
        return best

    def split_of(self, path: Path) -> str | None:
        """Return the split that the folders of a file name, the innermost first."""
        root = self.root.name if self.root.name.lower() in _SPLIT_WORDS or "visdrone" in self.root.name.lower() else ""
        folders = (root, *path.parts[len(self.root.parts) : -1])
        return next(filter(None, map(split_in, reversed(folders))), None)

    def listed_split(self, image: Path) -> str | None:
        """Return the split of an image according to lists such as `ImageSets/Main/val.txt`."""
        return self._lists.get((image.parent.name, image.stem)) or self._lists.get(("", image.stem))

    @cached_property
    def _lists(self) -> dict[tuple[str, str], str]:
        lists = [path for path in self.with_suffix("txt") if path.stem.lower() in _SPLIT_WORDS]
        lists = [path for path in lists if path.parent.name == "Main"] or lists
        listed = {}
        for split in ("train", "test", "val"):  # an image that is listed twice is never trained on
            for path in lists:
                for _, line in lines(path) if split_in(path.stem) == split else ():
                    entry = PureWindowsPath(line)
                    stem = entry.stem if entry.suffix[1:].lower() in IMG_FORMATS else entry.name
                    unique = len(self._images_by_stem.get(stem, ())) < 2
                    listed["" if unique else entry.parent.name, stem] = split
        return listed


def _shared(a: tuple[str, ...], b: tuple[str, ...]) -> int:
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def _unreadable(error: OSError) -> None:
    raise AeroError(f"{error.filename}: {error.strerror}") from error
