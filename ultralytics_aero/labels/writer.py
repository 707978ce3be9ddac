"""Change a converted folder all at once: an interruption leaves it as it was, or unusable until the next run."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import AeroError
from .converted.manifest import CONFIG
from .raw.tree import MANIFEST

STAGE = ".aero-convert.staged"  # the new files, until all are there
DELETIONS = "deletions.json"  # written into the stage last, which makes it binding


@dataclass
class Changes:
    """What to do to a folder, by paths relative to it."""

    copies: dict[str, Path] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)
    deletions: set[str] = field(default_factory=set)


def check_destination(source: Path, out: Path) -> None:
    """Refuse a folder in which writing could replace a file that is not ours."""
    if source.resolve().is_relative_to(out.resolve()):
        raise AeroError(f"{out}: holds the source, {source}. Choose another folder for the output")
    ours = (out / MANIFEST).is_file() or (out / STAGE).is_dir()
    if out.exists() and not ours and (out.is_file() or any(path.name[0] != "." for path in out.iterdir())):
        raise AeroError(f"{out}: not empty, and not an earlier conversion. Choose a new folder for the output")


def write(changes: Changes, out: Path) -> None:
    """Stage the new files, then move them into place.

    Images are copied, not linked: Ultralytics rewrites some JPEGs when it scans a dataset.
    """
    stage, names = out / STAGE, {*changes.copies, *changes.texts}
    try:
        for folder in {(stage / name).parent for name in names}:
            folder.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(shutil.copyfile, changes.copies.values(), (stage / name for name in changes.copies)))
        for name, text in changes.texts.items():
            (stage / name).write_bytes(text.encode())
    except BaseException:
        shutil.rmtree(stage, ignore_errors=True)  # a full disk gets its space back
        raise
    if CONFIG not in names:
        shutil.copyfile(out / CONFIG, stage / CONFIG)
    write_whole(stage / DELETIONS, json.dumps(sorted(changes.deletions - names)))
    finish(out)


def finish(out: Path) -> None:
    """Carry out staged changes if they are complete, and else drop them. `data.yaml` is away while files move."""
    stage = out / STAGE
    if (stage / DELETIONS).is_file() and (stage / CONFIG).is_file():
        for name in CONFIG, *json.loads((stage / DELETIONS).read_bytes()):
            if not Path(name).anchor and ".." not in Path(name).parts:
                (out / name).unlink(missing_ok=True)
        for folder, _, files in os.walk(stage):
            target = out / Path(folder).relative_to(stage)
            target.mkdir(exist_ok=True)
            for name in set(files) - ({CONFIG, DELETIONS} if target == out else set()):
                shutil.move(Path(folder, name), target / name)
        (stage / CONFIG).replace(out / CONFIG)
    shutil.rmtree(stage, ignore_errors=True)


def write_whole(path: Path, text: str) -> None:
    """Write a text file so that an interruption leaves the old one or the new one."""
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(text, "utf-8")
    partial.replace(path)
