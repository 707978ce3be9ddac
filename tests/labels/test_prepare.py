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
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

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


def archive_visdrone(served, raw):
    """Pack the splits as they are published: test-dev has no top folder."""
    for folder in write_visdrone(raw, ("train", "val", "test-dev")).iterdir():
        inside = (folder,) if "test" in folder.name else (raw, folder.name)
        shutil.make_archive(served / folder.name, "zip", *inside)


def counts(data):
    return [len(list(Path(data[split]).iterdir())) for split in ("train", "val", "test")]


def test_a_test_dev_archive_without_a_top_folder_stays_out_of_train(mirror, datasets, tmp_path):
    mirror[1]("visdrone.yaml")
    archive_visdrone(mirror[0], tmp_path / "raw")
    assert counts(check_det_dataset("visdrone.yaml")) == [2, 2, 2]
    assert snapshot(datasets / "VisDrone") == snapshot(tmp_path / "raw")


def test_test_dev_that_was_unpacked_beside_the_other_splits_is_the_test_split(datasets):
    raw = write_visdrone(datasets / "VisDrone", ("train", "val", "test-dev"))
    for folder in list((raw / "VisDrone2019-DET-test-dev").iterdir()):
        folder.rename(raw / folder.name)
    assert counts(check_det_dataset("visdrone.yaml")) == [2, 2, 2]


def test_the_stock_converters_files_are_not_taken_for_the_originals(mirror, datasets, tmp_path):
    mirror[1]("visdrone.yaml")
    (write_yolo(datasets / "VisDrone") / "data.yaml").unlink()
    before = snapshot(datasets / "VisDrone")
    with pytest.raises(AeroError, match="holds no original VisDrone labels"):
        check_det_dataset("visdrone.yaml", autodownload=False)
    archive_visdrone(mirror[0], tmp_path / "raw")
    data = check_det_dataset("visdrone.yaml")
    assert counts(data) == [2, 2, 2]
    assert Path(data["path"], "visdrone/val/a.txt").read_text() == "10,20,30,40,1,3\n100,50,8,6,1,4\n"
    assert before.items() <= snapshot(datasets / "VisDrone").items()
