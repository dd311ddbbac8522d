import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

import imgsub
from imgsub.cli import main

PHOTO = np.random.default_rng(0).integers(20, 200, size=(20, 30, 3), dtype="u1")
HOLE = np.zeros((20, 30), bool)
HOLE[8:16, 8:16] = True
FILL = 7


def save(name, samples, **options):
    Image.fromarray(samples).save(name, **options)


def filled(samples, mask):
    return np.where(mask[..., None], FILL, samples)


@pytest.fixture
def calls(monkeypatch):
    """Stand in for the pipeline: fill with a constant, and add 1 to the rest to denoise."""
    calls = []

    def inpaint(image, mask, *, channel_axis, progress, sigma, **options):
        calls.append(SimpleNamespace(mask=mask, **options))
        missing = (mask[..., None] if channel_axis else mask) | np.isnan(image)
        return np.where(missing, FILL, image + bool(sigma)).astype(image.dtype)

    monkeypatch.setitem(sys.modules, "imgsub.pipelines.inpaint", SimpleNamespace(inpaint=inpaint))
    return calls


@pytest.fixture
def run(capsys, calls):
    save("a.png", PHOTO)
    save("m.png", HOLE)

    def run(line):
        status = main(["inpaint", *line.split()])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, errors=err.splitlines())

    return run


def test_a_folder_is_filled_without_its_mask_and_earlier_outputs(run, load, listing):
    run(". --mask m.png --compare")
    (record,) = json.loads(run(". --mask m.png --force --json").out)
    assert (record["missing"], record["warnings"]) == (64, [])
    assert listing() == {"a.png", "m.png", "a_inpainted.png", "a_inpainted_compare.png"}
    assert_array_equal(load("a_inpainted.png"), filled(PHOTO, HOLE))


def test_the_sources_add_up_and_grow(run, load):
    dotted, expected = PHOTO.copy(), np.zeros_like(HOLE)
    dotted[2, 2], dotted[2, 25] = (250, 255, 5), (249, 255, 0)
    save("a.png", dotted)
    expected[1:4, 1:4] = expected[7:17, 7:17] = True
    assert run("a.png --mask m.png --mask-color yellow --tolerance 5 --grow 1").status == 0
    assert_array_equal(load("a_inpainted.png"), filled(dotted, expected))


@pytest.mark.parametrize(
    ("ink", "dtype", "colour"),
    [
        ((255, 0, 255), "u1", "ff00ff"),
        ((255, 0, 255), "u1", "255,0,255"),
        (0, "u1", "000000"),
        (65535, "u2", "white"),
        (-0.1, "f4", "-0.1"),
    ],
)
def test_colours(run, calls, ink, dtype, colour):
    np.save("a.npy", np.where(HOLE[..., None], ink, PHOTO.astype(dtype)).astype(dtype))
    assert run(f"a.npy --mask-color {colour}").status == 0
    assert_array_equal(calls[0].mask, HOLE)


def test_a_jpeg_has_a_tolerance_by_default(run, calls):
    save("a.jpg", np.where(HOLE[..., None], np.uint8([255, 0, 0]), PHOTO // 2), subsampling=0)
    run("a.jpg --mask-color red")
    assert_array_equal(calls[0].mask, HOLE)


def test_own_transparency_is_filled_and_made_opaque(run, load):
    alpha = np.where(HOLE, 0, 255).astype("u1")
    alpha[8, 8:16] = 200
    save("a.png", np.dstack([PHOTO, alpha]))
    assert run("a.png --compare").status == run("a.png -o a.jpg").status == 0
    assert_array_equal(load("a_inpainted.png")[..., :3], filled(PHOTO, HOLE))
    assert (load("a_inpainted.png")[..., 3] == 255).all()
    assert (load("a_inpainted_compare.png")[..., 3] == 255).all()


@pytest.mark.parametrize("sigma", [0, 5])
def test_with_a_mask_alpha_is_kept_and_hides_its_pixels(run, calls, load, sigma):
    alpha = np.tile(np.arange(-9, 21).clip(0).astype("u1") * 12, (20, 1))
    save("a.png", np.dstack([PHOTO, alpha]))
    run(f"a.png --mask m.png --sigma {sigma}")
    assert_array_equal(calls[0].mask, HOLE | (alpha == 0))
    denoised = PHOTO + (sigma * alpha.astype(int) > 0)[..., None]
    assert_array_equal(load("a_inpainted.png"), np.dstack([filled(denoised, HOLE), alpha]))


@pytest.mark.parametrize(
    ("dtype", "gap", "fill"), [("f4", np.nan, FILL), ("i2", -9999, FILL), ("u1", FILL, FILL + 1)]
)
def test_gaps_in_a_map_are_filled(run, dtype, gap, fill):
    tags = [] if np.isnan(gap) else [(42113, "s", 0, str(gap), True)]
    tifffile.imwrite("a.tif", np.where(HOLE, gap, PHOTO[..., 0].astype(dtype)), extratags=tags)
    assert run("a.tif -o b.tif").status == 0
    assert_array_equal(tifffile.imread("b.tif"), np.where(HOLE, fill, PHOTO[..., 0]))


def test_one_mask_serves_a_stack_and_the_dictionary_is_passed_on(run, calls):
    np.save("a.npy", np.stack([PHOTO] * 5))
    imgsub.save_dictionary("d.npz", imgsub.PatchDictionary(np.eye(4)[None, None] / 2))
    assert run("a.npy --mask m.png --dictionary d.npz -o b.npy").status == 0
    assert_array_equal(np.load("b.npy"), [filled(PHOTO, HOLE)] * 5)
    assert calls[0].dictionary.size == 4


def test_empty_and_inverted_masks_are_reported(run, calls, load):
    save("m.png", HOLE & False)
    assert "the mask is empty" in run("a.png --mask m.png").out
    assert_array_equal(load("a_inpainted.png"), PHOTO)
    assert not calls
    save("m.png", ~HOLE)
    result = run("a.png --mask m.png --force --json")
    assert "inverted" in result.errors[0]
    assert "inverted" in json.loads(result.out)[0]["warnings"][0]


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("a.png", 1, "--mask or --mask-color"),
        ("a.png --mask full.png", 1, "covers all that the 30×20 picture"),
        ("a.png --mask small.png", 1, "the mask is 12×10, but the picture is 30×20"),
        ("a.png --mask m.png -o m.png --force", 1, "is an input"),
        ("a.png --mask text.png", 2, "text.png: not an image"),
        ("a.png --mask absent.png", 2, "absent.png"),
        ("a.png --mask-color reddish", 2, "not a colour"),
        ("a.png --mask-color 1,2", 2, "not a colour"),
        ("a.png --mask m.png --tolerance 3", 2, "needs --mask-color"),
    ],
)
def test_errors_are_one_line_and_leave_nothing(run, listing, line, status, cause):
    save("full.png", HOLE | True)
    save("small.png", HOLE[:10, :12])
    Path("text.png").write_text("a line of words, and no picture")
    before, result = listing(), run(line)
    assert (result.status, len(result.errors), listing()) == (status, 1, before)
    assert cause in result.errors[0]
