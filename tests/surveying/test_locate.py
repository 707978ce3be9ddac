import numpy as np
import pytest
from surveying import flying
from surveying.flying import HEIGHT, PIXEL, apart, degrees, photo, pose

from ultralytics_aero import AeroError, locate
from ultralytics_aero.images import camera
from ultralytics_aero.surveying.viewpoint import Given, Viewpoint

ABOVE = 1000, 1000
PIXELS = np.array([[320.0, 256], [10, 20], [600, 500]])


def truth(pixels=PIXELS, *angles, **more):
    spots = np.column_stack([pixels, np.ones(len(pixels))]) @ np.linalg.inv(flying.homography(ABOVE, *angles, **more)).T
    return degrees(spots[:, :2] / spots[:, 2:])


@pytest.mark.parametrize("angles", [(0, -90, 0), (123, -90, 180), (-70, -40, 0), (200, -55, 180), (10, -60, 7)])
def test_pixels_land_where_the_camera_saw_them(angles):
    assert apart(locate(photo("a.jpg", xmp=pose(ABOVE, *angles)), PIXELS), truth(PIXELS, *angles)).max() < 0.05


@pytest.mark.parametrize(
    "angles",
    [
        "<DJI:GimbalYawDegree>+30</DJI:GimbalYawDegree><DJI:GimbalPitchDegree>-50.0</DJI:GimbalPitchDegree>",
        "<a drone-parrot:CameraYawDegree='30' drone-parrot:CameraPitchDegree='-50'/>",
        '<a Camera:Yaw="3000/100" Camera:Pitch="40"/>',
        '<s:VehicleOrientationNED s:Yaw="5" s:Pitch="1"/><s:CameraOrientationNED s:Yaw="30" s:Pitch="-50"/>',
        "<s:CameraOrientationNED><s:Yaw>30</s:Yaw><s:Pitch>-50</s:Pitch></s:CameraOrientationNED><s:Yaw>9</s:Yaw>",
    ],
)
def test_each_makers_angles_are_read_with_the_position_from_exif(angles):
    gps = {1: "S", 2: (33.0, 30.0, 36.0), 3: "W", 4: (70.0, 15.0, 0.0)}
    found = camera.read(photo("a.jpg", xmp=angles, exif={0x8825: gps}))
    assert (*found.position, found.yaw, found.pitch) == pytest.approx((-33.51, -70.25, 30, -50))


def test_a_photo_that_exif_turns_is_located_in_its_upright_pixels():
    upright = np.column_stack([512 - PIXELS[:, 1], PIXELS[:, 0]])
    found = locate(photo("a.jpg", xmp=pose(ABOVE, 20, -50), orientation=6), upright)
    assert apart(found, truth(PIXELS, 20, -50)).max() < 0.05


def test_distortion_is_undone_also_in_a_smaller_copy():
    focal, k1 = flying.FOCAL, -0.25
    lens = {"DewarpData": f"2020-01-01;{4 * focal},{4 * focal},40,-20,{k1},0,0,0,0", "CalibratedOpticalCenterX": 1280}
    straight = (PIXELS - (320, 256)) / focal
    bent = straight * (1 + k1 * (straight**2).sum(1, keepdims=True)) * focal + (330, 251)
    assert apart(locate(photo("a.jpg", xmp=pose(ABOVE) | lens | {"DewarpFlag": 0}), bent), truth()).max() < 0.05
    assert apart(locate(photo("a.jpg", xmp=pose(ABOVE) | lens | {"DewarpFlag": 1}), PIXELS), truth()).max() < 0.05


def test_a_wide_still_is_a_crop_of_the_sensor():
    wide, full = (camera.read(photo("a.jpg", np.zeros((high, 160, 3), np.uint8))).lens for high in (90, 120))
    assert wide.focal == full.focal == pytest.approx([40 * 200 / 43.27] * 2)


