"""A converted folder's `data.yaml` and `coco-ids.json`, kept in step with what is added to the folder."""

import json
from pathlib import Path
from typing import Any

import yaml

from ...errors import AeroError
from ..documents import load_json, load_yaml
from ..frames import Frame, Labels, class_key
from ..raw import classes
from ..raw.places import SPLITS
from ..text import read_text
from .manifest import COCO_IDS, CONFIG, UNKNOWN, Entry, Manifest
from .pictures import digest


class Config:
    """The user may have renamed or added classes, or set other keys. All of that stays."""

    def __init__(self, out: Path, manifest: Manifest) -> None:
        self.file, self.manifest = out / CONFIG, manifest
        self.edited = self.file.is_file() and digest(self.file.read_bytes()) != manifest.config
        self.names = classes.names_in(load_yaml(self.file), self.file) if self.edited else list(manifest.names)

    def start_afresh(self) -> None:
        """Forget the earlier class numbers, because no file that stays uses them."""
        self.names, self.manifest.names = [], []

    def number(self, labels: Labels, from_format_1: bool) -> None:
        """Give a source's classes the folder's numbers, which never change. New classes come last."""
        known, shown = self.manifest.names, list(map(class_key, self.names))
        if from_format_1 and self.edited and len(known) == len(labels.names) and not _shifted(labels.names, shown):
            known[:] = labels.names  # format 1 has no record of names but data.yaml, where some may be renamed
        if len(shown) < len(known) or _shifted(known, shown):
            raise AeroError(f"{self.file}: its classes were renumbered by hand. Choose a new folder for the output")
        known += self.names[len(known) :]
        renamed = dict(zip(shown, known, strict=True))
        names = [renamed.get(class_key(name), name) for name in labels.names]
        if known and classes.unnamed(self.names) and not classes.unnamed(names):
            raise AeroError(f"{self.file}: has class numbers where this source has names. Write the names into it")
        if classes.unnamed(names) and known and not classes.unnamed(known[:1]):
            raise AeroError(
                f"{labels.frames[0].label_file}: has class numbers but no names. Put a classes.txt beside it"
            )
        numbers = classes.add(known, names)
        self.names += known[len(self.names) :]
        labels.renumber(self.names, numbers)

    def text(self, splits: set[str]) -> str | None:
        """Return the file for these splits, or None if the user's needs no change."""
        before: dict[str, Any] = yaml.safe_load(read_text(self.file)) if self.edited else {}
        config = dict(before)
        for split in SPLITS:
            if config.get(split) in (None, f"images/{split}") and (split in splits or split in config or not before):
                config[split] = f"images/{split}" if split in splits else None
        if len(config.get("names", ())) != len(self.names):
            config["names"] = dict(enumerate(self.names))
            config |= {"nc": len(self.names)} if "nc" in config else {}
        text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
        self.manifest.config = UNKNOWN if self.edited else digest(text.encode())
        if config == before:
            return None
        comments = [line for line in read_text(self.file).splitlines() if line.startswith("#")] if self.edited else []
        return "".join(f"{line}\n" for line in comments) + text


def _shifted(names: list[str], keys: list[str]) -> bool:
    return any(key in keys and key != keys[i] for i, key in enumerate(map(class_key, names)))


def coco_ids(out: Path, entries: list[Entry], frames: dict[Entry, Frame]) -> str | None:
    """Return each split's original ids, if they change. Categories are empty where its COCO files disagree."""
    earlier = load_json(out / COCO_IDS) if (out / COCO_IDS).is_file() else {}
    ids: dict[str, Any] = {}
    for entry in entries:
        if frame := frames.get(entry):
            image, categories = frame.coco_id, frame.coco_categories
        else:
            split = earlier.get(entry.split, {"categories": {}, "images": {}})
            image, categories = split["images"].get(entry.stem), split["categories"]
        if image is not None:
            split = ids.setdefault(entry.split, {"categories": categories, "images": {}})
            split["images"][entry.stem] = image
            split["categories"] = categories if categories == split["categories"] else {}
    return json.dumps(ids) if ids != earlier else None
