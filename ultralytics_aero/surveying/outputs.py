"""Everything that a survey writes into `out`."""

import shutil
from pathlib import Path
from typing import Any

import shapely
from ultralytics.utils import LOGGER, TQDM

from ..errors import AeroError
from ..train.staging import STAGING, staged
from . import dataset, journal, tables
from .detecting import Detector
from .photos import Photo
from .records import Record
from .review import Review
from .sources import Source

FILES = (
    "objects.csv",
    "doubtful.csv",
    "sightings.csv",
    "objects.geojson",
    "objects.kml",
    "coverage.geojson",
    "review.html",
)
MOST_DOUBTFUL = 500  # on the page
Shown = list[tuple[Source, int]]  # for each record, a file and the number of its sighting there


def prepare(source: Path, out: Path, labels: bool) -> None:
    """Raise `AeroError` if writing into `out` would touch the source, or files that are not a survey's to replace."""
    if out.resolve().is_relative_to(source.resolve()):
        raise AeroError(f"out={out} is inside source={source}, which is never written to. Choose a folder outside it")
    if out.exists() and not out.is_dir():
        raise AeroError(f"out={out} is a file, not a folder")
    if labels and not dataset.is_replaceable(out):
        raise AeroError(
            f"{out / dataset.FOLDER} exists, and may hold corrections. Move it away, or choose another out="
        )
    if labels and source.resolve().is_relative_to((out / dataset.FOLDER).resolve()):
        raise AeroError(f"source={source} is inside the dataset that labels=True would replace. Choose another out=")
    if not (out / journal.NAME).exists() and (taken := [name for name in FILES if (out / name).exists()]):
        raise AeroError(f"{out / taken[0]} is not from a survey in this folder, and would be lost. Choose another out=")


def write(
    out: Path, sources: list[Source], records: list[Record], shown: Shown, detector: Detector, labels: bool
) -> float:
    """Replace the files in `out` once all are written. Return the square metres that were seen."""
    for left in out.glob(f"{STAGING}*"):
        shutil.rmtree(left, ignore_errors=True)
    timed = any(source.seconds is not None for source in sources)
    columns = [name for name in tables.OBJECTS if timed or not name.endswith("_s")]
    fields = [record.fields(timed) for record in records]
    count = sum(not record.doubtful for record in records)
    located = [{k: v for k, v in one.items() if k != "reason"} for one in fields[:count] if not one["reason"]]
    plain = all(text.isascii() for text in (*detector.names.values(), *(source.name for source in sources)))
    covered = tables.covered(sources)
    areas = [tables.area(piece) for piece in covered]
    coco = dataset.Dataset(out / f"{STAGING}{dataset.FOLDER}", detector.names) if labels else None
    with staged(out) as stage:
        objects, doubtful, sightings, geojson, kml, coverage, page = (stage / name for name in FILES)
        for file, lines in (objects, fields[:count]), (doubtful, fields[count:]):
            tables.write_csv(file, columns, (map(tables.cell, one.values()) for one in lines), plain)
        tables.write_csv(sightings, tables.SIGHTINGS, tables.sightings(sources, detector.names), plain)
        tables.write_geojson(geojson, ((tables.point(one), one) for one in located))
        tables.write_kml(kml, located)
        pieces = zip(covered, areas, strict=True)
        tables.write_geojson(coverage, ((shapely.geometry.mapping(piece), {"area_m2": area}) for piece, area in pieces))
        review = _pictures(sources, shown[: count + MOST_DOUBTFUL], detector.channels, coco)
        review.write(page, columns, fields[: count + MOST_DOUBTFUL], count, sources, covered)
    if coco:
        coco.save(out)
    return sum(areas)


def _pictures(sources: list[Source], shown: Shown, channels: int, coco: dataset.Dataset | None) -> Review:
    """Read each picture that shows an object once more, for the page and the dataset."""
    wanted: dict[Source, dict[int, dict[int, Any]]] = {source: {} for source in sources}
    for index, (source, sighting) in enumerate(shown):
        wanted[source].setdefault(int(source.parts[sighting]), {})[index] = source.boxes[sighting].astype(float)
    review = Review(len(shown), sum(map(len, wanted.values())))
    needed = [source for source in sources if wanted[source] or (coco and isinstance(source, Photo))]
    for source in TQDM(needed, desc="Writing") if needed else ():
        try:
            for picture in source.pictures(sorted(wanted[source]), channels):
                if boxes := wanted[source].get(picture.part):
                    review.add(picture, boxes)
                if coco:
                    coco.add(source, picture)
        except AeroError as error:
            LOGGER.warning(f"{error}. Its objects get no pictures")
    return review
