import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra
from skimage import data

import imgsub
from imgsub import Segmenter, segment
from imgsub.pipelines.masks import grown
from imgsub.pipelines.segment.hints import brush
from imgsub.pipelines.segment.regions import Regions


def disc(shape, centre, radius):
    y, x = np.ogrid[: shape[0], : shape[1]]
    return (x - centre[0]) ** 2 + (y - centre[1]) ** 2 < radius**2


def painted(labels, noise=10, seed=0):
    colours = np.array([[60, 120, 70], [200, 90, 60], [70, 80, 190], [210, 200, 90], [30, 30, 30]])
    picture = colours[labels.astype(int)]
    picture = picture + np.random.default_rng(seed).normal(0, noise, picture.shape)
    return picture.clip(0, 255).astype(np.uint8)


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


TRUTH = disc((120, 160), (80, 60), 35)
PICTURE, BOX = painted(TRUTH), (35, 15, 125, 105)
STROKES = np.zeros(TRUTH.shape, np.uint8)
STROKES[58:61, 70:90], STROKES[8:11, 10:60] = 1, 2
HINTS = [{}, {"box": BOX}, {"scribbles": STROKES}, {"box": BOX, "scribbles": STROKES}]


@pytest.mark.parametrize("hints", HINTS)
@pytest.mark.parametrize("noise", [0, 10, 40])
def test_finds_a_disc(hints, noise):
    labels = segment(painted(TRUTH, noise), **hints)
    assert iou(labels == 1, TRUTH) > 0.98
    assert set(np.unique(labels)) == ({1, 2} if "scribbles" in hints else {0, 1})


@pytest.mark.parametrize("hints", [{}, {"box": (60, 0, 500, 400)}])
def test_cuts_a_photographed_object_off_another_photograph(hints):
    truth = np.pad(~data.horse(), [(36, 36), (80, 120)])
    cat = data.chelsea()[np.arange(400) % 300][:, np.arange(600) % 451]
    grass = data.grass()[:400, np.arange(600) % 512, None] * [0.4, 0.8, 0.3]
    assert iou(segment(np.where(truth[..., None], cat, grass), **hints) == 1, truth) > 0.95


def test_dtype_scale_and_layout_do_not_matter():
    photograph = data.coffee()[::3, ::3]
    expected = segment(photograph, box=(20, 2, 165, 130))
    opaque = np.dstack([photograph, np.full(photograph.shape[:2], 255, np.uint8)])
    for same in [photograph.astype("u2") * 257, photograph / 255, photograph - 300.0, opaque]:
        assert np.array_equal(segment(same, box=(20, 2, 165, 130)), expected)
    moved = np.moveaxis(photograph, -1, 0)
    assert np.array_equal(segment(moved, box=(20, 2, 165, 130), channel_axis=0), expected)
    grey = photograph[..., 1]
    assert np.array_equal(segment(np.dstack([grey] * 3)), segment(grey))


def test_the_same_mask_every_time(tmp_path):
    first = segment(PICTURE, box=BOX)
    for threads in (1, 3, 2, 1):
        imgsub.set_threads(threads)
        segment(PICTURE[::-1, :100])
        assert np.array_equal(segment(PICTURE, box=BOX), first)
    np.save(tmp_path / "a.npy", PICTURE)
    code = f"import imgsub, numpy as n; n.save('b', imgsub.segment(n.load('a.npy'), box={BOX}))"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert np.array_equal(np.load(tmp_path / "b.npy"), first)


def test_the_numbers_of_scribbles_are_only_names():
    expected = segment(PICTURE, scribbles=STROKES) == 1
    for names in ([0, 2, 1], [0, 70000, 5]):
        labels = segment(PICTURE, scribbles=np.take(names, STROKES))
        assert np.array_equal(labels, np.where(expected, names[1], names[2]))
        labels = segment(PICTURE, box=BOX, scribbles=np.take(names, STROKES))
        assert iou(labels == names[1], TRUTH) > 0.98


def test_one_sided_hints_fall_back_on_the_border():
    assert np.array_equal(segment(PICTURE, scribbles=7 * (STROKES == 1)), 7 * TRUTH)
    assert np.array_equal(segment(PICTURE, box=BOX, scribbles=2 * (STROKES == 2)), 2 - TRUTH)
    assert np.array_equal(segment(PICTURE, box=BOX, scribbles=0 * STROKES), TRUTH)
    assert np.array_equal(segment(PICTURE, box=(-5, 0, 160, 999)), TRUTH)


