import io
import re
import subprocess
import sys
from base64 import b64decode

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import imgsub
from imgsub.notebook import BeforeAfter, InpaintCanvas, SegmentCanvas, show, viewing

BOX = (20, 8, 80, 56)
Y, X = np.indices((64, 96))
DISC = np.hypot(X - 50, Y - 32) < 18
GREY = (60 + 120 * DISC + np.random.default_rng(0).integers(20, size=DISC.shape)).astype("u1")
RGB = np.dstack([GREY, GREY // 2, 255 - GREY])
KINDS = {
    "grey": GREY,
    "bool": DISC,
    "12 of 16 bits": GREY * np.uint16(16),
    "signed": GREY.astype("i2") - 500,
    "tiny floats": RGB * np.float32(1e-12),
    "far floats": GREY + 1e12,
    "NaN": np.where(X < 4, np.nan, GREY),
    "one channel": GREY[..., None],
    "RGBA": np.dstack([RGB, 255 * (X > 3)]).astype("u1"),
    "RGBA of int64": np.dstack([RGB, 255 * (X > 3)]),
    "grey and alpha": np.dstack([GREY / 255, X > 3]),
    "strided": np.asfortranarray(RGB),
}
each_kind = pytest.mark.parametrize("image", KINDS.values(), ids=KINDS)


def decoded(png):
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGBA")).astype(int)


@pytest.fixture
def shown(monkeypatch):
    def call(*arguments, **options):
        bundles = []
        monkeypatch.setattr(viewing, "display", lambda bundle, raw: bundles.append(bundle))
        show(*arguments, **options)
        found = re.findall('base64,(.*?)"', bundles[0]["text/html"])
        return [decoded(b64decode(text)) for text in found]

    return call


@each_kind
def test_any_picture_is_visible(image, shown):
    (pixels,) = shown({"": image})
    assert pixels[DISC, 0].min() > pixels[~DISC, 0].max() + 80
    assert (pixels[:, 4:, 3] == 255).all()
    has_gap = image.shape[2:] in [(2,), (4,)] or np.isnan(image).any()
    assert (pixels[:, :4, 3] == (0 if has_gap else 255)).all()


@each_kind
def test_any_picture_is_cut_and_filled(image):
    canvas = SegmentCanvas(image, box=BOX)
    assert np.mean(canvas.mask == DISC) > 0.995
    cut = canvas.cut_out()
    assert (cut.dtype, cut.shape[:2]) == (image.dtype, DISC.shape)
    assert cut[32, 50, -1]
    assert not cut[0].any()
    canvas = InpaintCanvas(image)
    canvas.stroke([(40, 30), (55, 30)], "paint", radius=2)
    assert canvas.result.dtype == image.dtype
    assert np.array_equal(canvas.result, imgsub.inpaint(image, canvas.mask))


def test_scales_are_shared_unless_stretched(shown):
    bright, dim, as_is, labels = shown({1: GREY / 1, 2: GREY / 2, 3: GREY, 4: DISC.astype("u1")})
    assert bright[..., 0].max() == 255 > 2 * dim[..., 0].max()
    assert np.array_equal(as_is[..., 0], GREY)
    assert np.array_equal(labels[..., 0], 255 * DISC)
    assert all(np.ptp(each[..., 0]) == 255 for each in shown({1: GREY, 2: GREY / 2}, stretch=True))


def test_large_and_thin_pictures_get_small_previews():
    state = BeforeAfter(np.zeros((1, 5000)), np.ones((1, 5000, 3), "u1")).get_state()
    assert decoded(state["_before"]).shape == decoded(state["_after"]).shape == (1, 1200, 4)


def test_strokes_alone_cut_as_scribbles_do():
    canvas = SegmentCanvas(RGB)
    canvas.stroke([(5, 5), (90, 5)], "background")
    assert "only background" in canvas.error
    assert not canvas.mask.any()
    canvas.stroke([(45, 30), (55, 35)], "object")
    assert not canvas.error
    assert np.array_equal(canvas.mask, imgsub.segment(RGB, scribbles=canvas.scribbles) == 1)


POINTS = st.lists(st.tuples(st.integers(-2, 97), st.integers(-2, 65)), min_size=1, max_size=2)
STROKES = st.tuples(POINTS, st.sampled_from(["object", "background"]))
STEPS = st.one_of(STROKES, st.sampled_from(["undo", "clear", BOX, (0, 0, 60, 64)]))


@settings(max_examples=20)
@given(st.lists(STEPS, min_size=3, max_size=6))
def test_the_cut_depends_only_on_what_was_not_undone(steps):
    def played(steps):
        canvas = SegmentCanvas(GREY, box=BOX)
        for step in steps:
            if isinstance(step, str):
                getattr(canvas, step)()
            elif len(step) == 4:
                canvas.set_box(step)
            else:
                canvas.stroke(*step)
        return canvas

    left = []
    for step in steps:
        if step == "undo" and left[-1:] not in ([], ["undo"]):
            left.pop()
        elif step != "clear" or left[-1:] not in (["clear"], ["undo"]):
            left.append(step)
    assert np.array_equal(played(steps).mask, played(left).mask)


def test_a_given_mask_can_be_erased_cleared_and_brought_back():
    image, mask = RGB.copy(), (X == 50) * 7
    canvas = InpaintCanvas(image, mask)
    image[:], first = 0, canvas.result
    canvas.stroke([(50, 0), (50, 31)], "erase", radius=0)
    assert np.array_equal(canvas.mask, (X == 50) & (Y > 31))
    canvas.clear()
    assert np.array_equal(canvas.result, RGB)
    for _ in range(5):
        canvas.undo()
    canvas.mask[:] = canvas.result[..., 0] = 0
    assert np.array_equal(canvas.mask, mask > 0)
    assert np.array_equal(canvas.result, first)


def test_a_refused_step_changes_nothing():
    canvas = SegmentCanvas(GREY, box=BOX)
    with pytest.raises(ValueError, match="outside the 96×64 picture"):
        canvas.set_box((100, 0, 120, 9))
    canvas.stroke([(50, 32)], "object")
    assert canvas.box == BOX
    assert np.mean(canvas.mask == DISC) > 0.995
    canvas = InpaintCanvas(GREY)
    with pytest.raises(ValueError, match="whole picture"):
        canvas.stroke([(0, 0)], "paint", radius=500)
    assert not canvas.mask.any()


def test_a_result_includes_gestures_that_are_still_queued():
    canvas, replies = SegmentCanvas(GREY), []
    canvas.send = replies.append
    drawn = [("box", [(20, 8), (80, 56)]), ("box", [(5, 5)]), ("box", [(200, 0), (210, 9)])]
    drawn += [("background", [(x, 32.5)]) for x in (40.5, 50.5, 60.5)] + [("undo", None)] * 2
    for number, (tool, points) in enumerate(drawn):
        canvas._receive(canvas, {"id": number, "tool": tool, "points": points, "radius": 1}, [])
    assert canvas.scribbles[32, [40, 50, 60]].tolist() == [2, 0, 0]
    assert (canvas.box, replies) == (BOX, [{"done": list(range(8))}])


def test_undo_skips_what_changed_nothing():
    canvas = InpaintCanvas(GREY, DISC)
    canvas.clear()
    canvas.clear()
    canvas.stroke([(-9, 0), (-9, 60)], "paint")
    canvas.undo()
    assert np.array_equal(canvas.mask, DISC)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: show(GREY), "labels to arrays"),
        (lambda: show({"Stack": np.zeros((5, 6, 7))}), r"'Stack' has shape .* such as \[2\]"),
        (lambda: show({"": GREY}, columns=0), "columns"),
        (lambda: SegmentCanvas("photo.jpg"), "read_image"),
        (lambda: SegmentCanvas(GREY).stroke([(1, 1)], "paint"), "object, background"),
        (lambda: SegmentCanvas(GREY).stroke([1, 2, 3], "object"), "pairs"),
        (lambda: InpaintCanvas(GREY, DISC.T), "mask has shape"),
        (lambda: BeforeAfter(GREY, GREY.T), "one size"),
        (lambda: BeforeAfter(GREY, GREY, labels="ab"), "two texts"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_missing_extra_names_its_command():
    code = "import sys, imgsub; sys.modules['anywidget'] = None; imgsub.notebook"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stderr.strip().endswith('pip install ".[notebook]" in a clone of imgsub')
