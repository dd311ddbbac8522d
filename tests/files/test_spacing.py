import numpy as np
import pytest
import tifffile

from imgsub.files import Picture, lossless_format, read_picture

STACK = np.zeros((5, 6, 7), np.uint8)


@pytest.mark.parametrize(
    ("axes", "expected"),
    [("YXS", None), ("TCYX", None), ("IYX", 0), ("QQYX", 1), ("ZQYX", 0), ("TSZYX", 1), ("YXZ", 0)],
)
def test_depth_axis(axes, expected):
    assert Picture(np.zeros((3,) * len(axes)), axes).depth_axis == expected


@pytest.mark.parametrize(
    ("kind", "metadata", "expected"),
    [
        ("imagej", {"spacing": 2, "unit": "um"}, (2, 0.2, 0.25)),
        ("imagej", {"unit": "um"}, (1, 0.2, 0.25)),
        ("imagej", {"spacing": 500, "unit": "\\u00B5m", "zunit": "nm"}, (0.5, 0.2, 0.25)),
        ("imagej", {"spacing": 0, "unit": "um"}, (0.25, 0.2, 0.25)),
        ("imagej", {"spacing": 2, "axes": "TYX"}, (0.2, 0.25)),
        ("ome", {"PhysicalSizeX": 1, "PhysicalSizeY": 2, "PhysicalSizeZ": 3}, (3, 2, 1)),
        (
            "ome",
            {"PhysicalSizeX": 50, "PhysicalSizeXUnit": "nm", "PhysicalSizeZ": 1},
            (1e3, 50, 50),
        ),
        ("ome", {}, None),
    ],
)
def test_spacing_comes_from_the_calibration(tmp_path, kind, metadata, expected):
    options = {kind: True, "resolution": (4, 5), "metadata": {"axes": "ZYX"} | metadata}
    tifffile.imwrite(tmp_path / "a.tif", STACK, **options)
    assert read_picture(tmp_path / "a.tif").spacing == pytest.approx(expected)


def test_renamed_axes_keep_their_sizes(tmp_path):
    metadata = {"axes": "ZYX", "spacing": 2}
    tifffile.imwrite(tmp_path / "a.tif", STACK, imagej=True, resolution=(4, 5), metadata=metadata)
    assert read_picture(tmp_path / "a.tif", axes="YZX").spacing == (0.2, 2, 0.25)


@pytest.mark.parametrize(("density", "unit"), [(7.5, 1), (153846, 3), (20, 4), (15.25, 5)])
def test_instrument_resolution_survives_in_its_unit(tmp_path, copy, density, unit):
    source = tmp_path / "a.tif"
    tifffile.imwrite(source, STACK[0], resolution=(density, 2 * density), resolutionunit=unit)
    assert lossless_format(read_picture(source)).name == "TIFF"
    with tifffile.TiffFile(copy(source, "out.tif")) as result:
        page = result.pages[0]
        assert (page.resolution, page.resolutionunit) == ((density, 2 * density), unit)


@pytest.mark.parametrize(("density", "unit"), [(1, 1), (72, 1), (300, 2), (0, 2)])
def test_ordinary_resolution_is_no_calibration(tmp_path, density, unit):
    tifffile.imwrite(tmp_path / "a.tif", STACK[0], resolution=(density,) * 2, resolutionunit=unit)
    assert lossless_format(read_picture(tmp_path / "a.tif")).name == "PNG"
