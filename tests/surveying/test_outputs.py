import csv
import json
import shutil
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from infer import ground
from surveying import flying
from surveying.flying import marked, meadow, photo, pose
from ultralytics import YOLO

from ultralytics_aero import AeroError, cli, convert
from ultralytics_aero.surveying.detecting import Detector
from ultralytics_aero.surveying.review import Review
from ultralytics_aero.surveying.sources import Picture

NAME, FILE = '=1+1,"</script><img src=x onerror=alert(1)>&é', "@a <b>&.jpg"
SPOTS = [(100, 100), (320, 256), (500, 400)]
KML = {"": "http://www.opengis.net/kml/2.2"}


@pytest.fixture
def found(run):
    photo(f"flight/{FILE}", marked(meadow((512, 640)), SPOTS), pose((320, 256)))
    photo("flight/more/empty.jpg")
    return run("flight", NAME, labels=True)


def test_every_format_has_the_same_places_and_keeps_text_as_text(found, table):
    places = [[record["longitude"], record["latitude"]] for record in found]
    assert flying.misses(found, SPOTS).max() < 0.2
    assert {(line["class"], line["file"]) for line in table("objects") + table("sightings")} == {
        (f"'{NAME}", f"'{FILE}")
    }
    features = json.loads(Path("out/objects.geojson").read_bytes())["features"]
    assert [(f["geometry"]["coordinates"], f["properties"]["class"]) for f in features] == [(p, NAME) for p in places]
    marks = ElementTree.parse("out/objects.kml").findall(".//Placemark", KML)
    assert [json.loads(f"[{mark.findtext('.//coordinates', None, KML)}]") for mark in marks] == places
    assert marks[0].findtext(".//SimpleData[@name='class']", None, KML) == NAME
    assert "<img" not in marks[0].findtext("description", None, KML) + Path("out/review.html").read_text("utf-8")


def test_labels_are_a_dataset_that_converts_and_corrections_are_never_replaced(found, run):
    assert run("flight", NAME, labels=True) == found
    convert("out/labels", "dataset")
    labels = [np.loadtxt(file) for file in Path("dataset/labels").rglob("*.txt") if file.read_text()]
    assert np.sort(labels[0][:, 1:3] * flying.SIZE, 0) == pytest.approx(np.array(SPOTS), abs=1.5)
    assert len(list(Path("dataset/images").rglob("*.jpg"))) == 2
    Path("out/labels/annotations/corrected.json").write_text("{}")
    with pytest.raises(AeroError, match="may hold corrections"):
        run("flight", NAME, labels=True)


def test_the_command_locates_what_the_shipped_weights_find(table, capsys):
    picture, boxes = ground.frame((512, 640))
    photo("flight/a.jpg", picture, pose((320, 256)))
    words = ["survey", "model=aero-n-hituav.pt", "source=flight", "out=out"]
    assert cli.main([*words, "classes=person,1"]) == 0
    assert flying.misses(table("objects"), (boxes[:, :2] + boxes[:, 2:]) / 2).max() < 0.3
    assert cli.main([*words, "classes=deer"]) == 1 and "Person, Car" in capsys.readouterr().err


def test_a_stock_model_gets_tiles_on_a_large_photo_but_not_in_a_video(monkeypatch):
    model = YOLO("yolo26n.yaml")
    model.ckpt = {"train_args": {"imgsz": 256}}
    model.model.args = model.ckpt["train_args"]
    model.save("stock.pt")
    detector, picture = Detector("stock.pt", None, conf=0.4), marked(meadow((300, 600)), [(20, 20), (300, 150)])
    monkeypatch.setattr(detector, "_predict", lambda part: flying.Discs("")(part)[: 9 * (part.shape[1] <= 256)])
    assert sorted(detector(picture)[:, 0]) == [15, 295] and not len(detector(picture, video=True))


@pytest.fixture
def page():
    """A page in Chromium. It may ask for nothing but its own file, and raise nothing."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
        page, faults = browser.new_page(viewport={"width": 1400, "height": 900}), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on(
            "request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or faults.append(request)
        )
        yield page
        browser.close()
    assert not faults


@pytest.mark.slow
def test_the_page_takes_decisions_by_key_keeps_them_and_gives_the_accepted(found, page):
    page.goto(Path("out/review.html").resolve().as_uri())
    assert NAME in page.text_content(".card") and FILE in page.text_content("#facts")
    page.wait_for_function("() => [...document.images].every(image => image.naturalWidth)")
    for key in "a", "r", "a":
        page.keyboard.press(key)
    page.reload()
    assert page.text_content("#counts") == "3 of 3 shown, 2 accepted, 1 rejected"
    with page.expect_download() as download:
        page.click("#csv")
    lines = list(csv.DictReader(Path(download.value.path()).read_text("utf-8-sig").splitlines()))
    assert [(x["id"], x["class"], float(x["latitude"])) for x in lines] == [
        (str(record["id"]), f"'{NAME}", record["latitude"]) for record in found[::2]
    ]
    with page.expect_download() as download:
        page.click("#geojson")
    assert [feature["properties"] for feature in json.loads(download.value.path().read_bytes())["features"]] == found[
        ::2
    ]

    review, places = Review(5000, 1), flying.degrees(np.random.default_rng(0).uniform(0, 9000, (5000, 2))).tolist()
    review.add(Picture(1, meadow((512, 640))), {i: np.array([i % 600, 50, i % 600 + 30, 80]) for i in range(5000)})
    records = [
        found[0] | {"id": i, "score": 1 - i / 5000, "latitude": y, "longitude": x} for i, (y, x) in enumerate(places)
    ]
    review.write(Path("many.html"), list(found[0]), records, 4900, [], [])
    page.goto(Path("many.html").resolve().as_uri())
    start = time.monotonic()
    for key in "End", *"r" * 20:
        page.keyboard.press(key)
    assert time.monotonic() - start < 10 and page.locator(".card").count() < 100
    assert page.text_content("#facts").startswith("4899.")
    page.check("#doubtful")
    assert page.text_content("#counts").startswith("5000 of 5000 shown")
    page.fill("#conf", "0.5")
    assert page.text_content("#counts").startswith("2501 of 5000 shown")
