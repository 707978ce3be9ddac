"""Flights over a flat picture, with files as DJI writes them. The geometry here shares no code with the product."""

import math
from pathlib import Path

import cv2
import numpy as np
import rasterio
from PIL import Image
from pyproj import Transformer
from scipy.optimize import linear_sum_assignment

HOME = 47.0, 8.0  # the ground picture's top left corner
METRES = np.array([111_170.8, 76_056.0])  # in a degree of latitude and of longitude there
SIZE, FILM, HEIGHT = (640, 512), 40, 60.0
FOCAL = FILM * math.hypot(*SIZE) / 43.27
PIXEL = HEIGHT / FOCAL  # metres: straight down, a photo has the ground picture's scale


def degrees(xy):
    """Return the latitude and longitude of the ground picture's pixels."""
    return HOME + np.asarray(xy, float)[..., ::-1] * [-PIXEL, PIXEL] / METRES


def apart(a, b):
    """Return the metres between positions."""
    return np.linalg.norm((np.asarray(a, float) - b) * METRES, axis=-1)


def homography(xy, yaw=0.0, pitch=-90.0, roll=0.0, height=HEIGHT, size=SIZE):
    """Return the way from the ground's pixels to those of a camera above `xy`."""
    yaw, pitch, roll = np.radians([yaw, pitch, roll])
    ahead = np.array([np.sin(yaw) * np.cos(pitch), -np.cos(yaw) * np.cos(pitch), -np.sin(pitch)])  # east, south, down
    right = np.array([np.cos(yaw), np.sin(yaw), 0])
    down = np.cross(ahead, right)
    right, down = right * np.cos(roll) + down * np.sin(roll), down * np.cos(roll) - right * np.sin(roll)
    lens = np.array([[FOCAL, 0, size[0] / 2], [0, FOCAL, size[1] / 2], [0, 0, 1]])
    return lens @ np.array([right, down, ahead]) @ np.array([[1, 0, -xy[0]], [0, 1, -xy[1]], [0, 0, height / PIXEL]])


def pose(xy, yaw=0.0, pitch=-90.0, roll=0.0, height=HEIGHT):
    """Return the XMP of a camera above `xy`."""
    latitude, longitude = degrees(xy)
    angles = {"GimbalYawDegree": yaw, "GimbalPitchDegree": pitch, "GimbalRollDegree": roll}
    return {"GpsLatitude": latitude, "GpsLongitude": longitude, "RelativeAltitude": height, **angles}


def photo(file, picture=None, xmp=None, exif=None, orientation=1):
    """Save a JPEG. `xmp` is DJI's tags, or the text of a packet."""
    if not isinstance(xmp, str):
        tags = " ".join(f'drone-dji:{name}="{value}"' for name, value in (xmp or {}).items() if value is not None)
        xmp = f"<rdf:Description {tags}/>"
    header = Image.Exif()
    header[274] = orientation
    for directory, values in ({0x8769: {41989: FILM}} if exif is None else exif).items():
        header[directory] = values
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    picture = np.zeros((*SIZE[::-1], 3), np.uint8) if picture is None else picture
    Image.fromarray(picture[..., ::-1]).save(file, "JPEG", quality=92, exif=header, xmp=xmp.encode())
    return Path(file)


def lines(shape, forward=0.75, side=0.6, margin=120):
    """Yield the place and heading of each photo of lines that are flown north and south in turn."""

    def stops(length, step):
        return np.linspace(margin, length - margin, math.ceil((length - 2 * margin) / step) + 1)

    for line, x in enumerate(stops(shape[1], SIZE[0] * (1 - side))):
        for y in stops(shape[0], SIZE[1] * (1 - forward))[:: 1 if line % 2 else -1]:
            yield (x, y), 180.0 * (line % 2)


