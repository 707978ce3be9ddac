"""What `predict` is given, as a loader, and the names that its results are saved under."""

from glob import escape
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from ultralytics.data.build import check_source
from ultralytics.data.loaders import LoadPilAndNumpy, SourceTypes, autocast_list
from ultralytics.data.utils import IMG_FORMATS, VID_FORMATS
from ultralytics.utils import LOGGER

from ..images.thermal import to_8_bits
from ..labels.detections import submission_names
from .loader import FileLoader, read_pages


def load(source: Any, args: Any, channels: int) -> Any:
    """Return a loader for files, arrays and PIL images. Streams, screens and tensors are left to Ultralytics."""
    if isinstance(source, list | tuple | np.ndarray | Image.Image):
        return _from_memory(source if isinstance(source, list | tuple) else [source], channels)
    source, *other_kinds = check_source(source)
    return source if any(other_kinds) else FileLoader(_with_subfolders(source), args.batch, args.vid_stride, channels)


def names(loader: Any, paths: list[str]) -> list[str]:
    """Return a name for the results of each frame of a loader's last batch."""
    if hasattr(loader, "names"):
        return loader.names
    stems = submission_names(paths)
    if loader.mode != "stream":
        return [stems[path] for path in paths]
    number = loader.frame if loader.source_type.screenshot else loader.count + 1
    return [f"{stems[path]}/{number:07d}" for path in paths]


def _with_subfolders(source: str) -> str:
    """Go into subfolders if nothing else is there. Otherwise they may hold thumbnails or results, so only name them."""

    def is_media(file: Path) -> bool:
        return file.suffix[1:].lower() in IMG_FORMATS | VID_FORMATS and not file.name.startswith(".")

    if not Path(source).is_dir():
        return source
    entries, pattern = sorted(Path(source).iterdir()), str(Path(escape(source), "**", "*"))
    below = [p.name for p in entries if p.is_dir() and p.name[0] != "." and any(map(is_media, p.rglob("*")))]
    if below and not any(map(is_media, entries)):
        return pattern
    if below:
        listed = ", ".join(below[:3]) + ", ..." * (len(below) > 3)
        LOGGER.warning(
            f"{source}: skipping the images and videos in its subfolders ({listed}). For all, give '{pattern}'"
        )
    return source


def _from_memory(given: Any, channels: int) -> Any:
    files = [isinstance(item, str | Path) and "://" not in str(item) for item in given]
    paths = [str(item) if file else getattr(item, "filename", "") for item, file in zip(given, files, strict=True)]
    paths = [path or f"image{i}.jpg" for i, path in enumerate(paths)]
    stems, items = submission_names(paths), []
    for item, file, path in zip(given, files, paths, strict=True):
        pages = read_pages(path, stems[path], channels) if file else [(_as_8_bits(item, channels), "", stems[path])]
        items += [(frame, path, name) for frame, _, name in pages]
    loader = LoadPilAndNumpy([frame for frame, *_ in items], channels)
    _, loader.paths, loader.names = map(list, zip(*items, strict=True))
    loader.source_type = SourceTypes(from_img=True)
    return loader


def _as_8_bits(item: Any, channels: int) -> Any:
    (item,) = autocast_list([item])
    if isinstance(item, Image.Image) and item.mode[0] in "IF":  # one band of more than 8 bits
        item = np.asarray(ImageOps.exif_transpose(item))
    if not isinstance(item, np.ndarray) or item.dtype == np.uint8 or not item.size:
        return item
    with_alpha = item.ndim == 3 and item.shape[2] in {2, 4} and item.shape[2] != channels
    return to_8_bits(item[..., :-1] if with_alpha else item)
