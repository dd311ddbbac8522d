import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal
from PIL import Image, ImageDraw

from imgsub.files import Picture
from imgsub.files.mask_file import MaskFile, looks_inverted
from imgsub.files.missing import with_discs

PHOTO = np.random.default_rng(0).integers(256, size=(40, 60, 3), dtype="u1")
_sheet = Image.new("1", (60, 40))
ImageDraw.Draw(_sheet).line([(5, 6), (50, 15), (20, 33)], 1, 5)
TRUTH = np.asarray(_sheet).astype("u1") > 0


def painted(ink, paper, dtype="u1"):
    return np.where(TRUTH[..., None] if np.ndim(ink) else TRUTH, ink, paper).astype(dtype)


def read(path, picture=None):
    return MaskFile.read(path).mask_for(picture or Picture.from_plane(PHOTO))


MARGIN = painted((255, 255, 255, 255), (0, 0, 0, 255))
MARGIN[-3:] = 255, 255, 255, 0
DRAWINGS = {
    "bits.png": TRUTH,
    "bits.tif": TRUTH,
    "bits.pbm": TRUTH,
    "grey.gif": painted(255, 0),
    "grey.jpg": painted(255, 0),
    "dim.jpg": painted(110, 0),
    "dark_paper.bmp": painted(230, 25),
    "ones.png": painted(1, 0),
    "labels.png": painted(1, 0) * np.arange(1, 21, dtype="u1").repeat(3),
    "deep.png": painted(65535, 300, "u2"),
    "deep.pgm": painted(65535, 300, "u2"),
    "shallow_in_deep.png": painted(255, 0, "u2"),
    "red.png": painted((255, 0, 0), 0),
    "blue.webp": painted((0, 0, 255), 0),
    "blue.gif": painted((0, 0, 255), 0),
    "opaque.png": painted((0, 0, 255, 255), (0, 0, 0, 255)),
    "black_on_layer.png": painted((0, 0, 0, 255), (255, 255, 255, 0)),
    "black_on_layer.gif": painted((0, 0, 0, 255), (255, 255, 255, 0)),
    "translucent.tga": painted((0, 90, 0, 70), 0),
    "margin.png": MARGIN,
    "erased_copy.png": np.dstack([PHOTO, painted(0, 255)]),
    "bool.npy": TRUTH,
    "soft.npy": painted(0.9, 0.1, "f4"),
    "nan.npy": painted(np.nan, 0, "f8"),
    "components.npy": TRUTH * np.arange(1, 61),
    "column.npy": TRUTH[..., None],
}


@pytest.mark.parametrize("name", DRAWINGS)
def test_masks_as_people_have_them(name, tmp_path):
    if name.endswith(".npy"):
        np.save(tmp_path / name, DRAWINGS[name])
    else:
        Image.fromarray(DRAWINGS[name]).save(tmp_path / name, lossless=True)
    assert_array_equal(read(tmp_path / name), TRUTH)


@pytest.mark.parametrize("ink", [(255, 0, 0), (0, 0, 255)])
def test_a_coloured_jpeg_stroke_is_found_without_its_ringing(ink, tmp_path):
    Image.fromarray(painted(ink, 0)).save(tmp_path / "m.jpg", quality=60)
    mask = read(tmp_path / "m.jpg")
    assert mask[TRUTH].mean() > 0.9
    assert not mask[~with_discs(TRUTH, 1)].any()


def test_palette_orientation_and_soft_edges(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    stored = Image.fromarray(painted((128, 0, 0), 0)).quantize(2).rotate(90, expand=True)
    stored.save(tmp_path / "turned.png", exif=exif)
    assert_array_equal(read(tmp_path / "turned.png"), TRUTH)
    soft = Image.fromarray(painted(255, 0)).rotate(7, Image.Resampling.BICUBIC)
    soft.save(tmp_path / "soft.png")
    assert_array_equal(read(tmp_path / "soft.png"), np.asarray(soft) > 127)
    stored.save(tmp_path / "unturned.png")
    with pytest.raises(ValueError, match=r"mask is 40×60, but the picture is 60×40; .* turned"):
        read(tmp_path / "unturned.png")


def test_stacks(tmp_path):
    planes = np.stack([TRUTH, TRUTH[::-1], TRUTH & False, TRUTH, TRUTH])
    tifffile.imwrite(tmp_path / "m.tif", planes.astype("u1") * 255)
    channels = Picture(np.zeros((5, 2, 40, 60)), "ZCYX")
    assert_array_equal(read(tmp_path / "m.tif", channels), planes[:, None])
    with pytest.raises(ValueError, match="mask is 60×40×5, but the picture is 60×40×6"):
        read(tmp_path / "m.tif", Picture(np.zeros((6, 40, 60)), "TYX"))
    np.save(tmp_path / "m.npy", np.dstack(planes[:4]))
    assert_array_equal(read(tmp_path / "m.npy", Picture(np.zeros((40, 60, 4)), "YXC")), planes[:4])


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=9)), st.integers(0, 12))
def test_growing_matches_brute_force(mask, radius):
    places = np.indices(mask.shape).reshape(2, -1).T
    distances = np.linalg.norm(places[:, None] - np.argwhere(mask), axis=-1)
    assert_array_equal(with_discs(mask, radius).ravel(), (distances < radius + 0.5).any(axis=1))


def test_only_inverted_masks_look_so(rng):
    assert looks_inverted(~TRUTH)
    assert not looks_inverted(TRUTH)
    assert not any(looks_inverted(rng.random((80, 80)) < share) for share in (0.5, 0.62, 0.9))
