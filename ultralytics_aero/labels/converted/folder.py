"""A converted folder as it is, and the changes to its images and labels that are planned."""

import os
from collections import defaultdict
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

from ..frames import Frame
from ..writer import Changes
from ..yolo import format_rows
from .manifest import KINDS, UNKNOWN, Entry, load
from .pictures import digest


def texts_of(frame: Frame) -> dict[str, str]:
    """Return the text of each kind of file that a frame needs."""
    texts = {"labels": format_rows(frame.boxes, frame.size)}
    if len(frame.ignored):
        texts["ignore"] = format_rows(frame.ignored, frame.size)
    if frame.visdrone_rows is not None:
        texts["visdrone"] = "".join(",".join(f"{v:.10g}" for v in row) + "\n" for row in frame.visdrone_rows.tolist())
    return texts


class Folder:
    """Nothing is written here: the methods add to `changes`, and keep `manifest` in step."""

    def __init__(self, out: Path) -> None:
        self.out, self.manifest, self.changes = out, load(out), Changes()
        self.reports: dict[str, list[Path]] = defaultdict(list)
        self.files = {
            Path(folder, name).relative_to(out).as_posix()
            for kind in ("images", *KINDS)
            for folder, _, names in os.walk(out / kind, followlinks=True)
            for name in names
            if not name.startswith(".")
        }
        known = self.files | {entry.image for entry in self.manifest.entries}
        self._taken = {name.partition("/")[2].rpartition(".")[0].lower() for name in known}

    def result(self) -> set[str]:
        """Return the files that there will be."""
        return (self.files - self.changes.deletions) | {*self.changes.copies, *self.changes.texts}

    def report(self, text: str, name: str) -> None:
        """Count a file for the summary."""
        self.reports[text].append(self.out / name)

    def has_edits(self, entry: Entry, image_too: bool = False) -> bool:
        """Say whether any of an entry's files holds something else than was written."""
        written = {entry.text(kind): entry.texts.get(kind) for kind in KINDS}
        written |= {entry.image: entry.digest} if image_too else {}
        return any(self._digest(name) not in {None, value} for name, value in written.items())

    def free_stem(self, split: str, stem: str, flight: str, shared: bool) -> str:
        """Keep an image's name, or put its flight in front if another image in the split has it."""
        stems = chain([] if shared else [stem], [f"{flight}_{stem}"], (f"{flight}_{stem}_{n}" for n in count(2)))
        free = next(stem for stem in stems if f"{split}/{stem}".lower() not in self._taken)
        self._taken.add(f"{split}/{free}".lower())
        return free

    def add(self, entry: Entry, image: Path, texts: dict[str, str]) -> None:
        """Add an image with its text files."""
        self.manifest.entries.append(entry)
        self.changes.copies[entry.image] = image
        for kind, text in texts.items():
            self.changes.texts[entry.text(kind)], entry.texts[kind] = text, digest(text.encode())

    def remove(self, entry: Entry) -> None:
        """Delete an image with its text files."""
        self.manifest.entries.remove(entry)
        self.changes.deletions |= {entry.image, *map(entry.text, KINDS)}
        self.report("images that the source no longer gives, removed", entry.image)

    def move(self, entry: Entry, split: str) -> None:
        """Put an image and its text files, as they are, in a split."""
        if entry.split == split:
            return
        old = replace(entry)
        entry.split, entry.stem = split, self.free_stem(split, entry.stem, entry.split, shared=False)
        for before, after in (old.image, entry.image), *((old.text(kind), entry.text(kind)) for kind in KINDS):
            if before in self.files:
                self.changes.copies[after] = self.out / before
                self.changes.deletions.add(before)
        self.report(f"images moved from {old.split} to {split}", entry.image)

    def keep(self, entry: Entry, split: str, texts: dict[str, str]) -> None:
        """Leave an image as another source gave it, unless it has to leave train."""
        if self._digest(entry.text("labels")) not in {None, digest(texts["labels"].encode())}:
            self.report("images that are here already with other labels, which were kept", entry.text("labels"))
        if entry.split == "train":
            self.move(entry, split)

    def revise(self, entry: Entry, split: str, image: Path, content: str, texts: dict[str, str], restore: bool) -> None:
        """Bring an image's files up to date, except those that the user changed, or deleted unless `restore` is set."""
        old = replace(entry, texts=dict(entry.texts))
        if old.image not in self.files and not restore:
            return self.report("images that were deleted by hand, not restored", old.image)
        self.move(entry, split)
        changed = content != old.digest and old.source != UNKNOWN
        if changed and self.has_edits(old, image_too=True):  # the edits fit the image as it was
            return self.report("images that changed in the source but were edited here, kept", entry.image)
        if changed or old.image not in self.files or old.digest == UNKNOWN:
            self.changes.copies[entry.image] = image
        entry.digest = content
        for kind in KINDS:
            name, found, text = entry.text(kind), self._digest(old.text(kind)), texts.get(kind)
            wanted = None if text is None else digest(text.encode())
            if found not in {wanted, old.texts.get(kind)} and not (found is None and restore):
                self.report("label files that were changed by hand, kept", name)
                continue
            if found != wanted:
                self.changes.copies.pop(name, None)
                self.changes.deletions.add(name)
                self.changes.texts |= {} if text is None else {name: text}
            entry.texts.pop(kind, None)
            entry.texts |= {kind: wanted} if wanted else {}

    def _digest(self, name: str) -> str | None:
        return digest((self.out / name).read_bytes()) if name in self.files else None
