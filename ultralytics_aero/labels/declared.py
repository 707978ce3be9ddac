"""The splits that a dataset declares: by its label files, a YAML, lists of images, or folders, in that order."""

import os
import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from .frames import Frame, Labels, note
from .pairing import Source
from .places import SPLIT_WORDS, split_named
from .text import lines

Splits = dict[Path, set[str]]  # by image


def assign(labels: Labels, tree: Source) -> None:
    """Give each frame its declared split, if it has one. A frame that is declared twice becomes two."""
    declarations = [_configured(path, config, tree, labels.notes) for path, config in tree.configs.items()]
    lists = [path for path in tree.with_suffix("txt") if _may_list(path)]
    with_main = {path.parent.parent for path in lists if path.parent.name == "Main"}
    listed: Splits = defaultdict(set)
    for path in lists:
        if (path.parent.name == "Main" or path.parent.parent not in with_main) and (split := tree.split_of_name(path)):
            for image in _listed(path, tree):
                listed[image].add(split)
    declarations.append(listed)
    test_dev = _loose_test_dev(tree)

    frames: list[Frame] = []
    for frame in labels.frames:
        splits = {frame.split} if frame.split else next((d[frame.image] for d in declarations if frame.image in d), ())
        by_folder = (frame.label_file and tree.split_of(frame.label_file)) or tree.split_of(frame.image)
        if frame.visdrone_rows is not None and frame.image.parent in test_dev:
            by_folder = "test"
        frame.split, *others = sorted(splits) or [by_folder or split_named(tree.root.name)]
        frames += [
            frame,
            *(replace(frame, split=s, boxes=frame.boxes.copy(), ignored=frame.ignored.copy()) for s in others),
        ]
    labels.frames = frames


def _may_list(path: Path) -> bool:
    return not SPLIT_WORDS.keys().isdisjoint(re.findall("[a-z]+", path.stem.lower())) and not _is_labels(path)


def _is_labels(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.match(rb"([-\d.]+[ ,;\t]+){4}|imagesource", file.read(200)))


def _loose_test_dev(tree: Source) -> set[Path]:
    """VisDrone's test-dev archive has no top folder, so it unpacks as `images/` beside the other splits."""
    homes = {
        folder.parent
        for folder in {image.parent.parent for image in tree.images}
        if "VisDrone" in folder.name and split_named(folder.name)
    }
    return {home / "images" for home in homes}


def _listed(path: Path, tree: Source) -> list[Path]:
    """Return the images of a list, which names them by path, name or stem."""
    names = [line.strip("\"'") for _, line in lines(path)]
    known = set(tree.images)
    exact = [_absolute(path.parent / name.replace("\\", "/")) for name in names]
    others = [name for name, image in zip(names, exact, strict=True) if image not in known]
    return [image for image in exact if image in known] + list(filter(None, tree.find_images(others, path, True)))


def _configured(path: Path, config: dict[str, Any], tree: Source, notes: Counter[str]) -> Splits:
    found: Splits = defaultdict(set)
    for key, split in SPLIT_WORDS.items():
        entries = config.get(key) or []
        for entry in [entries] if isinstance(entries, str) else entries:
            if not isinstance(entry, str) or entry in {"null", "~", "None"}:
                continue
            if not (target := _locate(entry, str(config.get("path") or ""), path.parent)):
                note(notes, f"YAMLs whose {key}: {entry} was not found", [path])
            elif target.is_dir():
                for image in tree.images:
                    if image.parts[: len(target.parts)] == target.parts:
                        found[image].add(split)
            elif target.suffix.lower() == ".txt" and target in tree.files:
                for image in _listed(target, tree):
                    found[image].add(split)
    return dict(found)


def _locate(entry: str, base: str, folder: Path) -> Path | None:
    """Find an entry near its YAML, though it was written for another machine or working folder."""
    parts = [part for part in re.split(r"[\\/]+", entry.strip()) if part]
    whole = [part for part in re.split(r"[\\/]+", base) if part] + parts
    places = [_absolute(folder.joinpath(*whole[i:])) for i in range(len(whole))]
    inside = [place for place in places if place.is_relative_to(folder)]
    return next((place for place in (*inside, *places) if place.exists()), None)


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path))
