from pathlib import Path

import numpy as np
import pytest
from surveying import flying
from surveying.flying import Discs, film, marked, meadow, misses

from ultralytics_aero import AeroError
from ultralytics_aero.surveying.subtitles import Subtitles

GROUND, SPOTS = meadow((1000, 800)), [(300, 700), (315, 700), (500, 480), (380, 200)]
STOPS = [((400, 680 - 12 * frame), 20 + frame / 2) for frame in range(30)]
PLACE = "[focal_len: 40.00] [latitude: {:.7f}] [longitude: {:.7f}] [rel_alt: 60.000 abs_alt: 500.0]"


def test_a_track_is_one_record_through_gaps_and_flicker_is_doubtful(run, table):
    def ground(frame):
        hidden = SPOTS[2:3] * (10 <= frame < 17)
        return marked(GROUND, [*set(SPOTS) - set(hidden), (200 + 4 * frame, 520), *[(550, 600)] * (frame == 9)])

    found = run(film("clip.mp4", ground, STOPS))
    assert len(found) == len(SPOTS) + 1 and len(table("doubtful")) == 1
    steady = sorted((r["sightings"], r["first_s"], r["last_s"]) for r in found)[-2:]
    assert steady == [(23, 0, 0.967), (30, 0, 0.967)]
    assert {record["reason"] for record in found} == {"no subtitles with a GPS position"}
    assert {line["frame"] for line in table("sightings")} == set(map(str, range(1, 31)))
    assert run("clip.mp4") == found and Discs.calls == 30


@pytest.mark.parametrize(("angles", "options", "most"), [(True, {}, 0.3), (False, {"pitch": -90}, 2.5)])
def test_subtitles_locate_tracks_and_a_missing_heading_is_worked_out(run, angles, options, most):
    def cue(latitude, longitude, yaw):
        return PLACE.format(latitude, longitude) + f" [gb_yaw: {yaw} gb_pitch: -90.0 gb_roll: 0.0]" * angles

    film("clip.mp4", marked(GROUND, SPOTS), STOPS, cue)
    assert misses(run("clip.mp4", **options), SPOTS).max() < most
    if not angles:
        assert all("give pitch=" in record["reason"] for record in run("clip.mp4"))


@pytest.mark.parametrize(
    ("cue", "expected"),
    [
        ("HOME(9.0,1.0) 2017.08.05\nGPS(8.25,47.5,16) BAROMETER:31.5", (31.5, None, None, 24)),
        ("GPS(47.5,8.25,0.0M) BAROMETER:31.5M", (31.5, None, None, 24)),
        ("GPS (8.25, 47.5, 15), H 31.5m, H.S 2.0m/s, F.PRY (1°, 2°, 3°), G.PRY (-24°, 0°, 110°)", (31.5, 110, -24, 24)),
        ("[focal_len : 280] [latitude : 47.5] [longtitude : 8.25] [altitude: 700.0]", (None, None, None, 28)),
        ("[focal_len: 162.00] [latitude: 47.5] [longitude: 8.25] [rel_alt: 31.5 abs_alt: 9]", (31.5, None, None, 162)),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_each_drones_subtitles_are_read(cue, expected, encoding):
    text = (
        f"1\n00:00:00,000 --> 00:00:01,000\n[latitude: 0.0] [longitude: 0.0]\n\n2\n00:00:01,000 --> 00:00:02,000\n{cue}"
    )
    Path("a.srt").write_text(text, encoding, newline="\r\n")
    cues = Subtitles(Path("a.srt"))
    found = cues.camera(1, (400, 300))
    assert found.position == (47.5, 8.25) and cues.camera(9, (400, 300)).position is None
    assert (found.height, found.yaw, found.pitch, round(found.lens.focal[0] * 43.27 / 500)) == expected


def test_a_pose_between_cues_turns_the_short_way():
    cue = "{0}\n00:00:0{0},000 --> 00:00:0{0},999\nGPS (8.0, {1}, 9), H 30m, G.PRY (-90°, 0°, {2}°)\n\n"
    Path("a.srt").write_text(cue.format(1, 47.0, 170) + cue.format(2, 47.001, -170), "utf-8")
    found = Subtitles(Path("a.srt")).camera(1.5, flying.SIZE)
    assert (found.position[0], found.yaw) == pytest.approx((47.0005, 180))


def test_real_subtitles_give_a_position_or_say_that_they_have_none(real_data):
    refused = set()
    for file in (real_data / "flights/srt").glob("*.[sS][rR][tT]"):
        try:
            assert np.isfinite(Subtitles(file).values[:, :2]).all()
        except AeroError:
            refused.add(file.stem)
    assert refused == {"broken_empty", "broken_empty2", "mavic_air", "mavic_2_style"}  # the last has no times
