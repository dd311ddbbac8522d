import numpy as np
import pytest
import tifffile
from PIL import Image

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
    with pytest.raises(FileExistsError):
        imgsub.write_image(path, np.zeros((5, 5), "u1"))
    imgsub.write_image(path, 2 * np.eye(5, dtype="u1"), overwrite=True)
    assert imgsub.read_image(path).max() == 2
