import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

import imgsub


@pytest.mark.parametrize("shape", [(6, 7), (6, 7, 2), (6, 7, 3), (6, 7, 4)])
@pytest.mark.parametrize(
    ("dtype", "suffix"), [("u1", "png"), ("u2", "png"), ("f4", "tif"), ("i2", "npy")]
)
def test_pictures_come_back_as_written(shape, dtype, suffix, rng, tmp_path):
    image = rng.uniform(0, 250, shape).astype(dtype)
    imgsub.write_image(str(tmp_path / f"a.{suffix}"), image)
    read = imgsub.read_image(str(tmp_path / f"a.{suffix}"))
    assert (read.dtype, read.flags.writeable) == (image.dtype, True)
    assert np.array_equal(read, image)


@pytest.mark.parametrize("shape", [(3, 6, 7), (5, 6, 7, 3)])
def test_so_do_stacks(shape, rng, tmp_path):
    imgsub.write_image(tmp_path / "a.tif", image := rng.random(shape))
    assert np.array_equal(imgsub.read_image(tmp_path / "a.tif"), image)


def test_no_data_is_nan(tmp_path):
    heights = np.array([[5, -9999], [6, 7]], "i2")
    tifffile.imwrite(tmp_path / "a.tif", heights, extratags=[(42113, "s", 0, "-9999")])
    np.testing.assert_array_equal(imgsub.read_image(tmp_path / "a.tif"), [[5, np.nan], [6, 7]])


def test_masks_are_written_white_and_read_in_any_colour(tmp_path):
    mask, photo = np.eye(6, 7, dtype=bool), np.zeros((6, 7, 3))
    imgsub.write_image(tmp_path / "a.png", mask)
    with Image.open(tmp_path / "a.png") as image:
        assert np.array_equal(image, 255 * mask)
    imgsub.write_image(tmp_path / "blue.png", mask[..., None] * np.uint8([0, 0, 200]))
    assert np.array_equal(imgsub.read_mask(tmp_path / "blue.png", photo), mask)
    with pytest.raises(ValueError, match="the mask is 7×6, but the picture is 7×5"):
        imgsub.read_mask(tmp_path / "a.png", photo[1:])


def test_nothing_is_lost_unasked(tmp_path):
    path = tmp_path / "a.png"
    with pytest.raises(ValueError, match="cannot hold float64"):
        imgsub.write_image(path, np.eye(5))
    imgsub.write_image(path, np.eye(5, dtype="u1"))
    with pytest.raises(FileExistsError, match="overwrite=True"):
        imgsub.write_image(path, np.zeros((5, 5), "u1"))
    imgsub.write_image(path, 2 * np.eye(5, dtype="u1"), overwrite=True)
    assert imgsub.read_image(path).max() == 2


def test_masked_values_are_written_as_nan(tmp_path):
    imgsub.write_image(tmp_path / "a.tif", np.ma.masked_equal([[5, -9999], [6, 7]], -9999))
    np.testing.assert_array_equal(imgsub.read_image(tmp_path / "a.tif"), [[5, np.nan], [6, 7]])


def test_like_keeps_a_photograph_s_profile_and_exif(rng, tmp_path):
    source, out, exif = tmp_path / "a.jpg", tmp_path / "b.png", Image.Exif()
    exif.update({274: 6, 315: "Ada"})  # orientation and artist
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(rng.integers(256, size=(8, 12, 3), dtype="u1")).save(
        source, exif=exif, icc_profile=profile
    )
    photo = imgsub.read_image(source)
    for result in photo // 2, np.dstack([photo, photo[..., 0]]), photo * np.uint16(257):
        imgsub.write_image(out, result, like=source, overwrite=True)
        assert np.array_equal(imgsub.read_image(out), result)
        with Image.open(out) as image:
            assert (image.info["icc_profile"], image.getexif()[315]) == (profile, "Ada")
    imgsub.write_image(out, photo[..., 0] > 99, like=source, overwrite=True)
    with Image.open(out) as image:
        assert "icc_profile" not in image.info
    with pytest.warns(UserWarning, match="BMP has no place for the ICC profile, EXIF"):
        imgsub.write_image(tmp_path / "c.bmp", photo, like=source)
    with pytest.raises(ValueError, match=r"like holds uint8 of shape \(12, 8, 3\)"):
        imgsub.write_image(tmp_path / "d.png", photo[1:], like=source)


@pytest.mark.parametrize("name", ["imagej.tif", "a.ome.tif"])
@pytest.mark.parametrize("axes", ["YX", "CYX", "ZYX", "TYX", "ZCYX"])
def test_like_keeps_a_microscope_s_axes_and_pixel_size(name, axes, rng, tmp_path):
    source, out, is_imagej = tmp_path / name, tmp_path / "out.tif", name == "imagej.tif"
    data = rng.integers(4096, size=(3, 2, 6, 7)[-len(axes) :], dtype="u2")
    sizes = {"unit": "um"} if is_imagej else {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25}
    options = {"imagej": True, "resolution": (4, 4)} if is_imagej else {}
    tifffile.imwrite(source, data, metadata={"axes": axes, **sizes}, **options)
    stack = imgsub.read_image(source)
    results = [(stack // 2, axes), (stack.reshape(-1, 6, 7)[0] > 999, "YX")]
    results += [(stack / np.float32(3), axes)] * ("C" not in axes)
    for result, wanted in results:
        imgsub.write_image(out, result, like=source, overwrite=True)
        with tifffile.TiffFile(out) as file:
            assert file.series[0].axes == wanted
            assert np.array_equal(file.asarray(), result * 255 if result.dtype == bool else result)
            if is_imagej:
                assert (file.imagej_metadata["unit"], file.pages[0].resolution) == ("um", (4, 4))
            else:
                assert 'PhysicalSizeX="0.25"' in file.ome_metadata


@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_like_keeps_gaps_as_gaps(dtype, tmp_path):
    source, heights = tmp_path / "a.tif", np.array([[5, -9999], [6, 7]], dtype)
    tifffile.imwrite(source, heights, extratags=[(42113, "s", 0, "-9999")])
    imgsub.write_image(source, imgsub.read_image(source) + 1, like=source, overwrite=True)
    np.testing.assert_array_equal(imgsub.read_image(source), [[6, np.nan], [7, 8]])
    assert (tifffile.imread(source)[0, 1] == -9999) == (dtype == "f4")


@pytest.mark.parametrize(("shape", "axes"), [((6, 7, 2), "YXC"), ((3, 6, 7), "SYX")])
def test_like_keeps_the_order_of_the_samples(shape, axes, rng, tmp_path):
    source, out, data = tmp_path / "a.tif", tmp_path / "b.tif", rng.random(shape, "f4")
    options = {"photometric": "rgb", "planarconfig": "separate"} if "S" in axes else {}
    tifffile.imwrite(source, data, metadata={"axes": axes}, **options)
    imgsub.write_image(out, 2 * imgsub.read_image(source), like=source)
    assert np.array_equal(tifffile.imread(out), 2 * data)
