"""Every way to store one picture reads as that picture."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image
from support import put

from ultralytics_aero import AeroError
from ultralytics_aero.images import files as images
from ultralytics_aero.images import scenes
from ultralytics_aero.images.thermal import to_8_bits

BGR = scenes.scene(np.random.default_rng(0), (192, 256))[0]
RGB, GREY = BGR[..., ::-1], cv2.cvtColor(BGR, cv2.COLOR_BGR2GRAY)
RAW = 7000 + 4 * GREY.astype(np.uint16)
INSIDE = np.pad(np.ones((160, 200), bool), ((16, 16), (8, 48)))
NO_DATA = 42113


def written(array, channels=3, **options):
    tifffile.imwrite("a.tif", array, **options)
    assert images.image_size("a.tif") == (256, 192)
    assert images.page_count("a.tif", channels) == 1
    images.verify("a.tif")
    return images.read("a.tif", channels)


def assert_inside_is_kept(found, raw=RAW):
    expected = to_8_bits(raw[16:-16, 8:-48])
    assert np.abs(found[16:-16, 8:-48, 0] - expected.astype(int)).max() <= 8


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byteorder": ">"},
        {"bigtiff": True, "tile": (64, 64)},
        {"compression": "zstd", "predictor": True},
        {"compression": "lzw", "planarconfig": "separate"},
        {"photometric": "minisblack", "planarconfig": "separate", "byteorder": ">"},
    ],
)
def test_layouts(dtype, options):
    stored = RGB.astype(dtype).transpose((2, 0, 1) if "planarconfig" in options else (0, 1, 2))
    assert np.array_equal(written(stored, **{"photometric": "rgb"} | options), to_8_bits(BGR.astype(dtype)))


def test_other_colour_spaces():
    assert np.abs(written(RGB, photometric="rgb", compression="jpeg") - BGR.astype(int)).mean() < 6
    assert np.array_equal(written(255 - GREY, 1, photometric="miniswhite")[..., 0], GREY)
    assert np.array_equal(written(GREY > 99, 1, photometric="minisblack")[..., 0], 255 * (GREY > 99))
    for mode in "P", "CMYK":
        (stored := Image.fromarray(RGB).convert(mode)).save("a.tif")
        assert np.abs(images.read("a.tif")[..., ::-1] - np.asarray(stored.convert("RGB"), int)).max() <= 2


@pytest.mark.parametrize(
    ("dtype", "fill"), [("u2", 65535), ("u2", 1), ("u2", 0), ("i2", -32768), ("f4", -999), ("f4", 3e38), ("f8", np.nan)]
)
def test_a_border_that_is_not_declared(dtype, fill):
    assert_inside_is_kept(written(np.where(INSIDE, RAW.astype(dtype), np.array(fill, dtype))))


@pytest.mark.parametrize("kind", ["value", "alpha", "png", "mask", "beside"])
def test_what_a_file_masks_is_black_and_does_not_move_the_stretch(kind):
    noisy = np.where(INSIDE, RAW, np.random.default_rng(0).integers(1, 65535, RAW.shape)).astype("u2")
    alpha = INSIDE.astype("u2") * 65535
    if kind == "value":
        found = written(np.where(INSIDE, RAW, 7501).astype("u2"), extratags=[(NO_DATA, "s", 0, "7501")])
    elif kind == "alpha":
        found = written(np.dstack([noisy, alpha]), photometric="minisblack", extrasamples=["unassalpha"])
    elif kind == "png":
        cv2.imwrite("a.png", np.dstack([noisy] * 3 + [alpha]))
        found = images.read("a.png")
    elif kind == "beside":
        tifffile.imwrite("a.tif.msk", INSIDE.astype("u1") * 255)
        found = written(noisy)
    else:
        with tifffile.TiffWriter("a.tif") as file:
            file.write(noisy)
            file.write(INSIDE, subfiletype=4, photometric="mask")
        found = images.read("a.tif")
    assert_inside_is_kept(found)
    assert not found[~INSIDE].any()


@pytest.mark.parametrize("extra", ["unassalpha", "assocalpha", "unspecified"])
@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_a_fourth_band_neither_multiplies_the_colours_nor_is_lost(dtype, extra):
    infrared = np.where(INSIDE, GREY[::-1], 0)
    stored, options = np.dstack([RGB, infrared]).astype(dtype), {"photometric": "rgb", "extrasamples": [extra]}
    assert np.array_equal(written(stored, **options), to_8_bits(BGR.astype(dtype)))
    assert np.array_equal(written(stored, 4, **options), to_8_bits(np.dstack([BGR, infrared]).astype(dtype)))


@pytest.mark.parametrize("count", [2, 5])
def test_bands_go_to_a_model_that_takes_as_many(count):
    bands = np.dstack([np.roll(RAW, 9 * i, 0) for i in range(count)])
    planes = bands.transpose(2, 0, 1)
    for stored, layout in (planes, None), (bands, None), (planes, "separate"), (bands, "contig"):
        assert np.array_equal(written(stored, count, photometric="minisblack", planarconfig=layout), to_8_bits(bands))
    with pytest.raises(AeroError, match=rf"a\.tif: .*{count} bands, and the model takes 3"):
        images.read("a.tif")


def test_four_pages_keep_their_order():
    bands = np.dstack([BGR, GREY])
    assert np.array_equal(written(bands.transpose(2, 0, 1), 4, photometric="minisblack"), bands)


def test_pages_are_counted_without_overviews_and_masks():
    with tifffile.TiffWriter("a.tif") as file:
        file.write(GREY)
        file.write(GREY[::2, ::2], subfiletype=1)
        file.write(GREY[:99])
        file.write(INSIDE[:99], subfiletype=4, photometric="mask")
    assert images.page_count("a.tif") == 2
    assert np.array_equal(images.read("a.tif", 1)[..., 0], GREY)
    assert np.array_equal(images.read("a.tif", 1, page=1)[..., 0], (GREY * INSIDE)[:99])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tiff_turns_as_a_jpeg_does(orientation):
    exif = Image.Exif()
    exif[images.ORIENTATION] = orientation
    Image.fromarray(GREY).save("a.jpg", exif=exif, quality=98)
    tifffile.imwrite("a.tif", GREY, extratags=[(images.ORIENTATION, "H", 1, orientation)])
    assert np.abs(images.read("a.tif") - images.read("a.jpg").astype(int)).mean() < 2


def jpeg_with_thumbnail():
    whole, small = (cv2.imencode(".jpg", image)[1].tobytes() for image in (BGR, BGR[::9, ::9]))
    return whole[:2] + b"\xff\xe3" + (len(small) + 2).to_bytes(2, "big") + small + whole[2:]


@pytest.mark.parametrize(("cut", "added"), [(2, b""), (5, b""), (2, bytes(999)), (0, b"telemetry" * 99)])
def test_a_jpeg_that_has_its_picture_reads_whatever_its_end(cut, added, tmp_path):
    data = jpeg_with_thumbnail()
    file = put(tmp_path / "a.jpg", data[: len(data) - cut] + added)
    images.verify(file)
    assert np.array_equal(images.read(file)[:-17], images.read(put(tmp_path / "whole.jpg", data))[:-17])


@pytest.mark.parametrize("kind", ["jpg", "zeros.jpg", "progressive.jpg", "png", "tif", "lzw.tif", "webp", "bmp"])
@pytest.mark.parametrize("share", [0.002, 0.5, 0.9])
def test_a_file_that_is_cut_short_is_named(kind, share, tmp_path):
    if kind == "tif":
        tifffile.imwrite(kind := "a.tif", RGB)
    else:
        options = {"progressive.jpg": {"progressive": True}, "lzw.tif": {"compression": "tiff_lzw"}}.get(kind, {})
        Image.fromarray(RGB).save(kind := f"a.{kind}", **options)
    data = jpeg_with_thumbnail() if kind == "a.jpg" else (tmp_path / kind).read_bytes()
    put(tmp_path / kind, data[: int(share * len(data))].ljust(len(data) * ("zeros" in kind), b"\0"))
    for check in images.verify, images.read:
        with pytest.raises(AeroError, match=rf"{kind}: cannot read this image"):
            check(kind)
