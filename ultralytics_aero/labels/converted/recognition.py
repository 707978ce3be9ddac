"""Recognise a source's images among those that a converted folder holds already."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from ..frames import Frame
from ..raw.tree import Tree
from .manifest import UNKNOWN, Entry, Manifest
from .pictures import is_blank


def match(frames: list[Frame], digests: dict[Path, str], manifest: Manifest, tree: Tree) -> dict[Frame, Entry]:
    """Pair frames with entries: by path and content, by content under another path, and last by path or name alone."""
    pairs: dict[Frame, Entry] = {}

    def pair(
        of_frame: Callable[[Frame], str], of_entry: Callable[[Entry], str], fits: Callable[[Frame, Entry], bool]
    ) -> None:
        taken, free = set(pairs.values()), defaultdict(list)
        for entry in manifest.entries:
            if entry not in taken:
                free[of_entry(entry)].append(entry)
        for frame in frames:
            entries = [] if frame in pairs else free[of_frame(frame)]
            if found := next((entry for entry in entries if fits(frame, entry)), None):
                pairs[frame] = found
                entries.remove(found)

    def same_path(frame: Frame, entry: Entry) -> bool:
        return entry.origin == str(frame.image)

    def moved(frame: Frame, entry: Entry) -> bool:
        return _same_name(frame, entry) and not (entry.origin and Path(entry.origin).exists())

    rules: list[Callable[[Frame, Entry], bool]] = [
        lambda frame, entry: same_path(frame, entry) and entry.split == frame.split,
        same_path,
        lambda frame, entry: moved(frame, entry) and entry.split == frame.split,
        moved,
        lambda frame, _: not is_blank(frame.image),
    ]
    for rule in rules:
        pair(lambda frame: digests[frame.image], lambda entry: entry.digest, rule)
    if is_same_source(pairs, manifest, tree):  # its image was edited
        pair(
            lambda frame: str(frame.image), lambda entry: entry.origin, lambda _, entry: entry.source == str(tree.root)
        )

    def lost_copy(frame: Frame, entry: Entry) -> bool:
        """Format 1 knows an image only by its copy, which may be missing, half written or edited."""
        certain = manifest.format_1 == tree.fingerprint or not manifest.format_1 or bool(pairs)
        comparable = entry.digest != UNKNOWN and manifest.format_1 != tree.fingerprint
        return entry.source == UNKNOWN and certain and not comparable and entry.split == (frame.split or entry.split)

    pair(lambda frame: frame.image.name, lambda entry: entry.stem + entry.suffix, lost_copy)
    pair(lambda frame: "_".join(frame.image.parts[-2:]), lambda entry: entry.stem + entry.suffix, lost_copy)
    return pairs


def is_same_source(pairs: dict[Frame, Entry], manifest: Manifest, tree: Tree) -> bool:
    """Say whether the source's folder still holds what it did, and not another flight, as a memory card may."""
    own = {entry for entry in manifest.entries if entry.source == str(tree.root)}
    return 2 * len(own.intersection(pairs.values())) >= len(own)


def _same_name(frame: Frame, entry: Entry) -> bool:
    if entry.origin:
        return Path(entry.origin).name == frame.image.name
    return bool(re.fullmatch(rf"(.+_)?{re.escape(frame.image.stem)}(_\d+)?", entry.stem))
