"""Scribble files in the styles people make, drawn here from known strokes."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from imgsub.files import Picture, read_picture
from imgsub.files.hues import name_of
from imgsub.files.scribbles import ScribbleFile

with Image.open(Path(__file__).parents[2] / "sample_images/coffee.jpg") as _image:
    RGB = np.asarray(_image.resize((240, 160)))
PHOTO = Picture.from_plane(RGB)
GREEN, BLUE, RED, WHITE = (34, 177, 76), (0, 0, 255), (255, 0, 0), (255, 255, 255)
LABELS = np.zeros((160, 240), np.uint8)
LABELS[50:54, 95:140] = 1
LABELS[20:140, 15:19] = LABELS[140:144, 60:220] = 2
BRUSHES = {
    "hard": lambda distance: 1.0 * (distance == 0),
    "smooth": lambda distance: np.clip(2.4 - distance, 0, 1),
    "soft": lambda distance: np.exp(-(distance**2) / 20),
    "translucent": lambda distance: 0.5 * np.clip(2.4 - distance, 0, 1),
}


def covers(brush, labels=LABELS):
    distances = (ndimage.distance_transform_edt(labels != n) for n in range(1, labels.max() + 1))
    return [BRUSHES[brush](distance) for distance in distances]


def paint(ground, brush, colours=(GREEN, BLUE), labels=LABELS):
    image = np.broadcast_to(ground, RGB.shape).astype(float)
    for cover, colour in zip(covers(brush, labels), colours, strict=True):
        image += cover[..., None] * (colour - image)
    return Image.fromarray(np.rint(image).astype(np.uint8))


def indexed(indices, *palette):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette([level for colour in palette for level in colour])
    return image


@pytest.fixture
def read(tmp_path):
    def read(image, name="s.png", photo=PHOTO, **options):
        image.save(tmp_path / name, **options)
        return ScribbleFile.read(tmp_path / name).scribbles_for(photo)

    return read


def assert_strokes(scribbles, brush, names=("green", "blue"), labels=LABELS):
    found = {name_of(colour): n for n, colour in scribbles.colours.items()}
    assert sorted(map(name_of, scribbles.colours.values())) == sorted(names)
    for n, (name, cover) in enumerate(zip(names, covers(brush, labels), strict=True), 1):
        seeds = scribbles.labels == found[name]
        assert not (seeds & ~ndimage.binary_dilation(cover > 0.1)).any()
        assert seeds[labels == n].mean() > 0.4


@pytest.mark.parametrize("brush", BRUSHES)
@pytest.mark.parametrize("name", ["s.png", "s.jpg"])
@pytest.mark.parametrize(
    "ground", [RGB, 255, 0, (200, 190, 150)], ids=["copy", "white", "black", "tan"]
)
def test_strokes_are_found(read, ground, name, brush):
    if brush == "translucent" and isinstance(ground, tuple):
        ground = 128  # a tinted layer would change the hue that is reported
    scribbles = read(paint(ground, brush), name)
    assert scribbles.kind == ("painted copy" if ground is RGB else "flat layer")
    assert_strokes(scribbles, brush)


@pytest.mark.parametrize("brush", BRUSHES)
def test_transparent_layer_whatever_lies_under_it(read, brush):
    one, two = covers(brush)
    colours = np.where((one > two)[..., None], WHITE, 0)
    alpha = np.rint(255 * np.maximum(one, two))
    layer = np.dstack([np.where(alpha[..., None] > 0, colours, RGB), alpha]).astype(np.uint8)
    assert_strokes(read(Image.fromarray(layer)), brush, ("white", "black"))


@pytest.mark.parametrize("dither", [Image.Dither.NONE, Image.Dither.FLOYDSTEINBERG])
def test_copy_reduced_to_a_palette(read, dither):
    copy = paint(RGB, "smooth")
    reduced = copy.quantize(palette=copy.quantize(method=Image.Quantize.FASTOCTREE), dither=dither)
    assert_strokes(read(reduced), "smooth")


@pytest.mark.parametrize(("scale", "offset"), [(257, 0), (9, 500)])
def test_copy_of_a_deep_grey_picture_as_an_editor_shows_it(read, scale, offset):
    grey = RGB[..., 1]
    deep = Picture.from_plane(grey.astype(np.uint16) * scale + offset)
    assert_strokes(read(paint(grey[..., None], "smooth"), photo=deep), "smooth")


def test_three_greys_on_a_grey_picture(read):
    grey, labels = RGB[..., 1] // 3 + 30, LABELS.copy()
    labels[10:16, 60:220] = 3
    copy = paint(grey[..., None], "hard", [WHITE, (0,) * 3, (170,) * 3], labels).convert("L")
    scribbles = read(copy, photo=Picture.from_plane(grey))
    assert_strokes(scribbles, "hard", ("white", "black", "grey"), labels)


@pytest.mark.parametrize("name", ["s.png", "s.jpg"])
def test_white_and_grey_on_black(read, name):
    layer = paint(0, "smooth", [WHITE, (128,) * 3]).convert("L")
    assert_strokes(read(layer, name), "smooth", ("white", "grey"))


@pytest.mark.parametrize("name", ["s.png", "s.jpg"])
@pytest.mark.parametrize("ground", [RGB, 255], ids=["copy", "paper"])
def test_crossing_strokes_add_no_label(read, ground, name):
    labels = LABELS.copy()
    labels[30:100, 110:114] = 2
    assert_strokes(read(paint(ground, "smooth", labels=labels), name), "smooth", labels=labels)


def test_neighbouring_hues_stay_apart_in_a_jpeg(read):
    layer = paint(255, "smooth", [(237, 28, 36), (255, 127, 39)])
    assert_strokes(read(layer, "s.jpg"), "smooth", ("red", "orange"))


def test_broad_strokes_are_not_taken_for_noise(read):
    labels = np.zeros_like(LABELS)
    labels[40:120, 100:140] = 1
    labels[:, :44] = labels[:, -44:] = 2
    assert_strokes(read(paint(RGB, "hard", labels=labels), "s.jpg"), "hard", labels=labels)


@pytest.mark.parametrize("ground", [RGB, 255], ids=["copy", "paper"])
def test_one_pixel_is_a_stroke(read, ground):
    labels = LABELS * (LABELS == 2)
    labels[80, 120] = 1
    assert_strokes(read(paint(ground, "hard", labels=labels)), "hard", labels=labels)


@pytest.mark.parametrize(("ground", "brush"), [(255, "hard"), (255, "smooth"), (0, "smooth")])
def test_optimised_drawing_equals_its_rgb_twin(read, ground, brush):
    drawing = paint(ground, brush)
    palette, indices = np.unique(np.reshape(drawing, (-1, 3)), axis=0, return_inverse=True)
    twin, optimised = read(drawing), read(indexed(indices.reshape(LABELS.shape), *palette.tolist()))
    assert (optimised.colours, optimised.numbered) == (twin.colours, False)
    np.testing.assert_array_equal(optimised.labels, twin.labels)


@pytest.mark.parametrize("name", ["s.png", "s.bmp", "s.tif"])
def test_palette_indices_are_labels(read, name):
    scribbles = read(indexed(LABELS, (0, 0, 0), (255, 255, 207), RED, BLUE), name)
    assert (scribbles.colours, scribbles.numbered) == ({1: (255, 255, 207), 2: RED}, True)
    np.testing.assert_array_equal(scribbles.labels, LABELS)


def test_indices_are_turned_upright(read):
    exif = Image.Exif()
    exif[0x0112] = 6
    scribbles = read(indexed(np.rot90(LABELS), (0, 0, 0), GREEN, RED), exif=exif)
    np.testing.assert_array_equal(scribbles.labels, LABELS)


@pytest.mark.parametrize(("step", "numbered"), [(1, True), (100, False), (1000, True)])
def test_grey_values_are_labels(read, step, numbered):
    labels = LABELS.astype(np.min_scalar_type(2 * step)) * step
    scribbles = read(Image.fromarray(labels))
    assert (list(scribbles.colours), scribbles.numbered) == ([step, 2 * step], numbered)
    np.testing.assert_array_equal(scribbles.labels, labels)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.sampled_from(["u1", "i2", "i8", "f4"]), st.integers(1, 9))
def test_any_small_numbers_come_back(tmp_path_factory, seed, dtype, top):
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, top + 1, (5, 7, 6)).astype(dtype)
    np.save(path := tmp_path_factory.mktemp("labels") / "s.npy", labels)
    scribbles = ScribbleFile.read(path).scribbles_for(Picture(rng.random(labels.shape), "ZYX"))
    np.testing.assert_array_equal(scribbles.labels, labels)


def test_volume_of_labels(tmp_path):
    tifffile.imwrite(tmp_path / "v.tif", np.stack([RGB[..., 0]] * 5))
    tifffile.imwrite(tmp_path / "s.tif", labels := np.stack([LABELS * (z == 2) for z in range(5)]))
    scribbles = ScribbleFile.read(tmp_path / "s.tif").scribbles_for(
        read_picture(tmp_path / "v.tif")
    )
    np.testing.assert_array_equal(scribbles.labels, labels)


@pytest.mark.parametrize(
    ("samples", "name", "cause"),
    [
        (LABELS[:100], "s.png", "240×100, but the picture's is 240×160"),
        (LABELS.T, "s.png", "turned"),
        (0 * LABELS, "s.png", "no strokes"),
        (RGB, "s.png", "no strokes"),
        (RGB, "s.jpg", "no strokes"),
        (LABELS * 5, "s.jpg", "JPEG has altered"),
        (RGB[::-1, ::-1], "s.png", "copy of (this|another) picture"),
        (LABELS.astype(np.int32) - 1, "s.tif", "from -1 to 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(read, samples, name, cause):
    with pytest.raises(ValueError, match=cause):
        read(Image.fromarray(samples), name)


@pytest.mark.parametrize("brush", ["hard", "smooth"])
@pytest.mark.parametrize(("ground", "faint"), [(255, (255, 192, 203)), (0, (100, 0, 0))])
def test_a_faint_and_a_full_shade_are_two_labels(read, ground, faint, brush):
    scribbles = read(paint(ground, brush, (faint, RED)))
    assert len(scribbles.colours) == 2
    assert {scribbles.labels[52, 110], scribbles.labels[80, 17]} == {1, 2}


def test_the_order_of_a_stock_palette_means_nothing(read):
    scribbles = read(paint(0, "hard", ((0, 255, 0), RED)).convert("P"))
    assert_strokes(scribbles, "hard", ("green", "red"))
    assert not scribbles.numbered