@pytest.mark.parametrize("count", [2, 3, 5])
@pytest.mark.parametrize("noise", [0, 30])
def test_labels_that_share_the_picture(count, noise):
    y, x = np.mgrid[:150, :200]
    truth = ((x + 8 * np.sin(y / 15)).clip(0, 199) * count // 200).astype(int)
    strokes = np.where((abs(y - 40) < 20) & (x % (200 // count) == 18), truth + 1, 0)
    assert (segment(painted(truth, noise), scribbles=strokes) == truth + 1).mean() > 0.99


def test_like_objects_are_told_apart_by_their_strokes():
    left, right, unmarked = (disc((100, 240), (x, 50), 25) for x in (45, 120, 195))
    strokes = np.zeros(left.shape, int)
    strokes[50, 40:50], strokes[50, 115:125], strokes[8, 20:220] = 1, 3, 2
    labels = segment(painted(left | right | unmarked), scribbles=strokes)
    assert np.array_equal(labels, 2 - left + right)


def test_edges_of_a_large_picture_are_exact():
    y, x = np.ogrid[:1201, :1603]
    radius = 400 + 30 * np.sin(9 * np.arctan2(y - 600, x - 800))
    truth = np.hypot(y - 600, x - 800) < radius
    assert (segment(painted(truth, 5)) != truth).sum() < 20


def test_a_small_object_in_a_large_picture():
    truth, strokes = disc((1500, 1500), (400, 900), 12), np.zeros((1500, 1500), np.uint8)
    strokes[900, 398:403], strokes[880, 390:410] = 1, 2
    assert iou(segment(painted(truth), scribbles=strokes) == 1, truth) > 0.97


def test_no_data_is_background():
    picture = PICTURE / 255
    picture[:, :30] = picture[55:60, 90:95] = np.nan
    for hints in HINTS:
        assert iou(segment(picture, **hints) == 1, TRUTH & ~np.isnan(picture[..., 0])) > 0.995


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(1, 70), st.integers(1, 70), st.integers(1, 5))
def test_hints_are_obeyed_on_any_picture(seed, height, width, channels):
    rng = np.random.default_rng(seed)
    picture = rng.integers(0, rng.choice([1, 2, 256]), (height, width, channels))
    strokes = rng.integers(1, rng.integers(2, 6), (height, width))
    strokes *= rng.random(strokes.shape) < rng.choice([0.01, 0.3, 1])
    strokes[0, 0] = 1
    x, y = rng.integers(width), rng.integers(height)
    box = (x, y, x + rng.integers(1, 70), y + rng.integers(1, 70))
    beyond = np.ones(strokes.shape, bool)
    beyond[y : box[3], x : box[2]] = False
    assert not segment(picture, box=box, channel_axis=-1)[beyond].any()
    assert segment(picture, channel_axis=-1).max() <= 1
    for hints in ({}, {"box": box}):
        segmenter = Segmenter(picture, scribbles=strokes, channel_axis=-1, **hints)
        assert np.array_equal(segmenter.labels[strokes > 0], strokes[strokes > 0])
        extra, label = rng.random(strokes.shape) < 0.02, int(rng.integers(4))
        wanted, marked = np.where(extra, label, strokes), extra | (strokes > 0)
        assert np.array_equal(segmenter.mark(extra, label)[marked], wanted[marked])


def test_strokes_add_and_remove_parts_and_can_be_undone():
    body, hat = disc((400, 600), (300, 220), 110), disc((400, 600), (540, 60), 40)
    segmenter = Segmenter(painted(body + 2 * hat))
    assert np.array_equal(segmenter.labels, body)
    assert np.array_equal(segmenter.stroke([(530, 60), (550, 60)], 1), body | hat)
    assert np.array_equal(segmenter.stroke([(250, 220), (350, 220)], 0), hat)
    assert np.array_equal(segmenter.undo(), body | hat)
    assert np.array_equal(segmenter.stroke([(530, 60), (550, 60)], 300), body + 300 * hat)
    for _ in range(3):
        segmenter.undo()
    assert np.array_equal(segmenter.stroke([(-50, -50)], 1), body)


def test_a_stroke_changes_only_its_surroundings():
    segmenter = Segmenter(data.coffee(), box=(70, 10, 490, 395))
    before = segmenter.labels
    changed = segmenter.stroke([(340, 270), (370, 300)], 0) != before
    assert changed[270, 340]
    assert not changed[:150].any()


@given(st.lists(st.tuples(st.floats(-300, 400), st.floats(-300, 400)), min_size=1, max_size=3))
def test_the_brush_covers_what_lies_within_its_radius(points):
    window, mask = brush(points, 20, (60, 90))
    covered = np.zeros((60, 90), bool)
    covered[window] = mask
    steps = np.linspace(0, len(points) - 1, 2001)
    x, y = (np.interp(steps, range(len(points)), axis) for axis in np.transpose(points))
    rows, columns = np.mgrid[:60:3, :90:3]
    distances = np.hypot(columns[..., None] - x, rows[..., None] - y).min(axis=-1)
    assert covered[::3, ::3][distances < 19.99].all()
    assert not covered[::3, ::3][distances > 20.1].any()


@pytest.mark.parametrize("reach", range(9))
def test_growing_is_dilation(rng, reach):
    mask = rng.random((30, 40)) < 0.005
    assert np.array_equal(grown(mask, reach), ndimage.maximum_filter(mask, 2 * reach + 1))


def test_sets_of_bits_grow_by_each_axis_own_reach(rng):
    layers = rng.random((3, 6, 20, 20)) < 0.005
    wide = ndimage.maximum_filter(layers, (1, 3, 1, 7))
    assert np.array_equal(
        grown(np.tensordot([1, 2, 4], layers, 1), [1, 0, 3]), np.tensordot([1, 2, 4], wide, 1)
    )


@pytest.mark.parametrize("shape", [(40, 40), (48, 48), (64, 64), (69, 69), (2, 2300)])
def test_small_pictures_have_few_regions(shape):
    colours = np.resize(data.camera()[: shape[0], 200 : 200 + shape[1]], shape) * np.float32(0.4)
    assert Regions(colours[None]).count < 2000


def test_regions_against_independent_sums_and_paths(colour):
    colours = np.ascontiguousarray(100 * colour.transpose(2, 0, 1), np.float32)
    regions = Regions(colours)
    index, every, edges = regions.index, range(regions.count), regions.borders
    assert np.allclose(regions.colours[:, 1], ndimage.mean(colours[1], index, every), atol=1e-3)
    assert all(ndimage.label(index == region)[1] == 1 for region in every[::20])
    pairs = np.c_[[index[1:].flat, index[:-1].flat], [index[:, 1:].flat, index[:, :-1].flat]]
    touching = {(a, b) for a, b in pairs.T.tolist() if a != b}
    assert set(zip(edges.tails, edges.heads, strict=True)) == touching | {p[::-1] for p in touching}
    lengths = sparse.csr_array((regions._walls + 0.05, (edges.tails, edges.heads)))
    starts = np.where(np.arange(regions.count) == 500, 0, np.inf)
    assert np.allclose(regions.geodesic(starts), dijkstra(lengths, indices=500))


def test_volumes_and_classes_go_through_segment(rng):
    truth = np.zeros((12, 30, 30), int)
    truth[3:9, 8:22, 8:22] = 1
    volume, strokes = truth + rng.normal(0, 0.1, truth.shape), np.zeros_like(truth)
    strokes[6, 15, 10:20], strokes[1, 2, 5:25] = 4, 9
    assert np.array_equal(segment(volume, classes=2), truth)
    assert np.array_equal(segment(volume, scribbles=strokes), 9 - 5 * truth)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"box": (50, 10, 20, 90)}, "is empty"),
        ({"box": (200, 10, 300, 90)}, "outside the 160×120"),
        ({"box": (1, 2, 3)}, "x0, y0, x1, y1"),
        ({"scribbles": STROKES.T}, "shape"),
        ({"scribbles": 0 * STROKES}, "marks no pixel"),
        ({"scribbles": STROKES / 2}, "whole numbers"),
        ({"scribbles": np.arange(TRUTH.size).reshape(TRUTH.shape)}, "limit of 250"),
        ({"classes": 2, "box": BOX}, "no hints"),
        ({"smoothness": -1}, "smoothness"),
        ({"channel_axis": None}, "volume"),
    ],
)
def test_bad_input_is_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        segment(PICTURE, **options)


