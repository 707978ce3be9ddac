import json
from pathlib import Path

import numpy as np
import pytest
import rasterio
from pyproj import Transformer
from surveying.flying import PIXEL, Discs, apart, marked, raster

SPOTS = [(40, 40), (500, 100), (270, 280), (388, 150), (700, 590), (610, 346), (625, 346)]
COLOURS = marked(np.full((620, 900, 3), 99, np.uint8), SPOTS)[..., ::-1]


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    monkeypatch.setattr("ultralytics_aero.surveying.mosaics.SIDE", 400)
    monkeypatch.setattr("ultralytics_aero.surveying.mosaics.OVERLAP", 64)


@pytest.mark.parametrize(
    ("crs", "pixel", "options"),
    [("EPSG:32632", PIXEL, {"tiled": True}), ("EPSG:4326", 1e-6, {}), ("EPSG:2056", 0.1, {}), ("EPSG:3857", 0.1, {})],
)
def test_objects_on_seams_are_one_record_in_any_coordinate_system(run, crs, pixel, options):
    found = run(raster("map.tif", COLOURS, crs, pixel, **options))
    with rasterio.open("map.tif") as dataset:
        x, y = dataset.xy(*np.array(SPOTS).T[::-1])
    truth = np.column_stack(Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform(x, y)[::-1])
    distances = apart([[[record["latitude"], record["longitude"]]] for record in found], truth)
    assert sorted(distances.argmin(1)) == list(range(len(SPOTS))) and distances.min(1).max() < 0.1
    assert Discs.calls == 6


@pytest.mark.parametrize("kind", ["alpha", "nodata"])
def test_no_data_is_skipped_and_not_counted_as_seen(run, kind):
    if kind == "alpha":
        bands = np.dstack([COLOURS, np.tile(np.uint8(255) * (np.arange(900) < 200), (620, 1))])
        raster("map.tif", bands, photometric="rgb", alpha="yes")
    else:
        raster("map.tif", COLOURS * (np.arange(900) < 200)[:, None], nodata=0)
    assert (len(run("map.tif")), Discs.calls) == (1, 2)
    (piece,) = json.loads(Path("out/coverage.geojson").read_text())["features"]
    assert piece["properties"]["area_m2"] == pytest.approx(200 * 620 * PIXEL**2, rel=0.08)


def test_a_mosaic_that_is_cut_short_gives_what_can_be_read(run, said):
    data = raster("map.tif", COLOURS).read_bytes()
    Path("map.tif").write_bytes(data[: len(data) * 3 // 4])
    assert len(run("map.tif")) == 4 and "map.tif: skipping 3 of its 6 windows" in said[0]
