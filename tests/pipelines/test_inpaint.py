import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from skimage import data
from skimage.restoration import inpaint_biharmonic

import imgsub
from imgsub import inpaint
from imgsub.pipelines.inpaint import scattered
from imgsub.pipelines.inpaint.holes import fill_holes
from imgsub.pipelines.inpaint.kriging import KrigingPass
from imgsub.pipelines.inpaint.thickness import thick_parts


def text(shape):
    layer = Image.new("1", shape[::-1])
    for y in range(-5, shape[0], 30):
        ImageDraw.Draw(layer).text((-3, y), "The quick brown fox jumps", 1, font_size=24)
    # Pillow's booleans hold bytes of 255, on which scikit-image crashes.
    return np.array(layer.convert("L")) > 0


def speckle(shape, share):
    return np.random.default_rng(0).random(shape) < share


@pytest.mark.parametrize(("share", "gain"), [("text", 1.5), (0.5, 1.5), (0.8, 1), (0.9, 0.5)])
def test_beats_the_biharmonic_fill(grey, psnr, share, gain):
    mask = text(grey.shape) if share == "text" else speckle(grey.shape, share)
    assert psnr(inpaint(grey, mask), grey) > psnr(inpaint_biharmonic(grey, mask), grey) + gain


def test_colour_and_irregular_texture_gain_too(colour, psnr):
    mask = text(colour.shape[:2])
    smooth = inpaint_biharmonic(colour, mask, channel_axis=-1)
    assert psnr(inpaint(colour, mask), colour) > psnr(smooth, colour) + 1
    grass = data.grass()[:256, :256] / 255
    assert psnr(inpaint(grass, mask), grass) > psnr(inpaint_biharmonic(grass, mask), grass)


def test_a_pass_is_the_conditional_mean_that_its_formula_gives(rng):
    plane = np.cumsum(rng.normal(0, 5, (1, 19, 19)), axis=1).astype(np.float32)
    known = (rng.random((19, 19)) < 0.6).astype(np.float32)
    # With this step, the top left pixels are in the top left patch alone.
    result = KrigingPass(8, 32, 11, 0).estimate(plane, known, 3.0, lambda fraction: None)
    patches = np.lib.stride_tricks.sliding_window_view(plane[0], (8, 8)).reshape(-1, 64)
    patches = patches.astype(float)
    distances = ((patches - patches[0]) ** 2).sum(axis=1)
    nearest = distances.argsort()[1:33]
    group = patches[nearest] - patches[nearest].mean(axis=1, keepdims=True)
    mismatch = distances[nearest].mean() / 128
    level = 5 * ((group**2).mean() + mismatch)
    places = np.argwhere(np.ones((8, 8)))
    apart = np.linalg.norm(places[:, None] - places, axis=-1)
    covariance = group.T @ group / 32 + 0.04 * mismatch * (apart.max() - apart) + level
    seen, mean = known[:8, :8].ravel() > 0, patches[0].mean()
    system = covariance[seen][:, seen] + (3 + 0.02 * mismatch + 2e-5 * level) * np.eye(seen.sum())
    expected = mean + covariance[:, seen] @ np.linalg.solve(system, patches[0, seen] - mean)
    assert np.allclose(result[0, :8, :8].ravel(), expected, atol=0.02)


def test_holes_on_every_edge_and_corner_of_a_flat_picture():
    mask = np.zeros((32, 32), bool)
    for y in (0, 13, 26):
        for x in (0, 13, 26):
            mask[y : y + 6, x : x + 6] = True
    assert (inpaint(np.where(mask, 0, 128).astype(np.uint8), mask) == 128).all()


@pytest.mark.parametrize("value", [0.25, -40.5, 1e-20, 3e30])
@pytest.mark.parametrize("side", [5, 30])
def test_constants_are_filled_exactly(value, side):
    field = np.full((64, 64), value, np.float32)
    field[10 : 10 + side, 10 : 10 + side] = np.nan
    assert np.allclose(inpaint(field), value, rtol=1e-5, atol=0)


def test_a_ramp_continues_through_a_huge_hole():
    y, x = np.mgrid[:1024, :1024] / 1024
    ramp, mask = np.dstack([x, y, (x + y) / 2]).astype(np.float32), np.zeros((1024, 1024), bool)
    mask[200:800, 200:800] = True
    assert np.abs(inpaint(ramp, mask) - ramp).max() < 0.01


