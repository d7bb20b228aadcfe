"""Pictures that lack their end, and pictures that are too large to decode."""

import io
import struct

import cv2
import numpy as np
import pytest
from PIL import Image

from edgekiln.errors import KilnError
from edgekiln.runtime.tasks.picture_files import stated_size
from edgekiln.runtime.tasks.pictures import decode_picture

NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8))


def encoded(kind, picture=NOISE, **options):
    stream = io.BytesIO()
    picture.save(stream, kind, **options)
    return stream.getvalue()


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("lost", [1, 2])
def test_a_jpeg_with_no_end_marker_gives_the_pixels_that_imread_gives(tmp_path, progressive, lost):
    data = encoded("JPEG", progressive=progressive)[:-lost]
    (tmp_path / "a.jpg").write_bytes(data)
    assert np.array_equal(decode_picture(data, "a.jpg"), cv2.imread(str(tmp_path / "a.jpg")))


@pytest.mark.parametrize("lost", [1, 4, 8, 12, 16])
def test_a_png_with_no_closing_chunk_gives_its_pixels(lost):
    assert np.array_equal(decode_picture(encoded("PNG")[:-lost], "a.png")[..., ::-1], NOISE)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_a_file_that_lost_pixels_is_refused(kind):
    data = encoded(kind)
    for length in range(200, len(data) - 30, 37):
        with pytest.raises(KilnError, match="It is cut off"):
            decode_picture(data[:length], "a")


@pytest.mark.parametrize(
    "data",
    [
        *(encoded(kind) for kind in ("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "JPEG2000", "AVIF")),
        encoded("JPEG", progressive=True, comment=encoded("JPEG", NOISE.resize((8, 8)))),
        encoded("TIFF", big_tiff=True),
        encoded("TIFF", Image.new("I;16B", NOISE.size)),
        encoded("WEBP", lossless=True),
        encoded("WEBP", Image.new("RGBA", NOISE.size, (1, 2, 3, 4))),
        b"P5\n# 9 9\n40 24\n255\n",
    ],
    ids=lambda data: data[:16].hex(),
)
def test_the_size_is_read_from_any_header_and_a_cut_one_does_no_harm(data):
    assert stated_size(data) == NOISE.size
    assert stated_size(data[:5]) is None
    for length in range(min(len(data), 300)):
        stated_size(data[:length])


def test_a_huge_picture_is_refused_before_it_is_decoded(monkeypatch):
    data = encoded("PNG")
    monkeypatch.delattr(cv2, "imdecode")
    with pytest.raises(KilnError, match=r"a\.png is 30,000 x 30,000 pixels, and the limit is 250 million"):
        decode_picture(data[:16] + struct.pack(">II", 30_000, 30_000) + data[24:], "a.png")
