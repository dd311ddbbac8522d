import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from imgsub.files import lossless_format, read_picture, write_picture

GREY = {"photometric": "minisblack"}


@pytest.fixture
def source(tmp_path):
    return tmp_path / "in.tif"


@pytest.mark.parametrize(
    ("shape", "dtype", "options", "pixels_shape", "has_alpha"),
    [
        ((6, 7), "float32", {}, (6, 7), False),
        ((6, 7), "int16", {"byteorder": ">", "compression": "lzw"}, (6, 7), False),
        ((6, 7), "int64", {"bigtiff": True}, (6, 7), False),
        ((6, 7, 1), "uint8", GREY, (1, 6, 7), False),
        ((3, 6, 7), "uint8", GREY, (3, 6, 7), False),
        ((5, 6, 3), "uint8", GREY | {"metadata": None}, (5, 6, 3), False),
        ((6, 7, 4), "uint16", {"photometric": "rgb"}, (6, 7, 3), True),
        ((2, 3, 6, 7), "uint16", {"photometric": "rgb", "planarconfig": 2}, (2, 6, 7, 3), False),
        ((6, 7, 2), "uint8", GREY | {"extrasamples": [2]}, (6, 7), True),
        ((6, 7, 4), "uint8", {"photometric": "rgb", "extrasamples": [0]}, (4, 6, 7), False),
        ((6, 7, 3), "uint16", GREY | {"planarconfig": 1}, (3, 6, 7), False),
        ((5, 6, 7), "uint16", GREY | {"planarconfig": 2}, (5, 6, 7), False),
    ],
)
def test_layouts_survive(source, noise, copy, shape, dtype, options, pixels_shape, has_alpha):
    data = noise(shape, dtype)
    tifffile.imwrite(source, data, **options)
    result = copy(source, "out.tif")
    for picture in map(read_picture, (source, result)):
        assert (picture.pixels.shape, picture.alpha is not None) == (pixels_shape, has_alpha)
    assert_array_equal(tifffile.imread(result), data, strict=True)


def test_imagej_hyperstack_keeps_axes_and_calibration(source, noise, copy):
    data = noise((2, 3, 4, 6, 7), "uint16")
    metadata = {"axes": "TZCYX", "spacing": 0.5, "unit": "um", "finterval": 2.5, "Info": "µ notes"}
    metadata["Labels"] = [str(number) for number in range(24)]
    tifffile.imwrite(source, data, imagej=True, byteorder=">", resolution=(4, 5), metadata=metadata)
    assert read_picture(source).alpha is None
    with tifffile.TiffFile(copy(source, "out.tif")) as result:
        assert (result.series[0].kind, result.series[0].axes) == ("imagej", metadata.pop("axes"))
        assert result.imagej_metadata.items() >= metadata.items()
        assert (result.pages[0].resolution, result.pages[0].resolutionunit) == ((4, 5), 1)
        assert_array_equal(result.asarray(), data)


def test_imagej_lookup_table_is_not_applied(source, noise, copy):
    data, table = noise((6, 7)), np.outer([0, 256, 0], range(256)).astype("uint16")
    tifffile.imwrite(source, data, imagej=True, colormap=table)
    assert_array_equal(read_picture(source).pixels, data)
    with tifffile.TiffFile(copy(source, "out.tif")) as result:
        assert_array_equal(result.pages[0].colormap, table)


def test_imagej_indexed_colour_becomes_rgb(source, noise, copy):
    data, colours = noise((6, 7)), noise((256, 3))
    tifffile.imwrite(source, data, imagej=True, colormap=colours.T.astype("uint16") * 256)
    assert_array_equal(tifffile.imread(copy(source, "out.tif")), colours[data])


def test_ome_keeps_axes_and_calibration_and_forgets_the_source(source, noise, copy):
    data = noise((4, 2, 6, 7), "uint16")
    metadata = {"axes": "CZYX", "PhysicalSizeX": 0.25, "PhysicalSizeXUnit": "µm"}
    tifffile.imwrite(source, data, ome=True, metadata=metadata, **GREY)
    xml = tifffile.tiffcomment(source)
    own_uuid = tifffile.xml2dict(xml)["OME"]["UUID"]
    link = f'PlaneCount="8"><UUID FileName="in.tif">{own_uuid}</UUID></TiffData>'
    tifffile.tiffcomment(source, xml.replace('PlaneCount="8"/>', link).encode())
    assert "in.tif" in tifffile.tiffcomment(source)
    with tifffile.TiffFile(copy(source, "out.ome.tif")) as result:
        assert (result.series[0].kind, result.series[0].axes) == ("ome", "CZYX")
        assert 'PhysicalSizeX="0.25" PhysicalSizeXUnit="µm"' in result.ome_metadata
        assert "in.tif" not in result.ome_metadata
        assert_array_equal(result.asarray(), data)


