"""The command's own behaviour, around a stand-in for the denoiser."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import imgsub
from imgsub.runtime import threads

pytestmark = pytest.mark.usefixtures("pipeline")


def test_result_goes_beside_the_input_with_a_report(run, save, load):
    save("photos/a.jpg")
    result = run("photos/a.jpg")
    assert (result.status, result.errors) == (0, [])
    assert "a_denoised.png: noise σ 3" in result.out
    assert (load("photos/a_denoised.png") == 50).all()


def test_options_reach_the_pipeline(run, save, pipeline, monkeypatch):
    monkeypatch.setattr(threads, "set_threads", (counts := []).append)
    save("a.png", (1, 2, 3), "RGB")
    options = {"method": "dictionary", "sigma": 2.5, "quality": "fast", "strength": 1.5}
    result = run("a.png", "--threads=1", "-q", *(f"--{k}={v}" for k, v in options.items()))
    assert (result.status, result.out, counts) == (0, "", [1])
    assert pipeline.calls == [options | {"channel_axis": -1}]


def test_alpha_is_left_alone_unless_the_axes_say_it_is_a_channel(run):
    np.save("a.npy", np.full((6, 8, 4), 100, np.uint8))
    run("a.npy", "-o", "rgba.npy")
    run("a.npy", "-o", "channels.npy", "--axes", "YXC")
    assert_array_equal(np.load("rgba.npy")[0, 0], [50, 50, 50, 100])
    assert_array_equal(np.load("channels.npy")[0, 0], [50, 50, 50, 50])


def test_stack_goes_to_tiff(run):
    tifffile.imwrite("a.ome.tif", np.full((5, 6, 8), 1000, np.uint16), metadata={"axes": "TYX"})
    run("a.ome.tif")
    assert_array_equal(tifffile.imread("a_denoised.ome.tif"), np.full((5, 6, 8), 500))


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("missing.png", 1, "missing.png: No such file"),
        ("a.png -o nowhere/b.png", 1, "cannot write nowhere"),
        ("a.png -o b.jpg", 1, "JPEG cannot hold uint16"),
        ("a.png -o taken.png", 1, "--force"),
        ("a.png -o a.png --force", 1, "is an input"),
        ("a.png -o b.png --compare", 1, "b_compare.png already exists"),
        ("a.png --axes ZYX", 1, "do not fit"),
        ("a.png -o b.gif", 2, "extension"),
        ("a.png taken.png -o b.png", 2, "need a folder"),
        ("a.png --sigma -1", 2, "--sigma"),
        ("a.png --strength nan", 2, "--strength"),
        ("a.png --threads 0", 2, "--threads"),
        ("a.png --method magic", 2, "magic"),
        ("a.png --sigam 3", 2, "--sigam"),
        ("", 2, "Missing argument"),
    ],
)
def test_mistakes_get_one_line_before_the_work(
    run, save, pipeline, listing, arguments, status, cause
):
    for name in ("a.png", "taken.png", "b_compare.png"):
        save(name, 1000, "I;16")
    before = listing()
    result = run(*arguments.split())
    assert (result.status, result.out, len(result.errors)) == (status, "", 1)
    assert cause in result.errors[0]
    assert (pipeline.calls, listing()) == ([], before)


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_input_is_not_replaced_through_a_link(run, save, load, link):
    link(Path("link.png"), save("a.png"))
    for source, target in (("a.png", "link.png"), ("link.png", "a.png")):
        assert "is an input" in run(source, "-o", target, "--force").errors[0]
    assert (load("a.png") == 100).all()


def test_one_input_does_not_replace_another(run, save, load):
    save("a.png")
    save("a_denoised.png", 20)
    assert run("a.png", "a_denoised.png", "--force").status == 1
    assert (load("a_denoised.png") == 20).all()


def test_namesakes_get_an_output_each(run, save, load):
    save("in/a.bmp", 20)
    save("in/a.png", 40)
    assert run("in", "in/a.png", "-o", "new/out").status == 0
    assert (load("new/out/a_bmp_denoised.png") == 10).all()
    assert (load("new/out/a_png_denoised.png") == 20).all()


def test_results_of_one_call_never_replace_each_other(run, save, load):
    save("x/a.png", 20)
    save("y/a.png", 40)
    result = run("x", "y", "-o", "out", "--force")
    assert (result.status, len(result.errors)) == (1, 1)
    assert (load("out/a_png_denoised.png") == 10).all()


def test_rerun_on_a_folder_leaves_out_earlier_outputs(run, save, listing):
    save("in/a.png")
    assert [run("in", "--compare", "--force").status for _ in range(2)] == [0, 0]
    assert listing() == {"in/a.png", "in/a_denoised.png", "in/a_denoised_compare.png"}


def test_trailing_slash_names_a_folder(run, save, listing):
    save("a.png")
    run("a.png", "-o", "out/")
    assert listing() == {"a.png", "out/a_denoised.png"}


def test_bad_files_do_not_stop_the_rest_and_json_lists_all(run, save):
    save("in/2.png")
    Path("in/1.png").write_text("text")
    Path("in/3.cr2").touch()
    Path("empty").mkdir()
    result = run("in", "empty", "--json")
    text, good, raw, empty = json.loads(result.out)
    assert (result.status, len(result.errors)) == (1, 3)
    assert (Path(good["output"]), good["noise"]) == (Path("in/2_denoised.png"), [{"sigma": 3}])
    assert "not an image" in text["error"]
    assert "RAW" in raw["error"]
    assert "no pictures" in empty["error"]


def test_ctrl_c_stops_the_batch(run, save, pipeline, listing):
    def interrupt():
        raise KeyboardInterrupt

    pipeline.during = interrupt
    result = run(save("a.png").name, save("b.png").name)
    assert (result.status, result.errors) == (130, ["imgsub: interrupted"])
    assert (len(pipeline.calls), listing()) == (1, {"a.png", "b.png"})


def test_full_disk_leaves_nothing(run, save, listing, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    result = run(save("a.png").name)
    assert result.errors == ["imgsub: a.png: cannot write a_denoised.png: No space left on device"]
    assert (result.status, listing()) == (1, {"a.png"})


def test_chosen_format_that_drops_metadata_is_pointed_out(run):
    tifffile.imwrite("a.tif", np.zeros((6, 8), np.uint8), imagej=True, resolution=(3, 3))
    result = run("a.tif", "-o", "b.png")
    assert result.status == 0
    assert result.errors == ["imgsub: warning: b.png: PNG cannot keep the calibration"]


def test_comparison_shows_before_then_after(run, save, load):
    save("a.png", (100, 60, 20, 7), "RGBA")
    run("a.png", "-o", "b.png", "--compare")
    shown = load("b_compare.png")
    assert (shown[:, :8] == (100, 60, 20, 7)).all()
    assert (shown[:, -8:] == (50, 30, 10, 7)).all()


def test_comparison_of_deep_data_shares_one_contrast(run, load):
    np.save("a.npy", np.tile([0.0, 0, 4000, 4000, np.nan], (3, 6, 1)))
    run("a.npy", "--compare")
    row = load("a_denoised_compare.png")[0]
    assert_array_equal([row[:5], row[-5:]], [[0, 0, 255, 255, 0], [0, 0, 128, 128, 0]])


def test_progress_bar_on_a_terminal_shows_names_as_they_are(run, save, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    result = run(save("[bold]a.png").name)
    assert "[bold]a.png" in result.out
    assert any("[bold]a.png" in line and "100%" in line for line in result.errors)


def test_line_break_in_a_name_is_escaped(run):
    assert len(run("a\nb.png").errors) == 1


@pytest.mark.parametrize(
    ("arguments", "expected", "unwanted"),
    [
        ("--version", f"imgsub {imgsub.__version__}", "numpy"),
        ("", "denoise", "numpy"),
        ("denoise --help", "--sigma", "numpy"),
        ("denoise a.png -o a.png --json", "is an input", "numba PIL.Image tifffile pi_heif"),
    ],
)
def test_start_up_imports_only_what_it_needs(save, arguments, expected, unwanted):
    save("a.png")
    command = [sys.executable, "-X", "importtime", "-m", "imgsub", *arguments.split()]
    result = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"TERM": "dumb"}
    )
    assert expected in result.stdout
    assert not set(unwanted.split()) & set(result.stderr.split())
