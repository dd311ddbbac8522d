import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from imgsub.files import read_picture


@pytest.fixture(params=[{}, {"progressive": True}, {"restart_marker_rows": 1}], ids=str)
def path(request, tmp_path, noise):
    """A sound JPEG, with zeros in a header as cameras have in their EXIF."""
    Image.fromarray(noise((256, 256, 3))).save(
        tmp_path / "a.jpg", comment=bytes(2000), **request.param
    )
    return tmp_path / "a.jpg"


@pytest.mark.parametrize("fraction", [0.3, 0.5, 0.7])
def test_missing_picture_data_is_refused(path, fraction):
    data = path.read_bytes()
    at = int(fraction * len(data))
    for damaged in (data[:at] + data[-2:], data[:at] + bytes(4096) + data[at + 4096 :]):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            read_picture(path)


def test_harmless_oddities_are_accepted(path):
    data = path.read_bytes()
    with Image.open(path) as image:
        expected = np.asarray(image)
    oddities = {
        "zero padding": data[:-2] + bytes(1000) + data[-2:],
        "other padding": data[:-2] + b"padding" * 9 + data[-2:],
        "trailer": data + bytes(1000) + b"video",
        "bytes between headers": data.replace(b"\xff\xdb", b"abc\xff\xdb", 1),
        "unknown version": data.replace(b"JFIF\0\1", b"JFIF\0\2", 1),
        "zeroed scan parameters": data.replace(b"\x11\0\x3f\0", b"\x11\0\0\0", 1),
    }
    for name, odd in oddities.items():
        path.write_bytes(odd)
        assert_array_equal(read_picture(path).pixels, expected, name)