def on_white(mask, colour=(40, 70, 150)):
    noise = np.random.default_rng(0).integers(-2, 3, (*mask.shape, 3))
    return (np.where(mask[..., None], colour, 250) + noise).astype(np.uint8)


def wired_disc():
    truth = disc((600, 800), (400, 300), 130)
    truth[60:300, 400:402] = truth[60:62, 400:700] = True
    return truth


@pytest.mark.parametrize("hints", [{}, {"box": (250, 40, 720, 450)}])
def test_thin_parts_are_kept_on_a_plain_backdrop(hints):
    assert np.array_equal(segment(on_white(wired_disc()), **hints), wired_disc())


def test_a_thin_part_obeys_the_box_and_strokes():
    truth = wired_disc()
    assert not segment(on_white(truth), box=(250, 100, 550, 450))[:100].any()
    segmenter = Segmenter(on_white(truth))
    assert np.array_equal(segmenter.stroke([(410, 120)], 0), truth)
    assert not segmenter.stroke([(400, 120)], 0)[110:130].any()


def test_line_art_keeps_no_paper_outside_its_lines():
    face = disc((450, 600), (300, 200), 100)
    ink = face & ~disc(face.shape, (300, 200), 97)
    ink[298:420, 299:302] = ink[350:353, 200:400] = True
    for hints in ({}, {"box": (180, 80, 420, 430)}):
        mask = segment(~ink, **hints) == 1
        assert mask[ink].all()
        assert (mask & ~ink & ~face).sum() < 10