@settings(max_examples=50)
@given(
    st.integers(0, 10**6),
    st.tuples(st.integers(1, 50), st.integers(1, 50), st.integers(1, 4)),
    st.sampled_from(["u1", "u2", "i2", "i8", "f2", "f4", "f8", "?"]),
    st.sampled_from([0, 0.05, 0.5, 0.95]),
)
def test_known_pixels_stay_and_hidden_ones_do_not_matter(seed, shape, dtype, share):
    rng = np.random.default_rng(seed)
    image, other = (rng.random((2, *shape)) * 200).astype(dtype)
    mask = rng.random(shape if seed % 3 == 0 else shape[:2]) < share
    mask[rng.integers(shape[0]) :, : seed % 30] = share > 0
    mask[0, 0] = False
    kept, hidden = image.copy(), np.atleast_3d(mask) & np.ones(shape, bool)
    result = inpaint(image, mask)
    assert result.dtype == image.dtype
    assert np.isfinite(result).all()
    assert np.array_equal(image, kept)
    assert np.array_equal(result[~hidden], image[~hidden])
    assert np.array_equal(inpaint(np.where(hidden, other, image), mask), result)


def test_scale_layout_and_threads_do_not_matter():
    picture = data.astronaut()[:96, 150:260]
    mask = speckle(picture.shape[:2], 0.4)
    mask[30:60, 30:60] = True
    expected = inpaint(picture, mask)
    imgsub.set_threads(1)
    assert np.array_equal(inpaint(picture, mask), expected)
    moved = inpaint(np.moveaxis(picture, -1, 0), mask, channel_axis=0)
    assert np.array_equal(np.moveaxis(moved, 0, -1), expected)
    for scale in (257, 1 / 255):
        result = inpaint(picture * float(scale), mask).clip(0, 255 * scale) / scale
        assert np.quantile(np.abs(result - expected), 0.9) <= 1


def test_pillows_booleans_are_a_mask_like_any_other(grey):
    picture, mask = grey[:64, :64], text((64, 64))
    mask[20:45, 20:45] = True
    assert np.array_equal(inpaint(picture, np.array(Image.fromarray(mask))), inpaint(picture, mask))


def test_nan_masked_arrays_and_stacks(grey):
    planes, mask = np.stack([grey[:64, :64], grey[64:128, :64]]), text((64, 64))
    expected = np.stack([inpaint(plane, mask) for plane in planes])
    everywhere = np.stack([mask, mask])
    assert np.array_equal(inpaint(planes, mask), expected)
    assert np.array_equal(inpaint(np.where(mask, np.nan, planes)), expected)
    assert np.array_equal(inpaint(np.ma.array(planes, mask=everywhere)), expected)


def test_infinite_pixels_stay_and_do_not_spread(grey):
    picture, mask = grey[:64, :64].copy(), text((64, 64))
    picture[~mask & speckle(mask.shape, 0.01)] = np.inf
    result = inpaint(picture, mask)
    assert np.array_equal(result[~mask], picture[~mask])
    assert np.abs(result - grey[:64, :64])[mask].mean() < 0.05


@pytest.mark.parametrize("share", ["text", 0.4])
def test_tiles_leave_no_seams(grey, monkeypatch, share):
    picture = grey[:192, :192]
    mask = text(picture.shape) if share == "text" else speckle(picture.shape, share)
    whole = inpaint(picture, mask)
    monkeypatch.setattr(scattered, "_TILE", 64)
    tiled = inpaint(picture, mask)
    assert not np.array_equal(tiled, whole)
    beside = np.isin(np.arange(192), [63, 64, 127, 128])
    seams = mask & (beside | beside[:, None])
    # Any shift of the patch grid moves the fill a little. At a seam, lost context would add to it.
    moved = np.abs(tiled - whole)[seams].sum() / np.abs(whole - picture)[seams].sum()
    assert moved < 0.3


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(1, 60), st.integers(1, 60), st.integers(2, 40))
def test_a_few_known_pixels_bound_the_fill(seed, height, width, count):
    rng = np.random.default_rng(seed)
    picture, mask = rng.random((height, width)), np.ones((height, width), bool)
    mask.flat[rng.integers(mask.size, size=count)] = False
    result = inpaint(picture, mask)
    assert (result.min(), result.max()) == (picture[~mask].min(), picture[~mask].max())


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_edges_do_not_ring_beyond_the_largest_float(grey, dtype):
    top = np.finfo(dtype).max
    result = inpaint((grey[:64, :64] > 0.3).astype(dtype) * top, speckle((64, 64), 0.7))
    assert (result.min(), result.max()) == (0, top)


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_missing_summit_rises_above_all_that_is_known(share):
    distance = np.hypot(*np.ogrid[-80:80, -80:80])
    hill = 300 * np.exp(-(distance**2) / 8e3) - 900
    gaps = np.where((distance < 25) | speckle(hill.shape, share), np.nan, hill)
    assert inpaint(gaps).max() > np.nanmax(gaps) + 0.6 * (hill.max() - np.nanmax(gaps))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("width", [3, 6])
@pytest.mark.parametrize("marker", [0, 3e38])
def test_a_spot_far_above_its_own_tails_is_filled(dtype, width, marker):
    spot = np.exp(-(np.hypot(*np.ogrid[-64:64, -64:64]) ** 2) / (2 * width**2)).astype(dtype)
    mask = speckle(spot.shape, 0.2)
    spot[0, 0], mask[:4, :4] = marker, False
    assert np.abs(inpaint(spot, mask) - spot).max() < 0.02


