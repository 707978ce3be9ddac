"""The shipped dataset YAMLs."""

import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support import put, snapshot, write_coco, write_visdrone, write_voc, write_yolo
from ultralytics.data.utils import check_det_dataset

from ultralytics_aero import AeroError, shipped


@pytest.fixture
def mirror(tmp_path):
    """A folder on a loopback server, and a function that points a copy of a shipped YAML at it."""
    folder = tmp_path / "served"
    folder.mkdir()
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, daemon=True).start()

    def redirect(name):
        put(
            tmp_path / name,
            re.sub(r"https://\S+/", f"http://127.0.0.1:{server.server_port}/", shipped.files()[name].read_text()),
        )

    yield folder, redirect
    server.shutdown()


def test_visdrone_is_downloaded_and_a_failed_download_can_be_repeated(mirror, datasets, tmp_path):
    served, redirect = mirror
    redirect("visdrone.yaml")
    for folder in write_visdrone(tmp_path / "raw", ("train", "val", "test-dev")).iterdir():
        shutil.make_archive(served / folder.name, "zip", folder.parent, folder.name)
    archive = served / "VisDrone2019-DET-val.zip"
    whole = archive.read_bytes()
    put(archive, whole[:100])
    with pytest.raises(AeroError, match=r"val\.zip: the download is damaged"):
        check_det_dataset("visdrone.yaml")
    assert not (datasets / "VisDrone").exists()
    put(archive, whole)
    data = check_det_dataset("visdrone.yaml", split="test")
    assert data["nc"] == 10
    assert len(list(Path(data["test"]).iterdir())) == 2
    assert snapshot(datasets / "VisDrone") == snapshot(tmp_path / "raw")


def test_hit_uav_is_downloaded(mirror, datasets, tmp_path):
    served, redirect = mirror
    redirect("hit-uav.yaml")
    shutil.make_archive(served / "HIT-UAV", "zip", write_coco(tmp_path / "raw/HIT-UAV", hit_uav=True).parent)
    assert Path(check_det_dataset("hit-uav.yaml")["train"], "a.jpg").is_file()
    assert (datasets / "HIT-UAV/normal_json").is_dir()


def test_aftd_says_where_to_put_a_copy_and_then_reads_it(datasets):
    with pytest.raises(AeroError, match=re.escape(f"{datasets / 'AFTD'}: no dataset here")):
        check_det_dataset("aftd.yaml")
    write_voc(datasets / "AFTD")
    assert check_det_dataset("aftd.yaml")["names"] == {0: "bicycle", 1: "car"}


def test_unnamed_yolo_classes_take_the_yamls_names(datasets):
    (write_yolo(datasets / "AFTD") / "data.yaml").unlink()
    assert check_det_dataset("aftd.yaml")["names"] == {0: "aircraft", 1: "vehicle", 2: "person"}


def test_the_conversion_follows_the_raw_copy(datasets):
    raw = write_visdrone(datasets / "VisDrone")
    labels = Path(check_det_dataset("visdrone.yaml")["path"], "labels/val/b.txt")
    written = labels.stat().st_mtime_ns
    with pytest.raises(AeroError, match="no test split"):
        check_det_dataset("visdrone.yaml", split="test")
    assert labels.stat().st_mtime_ns == written

    put(raw / "VisDrone2019-DET-val/annotations/b.txt", "1,1,9,9,1,9,0,0")
    write_visdrone(raw, ["test-dev"])
    assert check_det_dataset("visdrone.yaml", split="test")["test"]
    assert labels.read_text().startswith("8 ")
    shutil.rmtree(raw)
    assert check_det_dataset("visdrone.yaml")["val"]
