"""Turn a dataset YAML's `raw_copy` entry into a converted dataset: find or download the copy, and convert it."""

import shutil
import zipfile
from pathlib import Path

from filelock import FileLock
from ultralytics import utils
from ultralytics.utils.downloads import safe_download

from ..errors import AeroError
from . import writer
from .convert import convert_tree, fingerprint
from .tree import Tree


def prepare(file: Path, download: bool, split: str) -> Path:
    """Return the `data.yaml` of the conversion, which is redone whenever the raw copy has changed."""
    config, datasets = utils.YAML.load(file), Path(utils.DATASETS_DIR).absolute()
    raw, out = datasets / config["raw_copy"]["folder"], datasets / config["path"]
    if not _up_to_date(raw, out):
        urls, names = config["raw_copy"].get("urls"), config.get("names")
        if not (_present(raw) or (urls and download)):
            raise AeroError(f"{raw}: no dataset here. Put your copy in this folder, with VOC, COCO JSON or YOLO labels")
        datasets.mkdir(parents=True, exist_ok=True)
        with FileLock(out.with_name(f".{out.name}.lock")):  # runs that start together convert once
            if not _present(raw):
                _download(urls, raw)
            if not _up_to_date(raw, out):
                convert_tree(Tree(raw), out, list(names.values()) if isinstance(names, dict) else names)
    if split and not utils.YAML.load(out / "data.yaml").get(split):
        raise AeroError(f"{raw}: this copy has no {split} split")
    return out / "data.yaml"


def _present(raw: Path) -> bool:
    return raw.is_dir() and any(raw.iterdir())


def _up_to_date(raw: Path, out: Path) -> bool:
    """A finished conversion also outlives its raw copy."""
    source = (out / "data.yaml").is_file() and writer.manifest(out).get("source")
    return bool(source) and (not _present(raw) or source == fingerprint(Tree(raw)))


def _download(urls: list[str], raw: Path) -> None:
    """Fetch and unpack every archive, and only then give the folder its name. Finished archives are kept until then."""
    staging = raw.with_name(f".{raw.name}.download")
    unpacked = staging / "unpacked"
    shutil.rmtree(unpacked, ignore_errors=True)
    for url in urls:
        try:
            archive = safe_download(url, dir=staging, unzip=False, retry=1)
        except OSError as error:
            raise AeroError(f"{url}: download failed. Fetch it yourself and unpack it in {raw}") from error
        try:
            with zipfile.ZipFile(archive) as opened:
                opened.extractall(unpacked)
        except zipfile.BadZipFile as error:
            archive.unlink()
            raise AeroError(f"{url}: the download is damaged ({error}). Try again") from error
    if raw.exists():
        raw.rmdir()
    (unpacked / raw.name if (unpacked / raw.name).is_dir() else unpacked).rename(raw)
    shutil.rmtree(staging)