@pytest.mark.parametrize("centre", [(20, 100), (150, 0), (0, 0), (300, 200)])
@pytest.mark.parametrize("hints", [{}, {"box": (0, 0, 300, 200)}])
def test_an_object_cut_by_the_frame(centre, hints):
    truth = disc((200, 300), centre, 80)
    assert iou(segment(on_white(truth), **hints) == 1, truth) > 0.99


def test_a_flat_picture_has_no_object():
    assert not segment(np.full((60, 80, 3), (10, 200, 90))).any()


def test_glints_and_hot_pixels_do_not_flatten_the_picture(rng):
    photograph, box = data.coffee() * rng.uniform(0.99, 1.01, (400, 600, 3)), (70, 10, 490, 395)
    expected = segment(photograph, box=box) == 1
    photograph[130:150, 280:300] *= 300
    photograph[rng.integers(400, size=30), rng.integers(600, size=30)] = 12000
    assert iou(segment(photograph, box=box) == 1, expected) > 0.95


@pytest.mark.parametrize("hints", [{}, {"box": BOX}, {"classes": 2}])
def test_a_saturated_object_is_data_and_a_fill_value_is_not(rng, hints):
    picture = np.where(TRUTH, 65535, rng.poisson(5, TRUTH.shape))
    assert np.array_equal(segment(picture.astype(np.uint16), **hints), TRUTH)
    filled = rng.normal(500, 5, TRUTH.shape) + 100 * TRUTH
    filled[:20, :30] = 9.97e36
    assert np.array_equal(segment(filled, **hints), TRUTH)


def test_hot_pixels_get_no_class(rng):
    picture = rng.poisson(100, TRUTH.shape) + 60 * TRUTH
    picture[rng.random(TRUTH.shape) < 0.002] = 65535
    assert iou(segment(picture, classes=2) == 1, TRUTH) > 0.98


def test_strokes_nearer_to_an_edge_than_the_coarsest_pixel():
    y, x = np.ogrid[:1700, :1700]
    depth = 600 - np.hypot(x - 850, y - 850)
    strokes = ((abs(abs(depth) - 2) < 1) & (x < 850)) * (1 + (depth < 0))
    assert ((segment(painted(depth > 0), scribbles=strokes) == 1) != (depth > 0)).sum() < 50


def test_undo_retraces_new_labels_and_refused_strokes():
    segmenter = Segmenter(data.coffee()[::4, ::4], box=(17, 2, 122, 99))
    history = [segmenter.labels]
    for step, label in enumerate([0, 5, 1, 6, 5, 0]):
        history.append(segmenter.stroke([(30 + 15 * step, 60)], label))
    with pytest.raises(ValueError, match="label must be below"):
        segmenter.stroke([(5, 5)], 2**70)
    for expected in history[-2::-1]:
        assert np.array_equal(segmenter.undo(), expected)
