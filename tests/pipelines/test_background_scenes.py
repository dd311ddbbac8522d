"""Dark, deep and changing scenes, whose units or light the model has to find."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

from imgsub import subtract_background
from imgsub.pipelines.grids import stretched

SCENE = data.coffee()[::4, ::4][:96, :128].astype(float)
PAINT = data.astronaut()[100:196, 100:228, ::-1] * 0.8 + 20
Y, X = np.mgrid[:96, :128]
LAMP = ((X < 16) & (Y < 12))[..., None]


def film(count, camera=lambda frame, time: frame, *, speed=3, radius=13, paint=PAINT, noise=1):
    truth = np.array([np.hypot(X - 15 - speed * t % 100, Y - 50) < radius for t in range(count)])
    frames = np.array(
        [camera(np.where(mask[..., None], paint, SCENE), t) for t, mask in enumerate(truth)]
    )
    frames = frames + np.random.default_rng(0).normal(0, noise, frames.shape)
    return frames.round().clip(0, 255).astype(np.uint8), truth


def f_measure(frames, truth, since=0, **options):
    found = np.array([result.mask for result in subtract_background(frames, **options)])[since:]
    return 2 * (found & truth[since:]).sum() / (found.sum() + truth[since:].sum())


def infrared(frame):
    return (frame @ [0.7, 0.2, 0.1])[..., None].repeat(3, axis=2)


@pytest.mark.parametrize("unit", [np.uint8(1), np.uint16(257), np.float32(1 / 255)])
def test_single_steps_of_a_dark_clip_are_not_objects(unit):
    dark = (ndimage.gaussian_filter(SCENE, (3, 3, 0)) * 0.05).astype(np.uint8)
    frames = np.array([dark] * 20)
    frames[12:, 32:64, 32:64] += 1
    assert not any(result.mask.any() for result in subtract_background(frames * unit))


@pytest.mark.parametrize("hot", [500, 60_000])
def test_faint_cells_on_a_large_offset_are_found(hot, rng):
    _, truth = film(30, radius=6)
    frames = np.where(LAMP[..., 0], hot, 500) + 24 * truth + rng.normal(0, 4, truth.shape)
    assert f_measure(frames.astype(np.uint16), truth) > 0.95


@pytest.mark.parametrize(
    "camera",
    [
        lambda frame, time: np.where(LAMP, 255, 0.12 * frame),
        lambda frame, time: np.dstack([0.12 * frame, np.full(X.shape, 255)]),
    ],
)
def test_lamps_and_alpha_do_not_hide_a_dark_scene(camera):
    frames, truth = film(30, camera, noise=0.5)
    frames[..., 3:] = 255
    assert f_measure(frames, truth) > 0.95


@pytest.mark.parametrize(
    ("light", "since", "look_ahead"),
    [
        (lambda time: time >= 75, 75, 300),
        (lambda time: min(time / 30, 1), 15, 300),
        (lambda time: 1 + 0.5 * np.sin(time / 7), 0, 300),
        (lambda time: 0.06 if time < 30 else 1, 30, 20),
        (lambda time: 1 if time < 30 else 0.15, 30, 20),
    ],
)
def test_fades_exposure_and_switched_lights(light, since, look_ahead):
    frames, truth = film(since + 40, lambda frame, time: frame * light(time), noise=0.5)
    assert f_measure(frames, truth, since, look_ahead=look_ahead) > 0.93


def test_a_patch_of_coloured_light_becomes_scene():
    patch = 1 + ((X > 60) & (Y > 68))[..., None] * np.array([0, 1, 2])
    frames, truth = film(70, lambda frame, time: frame * (patch if time > 25 else 1) / 2)
    assert f_measure(frames, truth, 55, look_ahead=20) > 0.95


@pytest.mark.parametrize("look_ahead", [20, 300])
@pytest.mark.parametrize("night", [infrared, np.zeros_like])
def test_the_day_is_learnt_anew(night, look_ahead):
    frames, truth = film(110, lambda frame, time: frame if time > 35 else night(frame))
    assert f_measure(frames, truth, 102, look_ahead=look_ahead) > 0.95


@pytest.mark.parametrize("count", [2, 3])
def test_very_short_clips(count):
    assert f_measure(*film(count, speed=35)) > 0.95


def test_a_small_ball_that_never_overlaps_its_last_place():
    assert f_measure(*film(20, speed=17, radius=2.1, paint=np.array([0, 255, 255]))) > 0.8


@pytest.mark.parametrize("quality", ["balanced", "fast"])
def test_frames_of_several_bands_keep_their_outlines(quality):
    scene = data.coffee().repeat(2, axis=0).repeat(2, axis=1)[:797, :1001]
    y, x = np.ogrid[:797, :1001]
    discs = [np.hypot(y - 400, x - 100 * time) < 70 for time in range(1, 9)]
    frames = [np.where(disc[..., None], np.uint8([0, 90, 255]), scene) for disc in discs]
    *_, last = subtract_background(frames, quality=quality)
    assert np.count_nonzero(last.mask != discs[-1]) < 0.005 * discs[-1].sum()
    assert np.abs(last.background - scene.astype(int)).mean() < 0.5


def test_bands_of_a_stretched_grid_fit_together(rng):
    cells = rng.random((2, 5, 3), np.float32)
    assert np.array_equal(stretched(cells, 4, (9, 12), 11), stretched(cells, 4, (20, 12))[:, 11:])