def test_faults_of_every_size_do_not_blur_the_fill(grey, rng):
    clean, mask = grey[:64, :64] + rng.normal(0, 1e-3, (64, 64)), text((64, 64))
    faulty, is_fault = clean.copy(), ~mask & speckle(mask.shape, 0.01)
    faulty[is_fault] = np.geomspace(1e8, 1e38, is_fault.sum())
    assert np.abs(inpaint(faulty, mask) - clean)[mask].mean() < 0.05


def test_holes_are_filled_in_rgb(colour):
    picture, hole = colour[:128, :128].astype(np.float32), np.zeros((128, 128), bool)
    hole[40:80, 70:110] = True
    expected = np.moveaxis(picture, -1, 0).copy()
    fill_holes(expected, hole)
    assert np.abs(inpaint(picture, hole) - np.moveaxis(expected, 0, -1))[hole].mean() < 0.002


def test_a_stray_nan_in_one_colour_does_not_split_the_colours_of_a_hole(colour):
    picture = colour[:128, :128].copy()
    picture[40:80, 70:110] = np.nan
    expected = inpaint(picture)
    picture[127, 0, 2] = np.nan
    assert np.abs(inpaint(picture) - expected)[40:80, 70:110].mean() < 0.002


def test_many_thick_marks_leave_no_specks(colour, psnr):
    picture, (y, x) = colour[30:222, 20:212, 1], np.indices((192, 192)) // 16 % 2 > 0
    smooth = inpaint_biharmonic(picture, y & x)
    assert psnr(inpaint(picture, y & x), picture) > psnr(smooth, picture) + 1.5


@pytest.mark.parametrize(("rows", "columns"), [(2, 1), (1, 2), (2, 2), (4, 4), (20, 1)])
def test_lattices_are_no_worse_than_the_biharmonic_fill(grey, psnr, rows, columns):
    picture, mask = grey[:121, :121], np.ones((121, 121), bool)
    mask[::rows, ::columns] = False
    smooth = inpaint_biharmonic(picture, mask)
    assert psnr(inpaint(picture, mask), picture) > psnr(smooth, picture) - 0.2


def test_a_hole_among_strewn_pixels_holds_none_of_them():
    mask = speckle((100, 100), 0.5)
    mask[30:70, 30:70] = True
    holes = thick_parts(mask)
    assert holes[30:70, 30:70].all()
    assert holes.sum() == 40 * 40


def test_a_hole_takes_in_its_broad_arms_but_not_scratches():
    mask = np.zeros((100, 200), bool)
    mask[30:70, 10:50] = mask[35:47, 50:190] = mask[60:63, 50:190] = mask[80:92, 50:190] = True
    assert np.array_equal(np.flatnonzero(thick_parts(mask)[:, 150]), np.arange(35, 47))


def test_progress_rises_to_one(colour):
    mask, fractions = text((96, 96)), []
    mask[30:60, 30:60] = True
    inpaint(np.stack([colour[:96, :96]] * 2), mask, sigma=0.02, progress=fractions.append)
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1


def test_planes_with_nothing_to_fill_from_are_named():
    with pytest.raises(ValueError, match="channel 2 of plane 0 is missing"):
        inpaint(np.ones((2, 8, 9, 3)) * [1, 1, np.nan], progress=None)
    with pytest.raises(ValueError, match="infinite"):
        inpaint([[np.inf, np.nan]], progress=None)


def test_sigma_denoises_too(grey, psnr, rng):
    noisy, mask = grey + rng.normal(0, 0.08, grey.shape), speckle(grey.shape, 0.3)
    assert psnr(inpaint(noisy, mask, sigma=0.08), grey) > psnr(inpaint(noisy, mask), grey) + 5


def test_a_sigma_whose_square_overflows_smooths_like_any_huge_one(grey):
    picture, mask = grey[:64, :64], text((64, 64))
    expected = inpaint(picture, mask, sigma=1e6)
    assert np.allclose(inpaint(picture, mask, sigma=1e200), expected, atol=1e-3)


def test_a_given_dictionary_is_used(grey, colour, psnr):
    dictionary, mask = imgsub.learn([colour], n_atoms=64, n_steps=10), text(grey.shape)
    own, given = inpaint(grey, mask), inpaint(grey, mask, dictionary=dictionary)
    assert not np.array_equal(own, given)
    assert psnr(given, grey) > psnr(own, grey) - 0.3


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (np.ones((8, 9)), "every pixel is missing"),
        (np.ones((9, 8)), "shape"),
        (None, "give a mask"),
    ],
)
def test_bad_masks_are_named(mask, cause):
    with pytest.raises(ValueError, match=cause):
        inpaint(np.zeros((8, 9, 3), np.uint8), mask)
