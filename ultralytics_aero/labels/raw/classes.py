"""Class lists: which one applies to a flight's YOLO labels, and how several are merged."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import AeroError
from ..frames import class_key
from ..text import lines
from .tree import Place, Tree

LIST_NAMES = {"classes.txt", "labels.txt", "class_names.txt", "_darknet.labels"}


class ClassList(NamedTuple):
    """The names in one file, and the place whose images they serve."""

    file: Path
    scope: Place
    names: list[str]
    keypoints: bool


def placeholders(count: int) -> list[str]:
    """Name classes that have only numbers."""
    return [f"class_{i}" for i in range(count)]


def unnamed(names: list[str]) -> bool:
    """Say whether these classes have only numbers."""
    return bool(names) and names == placeholders(len(names))


def add(names: list[str], more: list[str]) -> list[int]:
    """Append the names that are new, whatever their letter case, and return the number of each of `more`."""
    known = {class_key(name): number for number, name in reversed(list(enumerate(names)))}
    for name in more:
        if known.setdefault(class_key(name), len(names)) == len(names):
            names.append(name)
    return [known[class_key(name)] for name in more]


def names_in(config: dict[str, Any], path: Path) -> list[str]:
    """Return the class names of a dataset YAML."""
    names = config.get("names") or []
    if isinstance(names, dict):
        names = [names.get(str(i)) for i in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise AeroError(f"{path}: names must be a list, or be numbered from 0 without gaps")
    return [name.strip() for name in names]


def find_lists(tree: Tree) -> list[ClassList]:
    """Return every class list, YAMLs first. One in a folder without images serves the nearest place that has some."""
    found = [(path, names_in(config, path), "kpt_shape" in config) for path, config in tree.configs.items()]
    files = [path for path in tree.files if path.name.lower() in LIST_NAMES or path.suffix.lower() == ".names"]
    found += [(path, _listed(path), False) for path in sorted(files, key=lambda path: path.stem.lower() == "labels")]
    places = {place[:n] for place in set(map(tree.place, tree.images)) for n in range(len(place) + 1)}

    def scope(place: Place) -> Place:
        return place if place in places or not place else scope(place[:-1])

    return [ClassList(path, scope(tree.place(path)), names, keypoints) for path, names, keypoints in found if names]


def nearest(lists: list[ClassList], tree: Tree, image: Path) -> ClassList | None:
    """Return the innermost list above an image, or else one from another split of its flight."""
    above = [entry for entry in lists if tree.place(image)[: len(entry.scope)] == entry.scope]
    depth = max((len(entry.scope) for entry in above), default=0)
    tied = [entry for entry in above if len(entry.scope) == depth]
    tied = tied or [entry for entry in lists if tree.flight(entry.file) == tree.flight(image)]
    if not tied:
        return None
    keys = list(map(class_key, tied[0].names))
    for other in tied[1:]:
        if any(key in keys and key not in keys[i : i + 1] for i, key in enumerate(map(class_key, other.names))):
            raise AeroError(f"{other.file}: numbers the classes otherwise than {tied[0].file}. Remove the wrong one")
    return tied[0]._replace(keypoints=any(entry.keypoints for entry in (*above, *tied)))


def _listed(path: Path) -> list[str]:
    """Read one name a line, which may follow its number."""
    names = [line for _, line in lines(path) if not line.startswith("#")]
    numbered = [re.fullmatch(rf"{i}\s*[\s:,;]\s*(.+)", name) for i, name in enumerate(names)]
    return [match[1] for match in numbered if match] if all(numbered) else names
