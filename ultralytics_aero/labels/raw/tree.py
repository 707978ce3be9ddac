"""The files of a raw dataset, and the flight and split that each one's place implies."""

import hashlib
import os
import re
from collections import Counter, defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any

from ...errors import AeroError
from ..documents import has_sign, load_json, load_xml, load_yaml
from .places import SPLITS, bare, split_named

MANIFEST = ".aero-convert.json"  # marks a folder as our output
IMG_FORMATS = {"avif", "bmp", "jp2", "jpeg", "jpg", "mpo", "png", "tif", "tiff", "webp"}
CAMERA_FORMATS = {"dng", "heic", "heif"}  # which Ultralytics lists, but conversion does not take
_HIT_UAV_COPIES = re.compile(r"normal_xml|rotate_(json|xml)|yolo.*|tools")  # its labels again, some of them rotated

Place = tuple[str, ...]


class Tree:
    """Every file below a folder, except hidden files and our own conversions."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise AeroError(f"{root}: no such folder")
        self.root = root = Path(os.path.abspath(root))  # noqa: PTH100 (a link's own name may give the split)
        self.files: list[Path] = []
        self.passed_over: list[Path] = []  # folders that repeat others
        self.folders: dict[Path, list[str]] = {}  # with the names of their subfolders
        seen = set()
        for folder, children, names in os.walk(root, followlinks=True, onerror=_unreadable):
            here = Path(folder)
            if here.resolve() in seen or (MANIFEST in names and here != root):
                children.clear()
                continue
            seen.add(here.resolve())
            shown = sorted(name for name in children if not name.startswith((".", "__MACOSX", "@eaDir")))
            copies = [name for name in shown if _HIT_UAV_COPIES.fullmatch(name)] if "normal_json" in shown else []
            self.passed_over += [here / name for name in copies]
            self.folders[here] = children[:] = [name for name in shown if name not in copies]
            self.files += [here / name for name in sorted(names) if not name.startswith((".", "~$"))]

    def with_suffix(self, *suffixes: str) -> list[Path]:
        """Return the files of some types, in any letter case."""
        return [path for suffix in suffixes for path in self._by_suffix.get(suffix, ())]

    @cached_property
    def _by_suffix(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in self.files:
            index[path.suffix[1:].lower()].append(path)
        return index

    @cached_property
    def images(self) -> list[Path]:
        return sorted(self.with_suffix(*IMG_FORMATS), key=str)

    @cached_property
    def json(self) -> dict[Path, dict[str, Any]]:
        """The JSON files that may hold labels."""
        loaded = {path: load_json(path) for path in self._labels("json")}
        return {path: document for path, document in loaded.items() if isinstance(document, dict)}

    @cached_property
    def xml(self) -> dict[Path, Any]:
        """The roots of the XML files that may hold labels."""
        return {path: load_xml(path) for path in self._labels("xml")}

    def _labels(self, kind: str) -> list[Path]:
        """An empty file is a lost label file if it is named like one."""
        stems = {image.stem for image in self.images}
        named = {
            p
            for p in self.with_suffix(kind)
            if p.stem in stems or re.search("annotations|instances", str(p.parts[-2:]))
        }
        return [p for p in self.with_suffix(kind) if has_sign(p, kind) or (p in named and not p.stat().st_size)]

    @cached_property
    def configs(self) -> dict[Path, dict[str, Any]]:
        """The dataset YAMLs: of each folder `data.yaml`, or else the first."""
        found: dict[Path, tuple[Path, dict[str, Any]]] = {}
        for path in sorted(self.with_suffix("yaml", "yml"), key=lambda path: (len(path.parts), path.stem != "data")):
            config = load_yaml(path) if path.parent not in found and has_sign(path, "yaml") else None
            if isinstance(config, dict) and ("names" in config or config.keys() >= {"train", "val"}):
                found[path.parent] = path, config
        return dict(found.values())

    @cached_property
    def _places(self) -> dict[Path, Place]:
        """Folders that each hold images and labels are different flights, even if called `coco` and `yolo`."""
        pictured, labelled = (
            {above for folder in {path.parent for path in files} for above in (folder, *folder.parents)}
            for files in (self.images, self.with_suffix("json", "txt", "xml"))
        )
        places: dict[Path, Place] = {self.root: ()}
        for here, children in self.folders.items():
            words = {name: split_named(name, children) or bare(name) for name in children}
            whole = Counter(word for name, word in words.items() if here / name in pictured and here / name in labelled)
            for name, word in words.items():
                if whole[word] > 1 and word not in SPLITS and here / name in pictured:
                    word = name.lower()
                listing = (here.name, name) == ("ImageSets", "Main")
                places[here / name] = (*places[here], word) if word and not listing else places[here]
        return places

    def place(self, path: Path) -> Place:
        """Return the flights and splits that a file is filed under: the same for `a/images/` and `labels/a/`."""
        return self._places[path.parent]

    def flight(self, path: Path) -> Place:
        """Return a file's place without its split."""
        return tuple(word for word in self.place(path) if word not in SPLITS)

    def split_of(self, path: Path) -> str | None:
        """Return the split that the folders of a file declare, the innermost first."""
        return next((word for word in reversed(self.place(path)) if word in SPLITS), None)

    def split_of_name(self, path: Path) -> str | None:
        """Return the split that the name of a label file or list declares."""
        siblings = (other.stem for other in self.with_suffix(path.suffix[1:].lower()) if other.parent == path.parent)
        return split_named(path.stem, siblings)

    @cached_property
    def fingerprint(self) -> str:
        """A value that changes when any file does. Conversions of every format store it, so its recipe is fixed."""
        stats = ((path, path.stat() if path.exists() else None) for path in self.files)
        parts = (bytes(p) + b"\0" + (b"%d:%d" % (s.st_size, s.st_mtime_ns) if s else b"") + b"\0" for p, s in stats)
        return hashlib.sha256(b"".join(parts)).hexdigest()


def _unreadable(error: OSError) -> None:
    raise AeroError(f"{error.filename}: {error.strerror}") from error
