"""Cut-outs of composites whose alpha and colours are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.ndimage import binary_dilation, binary_erosion, gaussian_filter

from imgsub import set_threads
from imgsub.pipelines.segment.matting import api as matting
from imgsub.pipelines.segment.matting import cut_out

RED, GREEN = np.array([0.8, 0.2, 0.15]), np.array([0.1, 0.7, 0.25])


def disc(blur, side=160):
    y, x = np.mgrid[:side, :side] - side / 2
    return gaussian_filter((0.3 * side - np.hypot(y, x)).clip(-0.5, 0.5) + 0.5, blur)


def composite(alpha, front, back):
    return alpha[..., None] * front + (1 - alpha[..., None]) * back


@pytest.mark.parametrize("blur", [0.5, 2, 4])
def test_alpha_is_found_and_no_fringe_is_left(rng, blur):
    alpha = disc(blur)
    image = composite(alpha, RED, GREEN) + rng.normal(0, 0.004, (160, 160, 3))
    mask = np.roll(alpha > 0.5, 1, axis=0)
    result = cut_out(image, mask)
    assert np.abs(result[..., 3] - alpha).sum() < 0.25 * np.abs(mask - alpha).sum()
    assert np.abs(result[..., 3:] * (result[..., :3] - RED)).max() < 0.06


def test_textured_sides_beat_the_mask(colour):
    alpha = disc(1.5, 256)
    front = 0.5 * colour[::-1] + [0.5, 0.3, 0]
    mask = alpha > 0.5
    image = composite(alpha, front, 0.5 * colour + [0, 0.1, 0.5])
    result, truth = cut_out(image, mask), composite(alpha, front, 0)
    error = np.abs(composite(result[..., 3], result[..., :3], 0) - truth).sum()
    assert error < 0.5 * np.abs(image * mask[..., None] - truth).sum()


def test_like_colours_keep_the_edge_tight(rng):
    mask = disc(0) > 0.5
    alpha = cut_out(rng.normal(0.5, 0.1, (160, 160, 3)), mask)[..., 3]
    assert alpha[binary_erosion(mask, iterations=2)].min() > 0.8
    assert alpha[~binary_dilation(mask, iterations=2)].max() < 0.2
    assert np.abs(alpha - mask).sum() < 0.25 * 4 * 96  # a quarter of a pixel along the outline


def test_types_and_ranges_agree():
    alpha = disc(1.5)
    image = np.rint(255 * composite(alpha, RED, GREEN)).astype(np.uint8)
    expected = cut_out(image, alpha > 0.5) / 255
    deep = cut_out(image * np.uint16(257), alpha > 0.5) / 65535
    tiny = cut_out(image * 1e-20 - 3e-18, alpha > 0.5)
    seen = expected[..., 3] > 0
    assert np.abs(deep - expected).max() < 0.003
    assert np.abs(tiny[..., 3] - expected[..., 3]).max() < 0.003
    assert np.abs((tiny[seen, :3] + 3e-18) / 255e-20 - expected[seen, :3]).max() < 0.003


def test_a_line_one_pixel_wide_stays():
    mask = np.eye(40, dtype=bool)
    mask[20] = True
    result = cut_out(composite(mask * 1.0, RED, GREEN), mask)
    assert np.array_equal(result[..., 3], mask)


def test_tiles_and_threads_leave_no_trace(monkeypatch):
    alpha = disc(1.5, 300)
    image = composite(alpha, RED, GREEN)
    whole = cut_out(image, alpha > 0.5)
    monkeypatch.setattr(matting, "_TILE", 1)
    tiled = cut_out(image, alpha > 0.5)
    set_threads(1)
    assert np.array_equal(tiled, cut_out(image, alpha > 0.5))
    assert np.abs(tiled[..., 3] - whole[..., 3]).max() < 0.03


@given(st.data(), st.sampled_from(["u1", "u2", "i2", "i8", "f2", "f4", "f8", "?"]))
def test_any_picture_keeps_the_promises(data, dtype):
    shape = data.draw(st.tuples(st.integers(1, 14), st.integers(1, 14), st.integers(1, 4)))
    image, mask = data.draw(arrays(dtype, shape)), data.draw(arrays(bool, shape[:2]))
    before = image.tobytes()
    result = cut_out(image, mask)
    opaque = np.iinfo(dtype).max if dtype[0] in "iu" else 1
    alpha = result[..., -1]
    assert (result.dtype, image.tobytes()) == (image.dtype, before)
    assert ((alpha >= 0) & (alpha <= opaque)).all()
    assert not result[alpha == 0].any()
    assert result[alpha == opaque, :-1].tobytes() == image[alpha == opaque].tobytes()
    assert np.isfinite(result[(alpha > 0) & (alpha < opaque)]).all()
    if mask.all() or not mask.any():
        assert np.array_equal(alpha == opaque, mask)


def test_wrong_shapes_are_refused():
    with pytest.raises(ValueError, match=r"mask has shape \(4, 5\).*\(5, 6\)"):
        cut_out(np.zeros((5, 6)), np.zeros((4, 5)))
    with pytest.raises(ValueError, match="one 2-D picture"):
        cut_out(np.zeros((5, 6, 7)), np.zeros((6, 7)))


@pytest.mark.parametrize("blur", [0.5, 8])
def test_the_band_of_a_large_picture_follows_the_blur(blur):
    alpha = disc(blur, 1300)
    mask = alpha > 0.5
    mask[:, 100] = True
    alpha[:, 100] = 1
    result = cut_out(np.rint(50 + 150 * alpha).astype(np.uint8), mask) / [1, 255]
    assert np.abs(result[..., 1] - alpha).sum() < 0.25 * np.abs(mask - alpha).sum()
    assert np.abs(result[..., 1] * (result[..., 0] - 200)).max() < 0.1 * 150
    assert (result[:, 100, 1] == 1).all()
