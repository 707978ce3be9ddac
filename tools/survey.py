"""Measure `aero survey`, and write the tables of docs/survey.md.

    python tools/survey.py laser oblique counts videos speed scaling mosaics data=DIR beach=DIR

`data` holds `flights/` and `HIT-UAV/`, and `beach` the 18 photos of pierotofy/drone_dataset_brighton_beach. Times are
CPU time, so set OMP_NUM_THREADS=1.
"""

import json
import multiprocessing
import re
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import figures
import numpy as np
import rasterio
from pyproj import Transformer
from scipy.spatial.transform import Rotation
from ultralytics import YOLO

from ultralytics_aero import locate, survey
from ultralytics_aero.adapter.patches import replaced
from ultralytics_aero.images import camera
from ultralytics_aero.images.tags import Tags
from ultralytics_aero.surveying import detecting, geodesy
from ultralytics_aero.surveying.terrain import Terrain
from ultralytics_aero.surveying.viewpoint import Given, Viewpoint

sys.path.append(str(figures.ROOT / "tests"))
from surveying import flying

THERMAL = "aero-n-hituav.pt"


def laser(work, data, **_):
    """The middle of each photo that has a laser fix, with the fix's tags renamed."""
    for file in sorted(Path(data, "flights/thermal-cameras").glob("*.JPG")):
        tags, told = Tags(file), camera.read(file)
        if told.laser:
            (hidden := work / file.name).write_bytes(file.read_bytes().replace(b":LRF", b":XXX"))
            (found,), distance = locate(hidden, [np.array(told.size) / 2]), tags.number("xmp:LRFTargetDistance")
            yield {
                "Camera": told.model,
                "Pitch": told.pitch,
                "Target above take-off, m": tags.number("xmp:LRFTargetAlt"),
                "Range, m": distance,
                "Miss, m": f"{abs(geodesy.between(found, told.laser[:2])[0]):.2f}" if found else "not located",
                "2 m + 3%": 2 + 0.03 * distance,
            }


def oblique(work, data, **_):
    """Cells of the surface model that each camera can see, projected with the photogrammetric pose and lens."""
    folder = Path(data, "flights/oblique")
    (scene,), dsm = json.loads((folder / "opensfm/reconstruction.json").read_text()), folder / "odm_dem/dsm.tif"
    with rasterio.open(dsm) as surface:
        heights, affine = surface.read(1), surface.transform
        to_map = Transformer.from_crs("EPSG:4326", surface.crs.to_wkt())
    origin = [*to_map.transform(scene["reference_lla"]["latitude"], scene["reference_lla"]["longitude"]), 0]
    down, across = np.nonzero(np.isfinite(heights))
    cells = np.column_stack([*rasterio.transform.xy(affine, down, across), heights[down, across]])[::37]
    results = {"`dem=dsm.tif`": [], "Flat": []}
    for name, shot in scene["shots"].items():
        lens, turn = scene["cameras"][shot["camera"]], Rotation.from_rotvec(shot["rotation"])
        seen = turn.apply(cells - origin) + shot["translation"]
        points = cells[(seen[:, 2] > 0) & (np.hypot(seen[:, 0], seen[:, 1]) < 1.2 * seen[:, 2])]
        sight = np.linspace(points, origin - turn.inv().apply(shot["translation"]), 400)[4:]
        x, y = ((sight[..., :2] - [affine.c, affine.f]) / [affine.a, affine.e]).astype(int).transpose(2, 0, 1)
        points = points[~(heights[y.clip(0, len(heights) - 1), x.clip(0, heights.shape[1] - 1)] > sight[..., 2]).any(0)]
        size = np.array([lens["width"], lens["height"]])
        centre, focal = size / 2 + size[0] * np.array([lens["c_x"], lens["c_y"]]), size[0] * lens["focal_x"]
        matrix = np.array([[focal, 0, centre[0]], [0, focal, centre[1]], [0, 0, 1]])
        pose = np.array(shot["rotation"]), np.array(shot["translation"])
        distortion = np.array([lens[key] for key in ("k1", "k2", "p1", "p2", "k3")])
        pixels = cv2.projectPoints(points - origin, *pose, matrix, distortion)[0][:, 0]
        inside = ((pixels > 0) & (pixels < size)).all(1)
        truth = np.column_stack(to_map.transform(*points[inside, :2].T, direction="INVERSE"))
        for found, given in zip(results.values(), (Given(Terrain(dsm)), Given()), strict=True):
            places = Viewpoint(camera.read(folder / f"images/{name}.tif"), given, "").places(pixels[inside])
            found.append([np.abs(geodesy.between(places.positions, truth)), places.errors])
    for ground, found in results.items():
        misses, stated = np.hstack(found)
        located = np.isfinite(stated)
        yield {
            "Ground": ground,
            "Points located": f"{located.sum()} of {len(located)}",
            "Median miss, m": np.nanmedian(misses),
            "90th percentile, m": np.nanpercentile(misses, 90),
            "Median `error_m`": np.nanmedian(stated),
            "Within `error_m`, %": 100 * (misses <= stated)[located].mean(),
        }


