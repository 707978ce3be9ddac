"""From the files of a flight to their sightings, matched and located."""

import os
import re
from pathlib import Path

from ultralytics.data.utils import IMG_FORMATS, VID_FORMATS
from ultralytics.utils import LOGGER, TQDM

from ..errors import AeroError
from . import adjusting, doubting, matching, overlaps
from .clips import Clip
from .detecting import Detector
from .journal import NAME, Journal
from .mosaics import Mosaic, is_mosaic
from .photos import Photo
from .sources import Source
from .tables import printable
from .viewpoint import Given


def files(source: Path, dem: Path | None) -> dict[Path, str]:
    """Return the pictures and videos in and below `source`, in the order of their names, with those names."""
    if not source.exists():
        raise AeroError(f"source={source}: no such file or folder")
    if not source.is_dir():
        return {source: printable(source.name)}
    found, visited = [], {dem.resolve()} if dem else set()

    def is_new(path: Path) -> bool:
        """Pass over hidden files, and what a link leads to for the second time."""
        if path.name.startswith(".") or (real := path.resolve()) in visited:
            return False
        visited.add(real)
        return True

    for folder, folders, names in os.walk(source, onerror=lambda e: LOGGER.warning(f"Skipping {e}"), followlinks=True):
        folders[:] = [n for n in sorted(folders) if is_new(Path(folder, n)) and not Path(folder, n, NAME).exists()]
        paths = (Path(folder, name) for name in sorted(names))
        found += [path for path in paths if path.suffix[1:].lower() in IMG_FORMATS | VID_FORMATS and is_new(path)]
    jpegs = {path.with_suffix("") for path in found if path.suffix.lower() in {".jpg", ".jpeg"}}
    found = [path for path in found if path.suffix.lower() != ".dng" or path.with_suffix("") not in jpegs]
    if not found:
        raise AeroError(f"source={source}: no photos, orthomosaics or videos in it")
    found.sort(key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix()))
    return {path: printable(path.relative_to(source).as_posix()) for path in found}


def detect(names: dict[Path, str], given: Given, detector: Detector, journal: Journal) -> list[Source]:
    """Return the files that could be read, with their sightings. The others are named."""
    sources: list[Source] = []
    for path, name in TQDM(names.items(), desc="Detecting", total=len(names)):
        try:
            kind = Clip if path.suffix[1:].lower() in VID_FORMATS else Mosaic if is_mosaic(path) else Photo
            (source := kind(path, name, given)).detect(detector, journal)
            sources.append(source)
        except (AeroError, OSError) as error:
            if len(names) == 1:
                raise
            LOGGER.warning(f"{error}. Going on with the next file")
    if not sources:
        raise AeroError(f"none of the {len(names)} files could be read")
    return sources


def relate(sources: list[Source], conf: float) -> None:
    """Locate the sightings in photos, and find those that are one object."""
    photos = [source for source in sources if isinstance(source, Photo)]
    pairs = overlaps.neighbours(photos)
    found = [overlaps.compare(photos, *pair) for pair in (TQDM(pairs, desc="Registering") if pairs else pairs)]
    tied = adjusting.adjust(photos, found)
    for photo in photos:
        photo.place()
    matching.match(photos, found, tied, [source for source in sources if isinstance(source, Mosaic)])
    doubting.doubt(photos, tied, sure=(conf + 1) / 2)
