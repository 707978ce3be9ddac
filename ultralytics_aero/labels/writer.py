"""Write labels as a dataset that the host can train on. `docs/datasets.md` describes the format."""

import json
import os
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import yaml

from ..errors import AeroError
from .frames import Frame, Labels
from .tree import MANIFEST, SPLITS
from .yolo import format_rows

FORMAT = 1
COCO_IDS = "coco-ids.json"


def manifest(out: Path) -> dict[str, Any]:
    """Return what an earlier conversion recorded in `out`: its `files`, and once it finished, its `source`."""
    return json.loads((out / MANIFEST).read_bytes()) if (out / MANIFEST).is_file() else {}


def check_destination(source: Path, out: Path) -> None:
    """Refuse a folder in which writing could replace a file that is not ours."""
    if source.resolve().is_relative_to(out.resolve()):
        raise AeroError(f"{out}: holds the source, {source}. Choose another folder for the output")
    if out.exists() and not manifest(out) and (out.is_file() or any(p.name[0] != "." for p in out.iterdir())):
        raise AeroError(f"{out}: not empty, and not an earlier conversion. Choose a new folder for the output")


def write(labels: Labels, out: Path, fingerprint: str) -> None:
    """Bring `out` up to date. `data.yaml` comes last, so an interrupted conversion cannot be trained on.

    Images are copied, not linked: the host rewrites some JPEGs when it scans a dataset.
    """
    copies, texts = {}, {}
    ids: dict[str | None, Any] = {}
    for frame, stem in zip(labels.frames, _stems(labels.frames), strict=True):
        name = f"{frame.split}/{stem}"
        copies[f"images/{name}{frame.image.suffix}"] = frame.image
        texts[f"labels/{name}.txt"] = format_rows(frame.boxes, frame.size)
        if len(frame.ignored):
            texts[f"ignore/{name}.txt"] = format_rows(frame.ignored, frame.size)
        if frame.visdrone_rows is not None:
            rows = frame.visdrone_rows.tolist()
            texts[f"visdrone/{name}.txt"] = "".join(",".join(f"{v:.10g}" for v in row) + "\n" for row in rows)
        if frame.coco_id is not None:
            ids.setdefault(frame.split, {"categories": frame.coco_categories, "images": {}})["images"][stem] = (
                frame.coco_id
            )
    if ids:
        texts[COCO_IDS] = json.dumps(ids)

    files, earlier = {*copies, *texts}, set(manifest(out).get("files", []))
    if foreign := next((name for name in files - earlier if os.path.lexists(out / name)), None):
        raise AeroError(
            f"{out / foreign}: not written by a conversion, and in its way. Move it, or choose a new folder"
        )
    out.mkdir(parents=True, exist_ok=True)
    write_whole(out / MANIFEST, json.dumps({"format": FORMAT, "files": sorted(files | earlier)}))
    for name in ("data.yaml", *(earlier - files)):
        if (out / name).resolve().is_relative_to(out.resolve()):
            (out / name).unlink(missing_ok=True)
    for folder in {(out / name).parent for name in files}:
        folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(_copy, copies.values(), (out / name for name in copies)))
    for name, text in texts.items():
        (out / name).write_text(text, "utf-8", newline="\n")

    present = {frame.split for frame in labels.frames}
    config: dict[str, Any] = {split: f"images/{split}" if split in present else None for split in SPLITS}
    config["names"] = dict(enumerate(labels.names))
    write_whole(out / "data.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
    write_whole(out / MANIFEST, json.dumps({"format": FORMAT, "files": sorted(files), "source": fingerprint}))


def _stems(frames: list[Frame]) -> list[str]:
    """Keep each image's name, and put the folder in front where two in a split share one."""
    shared = Counter((frame.split, frame.image.stem.lower()) for frame in frames)
    taken, stems = set(shared), []
    for frame in frames:
        stem = frame.image.stem
        if shared[frame.split, stem.lower()] > 1:
            base, number = f"{frame.image.parent.name}_{stem}", 1
            stem = base
            while (frame.split, stem.lower()) in taken:
                number += 1
                stem = f"{base}_{number}"
            taken.add((frame.split, stem.lower()))
        stems.append(stem)
    return stems


def _copy(source: Path, target: Path) -> None:
    """Copy unless that was done before. The time is set last, so a half-written copy is never taken for whole."""
    wanted = source.stat()
    if target.exists() and ((found := target.stat()).st_size, found.st_mtime_ns) == (
        wanted.st_size,
        wanted.st_mtime_ns,
    ):
        return
    target.unlink(missing_ok=True)
    shutil.copyfile(source, target)
    os.utime(target, ns=(wanted.st_atime_ns, wanted.st_mtime_ns))


def write_whole(path: Path, text: str) -> None:
    """Write a text file so that an interruption leaves the old one or the new one."""
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(text, "utf-8")
    partial.replace(path)