def sheet(data, seed, down, across):
    """Return HIT-UAV val frames that look down at 80° or more, side by side, and how many objects they have."""
    folder = Path(data, "HIT-UAV/normal_json")
    coco = json.loads(next(folder.rglob("val.json")).read_text())
    counts = Counter(entry["image_id"] for entry in coco["annotation"])
    steep = [image for image in coco["images"] if int(image["filename"].split("_")[2]) >= 80]
    chosen = np.random.default_rng(seed).choice(steep, (down, across), replace=False)
    frames = [[cv2.imread(str(folder / "val" / image["filename"])) for image in line] for line in chosen]
    return np.vstack([np.hstack(line) for line in frames]), sum(counts[image["id"]] for image in chosen.flat)


def counted(work, ground, labelled, flight, conf):
    cv2.imwrite(str(work / "whole.png"), ground)
    single = len(YOLO(THERMAL).predict(work / "whole.png", tile="auto", conf=conf, verbose=False)[0])
    found = survey(THERMAL, flight, work / "out", conf=conf)
    return labelled, single, len((work / "out/sightings.csv").read_text().splitlines()) - 1, len(found)


def compared(conf, grounds):
    """Yield a line for each ground's `counted`, and one for their sum."""
    for name, (labelled, single, sightings, records) in (grounds | {"All": np.sum([*grounds.values()], 0)}).items():
        yield {
            "`conf`": str(conf),
            "Ground": name,
            "Labelled": labelled,
            "Single pass": single,
            "Sightings": sightings,
            "Records": records,
            "Against single pass, %": 100 * (records / single - 1),
            "Against labels, %": 100 * (records / labelled - 1),
        }


def counts(work, data, **_):
    """Lines flown both ways, with 75% and 60% overlap, and errors of 1.5 m on each axis and 5° in each photo."""
    flights = {}
    for seed in range(6, 10):
        ground, labelled = sheet(data, seed, 4, 4)
        flights[seed] = ground, labelled, flying.fly(work / f"{seed}", ground, flying.lines(ground.shape), seed=seed)
    for conf in 0.4, 0.25:
        yield from compared(conf, {seed: counted(work, *flight, conf) for seed, flight in flights.items()})


def clip(file, ground, seed, frames=184):
    """Film a strip of ground from end to end, from a camera that sways and turns."""
    steps, random = np.linspace(0, 1, frames), np.random.default_rng(seed)
    x, y = 320 + 25 * np.sin(9 * steps), (len(ground) - 360) * (1 - steps) + 180
    stops = zip(random.normal(np.column_stack([x, y]), 1), 12 * np.sin(7 * steps), strict=True)
    return flying.film(file, ground, stops)


def videos(work, data, **_):
    """184 frames along a strip of five real ones."""
    grounds = {}
    for seed in range(3, 11):
        ground, labelled = sheet(data, seed, 5, 1)
        grounds[seed] = counted(work, ground, labelled, clip(work / f"{seed}.mp4", ground, seed), 0.4)
    return compared(0.4, grounds)


