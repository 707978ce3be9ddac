"""Check that images are whole, and recognise the same picture under another path."""

import hashlib
import zlib
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ...images import files

SAMPLE = 4096  # bytes


def digest(data: bytes) -> str:
    """Return a short name for some content."""
    return hashlib.sha1(data, usedforsecurity=False).hexdigest()[:20]


def survey(images: Iterable[Path]) -> dict[Path, str]:
    """Return the digest of each image. One that is cut short is an error."""

    def checked(image: Path) -> str:
        files.verify(image)
        return digest(image.read_bytes())

    unique = list(dict.fromkeys(images))
    with ThreadPoolExecutor(4) as pool:
        return dict(zip(unique, pool.map(checked, unique), strict=True))


def is_blank(image: Path) -> bool:
    """Say whether an image is of one colour. Such frames are equal byte for byte without being copies."""
    data = image.read_bytes()
    sample = data[len(data) // 2 :][:SAMPLE]
    if len(sample) == SAMPLE and len(zlib.compress(sample)) > SAMPLE // 2:  # spares most images their decoding
        return False
    pixels = files.read(image, 1)
    return bool(pixels.min() == pixels.max())


def identities(digests: dict[Path, str], flights: dict[Path, tuple[str, ...]]) -> dict[Path, str]:
    """Return a value that copies of one image share. Blank images are copies only by name, within a flight."""
    alike = defaultdict(list)
    for image, value in digests.items():
        alike[value].append(image)
    if len(alike) == 1:  # one stand-in picture under every name
        return {image: str(image) for image in digests}
    blank = {value for value, images in alike.items() if len(images) > 1 and is_blank(images[0])}
    return {i: f"{value}{flights[i]}{i.name}" if value in blank else value for i, value in digests.items()}
