"""Turn a dataset YAML's `raw_copy` entry into a converted dataset: find or download the copy, and convert it."""

import os
import shutil
import zipfile
from pathlib import Path

from filelock import FileLock

from ..errors import AeroError
from . import visdrone
from .convert import convert_tree
from .converted import manifest
from .documents import load_yaml
from .raw.classes import names_in
from .raw.pairing import Source
from .raw.places import split_named
from .raw.textfiles import TextFiles

CONVERTED_ONLY = (
    "holds no original VisDrone labels. Those that Ultralytics' VisDrone.yaml leaves lack the ignored regions"
)


def prepare(file: Path, download: bool, split: str) -> Path:
    """Return the `data.yaml` of the conversion, which is updated whenever the raw copy has changed."""
    from ultralytics import utils

    config, datasets = load_yaml(file), Path(utils.DATASETS_DIR).absolute()
    raw, out = datasets / config["raw_copy"]["folder"], datasets / config["path"]
    urls, only_visdrone = config["raw_copy"].get("urls"), config["raw_copy"].get("format") == visdrone.LAYOUT
    if not _up_to_date(raw, out, only_visdrone):
        if not (urls and download) and not _present(raw, only_visdrone):
            why = f"{CONVERTED_ONLY}. Unpack the original archives here" if _present(raw) else None
            raise AeroError(f"{raw}: {why or 'no dataset here. Put your copy in this folder, with its labels'}")
        datasets.mkdir(parents=True, exist_ok=True)
        with FileLock(out.with_name(f".{out.name}.lock")):  # runs that start together convert once
            if not _present(raw, only_visdrone):
                _download(urls, raw)
            if not _up_to_date(raw, out, only_visdrone):
                convert_tree(Source(raw), out, names_in(config, file), only_visdrone, sole_source=True)
    if split and not utils.YAML.load(out / manifest.CONFIG).get(split):
        raise AeroError(f"{raw}: this copy has no {split} split")
    return out / manifest.CONFIG


def _present(raw: Path, only_visdrone: bool = False) -> bool:
    if not raw.is_dir() or not any(raw.iterdir()):
        return False
    return not only_visdrone or bool(TextFiles(Source(raw)).folders[visdrone.LAYOUT])


def _up_to_date(raw: Path, out: Path, only_visdrone: bool) -> bool:
    """A finished conversion also outlives its raw copy."""
    if (stored := manifest.fingerprint_of(out)) is None or (only_visdrone and not (out / "visdrone").is_dir()):
        return False
    if not stored and not os.access(out, os.W_OK):  # format 1 on a shared disk
        return True
    return (raw.is_dir() and stored == Source(raw).fingerprint) or not _present(raw, only_visdrone)


def _download(urls: list[str], raw: Path) -> None:
    """Fetch and unpack every archive, and only then move them into `raw`. Finished archives are kept until then."""
    from ultralytics.utils.downloads import safe_download

    staging = raw.with_name(f".{raw.name}.download")
    unpacked = staging / "unpacked"
    shutil.rmtree(unpacked, ignore_errors=True)
    for url in urls:
        try:
            archive = Path(safe_download(url, dir=staging, unzip=False, retry=1))
        except OSError as error:
            why = f", which {CONVERTED_ONLY}" if _present(raw) else ""
            raise AeroError(f"{url}: download failed. Fetch it yourself and unpack it in {raw}{why}") from error
        try:
            with zipfile.ZipFile(archive) as opened:
                tops = {name.split("/")[0] for name in opened.namelist()}
                loose = split_named(archive.stem) and not any(map(split_named, tops))  # only its name gives its split
                opened.extractall(unpacked / archive.stem if loose else unpacked)
        except zipfile.BadZipFile as error:
            archive.unlink()
            raise AeroError(f"{url}: the download is damaged ({error}). Try again") from error
    top = unpacked / raw.name if (unpacked / raw.name).is_dir() else unpacked
    if not _present(raw):
        if raw.exists():
            raw.rmdir()
        top.rename(raw)
    elif taken := [path.name for path in top.iterdir() if (raw / path.name).exists()]:
        raise AeroError(f"{raw / taken[0]}: in the way of the downloaded originals. Move it away")
    else:
        for path in sorted(top.iterdir()):
            shutil.move(path, raw / path.name)
    shutil.rmtree(staging)
