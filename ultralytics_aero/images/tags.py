"""What a photo says about itself, from EXIF, XMP and GDAL's copy of EXIF, under one name each."""

import math
import re
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image

from .files import opened
from .tiff import Tiff

# XMP is matched and not parsed: makers use prefixes that they never declare, and one bad byte would lose the pose.
ATTRIBUTE = re.compile(r"""[\w-]:(\w+)\s*=\s*["']([^"']*)""")
ELEMENT = re.compile(r"<[\w-]+:(\w+)(?:\s[^<>]*)?>([^<]+)</")
SKYDIO = re.compile(r"(?s):CameraOrientationNED\b(.*?)(?:/>|:CameraOrientationNED>)")
GDAL = re.compile(r'<Item name="EXIF_(\w+)"[^>]*>([^<]*)')
NUMBER = re.compile(r"([-+]?\d*\.?\d+(?:[eE][-+]?\d+)?)(?:/(\d+))?")


class Tags:
    """EXIF tags under their standard names, and XMP's under `xmp:` and their local name. Case does not matter."""

    def __init__(self, path: str | Path) -> None:
        with opened(path) as file:
            exif, packet = _of_tiff(file) if isinstance(file, Tiff) else _of_picture(file)
        xmp = _text(packet)
        self.values = {name.lower(): value for name, value in exif.items()}
        for prefix, text in ("xmp", xmp), ("ned", "".join(SKYDIO.findall(xmp))):
            pairs = ATTRIBUTE.findall(text) + ELEMENT.findall(text)
            self.values |= {f"{prefix}:{name.lower()}": value for name, value in pairs}

    def text(self, *names: str) -> str:
        """Return the first of these tags that has a value, or else an empty string."""
        return next(filter(None, (_text(self.values.get(name.lower(), "")).strip(" \0\n") for name in names)), "")

    def numbers(self, name: str) -> list[float]:
        """Return the numbers in a tag."""
        value = self.values.get(name.lower(), ())
        if isinstance(value, str):
            return [float(top) / (float(bottom or 1) or math.nan) for top, bottom in NUMBER.findall(value)]
        return [float(item) for item in (value if isinstance(value, tuple | bytes) else [value])]

    def number(self, *names: str) -> float | None:
        """Return the first of these tags that holds a finite number."""
        return next((value for name in names for value in self.numbers(name)[:1] if math.isfinite(value)), None)


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _named(exif: Image.Exif) -> dict[str, Any]:
    general = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
    return {ExifTags.TAGS.get(key, ""): value for key, value in general.items()} | {
        ExifTags.GPSTAGS.get(key, ""): value for key, value in exif.get_ifd(ExifTags.IFD.GPSInfo).items()
    }


def _of_picture(file: Any) -> tuple[dict[str, Any], Any]:
    packets = [data for marker, data in getattr(file, "applist", ()) if marker == "APP1" and data.startswith(b"http")]
    return _named(Image.Image.getexif(file)), b"".join(packets) or file.info.get("xmp", "")


def _of_tiff(file: Tiff) -> tuple[dict[str, Any], Any]:
    tags, exif = file.page(0).tags, Image.Exif()
    if not file.file.is_bigtiff:
        file.file.filehandle.seek(0)
        exif.load_from_fp(file.file.filehandle)  # type: ignore[arg-type]
    return dict(GDAL.findall(tags.valueof("GDAL_METADATA", ""))) | _named(exif), tags.valueof("XMP", "")
