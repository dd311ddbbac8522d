"""`imgsub segment`, around a stand-in for the pipeline."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms
from scipy import ndimage

from imgsub.cli import main
from imgsub.files import Metadata, Picture, read_picture, write_picture

RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)
RGB = np.random.default_rng(0).integers(60, 200, (40, 60, 3), np.uint8)
INNER, OUTER = np.zeros((2, 40, 60), bool)
INNER[18:22, 25:35] = True
OUTER[2:5, 2:58] = OUTER[35:38, 2:58] = True
LEFT, RIGHT = np.roll(INNER, -15, 1), np.roll(INNER, 15, 1)


@pytest.fixture
def run(capsys):
    def run(line):
        status = main(["segment", *line.split()])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, errors=err.splitlines())

    Image.fromarray(RGB).save("a.png")
    return run


@pytest.fixture(autouse=True)
def calls(monkeypatch):
    """Stand in for the pipeline: the box, or else the nearest stroke, or else stripes."""
    calls = []

    def segment(image, *, box, scribbles, classes, **options):
        calls.append(SimpleNamespace(image=image, box=box, scribbles=scribbles, **options))
        labels = np.zeros(image.shape[:-1], np.int32)
        if box:
            labels[box[1] : box[3], box[0] : box[2]] = 1
        elif scribbles is not None:
            nearest = ndimage.distance_transform_edt(scribbles == 0, return_indices=True)[1]
            labels = scribbles[tuple(nearest)]
        elif classes:
            labels += np.arange(labels.shape[-1]) % classes
        return labels

    def cut_out(image, mask, **options):
        calls.append(SimpleNamespace(image=image))
        return np.dstack([image, mask * np.iinfo(image.dtype).max]).astype(image.dtype)

    monkeypatch.setattr("imgsub.pipelines.segment.segment", segment)
    monkeypatch.setattr("imgsub.pipelines.segment.cut_out", cut_out)
    return calls


def draw(*strokes, ground=RGB):
    layer = np.array(np.broadcast_to(ground, RGB.shape), np.uint8)
    for where, colour in strokes:
        layer[where] = colour
    Image.fromarray(layer).save("s.png")


def test_mask_is_upright_black_and_white_and_holds_no_exif(run, calls):
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x010F: "maker"})
    Image.fromarray(RGB).save("b.jpg", exif=exif)
    result = run("b.jpg --box 0,0,20,30 --smoothness 2")
    assert "b.jpg -> b_mask.png: object 25.0% of the picture" in result.out
    with Image.open("b_mask.png") as mask:
        assert (mask.mode, mask.size, dict(mask.getexif())) == ("L", (40, 60), {})
        np.testing.assert_array_equal(mask, np.pad(np.full((30, 20), 255), ((0, 30), (0, 20))))
    assert calls[0].smoothness == 2


def test_empty_object_is_a_warning(run):
    result = run("a.png --json")
    assert (result.status, "came out empty" in result.errors[0]) == (0, True)
    assert json.loads(result.out)[0]["warnings"]


@pytest.mark.parametrize(
    ("strokes", "arguments", "expected", "reason"),
    [
        ([(INNER, RED), (OUTER, GREEN)], "", INNER, "label 1 = red #ff0000: object (the other"),
        ([(INNER, RED), (OUTER & np.roll(LEFT, -17, 0), GREEN)], "", INNER, "centre"),
        ([(LEFT, RED), (RIGHT, GREEN)], "", RIGHT, "green usually"),
        ([(LEFT, RED), (RIGHT, GREEN)], "--box 5,5,25,30", LEFT, "in the box"),
        ([(INNER, RED), (OUTER, GREEN)], "--object green", OUTER, "--object"),
        ([(INNER, RED), (OUTER, GREEN)], "--object 10e020", OUTER, "--object"),
        ([(INNER, RED), (OUTER, GREEN)], "--object 2", OUTER, "--object"),
        ([(INNER, RED)], "--box 5,5,50,30", INNER, "only one"),
    ],
)
def test_choice_of_object(run, calls, strokes, arguments, expected, reason):
    draw(*strokes)
    result = run(f"a.png --scribbles s.png {arguments}")
    assert (reason in result.out, result.errors) == (True, [])
    np.testing.assert_array_equal(calls[0].scribbles == 1, expected)


@pytest.mark.parametrize(("stroke", "arguments"), [(OUTER, ""), (INNER, "--object box")])
def test_one_colour_can_be_background(run, calls, stroke, arguments):
    draw((stroke, RED))
    assert "the box: object" in run(f"a.png --scribbles s.png --box 9,9,50,30 {arguments}").out
    np.testing.assert_array_equal(calls[0].scribbles, 2 * stroke)


def test_doubtful_choices_are_warnings(run, load):
    draw((LEFT, RED), (RIGHT, BLUE))
    assert "guess" in run("a.png --scribbles s.png").errors[0]
    np.save("s.npy", 3 * OUTER + 7 * INNER)
    assert "surrounds label 7" in run("a.png --scribbles s.npy --force").errors[0]
    assert load("a_mask.png")[OUTER].all()


def test_several_colours_give_an_indexed_picture(run):
    draw((INNER, RED), (OUTER, BLUE), (LEFT, GREEN), ground=255)
    (report,) = json.loads(run("a.png --scribbles s.png --json --object red").out)
    found = {entry["colour"]: entry for entry in report["scribbles"]["labels"]}
    assert (found["#ff0000"]["role"], found["#0000ff"]["role"]) == ("object", "background")
    with Image.open("a_mask.png") as labels:
        assert (np.asarray(labels)[LEFT] == found["#00ff00"]["label"]).all()
        assert (np.asarray(labels.convert("RGB"))[OUTER] == BLUE).all()


@pytest.mark.parametrize("output", ["m.png", "m.tif", "m.npy"])
def test_label_numbers_survive(run, output):
    np.save("s.npy", labels := 3 * INNER + 700 * OUTER + 9 * LEFT)
    assert run(f"a.png --scribbles s.npy --object 9 -o {output}").status == 0
    np.testing.assert_array_equal(
        read_picture(Path(output)).samples[labels > 0], labels[labels > 0]
    )


def test_cutout_keeps_depth_profile_and_own_alpha(run, calls):
    icc = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    samples = np.dstack([RGB * np.uint16(300), np.tile(np.arange(60) // 20 * 30000, (40, 1))])
    for name, under in {"b.png": 0, "c.png": 65535}.items():
        samples[:, :20, :3] = under
        write_picture(Path(name), Picture(samples.astype(np.uint16), "YXS", Metadata(icc=icc)))
    assert run("b.png c.png --cutout --overlay --box 0,0,50,40").status == 0
    cutout = read_picture(Path("c_cutout.png"))
    samples[:, :20] = samples[:, 50:] = 0
    np.testing.assert_array_equal(cutout.samples, samples)
    assert cutout.metadata.icc == icc
    for one, other in zip(calls[:2], calls[2:], strict=True):
        np.testing.assert_array_equal(one.image, other.image)
    overlays = [Path(f"{stem}_cutout_overlay.png").read_bytes() for stem in "bc"]
    assert overlays[0] == overlays[1]


@pytest.mark.parametrize(
    ("name", "notes"),
    [
        ("v.ome.tif", {"PhysicalSizeZ": 2, "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.5}),
        ("v.tif", {"spacing": 2, "unit": "um", "min": 0, "max": 4000}),
    ],
)
def test_volume_keeps_its_calibration(run, calls, name, notes):
    volume = np.random.default_rng(0).random((5, 2, 12, 16), np.float32)
    notes = notes | {"axes": "ZCYX"}
    tifffile.imwrite(name, volume, imagej=name == "v.tif", resolution=(2, 2), metadata=notes)
    result = run(f"{name} --classes 4 --overlay -o m.tif")
    assert "4 classes, dark to bright: 25.0%" in result.out
    np.testing.assert_array_equal(calls[0].image, np.moveaxis(volume, 1, -1))
    labels = read_picture(Path("m.tif"))
    assert (labels.axes, labels.spacing, calls[0].spacing) == ("ZYX", (2, 0.5, 0.5), (2, 0.5, 0.5))
    np.testing.assert_array_equal(labels.samples, np.broadcast_to(np.arange(16) % 4, (5, 12, 16)))
    assert read_picture(Path("m_overlay.png")).samples.shape == (12, 16, 3)


@pytest.mark.parametrize("kind", ["ome", "imagej"])
def test_calibrated_cutout(run, kind):
    notes = {"PhysicalSizeX": 0.5} if kind == "ome" else {"unit": "um"}
    grey = RGB[..., 0].astype(np.uint16)
    tifffile.imwrite("b.tif", grey, resolution=(2, 2), metadata=notes, **{kind: True})
    assert run("b.tif --cutout --box 0,0,60,40").errors == []
    cutout = read_picture(Path("b_cutout.tif"))
    assert (cutout.spacing, cutout.alpha.min()) == ((0.5, 0.5), 65535)
    np.testing.assert_array_equal(cutout.pixels, grey)


def test_overlay_shows_regions_and_hints(run, load):
    draw((INNER, RED), (OUTER, BLUE))
    run("a.png --scribbles s.png --box 10,10,50,30 --overlay")
    shown = load("a_mask_overlay.png")
    assert (shown[INNER] == RED).all()
    assert (shown[OUTER] == BLUE).all()
    np.testing.assert_allclose(shown[15, 15], 0.75 * RGB[15, 15] + (64, 0, 0), atol=1)
    assert shown[10, 30].tolist() == [255, 220, 0]


def test_folder_leaves_out_scribbles_and_earlier_outputs(run, listing):
    draw((INNER, RED), (OUTER, BLUE))
    for _ in range(2):
        assert run(". --scribbles s.png --overlay --force").status == 0
    assert listing() == {"a.png", "s.png", "a_mask.png", "a_mask_overlay.png"}


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("a.png --box 1,2,3", 2, "X0,Y0,X1,Y1"),
        ("a.png --box 30,20,10,10", 2, "two corners"),
        ("a.png --box 1,2,inf,nan", 2, "X0,Y0,X1,Y1"),
        ("a.png --box 70,0,90,10", 1, "outside the 60×40"),
        ("a.png --classes 3 --cutout", 2, "not both"),
        ("a.png -o m.jpg", 2, "lossy"),
        ("a.png --cutout -o m.bmp", 2, "transparency"),
        ("a.png --object red", 2, "needs --scribbles"),
        ("a.png --scribbles none.png", 2, "does not exist"),
        ("a.png --scribbles s.png --object sparkly", 2, "colour name"),
        ("a.png --scribbles s.png --object yellow", 1, "label 2 = blue"),
        ("a.png --scribbles s.png -o s.png --force", 1, "is an input"),
        ("a.png --scribbles v.npy", 1, "8×6×5, but the picture's is 60×40"),
        ("v.npy", 1, "takes --classes or --scribbles"),
        ("v.npy --classes 2 -o m.png", 1, "stack of 5"),
        ("v.npy --classes 2 --axes TYX", 1, "5 separate pictures"),
    ],
)
def test_refusals_come_before_any_work(run, calls, listing, line, status, cause):
    draw((INNER, RED), (OUTER, BLUE))
    np.save("v.npy", np.zeros((5, 6, 8), np.uint8))
    before, result = listing(), run(line)
    (error,) = result.errors
    assert cause in error
    assert (result.status, calls, listing()) == (status, [], before)


def test_spacing_reaches_the_pipeline_if_it_fits(run, calls):
    np.save("v.npy", np.zeros((5, 6, 8), np.uint8))
    assert "takes Z,Y,X" in run("v.npy --classes 2 --spacing 1,1").errors[0]
    assert run("v.npy --classes 2 --spacing 4,1,1").status == 0
    assert [call.spacing for call in calls] == [(4, 1, 1)]
