"""JPEG files that lack their end marker."""

import cv2
import numpy as np

SCAN, END = b"\xff\xda", b"\xff\xd9"
BLOCK, BLANK = 16, 128  # the decoder leaves blocks of this side at this grey where its data has run out
MOST_LOST = 0.01  # of the picture, and only in its last line of blocks


def whole(data: bytes, progressive: bool) -> bytes:
    """Return a file with its end marker. Raise `ValueError` if it is cut short.

    The Zenmuse XT S stops writing at the picture's last block. That is told from a broken copy by what is missing.
    """
    if data.rfind(END, _first_scan(data)) >= 0:
        return data
    data = data.rstrip(b"\0") + END  # an interrupted copy may have its full length, in zeros
    flags = cv2.IMREAD_GRAYSCALE | cv2.IMREAD_IGNORE_ORIENTATION
    grey = None if progressive else cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if grey is not None and (drawn := np.flatnonzero(grey[-1] != BLANK)).size:
        lost = grey.shape[1] - 1 - drawn[-1]
        if lost <= max(BLOCK, MOST_LOST * grey.size / BLOCK):
            return data
    raise ValueError("it is cut short")


def _first_scan(data: bytes) -> int:
    """Return where the pixels start. The segments before them hold thumbnails, with end markers of their own."""
    at = 2
    while (at := data.find(b"\xff", at)) >= 0 and data[at : at + 2] != SCAN:
        is_padding = data[at + 1 : at + 2] in {b"\xff", b"\0"}
        at += 1 if is_padding else 2 + int.from_bytes(data[at + 2 : at + 4], "big")
    return at
