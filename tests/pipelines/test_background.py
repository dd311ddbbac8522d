import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage import data

import imgsub
from imgsub import BackgroundModel, subtract_background
from imgsub.pipelines.background.blur import blurred
from imgsub.pipelines.grids import cell_means, mixed_means, stretched

SCENE = data.coffee()[::4, ::4][:96, :128].astype(float)
PAINT = data.astronaut()[100:196, 100:228, ::-1] * 0.8 + 20
Y, X = np.mgrid[:96, :128]


def walker(x):
    return ((X - x) / 10) ** 2 + ((Y - 50) / 20) ** 2 < 1


def film(count, path=lambda t: 10 + 2 * t % 110, before=None, after=None):
    """Frames and true masks. `before` changes the scene, and `after` the whole frame."""
    rng, frames, masks = np.random.default_rng(0), [], []
    for time in range(count):
        masks.append(walker(path(time)))
        scene = before(SCENE, time, rng) if before else SCENE
        frame = np.where(masks[-1][..., None], np.roll(PAINT, path(time), 1), scene)
        frame = after(frame, time, rng) if after else frame
        frames.append((frame + rng.normal(0, 2, frame.shape)).clip(0, 255))
    return np.array(frames, np.uint8), np.array(masks)


def masks_of(frames, **options):
    return np.array([result.mask for result in subtract_background(frames, **options)])


def f_measure(found, truth):
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


def moving_square():
    frames = np.tile(np.random.default_rng(0).integers(40, 120, (64, 64), np.uint8), (30, 1, 1))
    scene, truth = frames[0].copy(), np.zeros(frames.shape, bool)
    for time in range(30):
        truth[time, 28:36, 2 * time : 2 * time + 8] = True
    frames[truth] = 240
    return frames, truth, scene


def test_identical_frames_are_all_background(rng):
    frame = rng.integers(0, 256, (48, 48, 3), np.uint8)
    results = list(subtract_background([frame] * 20))
    assert len(results) == 20
    assert not any(result.mask.any() for result in results)
    assert all(np.array_equal(result.background, frame) for result in results)


@pytest.mark.parametrize("quality", ["balanced", "fast"])
@pytest.mark.parametrize("count", [10, 30])
def test_what_was_there_from_the_start_leaves_no_ghost(quality, count):
    frames, truth, scene = moving_square()
    results = list(subtract_background(frames[:count], quality=quality))
    assert np.array_equal([result.mask for result in results], truth[:count])
    assert max(np.abs(result.background - scene.astype(int)).max() for result in results) <= 1


def test_dtype_scale_and_layout_do_not_matter():
    frames, truth, scene = moving_square()
    for same in [frames.astype("u2") * 257, frames / np.float32(255), frames - 9000.0]:
        assert (masks_of(same) == truth).mean() > 0.999
        background = next(subtract_background(same)).background
        assert background.dtype == same.dtype
        assert np.corrcoef(background.flat, scene.flat)[0, 1] > 0.999
    coloured = frames[:, None].repeat(3, axis=1)
    assert np.array_equal(masks_of(coloured, channel_axis=0), truth)
    assert next(subtract_background(coloured, channel_axis=0)).background.shape == (3, 64, 64)


def shadow(scene, time, rng):
    return (
        scene
        * (1 - 0.4 * ndimage.gaussian_filter(1.0 * walker(28 + 2 * time % 110), 1.5))[..., None]
    )


def rain(frame, time, rng):
    return frame + ndimage.uniform_filter1d(700.0 * (rng.random(X.shape) < 0.002), 9, 0)[..., None]


def water(scene, time, rng):
    return scene + ((Y > 60) * ndimage.gaussian_filter(rng.normal(0, 90, X.shape), 1))[..., None]


def flicker(frame, time, rng):
    lamp = np.exp(-((X - 100) ** 2 + (Y - 20) ** 2) / 400)
    return frame * (1 + 0.3 * np.sin(0.7 * time) * lamp)[..., None]


@pytest.mark.parametrize("quality", ["balanced", "fast"])
@pytest.mark.parametrize(
    "disturbance",
    [
        {"before": shadow},
        {"before": water},
        {"after": rain},
        {"after": flicker},
        {"after": lambda frame, time, rng: frame * (0.5 if time > 45 else 1)},
        {"after": lambda frame, time, rng: frame * (1 - 0.3 * (6 * (80 - time) < X))[..., None]},
        {
            "after": lambda f, time, rng: ndimage.shift(
                f, (*rng.normal(0, 0.5, 2), 0), None, 1, "nearest"
            )
        },
    ],
)
def test_disturbances_are_not_objects(disturbance, quality):
    frames, truth = film(70, **disturbance)
    assert f_measure(masks_of(frames, look_ahead=40, quality=quality), truth) > 0.9


def test_the_background_follows_the_light():
    frames, _ = film(50, after=lambda frame, time, rng: frame * (0.5 if time > 45 else 1))
    results = list(subtract_background(frames, look_ahead=40))
    assert np.abs(results[45].background - SCENE).mean() < 1
    assert np.abs(results[46].background - SCENE / 2).mean() < 1


def test_structure_beats_l1_on_water():
    frames, truth = film(40, before=water, after=rain)
    assert (
        f_measure(masks_of(frames), truth) > f_measure(masks_of(frames, penalty="l1"), truth) + 0.02
    )


def test_someone_who_stops_stays_for_a_long_while_and_then_becomes_scene():
    frames, truth = film(60, path=lambda time: min(3 * time - 60, 70))
    masks = masks_of(itertools.chain(frames, *[frames[50:]] * 100), look_ahead=10, quality="fast")
    assert f_measure(masks[800], truth[-1]) > 0.95
    assert not masks[-1].any()


