"""`survey` and `locate`. The geographic libraries are imported only once they are known to be there."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .. import arguments, extras
from ..errors import AeroError
from ..images import camera


def survey(
    model: str | Path,
    source: str | Path,
    out: str | Path,
    conf: float = 0.4,
    classes: Sequence[str | int] | None = None,
    dem: str | Path | None = None,
    height: float | None = None,
    pitch: float | None = None,
    yaw_offset: float | None = None,
    labels: bool = False,
    imgsz: int | None = None,
    tile: int | None = None,
    device: str | None = None,
) -> list[dict[str, Any]]:
    """Find the objects of a flight, and write one located record for each. Return the lines of `objects.csv`.

    Args:
        model: weights or an exported file of any Ultralytics detector.
        source: a photo, a GeoTIFF, a video, or a folder of them with its subfolders.
        out: the folder to write to, outside `source`. The same command continues an interrupted survey.
        conf: the least score of a detection.
        classes: the names or numbers of the classes to keep.
        dem: an elevation raster. Without one the ground is level with take-off.
        height: metres above the ground, for files that do not say.
        pitch: the camera's degrees from level, for files that do not say. -90 is straight down.
        yaw_offset: degrees clockwise to add to each heading. For files that have none, it is the heading.
        labels: also write the detections as a COCO dataset, in `out/labels`.
        imgsz: as for `yolo predict`.
        tile: as for `yolo predict`, and also for stock models.
        device: as for `yolo predict`.
    """
    extras.require("geo", "A survey")
    from ultralytics.utils import LOGGER

    from ..runtime import memory
    from . import detecting, flight, journal, mosaics, outputs, records, tables

    if not 0 < conf <= 1:
        raise AeroError(f"conf={conf} is not above 0 and at most 1")
    arguments.check({"tile": tile})
    source, out, given = Path(source).expanduser(), Path(out).expanduser(), _given(dem, height, pitch, yaw_offset)
    files = flight.files(source, given.terrain and given.terrain.path)
    outputs.prepare(source, out, labels)
    if any(path.suffix.lower() in mosaics.TIFFS for path in files):
        memory.limit_kernels()
    detector = detecting.Detector(model, classes, conf=conf, imgsz=imgsz, tile=tile, device=device)
    detector.names = {number: tables.printable(name) for number, name in detector.names.items()}
    out.mkdir(parents=True, exist_ok=True)
    with journal.Journal(out, detector.identity) as done:
        sources = flight.detect(files, given, detector, done)
    flight.relate(sources, conf)
    every, shown = records.gather(sources, detector.names)
    area = outputs.write(out, sources, every, shown, detector, labels)
    found = [record for record in every if not record.doubtful]

    for name, count in Counter(name for source in sources for name in source.unused).items():
        LOGGER.warning(f"{name}= was not used for the {count} of {len(sources)} files that record their own")
    for reason, count in Counter(record.reason for record in found if record.reason).items():
        LOGGER.warning(f"No coordinates for {count} of {len(found)} objects: {reason}")
    counts = ", ".join(f"{count} {name}" for name, count in Counter(record.name for record in found).most_common())
    read = f"{len(sources)}{f' of {len(files)}' * (len(sources) < len(files))} file{'s' * (len(files) > 1)}"
    LOGGER.info(f"{counts or 'No objects'} in {read}{f', over {area / 1e4:.2f} hectares' * bool(area)}")
    if len(every) > len(found):
        LOGGER.info(
            f"{len(every) - len(found)} more were missed in most views of their place. They are in doubtful.csv"
        )
    LOGGER.info(f"To review them, open {out / 'review.html'}")
    timed = any(source.seconds is not None for source in sources)
    return [record.fields(timed) for record in found]


def locate(
    photo: str | Path,
    pixels: Sequence[Sequence[float]],
    dem: str | Path | None = None,
    height: float | None = None,
    pitch: float | None = None,
    yaw_offset: float | None = None,
) -> list[tuple[float, float] | None]:
    """Return the `(latitude, longitude)` of each `(x, y)` in a photo, as `predict` counts its pixels.

    A pixel near the horizon or outside the `dem` gives None. A photo without a pose raises `AeroError`, which says what
    is missing. The other arguments are those of `survey`.
    """
    extras.require("geo", "Locating")
    from .viewpoint import Viewpoint

    xy = np.array(pixels, float)
    if xy.size and (xy.ndim != 2 or xy.shape[1] != 2 or not np.isfinite(xy).all()):
        raise AeroError("pixels must be a list of (x, y) pairs")
    view = Viewpoint(camera.read(photo), _given(dem, height, pitch, yaw_offset), str(photo))
    if view.lacks:
        raise AeroError(f"{photo}: {view.lacks}")
    return [None if math.isnan(north) else (north, east) for north, east in view.places(xy).positions.tolist()]


def _given(dem: str | Path | None, height: float | None, pitch: float | None, yaw_offset: float | None) -> Any:
    from .terrain import Terrain
    from .viewpoint import Given

    if height is not None and not 0 < height < math.inf:
        raise AeroError(f"height={height} is not a number of metres above 0")
    if pitch is not None and not -90 <= pitch <= 0:
        raise AeroError(f"pitch={pitch} is not between -90, which is straight down, and 0")
    if yaw_offset is not None and not math.isfinite(yaw_offset):
        raise AeroError(f"yaw_offset={yaw_offset} is not a number of degrees")
    return Given(Terrain(Path(dem).expanduser()) if dem else None, height, pitch, yaw_offset)