def fly(folder, ground, stops, gps=1.5, compass=5.0, bias=0.0, pitch=-90.0, seed=0):
    """Photograph the ground. Each photo has errors of its own, with these standard deviations on each axis."""
    random = np.random.default_rng(seed)
    for number, (xy, yaw) in enumerate(stops):
        yaw, tilt, roll, lift = random.normal((yaw, 0, 0, 0), (2, 0.5, 0.5, 0.5))
        picture = cv2.warpPerspective(ground, homography(xy, yaw, pitch + tilt, roll, HEIGHT + lift), SIZE)
        told = pose(random.normal(xy, gps / PIXEL), random.normal(yaw + bias, compass), pitch)
        photo(Path(folder, f"DJI_{number:04d}.JPG"), picture, told)
    return Path(folder)


def film(file, ground, stops, cue=None, fps=30):
    """Write a video from places and headings, and subtitles with the text that `cue` makes of each."""
    writer, cues = cv2.VideoWriter(str(file), cv2.VideoWriter_fourcc(*"mp4v"), fps, SIZE), []
    for number, (xy, yaw) in enumerate(stops):
        writer.write(cv2.warpPerspective(ground(number) if callable(ground) else ground, homography(xy, yaw), SIZE))
        start, end = (f"00:00:{frame / fps:06.3f}".replace(".", ",") for frame in (number, number + 1))
        cues.append(cue and f"{number + 1}\n{start} --> {end}\n{cue(*degrees(xy), yaw)}\n\n")
    writer.release()
    if cue:
        Path(file).with_suffix(".SRT").write_text("".join(cues))
    return Path(file)


def meadow(shape, seed=0):
    """Return grey ground with texture at several scales."""
    random = np.random.default_rng(seed)
    layers = (random.normal(0, 16, (shape[0] // cell, shape[1] // cell)).astype(np.float32) for cell in (5, 12, 40))
    grey = 110 + sum(cv2.resize(layer, shape[::-1], interpolation=cv2.INTER_CUBIC) for layer in layers)
    return cv2.cvtColor(grey.clip(20, 200).astype(np.uint8), cv2.COLOR_GRAY2BGR)


def marked(ground, spots):
    """Return the ground with a red disc, 0.8 m wide, at each spot."""
    ground = ground.copy()
    for x, y in spots:
        cv2.circle(ground, (round(x), round(y)), 5, (0, 0, 255), -1)
    return ground


class Discs:
    """Stands in for a detector, and finds what `marked` drew. It proves matching and geometry, never accuracy."""

    channels, calls = 3, 0

    def __init__(self, model, classes=None, **options):
        self.names, self.identity = {0: str(model)}, options

    def forget_scale(self):
        pass

    def __call__(self, picture, video=False, mosaic=False):
        type(self).calls += 1
        red = cv2.inRange(picture, (0, 0, 150), (90, 90, 255))
        outlines, _ = cv2.findContours(red, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        found = [(x, y, x + w, y + h, min(w * h / 140, 0.95), 0) for x, y, w, h in map(cv2.boundingRect, outlines)]
        return np.array([box for box in found if box[4] > 0.15], np.float32).reshape(-1, 6)


def raster(file, bands, crs="EPSG:32632", pixel=PIXEL, corner=HOME, **options):
    """Save (H, W, bands) as a GeoTIFF with its top left corner at a position. `pixel` is in the system's units."""
    x, y = Transformer.from_crs("EPSG:4326", crs, always_xy=True).transform(*corner[::-1])
    place = {"crs": crs, "transform": rasterio.Affine(pixel, 0, x, 0, -pixel, y), "dtype": bands.dtype}
    with rasterio.open(file, "w", "GTiff", *bands.shape[1::-1], bands.shape[2], **place, **options) as dataset:
        dataset.write(bands.transpose(2, 0, 1))
    return Path(file)


def misses(records, spots):
    """Return the metres from each spot to its record. There must be exactly one for each."""
    assert len(records) == len(spots)
    distances = apart(np.array([[[r["latitude"], r["longitude"]]] for r in records]), degrees(spots))
    return distances[linear_sum_assignment(distances**2)]
