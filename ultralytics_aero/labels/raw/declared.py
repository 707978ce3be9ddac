"""The splits that a dataset declares: by its label files, a YAML, lists of images, or folders, in that order."""

import os
import re
from collections import Counter, defaultdict
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..frames import Frame, Labels, note
from ..text import lines
from .pairing import Source
from .places import SPLIT_WORDS, split_named

Splits = dict[Path, set[str]]  # by image


def assign(labels: Labels, tree: Source) -> None:
    """Give each frame its declared split, if it has one. A frame that is declared twice becomes two."""
    declarations = [_configured(path, config, tree, labels.notes) for path, config in tree.configs.items()]
    lists = [path for path in tree.with_suffix("txt") if _may_list(path, tree)]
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
        splits = sorted(next((found[frame.image] for found in declarations if frame.image in found), ()))
        frames.append(frame)
        if frame.split:
            continue
        if splits:
            frame.split = splits[0]
            frames += [replace(deepcopy(frame), split=split) for split in splits[1:]]
        elif frame.visdrone_rows is not None and frame.image.parent in test_dev:
            frame.split = "test"
        else:
            by_folder = tree.split_of(frame.label_file or frame.image) or tree.split_of(frame.image)
            frame.split = by_folder or split_named(tree.root.name)
    labels.frames = frames


def _may_list(path: Path, tree: Source) -> bool:
    return not SPLIT_WORDS.keys().isdisjoint(re.findall("[a-z]+", path.stem.lower())) and not tree.called(path.stem)


def _loose_test_dev(tree: Source) -> set[Path]:
    """VisDrone's test-dev archive has no top folder, so it unpacks as `images/` beside the other splits."""
    return {folder.with_name("images") for folder in tree.folders if re.search("2019-DET-(train|val)$", folder.name)}


def _listed(path: Path, tree: Source) -> list[Path]:
    """Return the images of a list, which names them by path, name or stem."""
    names = [line.strip("\"'") for _, line in lines(path)]
    known = set(tree.images)
    exact = [_absolute(path.parent / name.replace("\\", "/")) for name in names]
    others = [name for name, image in zip(names, exact, strict=True) if image not in known]
    return [image for image in exact if image in known] + list(filter(None, tree.find_images(others, path, True)))


def _configured(path: Path, config: dict[str, Any], tree: Source, notes: Counter[str]) -> Splits:
    found: Splits = defaultdict(set)
    known = {str(place).lower(): place for place in (*tree.folders, *tree.with_suffix("txt"))}
    for key, split in SPLIT_WORDS.items():
        entries = config.get(key) or []
        for entry in [entries] if isinstance(entries, str) else entries:
            if not isinstance(entry, str) or entry in {"null", "~", "None"}:
                continue
            if not (target := _locate(entry, str(config.get("path") or ""), path.parent, known)):
                note(notes, f"YAMLs whose {key}: {entry} was not found", [path])
            elif target.is_dir():
                for image in tree.images:
                    if image.parts[: len(target.parts)] == target.parts:
                        found[image].add(split)
            else:
                for image in _listed(target, tree):
                    found[image].add(split)
    return dict(found)


def _locate(entry: str, base: str, folder: Path, known: dict[str, Path]) -> Path | None:
    """Find an entry near its YAML, though it was written for another machine or working folder."""
    parts = [part for part in re.split(r"[\\/]+", f"{base}/{entry.strip()}") if part]
    places = [_absolute(folder.joinpath(*parts[i:])) for i in range(len(parts))]
    inside = [place for place in places if place.is_relative_to(folder)]
    return next(filter(None, (known.get(str(place).lower()) for place in (*inside, *places))), None)


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path))
