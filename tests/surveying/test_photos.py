import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import shapely
from surveying import flying
from surveying.flying import Discs, fly, marked, meadow, misses, photo, pose

from ultralytics_aero import AeroError, survey

SHAPE = 620, 740
STOPS = list(flying.lines(SHAPE))
# Two people 1.1 m apart, a line of them, and some on their own.
SPOTS = [(300, 300), (315, 300), *((200 + 18 * i, 420) for i in range(6)), (90, 80), (650, 540), (500, 150)]
GROUND = marked(meadow(SHAPE), SPOTS)


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    return fly(tmp_path_factory.mktemp("flight"), GROUND, STOPS)


def test_each_object_is_one_record_with_every_sighting(run, table, flight):
    before = {file: file.stat().st_mtime_ns for file in flight.rglob("*")}
    found = run(flight)
    assert misses(found, SPOTS).max() < 1.5 < min(record["error_m"] for record in found)
    sightings = table("sightings")
    assert len(sightings) == sum(record["sightings"] for record in found) > 4 * len(SPOTS)
    assert len({(line["id"], line["file"]) for line in sightings}) == len(sightings)
    assert list(table("objects")[0])[:8] == "id class score latitude longitude error_m sightings file".split()  # noqa: SIM905
    seen = shapely.from_geojson(Path("out/coverage.geojson").read_text())
    assert [seen.contains(shapely.Point(flying.degrees(xy)[::-1])) for xy in ((5, 5), (-400, 5))] == [True, False]
    assert before == {file: file.stat().st_mtime_ns for file in flight.rglob("*")}


@pytest.mark.parametrize(("options", "most"), [({"bias": 180}, 1.5), ({"bias": 55}, 1.5), ({"pitch": -65}, 4)])
def test_a_wrong_compass_or_an_oblique_camera_changes_nothing(run, options, most):
    stops = [((x, y + (0 if "bias" in options else 380 if yaw == 0 else -380)), yaw) for (x, y), yaw in STOPS]
    assert misses(run(fly("flight", GROUND, stops, **options)), SPOTS).max() < most


def test_ground_without_features_is_matched_by_the_objects_pattern(run):
    spots = [(300, 300), (340, 310), (320, 380), (500, 150)]
    misses(run(fly("flight", marked(np.full((*SHAPE, 3), 99, np.uint8), spots), STOPS, compass=1)), spots)


def test_photos_without_a_pose_are_matched_and_say_why_they_have_no_place(run, table, said):
    for number, top in enumerate((0, 50, 100)):
        photo(f"flight/{number}.jpg", GROUND[top : top + 512, :600])
    found = run("flight")
    assert [(r["latitude"], r["error_m"], r["reason"]) for r in found] == [(None, None, "no GPS position")] * 10
    assert table("objects")[0]["longitude"] == "" and "10 of 10 objects: no GPS position" in said[0]


def test_what_most_photos_of_its_place_miss_is_doubtful_unless_it_is_clear(run, table, flight):
    shutil.copytree(flight, "flight")
    for name, xy, radius in ("a", (370, 230), 4), ("b", (420, 340), 6):
        view = cv2.warpPerspective(GROUND, flying.homography(xy), flying.SIZE)
        photo(f"flight/{name}.jpg", cv2.circle(view, (320, 256), radius, (0, 0, 255), -1), pose(xy))
    misses(run("flight"), [*SPOTS, (420, 340)])
    (doubtful,) = table("doubtful")
    assert doubtful["file"] == "a.jpg" and doubtful["id"] in {line["id"] for line in table("sightings")}


def test_subfolders_are_read_and_a_damaged_file_is_named_and_skipped(run, said):
    for folder, x in ("north", 0), ("far/south", 90_000):
        photo(f"flight/{folder}/DJI_1.JPG", marked(meadow((512, 640)), [(320, 256)]), pose((x, 0)))
    Path("flight/bad.jpg").write_bytes(Path("flight/north/DJI_1.JPG").read_bytes()[:9000])
    Path("flight/bad.tif").write_text("no raster")
    Path("flight/._DJI_1.JPG").write_text("left by macOS")
    assert sorted(record["file"] for record in run("flight")) == ["far/south/DJI_1.JPG", "north/DJI_1.JPG"]
    assert [warning.split(":")[0] for warning in said] == ["flight/bad.jpg", "flight/bad.tif"]


def test_an_interrupted_survey_continues_and_other_settings_start_again(run, flight, monkeypatch):
    detect = Discs.__call__

    def interrupted(*args):
        if Discs.calls == 5:
            raise KeyboardInterrupt
        return detect(*args)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Discs, "__call__", interrupted)
        run(flight)
    found = run(flight)
    assert Discs.calls == len(STOPS)
    assert run(flight, conf=0.41) == found and Discs.calls == 2 * len(STOPS)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"out": "flight/found"}, "inside source"),
        ({"out": "mine"}, "would be lost"),
        ({"out": "mine", "labels": True}, "may hold corrections"),
        ({"source": "nowhere"}, "no such file"),
        ({"source": "mine"}, "no photos"),
        ({"dem": "flight/a.jpg"}, "one band of heights"),
        ({"conf": 40}, "conf=40"),
        ({"pitch": 90}, "-90, which is straight down"),
        ({"height": -1}, "height=-1"),
        ({"model": "bset.pt"}, "bset.pt: no such file"),
        ({"model": "aero-n.yaml"}, "untrained"),
        ({"model": "mine/objects.csv"}, "cannot run this model"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(options, words):
    photo("flight/a.jpg")
    Path("mine/labels").mkdir(parents=True)
    Path("mine/objects.csv").write_text("mine")
    before = set(Path().rglob("*"))
    with pytest.raises(AeroError, match=words):
        survey(**{"model": "aero-n-hituav.pt", "source": "flight", "out": "out"} | options)
    assert set(Path().rglob("*")) == before


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setattr("ultralytics_aero.extras.find_spec", lambda name: None)
    with pytest.raises(AeroError, match=r"rasterio.*\[geo\]"):
        survey("a.pt", "flight", "out")


def test_the_real_thermal_flights_compass_is_put_right(real_data):
    from ultralytics_aero.surveying import flight, journal, viewpoint

    with journal.Journal(Path(), None) as done:
        files = flight.files(real_data / "flights/thermal-survey", None)
        photos = flight.detect(files, viewpoint.Given(), Discs("disc"), done)
    flight.relate(photos, 0.4)
    headings = [photo.view.camera.yaw - np.angle(photo.view.turn, deg=True) for photo in photos]
    assert headings == pytest.approx([90] * 5, abs=6)  # the aircraft's own; its gimbal says 34 to 38
