"""Classes in phantoms whose labels are known, with and without strokes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.ndimage import gaussian_filter

from imgsub import set_threads
from imgsub.pipelines.segment.classes import cuts as classes_cuts
from imgsub.pipelines.segment.classes import label_volume, split_classes


def blobs(shape, count, size):
    noise = np.random.default_rng(3).normal(size=(count, *shape))
    return gaussian_filter(noise, (0, *np.broadcast_to(size, len(shape)))).argmax(axis=0)


def worst_iou(labels, truth):
    pairs = [(labels == each, truth == each) for each in np.unique(truth)]
    return min((ours & true).sum() / (ours | true).sum() for ours, true in pairs)


@pytest.mark.parametrize(("shape", "size"), [((256, 256), 16), ((56, 56, 56), 9)])
def test_noise_as_strong_as_the_contrast(rng, shape, size):
    truth, seen = blobs(shape, 3, size), []
    labels = split_classes([truth + rng.normal(size=shape)], 3, progress=seen.append)
    assert labels.dtype == np.uint8
    assert worst_iou(labels, truth) > 0.9
    assert (seen, seen[-1]) == (sorted(seen), 1)


@pytest.mark.parametrize("noise", [0.1, 0.8])
def test_a_class_of_one_percent(rng, noise):
    truth = blobs((256, 256), 2, 16)
    truth[100:126, 100:126] = 2
    labels = split_classes([truth + rng.normal(0, noise, truth.shape)], 3)
    assert worst_iou(labels, truth) > 0.9


def test_fine_structure_is_not_smoothed_away(rng):
    truth = blobs((200, 200), 2, 1.8)
    assert worst_iou(split_classes([truth + rng.normal(0, 0.7, truth.shape)], 2), truth) > 0.75


@pytest.mark.parametrize("noise", [0, 0.03])
def test_clean_pictures_keep_single_pixels(rng, noise):
    truth = rng.integers(3, size=(80, 80))
    assert np.array_equal(split_classes([truth + rng.normal(0, noise, truth.shape)], 3), truth)


def test_smoothness_removes_specks():
    image = np.zeros((40, 40))
    image[:, 20:] = 1
    specked = image.copy()
    specked[5::10, 5::10] = 1 - image[5::10, 5::10]
    assert np.array_equal(split_classes([specked], 2, smoothness=20), image)


def test_scales_threads_and_tiles_agree(rng, monkeypatch):
    truth = blobs((150, 150), 3, 10)
    image = (60 + 60 * truth + rng.normal(0, 35, truth.shape)).clip(0, 255).astype(np.uint8)[None]
    labels = split_classes(image, 3)
    for scaled in (image * np.uint16(257), image / 255, image / np.float32(255)):
        assert np.array_equal(split_classes(scaled, 3), labels)
    monkeypatch.setitem(classes_cuts._TILE_SIDES, 2, 40)
    tiled = split_classes(image, 3)
    set_threads(1)
    assert np.array_equal(split_classes(image, 3), tiled)
    assert np.mean(tiled != labels) < 0.002


def test_no_data_gets_zero_and_no_class(rng):
    truth = blobs((128, 128), 3, 10)
    image = truth + rng.normal(0, 0.4, truth.shape)
    image[:40, :40], image[rng.random(truth.shape) < 0.05] = -9999, np.nan
    labels, known = split_classes([image], 3), image > -99
    assert not labels[~known].any()
    assert worst_iou(labels[known], truth[known]) > 0.97


def test_a_saturated_class_is_no_marker(rng):
    image = rng.integers(8, 13, (64, 64)).astype(np.uint8)
    image[10:20, 10:20] = 255
    assert np.array_equal(split_classes([image], 2), image == 255)


def test_a_blank_channel_is_ignored(rng):
    truth = blobs((64, 64), 2, 6)
    planes = [truth + rng.normal(0, 0.1, truth.shape), np.full(truth.shape, 65535)]
    assert np.array_equal(split_classes(planes, 2), truth)


def test_colours_of_equal_brightness(rng):
    truth = blobs((128, 128), 3, 10)
    image = np.array([[1, 0, 0], [0, 1.05, 0], [0, 0, 1.1]])[:, truth]
    assert worst_iou(split_classes(image + rng.normal(0, 0.3, image.shape), 3), truth) > 0.98


def test_thick_slices_are_smoothed_less_across(rng):
    truth = blobs((12, 80, 80), 2, (0, 9, 9))
    image = [truth + rng.normal(size=truth.shape)]
    spaced = worst_iou(split_classes(image, 2, spacing=(10, 1, 1)), truth)
    assert spaced > max(0.92, worst_iou(split_classes(image, 2), truth))


@pytest.mark.parametrize("noise", [0, 0.2, 0.7])
def test_like_labels_are_told_apart_by_their_strokes(rng, noise):
    truth = np.full((30, 50, 90), 300)
    truth[4:26, 4:20, 4:84], truth[4:26, 28:46, 4:44], truth[4:26, 28:46, 44:84] = 5, 6, 7
    marks = np.zeros_like(truth)
    marks[1, 1:49, 1], marks[15, 8:16, 10], marks[15, 33:41, 24], marks[15, 33:41, 63] = (
        300,
        5,
        6,
        7,
    )
    labels = label_volume([(truth < 300) + rng.normal(0, noise, truth.shape)], marks)
    assert labels.dtype == np.uint16
    assert worst_iou(labels, truth) > 0.95


def test_a_stroke_may_cross_darker_and_brighter_regions(rng):
    image = np.repeat([0, 1, 2, 0, 2], 20) + rng.normal(0, 0.1, (60, 100))
    marks = np.zeros((60, 100), int)
    marks[30, 62:98], marks[30, 25:35] = 1, 2
    assert (label_volume([image], marks) == np.repeat([1, 2, 1, 1, 1], 20)).all()


@given(st.data(), st.sampled_from(["u1", "i4", "f2", "f4", "f8", "?"]), st.integers(2, 5))
def test_any_array_gets_labels(data, dtype, count):
    planes = data.draw(arrays(dtype, array_shapes(min_dims=3, max_dims=4, max_side=7)))
    before, unusable = planes.tobytes(), ~np.isfinite(planes).all(axis=0)
    labels = split_classes(planes, count)
    assert (labels.shape, planes.tobytes()) == (planes.shape[1:], before)
    assert labels.max() < count
    assert not labels[unusable].any()
    marks = data.draw(arrays("u1", labels.shape, elements=st.integers(0, 3)))
    if len(np.unique(marks[marks > 0])) > 1 and labels[marks > 0].any():  # some lie on data
        labels = label_volume(planes, marks)
        assert np.array_equal(labels[marks > 0], marks[marks > 0])
        assert np.isin(labels, [0, *marks.flat]).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: split_classes(a, 1), "classes must be"),
        (lambda a: split_classes(a, 33), "at most 32"),
        (lambda a: split_classes(a[0], 2), "planes has shape"),
        (lambda a: split_classes(a, 2, spacing=(1, 0)), "spacing must be 2"),
        (lambda a: split_classes(a, 2, smoothness=-1), "smoothness"),
        (lambda a: label_volume(a, np.ones((4, 5), int)), "holds 1 labels"),
        (lambda a: label_volume(a, np.ones((5, 4), int)), r"\(5, 4\).*\(4, 5\)"),
        (lambda a: label_volume(a, a[0] / 2), "whole numbers"),
        (lambda a: label_volume(a * np.nan, a[0]), "NaN or no-data"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(np.arange(20).reshape(1, 4, 5))
