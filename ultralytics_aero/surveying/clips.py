"""A video's tracks, located by its subtitles if it has any."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np
from ultralytics.utils import LOGGER, TQDM

from ..adapter.videos import Video
from ..errors import AeroError
from ..images.camera import AIRCRAFT, Camera
from . import features, geodesy, subtitles, tracking
from .detecting import Detector
from .journal import Journal
from .sources import Picture, Source
from .viewpoint import Places, Viewpoint

USUAL_FPS = 30
OUTLINES = 2  # of the ground in view, each second
COURSE, LEAST_WAY = 2.0, 4.0  # a heading is worked out over these seconds to either side, and at least these metres


class Clip(Source):
    """Its `objects` are its tracks."""

    def detect(self, detector: Detector, journal: Journal) -> None:
        detector.forget_scale()
        key, motion, frames, before = journal.key(self.path, self.name), tracking.Motion(), [], None
        with Video(str(self.path)) as video:
            self.fps = video.fps if 0 < video.fps < 1000 else USUAL_FPS
            for number, frame in TQDM(video.frames(1), desc=self.name, total=video.count, leave=False):
                if kept := journal.get(f"{key} {number}"):
                    before = frame
                else:
                    if before is not None:
                        motion.step(before)
                    boxes, before = detector(_with_channels(frame, detector.channels), video=True), None
                    kept = journal.put(f"{key} {number}", boxes, motion.step(frame))
                self.size = frame.shape[1::-1]
                frames.append((number, video.capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, *kept))
            if not frames:
                raise AeroError(f"{self.path}: cannot read this video")
            try:
                video.check()
            except AeroError as error:
                LOGGER.warning(f"{error}. Those are surveyed")
        numbers, times, found, self.motions = zip(*frames, strict=True)
        self.times = np.array(times) if (np.diff(times) > 0).all() else (np.array(numbers) - 1) / self.fps
        tracks, counts = tracking.Tracks(self.size, self.fps), [len(boxes) for boxes in found]
        self.objects = np.concatenate([tracks.step(*step) for step in zip(found, self.motions, strict=True)])
        self.doubtful = ~tracks.objects(len(frames))[self.objects]
        self.boxes = np.concatenate(found)
        self.parts, self.seconds = np.repeat(numbers, counts), np.repeat(self.times, counts)
        self._place(found)

    def _place(self, found: Sequence[np.ndarray]) -> None:
        self.places = Places.nowhere(len(self.boxes), "no subtitles with a GPS position")
        try:
            if not (file := subtitles.beside(self.path)):
                return
            cues = subtitles.Subtitles(file)
        except (AeroError, OSError) as error:
            LOGGER.warning(f"{error}, so {self.name} gets no coordinates")
            return
        cameras = [cues.camera(second, (self.size[0], self.size[1])) for second in self.times]
        if any(camera.yaw is None for camera in cameras):
            cameras = self._with_headings(cameras, max(LEAST_WAY, 5 * cues.rounding))
        places = []
        for index, (camera, boxes) in enumerate(zip(cameras, found, strict=True)):
            outlined = index % math.ceil(self.fps / OUTLINES) == 0 or index == len(found) - 1
            if len(boxes) or outlined:
                view = Viewpoint(camera, self.given, str(self.path))
                view.gps_doubt = math.hypot(view.gps_doubt, cues.rounding)
                places.append(view.places(view.feet(boxes)))
                if outlined:
                    self.cover(view, view.outline())
        self.places = Places(*map(np.concatenate, zip(*places, strict=True)))

    def _with_headings(self, cameras: list[Camera], least: float) -> list[Camera]:
        """Work out missing headings: the angle between the way that GPS gives and the way that the ground slides."""
        middle, slid = np.array([self.size]) / 2, np.zeros(len(cameras), complex)
        given = replace(self.given, yaw_offset=0, terrain=None)
        for index, (camera, motion) in enumerate(zip(cameras, self.motions, strict=True)):
            if not (view := Viewpoint(replace(camera, yaw=0), given, "")).lacks:
                was, now = view.offsets(view.rays(np.vstack([middle, features.warp(motion, middle)])))[0]
                slid[index] = np.nan_to_num(was - now)
        slid, span, headed = slid.cumsum(), round(COURSE * self.fps), []
        for index, camera in enumerate(cameras):
            first, last = max(index - span, 0), min(index + span, len(cameras) - 1)
            if camera.yaw is None and cameras[first].position and cameras[last].position:
                way = geodesy.between(cameras[first].position, cameras[last].position)[0]
                if abs(way) > least and 0.5 < abs(turn := (slid[last] - slid[first]) / way) < 2:
                    yaw = math.degrees(np.angle(turn)) - (self.given.yaw_offset or 0)  # it needs no offset
                    camera = replace(camera, yaw=yaw, yaw_doubt=AIRCRAFT)
            headed.append(camera)
        return headed

    def pictures(self, parts: Sequence[int], channels: int) -> Iterator[Picture]:
        wanted = set(parts)
        with Video(str(self.path)) as video:
            for number, frame in video.frames(1):
                if number in wanted:
                    yield Picture(number, frame)
                if number >= parts[-1]:
                    return


def _with_channels(frame: np.ndarray, channels: int) -> np.ndarray:
    return features.grey(frame)[..., None] if channels == 1 else frame
