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
from PIL import Image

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
        ("a.png --weight 3", 2, "--method tv"),
        ("a.png --variation isotropic --method dictionary", 2, "--method tv"),
        ("a.png --spacing 1,1", 2, "--method tv"),
        ("a.png --method tv --weight 3 --sigma 3", 2, "not both"),
        ("a.png --method tv --weight -1", 2, "--weight"),
        ("a.png --method tv --variation round", 2, "round"),
        ("a.png --method tv --spacing 1", 2, "--spacing"),
        ("a.png --method tv --spacing 0,1", 2, "--spacing"),
        ("a.png --method tv --spacing 1,nan", 2, "--spacing"),
        ("a.png --method tv --spacing 1,x", 2, "--spacing"),
        ("a.png --method tv --spacing 2,1,1", 1, "no depth axis"),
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


def test_namesakes_from_several_folders_are_named_after_them(run, save, load):
    for value, name in enumerate(["x/a.png", "x/b.png", "x/in/b.png", "y/a.png", "y/in/b.png"]):
        save(name, 2 * value)
    assert run("x", "x/in", "y", "y/in", "-o", "out").status == 0
    stems = ["x_a", f"{Path.cwd().name}_x_b", "x_in_b", "y_a", "y_in_b"]
    assert [load(f"out/{stem}_denoised.png")[0, 0] for stem in stems] == [0, 1, 2, 3, 4]


def test_results_of_one_call_never_replace_each_other(run, save, load):
    save("a.bmp", 20)
    save("a.png", 40)
    save("a_bmp.png", 60)
    result = run(".", "--force")
    assert (result.status, len(result.errors)) == (1, 1)
    assert (load("a_bmp_denoised.png") == 10).all()


def test_pictures_in_foreign_formats_are_named(run, save, listing):
    save("in/a.png")
    save("in/a.gif")
    result = run("in")
    assert (result.status, len(result.errors)) == (1, 1)
    assert "a.gif: not an image in a supported format" in result.errors[0]
    assert "in/a_denoised.png" in listing()


@pytest.fixture
def ome_set():
    """Two time points of one picture, in a file each."""
    planes = "".join(
        f'<TiffData FirstT="{t}" IFD="0"><UUID FileName="t{t}.ome.tif">id{t}</UUID></TiffData>'
        for t in range(2)
    )
    for t in range(2):
        xml = (
            f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="id{t}"><Image>'
            '<Pixels DimensionOrder="XYCZT" Type="uint8" SizeX="8" SizeY="6" SizeC="1" SizeZ="1" '
            f'SizeT="2">{planes}</Pixels></Image></OME>'
        )
        plane = np.full((6, 8), 20 + 20 * t, np.uint8)
        tifffile.imwrite(f"t{t}.ome.tif", plane, description=xml, metadata=None)


@pytest.mark.usefixtures("ome_set")
def test_no_member_of_a_multi_file_picture_is_replaced(run):
    assert "is an input" in run("t0.ome.tif", "-o", "t1.ome.tif", "--force").errors[0]
    assert (tifffile.imread("t1.ome.tif", is_ome=False) == 40).all()


@pytest.mark.usefixtures("ome_set")
def test_multi_file_picture_is_denoised_once(run, listing):
    assert json.loads(run(".", "--json").out)[1] == {"input": "t1.ome.tif", "part_of": "t0.ome.tif"}
    assert run(".").status == 1
    assert listing() == {"t0.ome.tif", "t1.ome.tif", "t0_denoised.ome.tif"}
    assert_array_equal(tifffile.imread("t0_denoised.ome.tif")[:, 0, 0], [10, 20])


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_closed_pipe_does_not_stop_the_batch(run, save, listing, monkeypatch, options):
    save("a.png")
    save("b.png")
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert run(".", *options).status == 0
    assert listing() >= {"a_denoised.png", "b_denoised.png"}


def test_ctrl_c_does_not_wait_for_busy_threads(save):
    script = """if True:
        import concurrent.futures, sys, threading, imgsub.cli, imgsub.cli.batch
        def interrupt(*_, **__):
            concurrent.futures.ThreadPoolExecutor().submit(threading.Event().wait)
            raise KeyboardInterrupt
        imgsub.cli.batch.read_picture = interrupt
        sys.exit(imgsub.cli.main())"""
    command = [sys.executable, "-c", script, "denoise", save("a.png"), "--json"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stdout) == (130, "[]\n")


def test_report_suggests_sigma_when_no_noise_is_found(run, save, pipeline):
    pipeline.noise[0].sigma = 0
    assert "--sigma" in run(save("a.png").name).out
    assert "--sigma" not in run("a.png", "--sigma=0", "--force").out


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


def test_comparison_ignores_gaps_whose_marker_was_rounded(run, load):
    row = np.array([0, 0, 4000, 4000, np.finfo(np.float32).min], np.float32)
    tifffile.imwrite("a.tif", np.tile(row, (6, 1)), extratags=[(42113, "s", 0, "-3.40282e+38")])
    run("a.tif", "--compare")
    assert_array_equal(load("a_denoised_compare.png")[0, :5], [0, 0, 255, 255, 0])
    assert tifffile.imread("a_denoised.tif")[0, -1] == row[-1]


def test_comparison_ignores_gaps_that_no_tag_declares(run, load):
    np.save("a.npy", np.tile(np.float32([*range(0, 256, 5), -3.4e38]), (6, 1)))
    run("a.npy", "--compare")
    assert_array_equal(load("a_denoised_compare.png")[0, :53], [*range(0, 256, 5), 0])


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
        ("segment --help", "--scribbles", "numpy"),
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


@pytest.mark.parametrize("stop", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space")])
@pytest.mark.parametrize("force", [[], ["--force"]])
def test_a_batch_that_broke_off_goes_on(run, save, pipeline, listing, stop, force):
    def stop_at_the_second():
        if len(pipeline.calls) > 1:
            raise stop

    inputs = [save(f"{name}.png").name for name in "abc"]
    pipeline.during = stop_at_the_second
    assert run(*inputs, *force).status
    pipeline.during, pipeline.calls = lambda: None, []
    assert "--force" in run("a.png", "--sigma=1").errors[0]
    result = run(*inputs, *force)
    assert (result.status, len(pipeline.calls)) == (0, 2)
    assert "a_denoised.png: finished by an earlier run" in result.out
    assert listing() == {*inputs, *(f"{name}_denoised.png" for name in "abc")}


def test_a_crash_between_two_outputs_needs_no_force(run, save, monkeypatch):
    def crash(*_):
        raise KeyboardInterrupt

    inputs = [save(f"{name}.png").name for name in "ab"]
    with monkeypatch.context() as patch:
        patch.setattr("imgsub.cli.denoise_job.side_by_side", crash)
        run(*inputs, "--compare")
    assert Path("a_denoised.png").exists()
    assert run(*inputs, "--compare").status == 0


def test_each_record_has_its_own_warnings(run):
    Image.new("RGB", (8, 6)).save("a.png", icc_profile=b"profile")
    (lossy,), (whole,) = (
        json.loads(run("a.png", "-o", name, "--json").out) for name in ("b.bmp", "b.png")
    )
    assert (lossy["warnings"], whole["warnings"]) == (["BMP cannot keep the ICC profile"], [])