def test_someone_who_stood_for_most_of_the_look_ahead_is_found():
    frames, truth = film(50, path=lambda time: 30 + 4 * max(time - 35, 0))
    assert f_measure(masks_of(frames), truth) > 0.97


def test_a_ghost_from_beyond_the_look_ahead_fades():
    frames, truth = film(60, path=lambda time: 30 + 2 * max(time - 15, 0))
    assert f_measure(masks_of(frames, look_ahead=10)[45:], truth[45:]) > 0.97


def test_another_view_is_learnt():
    frames, truth = film(
        130, before=lambda scene, time, rng: scene if time < 30 else 255 - scene[::-1]
    )
    assert f_measure(masks_of(frames, look_ahead=30)[-10:], truth[-10:]) > 0.9


def test_large_frames_get_exact_outlines():
    frames, truth = (
        array.repeat(7, axis=1).repeat(7, axis=2)[:, 1:, 2:] for array in film(12, lambda t: 10 * t)
    )
    assert f_measure(masks_of(frames, quality="fast"), truth) > 0.99


def test_it_streams_in_constant_memory_from_a_reused_buffer():
    frames, truth = film(55)
    buffer, read, sizes = frames[0].copy(), [], []

    def camera():
        for time in itertools.count():
            read[:], buffer[:] = [time], frames[time % 55]
            yield buffer

    tracemalloc.start()
    for time, result in zip(range(400), subtract_background(camera(), look_ahead=40), strict=False):
        assert read == [max(time, 39)]
        assert f_measure(result.mask, truth[time % 55]) > 0.9
        if time in (96, 384):
            sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] < sizes[0] + 100_000


def test_a_model_is_kept_copied_and_frozen():
    frames, truth = film(40)
    model = BackgroundModel()
    masks_of(frames, model=model)
    arrays = model.to_arrays()
    twin = BackgroundModel.from_arrays(arrays)
    assert f_measure(masks_of(frames[[5] * 20], model=twin, frozen=True), truth[[5] * 20]) > 0.97
    assert all(np.array_equal(twin.to_arrays()[name], arrays[name]) for name in arrays)
    masks_of(frames, model=twin)
    assert twin.to_arrays()["n_steps"] > arrays["n_steps"] > 0
    with pytest.raises(ValueError, match="was learnt on"):
        masks_of(frames[:, 1:], model=twin)
    for name in arrays:
        for wrong in (arrays[name] * np.nan, arrays[name][None]):
            with pytest.raises(ValueError, match=name):
                BackgroundModel.from_arrays(arrays | {name: wrong})


def test_the_thread_count_does_not_matter():
    frames, _ = film(20, before=water)
    imgsub.set_threads(1)
    alone = masks_of(frames)
    imgsub.set_threads(3)
    assert np.array_equal(masks_of(frames), alone)


def test_nan_is_background():
    frames, truth, _ = moving_square()
    frames = frames.astype(float)
    frames[:, :10], frames[7, 50:] = np.nan, np.inf
    assert np.array_equal(masks_of(frames), truth)


@pytest.mark.parametrize("look_ahead", [5, 300])
def test_the_frames_before_an_error_are_kept(look_ahead):
    frames, done = moving_square()[0], []
    with pytest.raises(ValueError, match=r"frame 12 is uint8 of shape \(63, 64\)"):
        done.extend(subtract_background([*frames[:12], frames[0, 1:]], look_ahead=look_ahead))
    assert len(done) == 12
    assert list(subtract_background([])) == []


@settings(max_examples=40)
@given(
    st.integers(0, 10**6),
    st.tuples(*[st.integers(1, 20)] * 3),
    st.integers(1, 5),
    st.sampled_from("?Bhif"),
)
def test_any_clip_gives_results_of_its_shape(seed, shape, channels, dtype):
    rng = np.random.default_rng(seed)
    frames = rng.integers(0, rng.choice([1, 2, 200]), (*shape, channels)).astype(dtype)
    results = list(subtract_background(frames, channel_axis=-1))
    assert [result.mask.shape for result in results] == [shape[1:]] * shape[0]
    assert results[-1].background.shape == frames[0].shape
    assert np.isfinite(results[-1].background).all()


def test_grids_against_scipy(rng):
    planes = rng.random((3, 12, 18), np.float32)
    means = planes.reshape(3, 4, 3, 6, 3).mean(axis=(2, 4))
    assert np.allclose(cell_means(planes, 3), means)
    mixing = rng.random((3, 3), np.float32)
    mixed = mixed_means(planes.transpose(1, 2, 0).copy(), 3, mixing, 0.5)
    assert np.allclose(mixed, np.tensordot(mixing, means - 0.5, 1), atol=1e-6)
    zoomed = ndimage.zoom(means, (1, 3, 3), order=1, mode="nearest", grid_mode=True)
    assert np.allclose(stretched(means, 3, (11, 17)), zoomed[:, :11, :17], atol=1e-6)
    smooth = ndimage.gaussian_filter(planes, 1.6, mode="nearest", radius=3, axes=(1, 2))
    assert np.allclose(blurred(planes, 1.6), smooth, atol=1e-6)


@pytest.mark.parametrize(
    ("frames", "options", "cause"),
    [
        ("clip.mp4", {}, "read_frames"),
        (np.zeros((9, 9)), {}, "height and a width"),
        (np.zeros((2, 9, 9, 9)), {}, "one picture"),
        ([], {"quality": "best"}, "quality"),
        ([], {"penalty": "l2"}, "penalty"),
        ([], {"look_ahead": 0}, "look_ahead"),
    ],
)
def test_bad_input_is_named(frames, options, cause):
    with pytest.raises(ValueError, match=cause):
        masks_of(frames, **options)
