"""The one mapping from raw sensor values to the 8 bits that the network sees."""

import math

import cv2
import numpy as np

SAMPLE = 1 << 20  # pixels that the range is judged by
DARK, BRIGHT = 32, 236  # where the range lands, as in a camera's own 8 bits. The peaks of tiny objects lie beyond it
TAILS = 1e-4  # the share of pixels beyond either end; one person in a frame is a few times more
REACH = 4  # how far past the bulk of the scene the range may go, in widths of that bulk
NO_DATA = -9999  # and below; 0 is the other value that marks a gap in a mosaic


def to_8_bits(image: np.ndarray) -> np.ndarray:
    """Stretch a frame of any other type, by its own values and alike in all channels."""
    if image.dtype == np.uint8:
        return image
    if image.dtype not in (np.uint16, np.int16, np.int32, np.float32, np.float64):
        image = image.astype(np.float32)
    low, high = _range(image)
    gain = (BRIGHT - DARK) / (high - low)
    return cv2.addWeighted(image, gain, image, 0, DARK - low * gain, dtype=cv2.CV_8U).reshape(image.shape)


def _range(image: np.ndarray) -> tuple[float, float]:
    step = math.ceil(math.sqrt(image.shape[0] * image.shape[1] / SAMPLE))
    sample = np.nan_to_num(image[::step, ::step].astype(np.float32, order="C"), nan=0, posinf=0, neginf=0)
    smooth = cv2.medianBlur(sample, 3)
    # The median is rid of hot and dead pixels, pairs and columns. A scene too flat for it is judged as it is.
    for values in smooth[(smooth != 0) & (smooth > NO_DATA)], sample:
        if values.size:
            lowest, low, high, highest = np.quantile(values, [TAILS, 0.01, 0.99, 1 - TAILS]).tolist()
            reach = REACH * (high - low) or math.inf  # a fire must not leave the rest of the scene black
            if highest > lowest:
                return max(lowest, low - reach), min(highest, high + reach)
    return float(sample.min()), max(float(sample.max()), float(sample.min()) + 1)
