"""What a converted folder remembers: where each image came from, and what was written for it.

Format 2 is written. Format 1, which lists only file names, is read into the same shape.
"""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ...errors import AeroError
from ...images.files import verify
from ..documents import load_json, load_yaml
from ..raw.classes import names_in
from ..raw.tree import MANIFEST
from .pictures import digest

FORMAT = 2
CONFIG = "data.yaml"
COCO_IDS = "coco-ids.json"
KINDS = ("labels", "ignore", "visdrone")  # the folders with a text file per image
UNKNOWN = "?"  # a source or digest that format 1 did not record


@dataclass(eq=False)
class Entry:
    """One image of a converted folder."""

    split: str
    stem: str
    suffix: str
    digest: str  # of the source's image
    source: str  # the folder that was converted
    origin: str  # the image's path there
    texts: dict[str, str] = field(default_factory=dict)  # the digest of each kind of text file, as it was written

    @property
    def image(self) -> str:
        return f"images/{self.split}/{self.stem}{self.suffix}"

    def text(self, kind: str) -> str:
        return f"{kind}/{self.split}/{self.stem}.txt"


@dataclass
class Manifest:
    """The record of all conversions into one folder."""

    entries: list[Entry] = field(default_factory=list)
    names: list[str] = field(default_factory=list)  # as the sources call the classes; the user may rename them
    config: str = UNKNOWN  # the digest of data.yaml, unless the user has a hand in it
    fingerprint: str = ""  # of the source that was converted last
    format_1: str = ""  # the fingerprint of the source that format 1 was written from, if it was finished

    def dumps(self) -> str:
        """Return the text of the manifest's file."""
        return json.dumps({"format": FORMAT, **asdict(self)})


def fingerprint_of(out: Path) -> str | None:
    """Return the fingerprint of a finished conversion's source. That of format 1 is empty, so that it is updated."""
    finished = (out / CONFIG).is_file() and (out / MANIFEST).is_file()
    return load_json(out / MANIFEST).get("fingerprint", "") if finished else None


def load(out: Path) -> Manifest:
    """Read a folder's manifest, which is empty if the folder is new."""
    if not (file := out / MANIFEST).is_file():
        return Manifest()
    stored = load_json(file)
    try:
        if (version := stored.pop("format")) == 1:
            manifest = _from_format_1(out, stored["files"], stored.get("source", ""))
        elif version == FORMAT:
            manifest = Manifest(**stored | {"entries": [Entry(**entry) for entry in stored["entries"]]})
        else:
            raise AeroError(f"{out}: converted by a newer version, in format {version}. Upgrade ultralytics-aero")
        if all(re.fullmatch(r"images/(train|val|test)/[^/]+", entry.image) for entry in manifest.entries):
            return manifest
    except (KeyError, TypeError, AttributeError):
        pass
    raise AeroError(f"{file}: damaged. Choose a new folder for the output")


def _from_format_1(out: Path, files: list[str], fingerprint: str) -> Manifest:
    """Tell by their times which files are still as they were written. All others count as the user's.

    The manifest was written last, and each image was given its original's time. A copy of the folder loses one of
    those two signs, so nothing in it is taken for untouched.
    """
    listed, finished = set(files), (out / MANIFEST).stat().st_mtime_ns
    images = [out / name for name in sorted(files) if name.startswith("images/")]
    times = [image.stat() for image in images if image.is_file()]
    in_place = bool(fingerprint) and all(stat.st_mtime_ns < stat.st_ctime_ns for stat in times[:1] + times[-1:])

    def untouched(name: str) -> str:
        stat = (out / name).stat() if in_place and (out / name).is_file() else None
        unchanged = stat and max(stat.st_mtime_ns, stat.st_ctime_ns) <= finished
        return digest((out / name).read_bytes()) if unchanged else UNKNOWN

    manifest = Manifest(config=untouched(CONFIG), format_1=fingerprint)
    if (out / CONFIG).is_file():
        manifest.names = names_in(load_yaml(out / CONFIG), out / CONFIG)
    for image in images:
        whole = image.is_file() and (fingerprint or _is_whole(image))
        content = digest(image.read_bytes()) if whole else UNKNOWN
        entry = Entry(image.parent.name, image.stem, image.suffix, content, UNKNOWN, "")
        entry.texts = {kind: untouched(entry.text(kind)) for kind in KINDS if entry.text(kind) in listed}
        manifest.entries.append(entry)
    return manifest


def _is_whole(image: Path) -> bool:
    try:
        verify(image)
    except AeroError:
        return False
    return True
