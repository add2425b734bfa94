import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from deqlab.core.errors import InputError
from deqlab.tasks.own_images.files import ImageReader

PICTURE = np.arange(256, dtype=np.uint8).reshape(16, 16)


def read_image(path, size, colour):
    return ImageReader([path], size, colour).read(path)


def saved(path, values, **options):
    Image.fromarray(values).save(path, **options)
    return path


def png(path, header, *chunks):
    framed = (
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in ((b"IHDR", struct.pack(">IIBBxxx", *header)), *chunks, (b"IEND", b""))
    )
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    return path


@pytest.mark.parametrize(
    ("dtype", "white", "suffix"),
    [
        (np.float32, 1, "tif"),
        (np.float32, 255, "tif"),
        (np.int32, 255, "tif"),
        (np.int32, 65535, "tif"),
        *((np.uint16, 2**bits - 1, "png") for bits in (8, 10, 12, 14, 16)),
    ],
)
def test_deep_files_give_the_picture(tmp_path, dtype, white, suffix):
    values = PICTURE / 255 if white == 1 else np.ceil(PICTURE.astype(float) * white / 255)
    path = saved(tmp_path / f"deep.{suffix}", values.astype(dtype))
    np.testing.assert_array_equal(read_image(path, 16, colour=False)[0], PICTURE)


def test_a_dark_image_stays_dark_among_bright_ones_and_is_named(tmp_path):
    paths = [saved(tmp_path / f"{grey}.png", np.full((2, 2), 257 * grey, np.uint16)) for grey in (3, 200)]
    reader = ImageReader(paths, 2, colour=False)
    assert [reader.read(path).max() for path in paths] == [3, 200]
    assert reader.nearly_black == paths[:1]


@pytest.mark.parametrize(
    ("value", "message"), [(-50, "negative"), (np.nan, "NaN"), (4, " 4.*`white`"), (1e6, "`white`")]
)
def test_values_in_no_usual_range_are_refused_by_name(tmp_path, value, message):
    with pytest.raises(InputError, match=rf"odd\.tif.*{message}"):
        read_image(saved(tmp_path / "odd.tif", np.array([[0.5, value]], np.float32)), 2, colour=False)


def test_white_can_be_given(tmp_path):
    path = saved(tmp_path / "odd.tif", np.array([[-1, 1], [5, 9]], np.float32))
    assert ImageReader([path], 2, colour=False, white=5).read(path).tolist() == [[[0, 51], [255, 255]]]


def test_twelve_bits_of_colour_in_sixteen_are_refused(tmp_path):
    def pixel(value):
        return png(tmp_path / "rgb.png", (1, 1, 16, 2), (b"IDAT", zlib.compress(struct.pack(">x3H", *[value] * 3))))

    assert read_image(pixel(257 * 100), 1, colour=True).flatten().tolist() == [100] * 3
    with pytest.raises(InputError, match=r"rgb\.png.*12.*bits"):
        read_image(pixel(4095), 1, colour=True)


@pytest.mark.parametrize(
    ("ink", "background", "expected"), [(0, None, 255 - PICTURE), (255, None, PICTURE), (0, "black", 0)]
)
def test_ink_on_a_transparent_ground_shows(tmp_path, ink, background, expected):
    path = saved(tmp_path / "ink.png", np.dstack([np.full((16, 16, 3), ink, np.uint8), PICTURE]))
    np.testing.assert_array_equal(ImageReader([path], 16, False, background=background).read(path)[0], expected)


@pytest.mark.parametrize(("suffix", "options"), [("tif", {}), ("tif", {"compression": "tiff_lzw"}), ("png", {})])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_a_rotated_file_is_turned_upright(tmp_path, suffix, options, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = saved(tmp_path / f"turned.{suffix}", np.rot90(PICTURE[:8], turns), exif=exif, **options)
    np.testing.assert_array_equal(read_image(path, 8, colour=False)[0], PICTURE[:8, 4:12])


def test_a_damaged_later_chunk_names_the_file(tmp_path):
    data = zlib.compress(np.pad(PICTURE, ((0, 0), (1, 0))).tobytes())
    path = png(tmp_path / "late.png", (16, 16, 8, 0), (b"IDAT", data[:20]), (b"\0\1\2\3", data[20:]))
    with pytest.raises(InputError, match=r"late\.png.*broken PNG"):
        read_image(path, 16, colour=False)
