import numpy as np
import pytest

from imgsub.files.shades import in_bytes, shown_range


def test_the_range_of_a_large_picture_takes_in_every_channel():
    picture = np.random.default_rng(0).uniform(0, 1, (768, 768, 3)) + np.arange(3)
    assert shown_range(picture) == pytest.approx(np.percentile(picture, (0.1, 99.9)), abs=0.002)


@pytest.mark.parametrize("dtype", ["u2", "i4", "f2", "f8"])
def test_bands_join_up(dtype):
    levels = np.random.default_rng(0).integers(0, 300, (400, 500))
    shown = in_bytes((2 * levels + 100).astype(dtype), 100, 610)
    np.testing.assert_array_equal(shown, levels.clip(max=255))
