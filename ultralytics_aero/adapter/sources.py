"""What `predict` is given, as the host's loaders with our reading of images."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from ultralytics.data.build import check_source
from ultralytics.data.loaders import LoadImagesAndVideos, LoadPilAndNumpy, SourceTypes, autocast_list
from ultralytics.utils import LOGGER

from ..errors import AeroError
from ..images import files as images
from ..images.thermal import to_8_bits


class _Skipping(images.Reader):
    def read(self, path: str | Path) -> np.ndarray | None:
        try:
            return super().read(path)
        except AeroError as error:
            LOGGER.warning(f"{error}. Skipping it")
            return None


class _Files(LoadImagesAndVideos):
    """Names and skips an unreadable file, unless it is the only one."""

    def _new_video(self, path: str) -> None:
        try:
            super()._new_video(path)
        except FileNotFoundError as error:
            if self.nf == 1:
                raise AeroError(f"{path}: cannot read this video") from error
            if hasattr(self, "count"):  # the first video is also opened ahead of its turn
                LOGGER.warning(f"{path}: cannot read this video. Skipping it")


def load(source: Any, args: Any, channels: int) -> Any:
    """Return a loader for files, arrays and PIL images. Streams, screens and tensors are left to the host."""
    if isinstance(source, list | tuple | np.ndarray | Image.Image):
        given = source if isinstance(source, list | tuple) else [source]
        loader = LoadPilAndNumpy([_in_memory(item, channels) for item in given], channels)
        names = (str(item) if _is_file(item) else getattr(item, "filename", "") for item in given)
        loader.paths = [name or numbered for name, numbered in zip(names, loader.paths, strict=True)]
        loader.source_type = SourceTypes(from_img=True)
        return loader
    source, *other_kinds = check_source(source)
    if any(other_kinds):
        return source
    loader = _Files(source, args.batch, args.vid_stride, channels)
    loader.cv2_flag = (images.Reader if loader.nf == 1 else _Skipping).of(loader.cv2_flag, channels)
    loader.source_type = SourceTypes()
    return loader


def _is_file(item: Any) -> bool:
    return isinstance(item, str | Path) and "://" not in str(item)


def _in_memory(item: Any, channels: int) -> Any:
    if _is_file(item):
        return images.read(item, channels)
    (item,) = autocast_list([item])
    if isinstance(item, Image.Image) and item.mode[0] in "IF":  # one band of more than 8 bits
        item = np.asarray(ImageOps.exif_transpose(item))
    if not isinstance(item, np.ndarray) or item.dtype == np.uint8 or not item.size:
        return item
    with_alpha = item.ndim == 3 and item.shape[2] in {2, 4} and item.shape[2] != channels
    return to_8_bits(item[..., :-1] if with_alpha else item)