def test_map_keeps_its_place_and_its_gaps(source, tmp_path):
    tags = [(33550, "d", 3, (30.0, 30.0, 0.0)), (42113, "s", 0, "0")]
    tifffile.imwrite(source, np.array([[0, 5, 9, 2]], "uint8"), extratags=tags)
    picture = read_picture(source)
    assert lossless_format(picture).name == "TIFF"
    assert_array_equal(picture.pixels_with_nan(), [[np.nan, 5, 9, 2]])
    write_picture(tmp_path / "out.tif", picture.with_pixels(np.array([[np.nan, 5.6, 300, 0.2]])))
    with tifffile.TiffFile(tmp_path / "out.tif") as result:
        assert_array_equal(result.asarray(), [[0, 6, 255, 2]])
        assert result.pages[0].tags.valueof(33550) == (30, 30, 0)
        assert result.pages[0].tags.valueof(42113) == "0"


def test_pages_written_one_by_one_are_a_stack_without_the_preview(source, noise, copy):
    data = noise((3, 6, 7))
    with tifffile.TiffWriter(source) as writer:
        writer.write(data[0, :2, :2], subfiletype=1)
        for plane in data:
            writer.write(plane)
    assert_array_equal(tifffile.imread(copy(source, "out.tif")), data)


@pytest.mark.parametrize("second_size", [(32, 32), (50, 20)])
def test_pages_of_different_sizes_are_refused(source, second_size):
    Image.new("L", (64, 64)).save(source, append_images=[Image.new("L", second_size)])
    with pytest.raises(ValueError, match="different sizes"):
        read_picture(source)


@pytest.mark.filterwarnings("ignore:Truncated File Read")
@pytest.mark.parametrize("options", [{"metadata": None}, {}, {"imagej": True}, {"ome": True}])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_truncated_stack_is_never_cut_short(source, noise, options, compression):
    tifffile.imwrite(source, noise((5, 40, 40)), compression=compression, **options)
    data = source.read_bytes()
    for end in range(4, 8000, 331):
        source.write_bytes(data[:end])
        with pytest.raises(ValueError, match="truncated"):
            read_picture(source)


@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        ([[0, 200]], {"photometric": "miniswhite"}, [[255, 55]]),
        ([[1, 15]], {"bitspersample": 4}, [[17, 255]]),
        ([[1, 2]], {"colormap": np.tile(np.arange(256) * 257, (3, 1))}, [[[1] * 3, [2] * 3]]),
        ([[1, 2]], {"colormap": np.tile(np.arange(256) * 200, (3, 1))}, [[[200] * 3, [400] * 3]]),
        ([[[10, 20, 51, 51]]], {"photometric": "rgb", "extrasamples": [1]}, [[[50, 100, 255, 51]]]),
    ],
)
def test_stored_values_are_interpreted(source, copy, data, options, expected):
    tifffile.imwrite(source, np.array(data, "uint8"), **options)
    for path in (source, copy(source, "out.tif")):
        assert_array_equal(read_picture(path).samples, expected)


@pytest.mark.parametrize(
    ("mode", "colour", "compression", "expected"),
    [("1", 1, "group4", 255), ("RGB", (200, 30, 90), "jpeg", (200, 30, 90))],
)
def test_fax_and_jpeg_compression(source, copy, mode, colour, compression, expected):
    Image.new(mode, (16, 16), colour).save(source, compression=compression)
    assert np.allclose(tifffile.imread(copy(source, "out.tif")), expected, atol=2)


def test_lab_is_refused_by_name(source):
    Image.new("LAB", (8, 8)).save(source)
    with pytest.raises(ValueError, match="CIELAB"):
        read_picture(source)


@pytest.mark.parametrize("kind", ["dng", "nef", "cr2"])
def test_raw_under_a_tiff_name_is_refused(source, noise, kind):
    with tifffile.TiffWriter(source) as writer:
        tags = [(50706, "B", 4, b"\1\4\0\0")] if kind == "dng" else []
        writer.write(noise((8, 8, 3)), extratags=tags, subifds=int(kind == "nef"), metadata=None)
        if kind == "nef":
            writer.write(noise((16, 16), "uint16"), photometric="cfa", metadata=None)
    if kind == "cr2":
        source.write_bytes(b"II*\0\x10\0\0\0CR\2\0" + bytes(64))
    with pytest.raises(ValueError, match="camera RAW"):
        read_picture(source)