def test_arguments_supply_what_is_missing_and_nothing_is_guessed():
    file = photo("a.jpg", xmp=pose(ABOVE, 0, 0, 0, height=-3))  # as a drone without gimbal angles writes, from a hill
    with pytest.raises(AeroError, match=r"a\.jpg: no height.*height=.*pitch=.*yaw_offset="):
        locate(file, PIXELS)
    assert apart(locate(file, PIXELS, height=HEIGHT, pitch=-70, yaw_offset=45), truth(PIXELS, 45, -70)).max() < 0.05
    own = photo("b.jpg", xmp=pose(ABOVE, 40, -70))
    assert apart(locate(own, PIXELS, height=9, pitch=-20, yaw_offset=5), truth(PIXELS, 45, -70)).max() < 0.05
    with pytest.raises(AeroError, match="no GPS position"):
        locate(photo("c.jpg", xmp=pose(ABOVE) | {"GpsLatitude": 0, "GpsLongitude": 0}), PIXELS)
    with pytest.raises(AeroError, match="no focal length"):
        locate(photo("d.jpg", xmp=pose(ABOVE), exif={}), PIXELS)


def test_a_ray_near_the_horizon_is_not_located_and_errors_grow_towards_it():
    file = photo("a.jpg", xmp=pose(ABOVE, 0, -12))
    places = Viewpoint(camera.read(file), Given(), "").places(np.array([[320.0, y] for y in (500, 256, 130, 0)]))
    assert list(places.reasons) == ["", "", "too near the horizon", "too near the horizon"]
    assert places.errors[1] > 2 * places.errors[0] > 20
    assert [place is None for place in locate(file, [(320, 500), (320, 0)])] == [False, True]


@pytest.mark.parametrize(("pitch", "roll", "foot"), [(-90, 0, 40), (-45, 0, 60), (-45, 180, 20)])
def test_a_box_stands_on_its_lower_edge_when_seen_from_the_side(pitch, roll, foot):
    view = Viewpoint(camera.read(photo("a.jpg", xmp=pose(ABOVE, 0, pitch, roll))), Given(), "")
    assert view.feet(np.array([[10.0, 20, 30, 60]]))[0] == pytest.approx((20, foot))


def test_a_laser_gives_the_height_of_the_ground():
    latitude, longitude = degrees(ABOVE)
    laser = {"LRFStatus": "Normal", "LRFTargetLat": latitude, "LRFTargetLon": longitude, "LRFTargetAlt": 20}
    assert apart(locate(photo("a.jpg", xmp=pose(ABOVE) | laser), PIXELS), truth(height=40)).max() < 0.05
    idle = laser | {"LRFTargetLat": 0, "LRFTargetLon": 0}
    assert apart(locate(photo("a.jpg", xmp=pose(ABOVE) | idle), PIXELS), truth()).max() < 0.05


@pytest.mark.parametrize("altitude", [500 + HEIGHT, 700 + HEIGHT, None])
def test_a_ray_meets_a_slope_whatever_zero_the_altitude_has(altitude):
    east = (np.arange(300) + 0.5) * 1e-5 * flying.METRES[1] - ABOVE[0] * PIXEL
    dem = flying.raster("dem.tif", np.tile(500 + east / 2, (300, 1))[..., None], "EPSG:4326", 1e-5)
    file = photo("a.jpg", xmp=pose(ABOVE, 90, -45) | {"AbsoluteAltitude": altitude})
    assert apart(locate(file, [(320, 256)], dem=dem)[0], degrees((ABOVE[0] + 40 / PIXEL, ABOVE[1]))) < 0.1
    assert locate(photo("b.jpg", xmp=pose(ABOVE, 270, -30)), [(320, 256)], dem=dem) == [None]


def test_real_laser_fixes_and_photogrammetric_positions_are_met(real_data, tmp_path):
    import survey as measure

    level = [line for line in measure.laser(tmp_path, real_data) if line["Pitch"] == -90]
    assert len(level) == 2 and all(float(line["Miss, m"]) < 0.5 for line in level)
    on_surface, flat = measure.oblique(tmp_path, real_data)
    assert on_surface["Median miss, m"] < 3
    assert min(on_surface["Within `error_m`, %"], flat["Within `error_m`, %"]) > 90
