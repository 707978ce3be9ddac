"""What `predict` is given, as Ultralytics' loaders with our reading of images and videos."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from glob import escape
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageOps
from ultralytics.data.build import check_source
from ultralytics.data.loaders import LoadImagesAndVideos, LoadPilAndNumpy, SourceTypes, autocast_list
from ultralytics.data.utils import IMG_FORMATS, VID_FORMATS
from ultralytics.utils import LOGGER

from ..errors import AeroError
from ..images import files as images
from ..images.thermal import to_8_bits
from ..labels.detections import submission_names
from ..runtime import threads
from .videos import Video


class _Item(NamedTuple):
    path: str
    frame: np.ndarray
    line: str  # starts its line in the log. Ultralytics reads a video's frame number from it
    name: str  # of its results, unlike any other of the call


class _Files(LoadImagesAndVideos):
    """Reads the files that Ultralytics lists. One that is damaged is named and skipped, unless it is the only one."""

    def __init__(self, source: Any, batch: int, vid_stride: int, channels: int) -> None:
        super().__init__(source, batch, vid_stride, channels)
        self.channels, self.source_type = channels, SourceTypes()
        self.file_names = submission_names(self.files)

    def _new_video(self, path: str) -> None:
        """Tell callbacks of the first video from the start. If it is damaged, that is reported in its turn."""
        self.cap, self.frame = None, 0
        with suppress(AeroError), Video(path) as video:
            self.fps, self.frames = video.fps, video.count // self.vid_stride

    def __iter__(self) -> "_Files":
        self.batches = self._batches()
        return self

    def __next__(self) -> tuple[list[str], list[np.ndarray], list[str]]:
        paths, frames, lines, self.names = map(list, zip(*next(self.batches), strict=True))
        return paths, frames, lines

    def close(self) -> None:
        with suppress(AttributeError):  # never started
            self.batches.close()

    def _batches(self) -> Any:
        for first in range(0, self.ni, self.bs):
            numbers = range(first, min(first + self.bs, self.ni))
            self.count = numbers.stop
            with ThreadPoolExecutor(threads.count()) as pool:
                files = list((pool.map if len(numbers) > 1 else map)(self._first_page, numbers))
            pages = (page for file in files for page in file)
            yield from iter(partial(_take, pages, self.bs), [])
        for number in range(self.ni, self.nf):
            self.count, path = number, self.files[number]
            with self._skipping(), Video(path) as video:
                self.mode, self.fps, self.frames = "video", video.fps, video.count // self.vid_stride
                self.cap = video.capture
                yield from iter(partial(_take, self._frames(path, video), self.bs), [])
                video.check()

    def _first_page(self, number: int) -> Iterator[_Item]:
        """Decode a file now, and its further pages only when they are due."""
        pages = self._pages(number)
        return chain(_take(pages, 1), pages)

    def _pages(self, number: int) -> Iterator[_Item]:
        path = self.files[number]
        with self._skipping():
            for frame, page, name in _pages(path, self.file_names[path], self.channels):
                yield _Item(path, frame, f"image {number + 1}/{self.nf} {page}{path}: ", name)

    def _frames(self, path: str, video: Video) -> Iterator[_Item]:
        for number, frame in video.frames(self.vid_stride):
            self.frame = number // self.vid_stride
            line = f"video {self.count + 1}/{self.nf} (frame {self.frame}/{self.frames}) {path}: "
            frame = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)[..., None] if self.channels == 1 else frame
            yield _Item(path, frame, line, f"{self.file_names[path]}/{number:07d}")

    @contextmanager
    def _skipping(self) -> Iterator[None]:
        try:
            yield
        except AeroError as error:
            if self.nf == 1:
                raise
            LOGGER.warning(f"{error}. Going on with the next file")


def load(source: Any, args: Any, channels: int) -> Any:
    """Return a loader for files, arrays and PIL images. Streams, screens and tensors are left to Ultralytics."""
    if isinstance(source, list | tuple | np.ndarray | Image.Image):
        return _from_memory(source if isinstance(source, list | tuple) else [source], channels)
    source, *other_kinds = check_source(source)
    return source if any(other_kinds) else _Files(_with_subfolders(source), args.batch, args.vid_stride, channels)


def names(loader: Any, paths: list[str]) -> list[str]:
    """Return a name for the results of each frame of a loader's last batch."""
    if hasattr(loader, "names"):
        return loader.names
    stems = submission_names(paths)
    if loader.mode != "stream":
        return [stems[path] for path in paths]
    number = loader.frame if loader.source_type.screenshot else loader.count + 1
    return [f"{stems[path]}/{number:07d}" for path in paths]


def _take(items: Iterator[_Item], count: int) -> list[_Item]:
    return list(islice(items, count))


def _pages(path: str, name: str, channels: int) -> Iterator[tuple[np.ndarray, str, str]]:
    """Yield each page of an image file, with its words for the log and the name of its results."""
    count = images.page_count(path, channels) if path.lower().endswith((".tif", ".tiff")) else 1
    for page in range(count):
        words = (f"(page {page + 1}/{count}) ", f"{name}/{page + 1:07d}") if count > 1 else ("", name)
        yield images.read(path, channels, page), *words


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
        pages = _pages(path, stems[path], channels) if file else [(_as_8_bits(item, channels), "", stems[path])]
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
