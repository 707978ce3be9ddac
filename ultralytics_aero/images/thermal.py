"""The one mapping from raw sensor values to the 8 bits that the network sees."""

import math

import cv2
import numpy as np

SAMPLE = 1 << 20  # pixels that the range is judged by
DARK, BRIGHT = 32, 236  # where the range lands, as in a camera's own 8 bits. The peaks of tiny objects lie beyond it
TAILS = 1e-4  # the share of pixels beyond either end; one person in a frame is a few times more
REACH = 4  # how far past the bulk of the scene the range may go, in widths of that bulk
NO_DATA = -9999  # and below; 0 is the other value that always marks a gap in a mosaic
FILL_SHARE = 1e-3  # of the pixels, from which one extreme value may be a fill and no measurement
SCENE_SHARE = 0.01  # of the pixels, below which what is left beside a fill is an object and no scene


def to_8_bits(image: np.ndarray, valid: np.ndarray | None = None) -> np.ndarray:
    """Stretch a frame of any other type, alike in all channels, by its own values where the (H, W) mask is `valid`."""
    if image.dtype == np.uint8:
        return image
    if image.dtype not in (np.uint16, np.int16, np.int32, np.float32, np.float64):
        image = image.astype(np.float32)
    low, high = _range(image, valid)
    gain, plane = (BRIGHT - DARK) / (high - low), image.reshape(len(image), -1)
    return cv2.addWeighted(plane, gain, plane, 0, DARK - low * gain, dtype=cv2.CV_8U).reshape(image.shape)


def _range(image: np.ndarray, valid: np.ndarray | None) -> tuple[float, float]:
    step = math.ceil(math.sqrt(image.shape[0] * image.shape[1] / SAMPLE))
    with np.errstate(over="ignore"):
        sample = np.nan_to_num(np.atleast_3d(image[::step, ::step]).astype(np.float32), nan=0, posinf=0, neginf=0)
    measured = sample
    if valid is not None and valid[::step, ::step].any():
        sample[~valid[::step, ::step]] = 0
        measured = sample[valid[::step, ::step]]
    smooth = np.dstack([cv2.medianBlur(np.ascontiguousarray(band), 3) for band in sample.transpose(2, 0, 1)])
    # The median is rid of hot and dead pixels, pairs and columns. A scene too flat for it is judged as it is.
    for values in _without_fills(smooth), measured:
        if values.size:
            lowest, low, high, highest = np.quantile(values, [TAILS, 0.01, 0.99, 1 - TAILS]).tolist()
            reach = REACH * (high - low) or math.inf  # a fire must not leave the rest of the scene black
            if highest > lowest:
                return max(lowest, low - reach), min(highest, high + reach)
    return float(measured.min()), max(float(measured.max()), float(measured.min()) + 1)


def _without_fills(sample: np.ndarray) -> np.ndarray:
    """Return the values of (H, W, C) that are measurements.

    Many mosaics do not declare the value of their border. It is the lowest or highest value, many pixels have exactly
    that value, and it lies apart from the scene: clearly if it reaches the frame's edge, and far if not.
    """
    kept = (sample != 0) & (sample > NO_DATA)
    values = sample[kept]
    for extreme in (values.min(), values.max()) if values.size else ():
        fill = sample == extreme
        if np.count_nonzero(fill) < FILL_SHARE * fill.size:
            continue
        # Resampling blends the pixels next to a border with it.
        rest = kept & (cv2.dilate(fill.any(2).astype(np.uint8), np.ones((5, 5), np.uint8)) == 0)[..., None]
        if np.count_nonzero(rest) > SCENE_SHARE * rest.size:
            low, high = np.quantile(sample[rest], [0.02, 0.98]).tolist()
            at_edge = fill[[0, -1]].any() or fill[:, [0, -1]].any()
            if max(low - extreme, extreme - high) > (high - low) * (1 if at_edge else REACH):
                kept, values = rest, sample[rest]
    return values
