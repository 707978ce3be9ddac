"""Ultralytics' loader of files, with our reading of images and videos."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import cv2
import numpy as np
from ultralytics.data.loaders import LoadImagesAndVideos, SourceTypes
from ultralytics.utils import LOGGER

from ..errors import AeroError
from ..images import files as images
from ..labels.detections import submission_names
from ..runtime import threads
from .videos import Video


class _Item(NamedTuple):
    path: str
    frame: np.ndarray
    line: str  # starts its line in the log. Ultralytics reads a video's frame number from it
    name: str  # of its results, unlike any other of the call


class FileLoader(LoadImagesAndVideos):
    """Reads the files that Ultralytics lists. One that is damaged is named and skipped, unless it is the only one."""

    def __init__(self, source: Any, batch: int, vid_stride: int, channels: int) -> None:
        super().__init__(source, batch, vid_stride, channels)
        self.channels, self.source_type = channels, SourceTypes()
        self.file_names = submission_names(self.files)

    def _new_video(self, path: str) -> None:
        """Tell callbacks of the first video from the start. If it is damaged, that is reported in its turn."""
        self.cap: Any = None
        self.frame = 0
        with suppress(AeroError), Video(path) as video:
            self.fps, self.frames = video.fps, video.count // self.vid_stride

    def __iter__(self) -> "FileLoader":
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
            for frame, page, name in read_pages(path, self.file_names[path], self.channels):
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


def _take(items: Iterator[_Item], count: int) -> list[_Item]:
    return list(islice(items, count))


def read_pages(path: str, name: str, channels: int) -> Iterator[tuple[np.ndarray, str, str]]:
    """Yield each page of an image file, with its words for the log and the name of its results."""
    count = images.page_count(path, channels) if path.lower().endswith((".tif", ".tiff")) else 1
    for page in range(count):
        words = (f"(page {page + 1}/{count}) ", f"{name}/{page + 1:07d}") if count > 1 else ("", name)
        yield images.read(path, channels, page), *words