def timed(*arguments, **options):
    """Return the CPU seconds of a survey in which pictures are read and detected, and those of everything else."""
    spent = Counter()

    def counting(function, name):
        def watched(*args, **kwargs):
            start = time.process_time()
            result = function(*args, **kwargs)
            spent[name] += time.process_time() - start
            return result

        return watched

    kind = detecting.Detector
    with replaced(kind, __init__=counting(kind.__init__, "loading"), __call__=counting(kind.__call__, "detecting")):
        found = counting(survey, "all")(*arguments, **options)
    return spent["detecting"], spent["all"] - spent["loading"] - spent["detecting"], found


def speed(work, data, beach, colour="aero-n-visdrone.pt", **_):
    """Detection is the time inside the detector's calls. All decoding counts as the rest."""
    ground, _ = sheet(data, 0, 3, 3)
    flights = {
        "Generated thermal survey": (THERMAL, flying.fly(work / "flight", ground, flying.lines(ground.shape))),
        "Generated thermal video": (THERMAL, clip(work / "clip.mp4", sheet(data, 0, 5, 1)[0], 0)),
        "Beach photos": (colour, Path(beach)),
    }
    for name, (model, source) in flights.items():
        detection, rest, _ = timed(model, source, work / f"out-{name}")
        yield {"Source": name, "Detection, s": detection, "The rest, s": rest, "Added, %": 100 * rest / detection}


def scaling(work, **_):
    """Discs on generated ground, found by their colour, so that the time is that of everything but a network."""
    for across, down in (10, 20), (40, 50):
        shape = 128 * (down - 1) + 240, 256 * (across - 1) + 240
        grid = np.mgrid[30 : shape[1] - 20 : 140, 30 : shape[0] - 20 : 140].reshape(2, -1).T
        spots = grid + np.random.default_rng(0).uniform(0, 120, grid.shape)
        spots = spots[(spots < np.array(shape[::-1]) - 10).all(1)]
        ground = flying.marked(flying.meadow(shape), spots)
        flight = flying.fly(work / f"flight{down}", ground, flying.lines(shape))
        with replaced(detecting, Detector=flying.Discs):
            _, rest, found = timed("disc", flight, work / f"out{down}")
        photos, page = len(list(flight.iterdir())), (work / f"out{down}/review.html").stat().st_size / 1e6
        yield {"Photos": photos, "Discs": len(spots), "Records": len(found), "Seconds": rest, "Page, MB": page}


def _survey_mosaic(file, out):
    cv2.setNumThreads(1)
    detection, rest, found = timed(THERMAL, file, out)
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9
    return {"Records": len(found), "Detection, s": detection, "The rest, s": rest, "Peak memory, GB": f"{peak:.2f}"}


def mosaics(work, data, **_):
    """Three-band GeoTIFFs of plain ground, with two real frames in every 4096 by 4096 pixels. Each gets a process."""
    block = np.full((4096, 4096, 3), 90, np.uint8)
    block[1024:1536, 1024:2304] = sheet(data, 3, 1, 2)[0]
    block = np.ascontiguousarray(block.transpose(2, 0, 1))
    for count in 3, 11:
        file, side = work / f"{count}.tif", 4096 * count
        layout = {"tiled": True, "blockxsize": 512, "blockysize": 512, "compress": "zstd", "bigtiff": "yes"}
        place = {"crs": "EPSG:32632", "transform": rasterio.Affine(0.05, 0, 424_000, 0, -0.05, 5_205_000)}
        with rasterio.open(file, "w", "GTiff", side, side, 3, dtype="uint8", zstd_level=1, **layout, **place) as mosaic:
            for top, left in 4096 * np.array(list(np.ndindex(count, count))):
                mosaic.write(block, window=((top, top + 4096), (left, left + 4096)))
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            yield {"Megapixels": side**2 // 10**6, **pool.apply(_survey_mosaic, (file, work / f"out{count}"))}


if __name__ == "__main__":
    cv2.setNumThreads(1)
    options = dict(word.split("=", 1) for word in sys.argv[1:] if "=" in word)
    tables = {table.__name__: table for table in (laser, oblique, counts, videos, speed, scaling, mosaics)}
    for name in (word for word in sys.argv[1:] if "=" not in word):
        with TemporaryDirectory() as folder:
            figures.save(figures.ROOT / f"docs/figures/survey-{name}.csv", tables[name](Path(folder), **options))
