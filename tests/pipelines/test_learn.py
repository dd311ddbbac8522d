import tracemalloc
from collections.abc import Sequence

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data

import imgsub
from imgsub.files.models import load_checkpoint, save_checkpoint
from imgsub.pipelines.learn import rounds

SMALL = {"n_atoms": 12, "n_steps": 6}


def stripes(seed, shape=(24, 24)):
    """Constant down each column."""
    return np.broadcast_to(np.random.default_rng(seed).random(shape[1]), shape).copy()


def is_upright(dictionary):
    return np.ptp(dictionary.atoms, axis=2).max(axis=(1, 2)) < 0.05


class Lazy(Sequence):
    def __init__(self, count, make):
        self.count, self.make, self.read = count, make, []

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        self.read.append(index)
        return self.make(index)


def test_other_pictures_atoms_denoise_nearly_as_well_as_the_own(grey, colour, rng, psnr):
    learnt = imgsub.learn([data.coffee(), data.chelsea(), data.coins()], n_atoms=128, n_steps=60)
    assert learnt.atoms.shape == (128, 3, 8, 8)
    assert_allclose(learnt.atoms.mean(axis=(2, 3)), 0, atol=1e-3)
    for clean in grey, colour:
        noisy = clean + rng.normal(0, 0.1, clean.shape)
        own = imgsub.denoise(noisy, sigma=0.1, method="dictionary", quality="fast")
        given = imgsub.denoise(noisy, sigma=0.1, dictionary=learnt, quality="fast")
        assert 0 < abs(psnr(own, clean) - psnr(given, clean)) < 0.5


@pytest.mark.parametrize("size", [4, 11])
def test_any_dictionary_denoises(grey, rng, psnr, size):
    poor = imgsub.learn([stripes(0)], n_atoms=2, n_steps=2, patch_size=size)
    noisy = grey + rng.normal(0, 0.1, grey.shape)
    assert psnr(imgsub.denoise(noisy, sigma=0.1, dictionary=poor, quality="fast"), grey) > 26
    with pytest.raises(ValueError, match="tv"):
        imgsub.denoise(noisy, method="tv", dictionary=poor)
    with pytest.raises(ValueError, match="load_dictionary"):
        imgsub.denoise(noisy, dictionary="atoms.npz")


def test_depth_and_threads_change_nothing():
    photo = data.astronaut()[:96, 200:296]
    expected = imgsub.learn([photo], **SMALL).atoms
    imgsub.set_threads(1)
    for twin in photo.astype("u2") * 257, photo / 255:
        assert_array_equal(imgsub.learn([twin], **SMALL).atoms, expected)


def test_colour_is_learnt_only_if_there_is_some(grey, colour):
    assert imgsub.learn([grey, colour], **SMALL).channels == 3
    assert imgsub.learn([grey, colour], grey=True, **SMALL).channels == 1
    assert imgsub.learn([np.dstack([grey] * 3), np.stack([grey] * 5)], **SMALL).channels == 1


@pytest.mark.parametrize("how", ["nan", "masked", "alpha"])
def test_missing_areas_are_left_out(how, rng):
    image, hole = stripes(0, (60, 60)), np.zeros((60, 60), bool)
    hole[20:45, 10:50] = True
    image[hole] = np.nan if how == "nan" else rng.random(hole.sum())
    if how != "nan":
        image = np.ma.MaskedArray(image, hole) if how == "masked" else np.dstack([image, ~hole])
    assert is_upright(imgsub.learn([image, None, np.ones((9, 9)), np.eye(3)], **SMALL)).all()


def test_late_and_bright_images_do_not_crowd_out_the_rest():
    images = Lazy(600, lambda k: stripes(k) if k < 300 else 1000 * stripes(k).T)
    upright = is_upright(imgsub.learn(images, n_atoms=24, n_steps=12))
    assert sorted(images.read) == list(range(600))
    assert 0.3 < upright.mean() < 0.7


def test_memory_does_not_grow_with_images_or_steps(monkeypatch):
    monkeypatch.setattr(rounds, "_POOL_VALUES", 2**19)
    peaks = []
    for scale in 1, 1, 8:
        tracemalloc.start()
        imgsub.learn(
            Lazy(4 * scale, lambda k: stripes(k, (300, 300))), n_atoms=8, n_steps=5 * scale
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


@pytest.mark.parametrize("kind", [list, lambda images: dict(enumerate(images)).values()])
def test_every_checkpoint_resumes_to_the_same_bytes(kind, colour, monkeypatch, tmp_path):
    monkeypatch.setattr(rounds, "_POOL_VALUES", 2**18)
    monkeypatch.setattr(rounds, "_IMAGES_A_ROUND", 2)
    images, states, seen = kind([colour, None, None, stripes(1), colour[::2, :, 0]]), [], []
    whole = imgsub.learn(images, checkpoint=states.append, progress=seen.append, **SMALL)
    assert seen == sorted(seen)
    assert seen[-1] == 1
    for state in states:
        save_checkpoint(tmp_path / "c.npz", state)
        resumed = imgsub.learn(images, resume=load_checkpoint(tmp_path / "c.npz"), **SMALL)
        assert resumed.atoms.tobytes() == whole.atoms.tobytes()


def test_resuming_refuses_another_run(grey):
    states = []
    imgsub.learn([grey], checkpoint=states.append, **SMALL)
    with pytest.raises(ValueError, match="n_atoms = 12, not 13"):
        imgsub.learn([grey], resume=states[2], n_atoms=13, n_steps=6)
    with pytest.raises(ValueError, match="other images"):
        imgsub.learn([grey.T], resume=states[2], **SMALL)


@pytest.mark.parametrize(
    ("images", "options", "cause"),
    [
        ([], {}, "empty"),
        (iter([stripes(0)]), {}, "iterator"),
        (stripes(0), {}, "in a list"),
        (np.ones((20, 20, 3)), {}, "in a list"),
        ([np.ones((20, 20)), np.eye(5)], {}, "detail"),
        (["a.png"], {}, "real numbers"),
        ([stripes(0)], {"patch_size": 17}, "patch_size"),
        ([stripes(0)], {"n_steps": 0}, "n_steps"),
    ],
)
def test_bad_input(images, options, cause):
    with pytest.raises(ValueError, match=cause):
        imgsub.learn(images, **options)
