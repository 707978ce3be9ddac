"""Find the images that label files name, and never one of the same name in another flight."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from ...errors import AeroError
from .places import bare, natural, split_named
from .tree import IMG_FORMATS, Place, Tree


class Source(Tree):
    """A tree in which labels can be paired with images."""

    def find_images(self, names: Sequence[str], label_file: Path, whole: bool = False) -> list[Path | None]:
        """Return the image of each name, which may be a path on another machine, or lack or have another suffix.

        Labels belong to the images in their own place. Only if none of them is there are other places tried, and of
        those neither one that has labels of its own, nor one beside a place that has images of its own.

        Args:
            names: those of one label file, or of the label files of one folder.
            label_file: that file, or one of those.
            whole: whether the file labels many images, so that its own name may say where they are.
        """
        here = self.place(label_file)
        word = (self.split_of_name(label_file) or bare(label_file.stem)) if whole else ""
        paths = [re.split(r"[\\/]+", name.strip()) for name in names]
        candidates = [self.called(parts[-1]) for parts in paths]
        reached = {self.place(image) for images in candidates for image in images}
        home = next((place for place in ((*here, word), here) if place in reached), None)
        if home is None and (*here, word) in self._images_by_place:
            home = (*here, word)
        folders = {image.parent for images in candidates for image in images if self.place(image) == home}

        def allowed(image: Path, stated: Place) -> bool:
            place = self.place(image)
            if stated and place == (*here, *stated):
                return True
            if stated and here + stated in self._images_by_place:
                return False
            if stated and stated[-1] in self._innermost and (home is None or place != home):
                return place[-1:] == stated[-1:] and (place[: len(here)] == here or here not in self._images_by_place)
            if place == home:
                return True
            if place in self._labelled_places:
                return False
            if home is not None:
                return not folders.isdisjoint(image.parents)
            return place[: len(here)] == here or here not in self._images_by_place

        found = []
        for parts, images in zip(paths, candidates, strict=True):
            stated = tuple(filter(None, (split_named(part) or bare(part) for part in parts[:-1])))
            found.append(self._closest([i for i in images if allowed(i, stated)], parts, label_file, word))
        return found

    def pair(self, stated: dict[Path, str]) -> dict[Path, Path]:
        """Return the image of each label file, given the name that the file states. A missing image is an error.

        The file's own name comes first, since renaming a pair of files leaves the stated name behind.
        """
        pairs = {}
        for files in by_folder(stated):
            inner = [re.split(r"[\\/]", stated[file].strip())[-1] for file in files]
            own = [name if Path(name).stem == f.stem else f.stem for f, name in zip(files, inner, strict=True)]
            images = self.find_images(own + inner, files[0])
            for file, first, second in zip(files, images, images[len(files) :], strict=False):
                if not (image := first or (None if second in images[: len(files)] else second)):
                    raise AeroError(f"{file}: its image is missing. Put it back, or remove this file")
                pairs[file] = image
        return pairs

    def frames_of(self, label_file: Path) -> list[Path]:
        """Return in order the images of the one video that a file labels: in the folder of its name, or near it."""
        here, word = self.place(label_file), bare(label_file.stem)
        below = [p for p in self._images_by_place if p[: len(here)] == here and p not in self._labelled_places]
        places = [p for p in ((*here, word), here) if p in self._images_by_place] or (below if len(below) == 1 else [])
        return sorted(self._images_by_place[places[0]], key=natural) if places else []

    def sequence_of(self, label_file: Path) -> list[Path]:
        """Return the images in a folder that is called as a label file is."""
        here, word = self.place(label_file), bare(label_file.stem)
        return self._images_by_place.get(here if here[-1:] == (word,) else (*here, word), [])

    def called(self, name: str) -> list[Path]:
        """Return the images of a file name or stem, in any flight."""
        for spelling in (
            name,
            unquote(name),
            re.sub("^[0-9a-f]{8}(-|__)", "", unquote(name)),
        ):  # as Label Studio names uploads
            stem, _, suffix = spelling.lower().rpartition(".")
            if images := self._images_by_stem.get(stem if suffix in IMG_FORMATS else spelling.lower()):
                return images
        return []

    def _closest(self, images: list[Path], parts: list[str], label_file: Path, word: str) -> Path | None:
        if len(images) < 2:
            return next(iter(images), None)

        def closeness(image: Path) -> tuple[int, ...]:
            return (
                _shared(image.parts[-2::-1], tuple(parts[-2::-1])),
                word in self.place(image),
                len(set(self.place(image)) & set(self.place(label_file))),
                _shared(image.parts, label_file.parts),
                image.name == parts[-1],
                image.stem == parts[-1],
                image.parent.name.lower() in {"images", "jpegimages"},
            )

        best, second = sorted(images, key=closeness, reverse=True)[:2]
        if closeness(best) == closeness(second) and best.parent != second.parent:  # else one shot in two formats
            raise AeroError(f"{label_file}: {parts[-1]} could be {best} or {second}. Keep labels with their flight")
        return best

    @cached_property
    def _images_by_stem(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for image in self.images:
            index[image.stem.lower()].append(image)
        return dict(index)

    @cached_property
    def _images_by_place(self) -> dict[Place, list[Path]]:
        index = defaultdict(list)
        for image in self.images:
            index[self.place(image)].append(image)
        return dict(index)

    @cached_property
    def _innermost(self) -> set[str]:
        return {place[-1] for place in self._images_by_place if place}

    @cached_property
    def _labelled_places(self) -> set[Place]:
        texts = (path for path in self.with_suffix("txt") if self.called(path.stem))
        return {self.place(path) for path in (*self.json, *self.xml, *texts)}


def by_folder(files: Iterable[Path]) -> list[list[Path]]:
    """Group files by their folder."""
    groups = defaultdict(list)
    for file in files:
        groups[file.parent].append(file)
    return list(groups.values())


def _shared(a: tuple[str, ...], b: tuple[str, ...]) -> int:
    return next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
