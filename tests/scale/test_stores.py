"""The commands on Zarr and tiled TIFF, without a cluster."""

import errno
import os
from pathlib import Path

import dask
import dask.array as da
import numcodecs
import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_array_equal
from PIL import Image

import imgsub
from imgsub.scale import unfinished
from imgsub.scale.work import Denoising

TV = "--method tv --weight 9 --chunk 128"


def lazily(function, image, *arguments, **options):
    with dask.config.set({"imgsub.chunk": 128, "scheduler": "sync"}):
        return function(da.from_array(image), *arguments, **options).compute()


def smoothed(image, **options):
    return lazily(imgsub.denoise, image, method="tv", weight=9, **options)


def names():
    return {path.name for path in Path().iterdir()}


@pytest.fixture
def fail_at(monkeypatch):
    """Raise in place of denoising a chunk, once."""

    def fail_at(number, error):
        real, calls = Denoising.apply, iter(range(1, 10**6))

        def apply(*arguments):
            if next(calls) == number:
                raise error
            return real(*arguments)

        monkeypatch.setattr(Denoising, "apply", apply)

    return fail_at


@pytest.mark.parametrize("version", [2, 3])
def test_an_array_keeps_its_format_and_attributes(run, store, noisy, version):
    store("a.zarr", noisy.astype(">u2"), zarr_format=version, attributes={"by": "me"})
    (record,) = run("denoise a.zarr --method tv --chunk 128").records
    result = zarr.open_array("a_denoised.zarr")
    assert (result.metadata.zarr_format, result.attrs["by"]) == (version, "me")
    assert_array_equal(result[...], lazily(imgsub.denoise, noisy.astype("u2"), method="tv"))
    assert record["noise"][0]["sigma"] == imgsub.estimate_noise(noisy)[0].sigma
    assert record["chunks"] == 12
    assert 0 < record["solves"][0]["distance"] < 0.5
    assert names() == {"a.zarr", "a_denoised.zarr"}


def test_tv_warns_of_seams(run, store, noisy):
    store("a.zarr", noisy[:40])
    (warning,) = run("denoise a.zarr --method tv --weight 1000 --chunk 128 --quality fast").errors
    assert "seams" in warning


def test_dimension_names_say_what_is_colour(run, store, noisy):
    image = np.stack([noisy[:60], noisy[60:120], noisy[120:180], noisy[180:240]])
    store("a.zarr", image, dimension_names=["rgba", "y", "x"], shards=(4, 60, 200))
    run(f"denoise a.zarr -o b.zarr {TV}")
    result = zarr.open_array("b.zarr")
    assert_array_equal(result[:3], smoothed(image[:3], channel_axis=0))
    assert_array_equal(result[3], image[3])
    assert result.metadata.dimension_names == ("rgba", "y", "x")


def ome_zarr(path, image, version):
    """(t, c, z, y, x) in two levels, as ome-zarr-py and bioformats2raw lay it out."""
    group = zarr.open_group(path, mode="w", zarr_format=version)
    axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}]
    units = {"z": "nanometer", "y": "micrometer", "x": "micrometer"}
    axes += [{"name": name, "type": "space", "unit": unit} for name, unit in units.items()]
    datasets = []
    for level in range(2):
        group.create_array(str(level), data=image[..., :: 2**level, :: 2**level].copy())
        scale = [1, 1, 1500, 0.5 * 2**level, 0.5 * 2**level]
        datasets.append(
            {"path": str(level), "coordinateTransformations": [{"type": "scale", "scale": scale}]}
        )
    notes = {"multiscales": [{"axes": axes, "datasets": datasets}], "omero": {"name": "cells"}}
    group.attrs.put({"ome": notes | {"version": "0.5"}} if version == 3 else notes)
    return group.attrs.asdict()


@pytest.fixture
def cells(noisy):
    return noisy.reshape(-1)[: 2 * 3 * 41 * 150].reshape(1, 2, 3, 41, 150).astype("u2")


@pytest.mark.parametrize(("version", "inside"), [(2, ""), (3, ""), (2, "/0")])
def test_ome_zarr_keeps_its_calibration_and_gets_new_levels(run, cells, version, inside):
    if inside:
        root = zarr.open_group("a.ome.zarr", mode="w", zarr_format=2)
        root.attrs["bioformats2raw.layout"] = 3
        root.create_group("OME")
        Path("a.ome.zarr/OME/METADATA.ome.xml").write_text("<OME/>")
    attributes = ome_zarr("a.ome.zarr" + inside, cells, version)
    (record,) = run(f"denoise a.ome.zarr {TV}").records
    assert record["spacing"] == pytest.approx([1.5, 0.5, 0.5])
    group = zarr.open_group("a_denoised.ome.zarr" + inside, mode="r")
    assert attributes.items() <= group.attrs.asdict().items()
    finest = group["0"][...]
    assert_array_equal(finest, smoothed(cells, spacing=(3, 1, 1)))
    padded = np.pad(finest, [(0, 0)] * 3 + [(0, 1), (0, 0)], "edge")
    assert_array_equal(group["1"], padded.reshape(1, 2, 3, 21, 2, 75, 2).mean((-3, -1)).round())
    assert Path("a_denoised.ome.zarr/OME/METADATA.ome.xml").exists() == bool(inside)


@pytest.mark.parametrize("declared", [{}, {"axes": list("tczyx")}])
def test_early_ome_zarr_has_five_axes(run, cells, declared):
    group = zarr.open_group("a.zarr", mode="w", zarr_format=2)
    group.create_array("full/0", data=cells)
    group.attrs["multiscales"] = [{"datasets": [{"path": "full/0"}], **declared}]
    run(f"denoise a.zarr -o b.zarr {TV}")
    assert_array_equal(zarr.open_group("b.zarr")["full"]["0"], smoothed(cells))


def test_calibration_goes_from_zarr_to_tiff_and_back(run, cells):
    ome_zarr("a.zarr", cells, 2)
    assert run("denoise a.zarr -o b.ome.tif --sigma 0").errors == []
    with tifffile.TiffFile("b.ome.tif") as tiff:
        assert (tiff.series[0].axes, tiff.is_bigtiff) == ("CZYX", True)
        assert 'PhysicalSizeZ="1.5"' in tiff.ome_metadata
        assert_array_equal(tiff.asarray(), cells[0])
    assert run("denoise b.ome.tif -o c.zarr --sigma 0").errors == []
    group = zarr.open_group("c.zarr")
    (level,) = group.attrs["ome"]["multiscales"][0]["datasets"]
    assert level["coordinateTransformations"][0]["scale"] == [1, 1.5, 0.5, 0.5]
    assert_array_equal(group["0"], cells[0])


def test_a_colour_slide_becomes_ome_zarr_with_levels(run, noisy, monkeypatch):
    monkeypatch.setattr("imgsub.scale.outputs._STORED_SIDE", 128)
    slide = np.dstack([noisy, noisy[::-1], noisy // 2])
    sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25}
    tifffile.imwrite("a.ome.tif", slide, tile=(64, 64), metadata=sizes)
    assert run("denoise a.ome.tif -o b.ome.zarr --sigma 0 --chunk 256").errors == []
    group = zarr.open_group("b.ome.zarr")
    assert_array_equal(np.moveaxis(group["0"][...], 0, -1), slide)
    assert_array_equal(group["1"][1], noisy[::-1].reshape(150, 2, 200, 2).mean((1, 3)).round())
    (image,) = group.attrs["ome"]["multiscales"]
    assert [axis["name"] for axis in image["axes"]] == ["c", "y", "x"]
    scale, shift = image["datasets"][-1]["coordinateTransformations"]
    assert (scale["scale"], shift["translation"]) == ([1, 1, 1], [0, 0.375, 0.375])


def test_what_stays_behind_or_changes_meanwhile_gets_a_warning(run, cells, monkeypatch):
    ome_zarr("a.zarr", cells[:, :1, :1], 3)
    group = zarr.open_group("a.zarr")
    group.create_group("labels")
    monkeypatch.setattr(unfinished.Receipt, "write", lambda *_: group["0"].__setitem__(0, 7))
    first, second = run("denoise a.zarr --sigma 0").errors
    assert "labels will not be copied" in first
    assert "changed while it was read" in second


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((150, 270), {"compression": "zlib"}),
        ((150, 270, 3), {"photometric": "rgb", "compression": "jpeg"}),
        ((3, 150, 270), {"photometric": "rgb", "planarconfig": "separate", "byteorder": ">"}),
        ((2, 128, 256), {"ome": True, "metadata": {"axes": "TYX", "PhysicalSizeX": 0.25}}),
    ],
)
def test_tiled_bigtiff_goes_through_in_chunks_as_it_does_in_memory(run, noisy, shape, options):
    image = np.resize(noisy[:, : max(shape)], shape)
    tifffile.imwrite("a.tif", image, bigtiff=True, tile=(64, 64), **options)
    (record,) = run(f"denoise a.tif -o chunked.tif {TV}").records
    assert record["chunks"] > 1
    assert "chunks" not in run("denoise a.tif -o whole.tif --method tv --weight 9").records[0]
    with tifffile.TiffFile("chunked.tif") as chunked, tifffile.TiffFile("whole.tif") as whole:
        assert np.abs(chunked.asarray() - whole.asarray().astype(int)).max() <= 1
        assert chunked.pages.first.description == whole.pages.first.description
        assert all(tiff.is_bigtiff and tiff.pages.first.is_tiled for tiff in (chunked, whole))
    assert names() == {"a.tif", "chunked.tif", "whole.tif"}


def test_a_tiff_beyond_the_limit_of_memory_goes_in_chunks_unasked(run, noisy, monkeypatch):
    tifffile.imwrite("a.tif", noisy.astype(">u2"))  # one plain strip
    monkeypatch.setattr("imgsub.cli.chunked.MAX_PIXELS", 1000)
    assert run("denoise a.tif --sigma 0").records[0]["chunks"] == 1
    assert_array_equal(tifffile.imread("a_denoised.tif"), noisy)


def test_a_map_keeps_its_no_data_or_has_it_filled(run, noisy):
    heights = noisy[:140, :150].astype("i2")
    heights[120:135, 120:135] = -9999
    tifffile.imwrite("a.tif", heights, tile=(32, 32), extratags=[(42113, "s", 0, "-9999")])
    run(f"denoise a.tif {TV}")
    assert_array_equal(tifffile.imread("a_denoised.tif") == -9999, heights == -9999)
    (record,) = run("inpaint a.tif --chunk 128 --grow 1").records
    assert (record["missing"], record["chunks"]) == (17 * 17, 4)
    assert tifffile.imread("a_inpainted.tif").min() >= 0


def test_ordinary_files_convert_to_and_from_zarr(run, noisy):
    Image.fromarray(np.dstack([noisy] * 3)).save("a.png")
    assert run("denoise a.png -o b.zarr/ --sigma 0").status == 0
    assert run("denoise b.zarr -o c.png --sigma 0").status == 0
    assert_array_equal(Image.open("c.png"), Image.open("a.png"))


@pytest.mark.parametrize("mask_name", ["m.png", "m.zarr"])
def test_inpainting_matches_the_lazy_array(run, store, noisy, mask_name):
    image, mask = np.stack([noisy[:150, :160], noisy[150:, :160]]), np.zeros((150, 160), bool)
    mask[110:140, 110:140] = mask[20, :] = True
    store("a.zarr", image)
    store("m.zarr", mask)
    Image.fromarray(mask).save("m.png")
    sigma = {"sigma": 15} if mask_name == "m.png" else {}
    line = f"inpaint a.zarr --mask {mask_name} --chunk 128" + " --sigma 15" * bool(sigma)
    assert run(line).records[0]["missing"] == 2 * mask.sum()
    expected = lazily(imgsub.inpaint, image, mask, **sigma)
    assert_array_equal(zarr.open_array("a_inpainted.zarr"), expected)


def test_what_lies_under_transparency_does_not_reach_the_next_chunk(run, store):
    image = np.full((60, 200, 4), (50, 60, 70, 255), "u1")
    image[10:50, 90:128], image[10:50, 128:160] = (255, 0, 0, 0), (0, 255, 0, 255)
    store("a.zarr", image)
    run("inpaint a.zarr --mask-color lime --chunk 128")
    image[10:50, 128:160, :3] = 50, 60, 70
    assert_array_equal(zarr.open_array("a_inpainted.zarr"), image)
    run("inpaint a_inpainted.zarr -o b.zarr --chunk 128")
    assert (zarr.open_array("b.zarr")[...] == (50, 60, 70, 255)).all()


@pytest.mark.parametrize("output", ["b.zarr", "b.tif"])
def test_a_full_disk_keeps_the_finished_chunks(run, store, noisy, fail_at, output):
    store("a.zarr", noisy)
    fail_at(6, OSError(errno.ENOSPC, "No space left on device"))
    (error,) = run(f"denoise a.zarr -o {output} {TV}").errors
    assert f"cannot write {output}: No space left on device; the finished chunks are in" in error
    assert names() == {"a.zarr", f"{output}.partial"}
    with pytest.raises(FileNotFoundError):
        zarr.open(f"{output}.partial", mode="r")
    # A power cut can lose a chunk whose receipt reached the disk.
    next(Path().glob("*.partial/*/pass-1/c/0/1")).write_bytes(b"torn")
    assert run(f"denoise a.zarr -o {output} {TV}").records[0]["chunks_kept"] == 4
    load = zarr.open_array if output == "b.zarr" else tifffile.imread
    assert_array_equal(load(output), smoothed(noisy))
    assert names() == {"a.zarr", output}


@pytest.mark.parametrize("change", ["option", "input", "version"])
def test_other_work_is_never_kept(run, store, noisy, fail_at, monkeypatch, change):
    array = store("a.zarr", noisy[:100])
    fail_at(3, KeyboardInterrupt())
    assert run(f"denoise a.zarr {TV}").status == 130
    if change == "input":
        array[0, 0] = 7
    elif change == "version":
        monkeypatch.setattr(imgsub, "__version__", "9")
    result = run(f"denoise a.zarr {TV}" + " --strength 2" * (change == "option"))
    assert (result.status, result.records[0]["chunks_kept"]) == (0, 0)
    assert "starting again" in result.errors[0]


def test_a_finished_store_is_passed_over_or_needs_force(run, store, noisy):
    store("a.zarr", noisy[:50])
    run("denoise a.zarr --sigma 0")
    assert run("denoise a.zarr --sigma 0 --threads 1").records[0]["finished_earlier"]
    assert "--force" in run(f"denoise a.zarr {TV}").errors[0]
    assert run(f"denoise . {TV} --force").status == 0
    assert_array_equal(zarr.open_array("a_denoised.zarr"), smoothed(noisy[:50]))
    assert names() == {"a.zarr", "a_denoised.zarr"}


def test_inputs_of_one_size_and_time_are_not_taken_for_each_other(run):
    for name, value in {"a.npy": 1, "b.npy": 2}.items():
        np.save(name, np.full((9, 9), value, "u1"))
        os.utime(name, (1, 1))
    run("denoise a.npy -o c.zarr --sigma 0")
    assert "--force" in run("denoise b.npy -o c.zarr --sigma 0").errors[0]


def test_a_change_behind_a_link_in_the_store_is_seen(run, store, noisy):
    array = store("a.zarr", noisy[:9])
    Path("a.zarr/c").rename("elsewhere")
    Path("a.zarr/c").symlink_to("../elsewhere")
    run("denoise a.zarr --sigma 0")
    array[...] = 0
    assert "--force" in run("denoise a.zarr --sigma 0").errors[0]


def test_force_spares_labels_drawn_on_an_earlier_result(run, cells):
    ome_zarr("a.zarr", cells, 2)
    line = "denoise a.zarr -o b.zarr --sigma 0 --force"
    assert run(line).status == run(line).status == 0
    zarr.open_group("b.zarr").create_group("labels")
    assert "imgsub did not write b.zarr/labels" in run(line).errors[0]
    assert Path("b.zarr/labels").exists()


def test_a_rerun_removes_what_a_finished_run_left(run, store, noisy, monkeypatch):
    store("a.zarr", noisy[:9])
    with monkeypatch.context() as patch:
        patch.setattr("shutil.rmtree", lambda *_, **__: None)
        run("denoise a.zarr -o b.zarr --sigma 0")
    assert "b.zarr.partial" in names()
    assert run("denoise a.zarr -o b.zarr --sigma 0").records[0]["finished_earlier"]
    assert names() == {"a.zarr", "b.zarr"}


def test_an_input_that_vanishes_is_not_blamed_on_the_output(run, noisy, monkeypatch):
    tifffile.imwrite("a.tif", noisy, tile=(64, 64))
    monkeypatch.setattr(unfinished.Receipt, "write", lambda *_: Path("a.tif").unlink())
    assert "cannot read a.tif" in run("denoise a.tif --sigma 0 --chunk 128").errors[0]


@pytest.mark.parametrize(
    "declared",
    [
        {"attributes": {"_FillValue": -9999}},
        {"attributes": {"_ARRAY_DIMENSIONS": ["y", "x"]}, "fill_value": -9999, "zarr_format": 2},
    ],
)
def test_no_data_is_no_measurement_and_outlives_conversions(run, store, noisy, declared):
    heights = noisy[:60, :70].astype("i2")
    heights[20:23] = -9999
    store("a.zarr", heights, **declared)
    run(f"denoise a.zarr -o b.tif {TV}")
    assert_array_equal(tifffile.imread("b.tif") == -9999, heights == -9999)
    run("denoise b.tif -o c.zarr --sigma 0")
    assert run("inpaint c.zarr").records[0]["missing"] == 3 * 70


def test_black_chunks_are_stored_since_there_may_be_no_fill_value(run, store):
    store("a.zarr", np.zeros((9, 9), "u1"), zarr_format=2, fill_value=None)
    run("denoise a.zarr -o b.zarr --sigma 0")
    assert zarr.open_array("b.zarr").nchunks_initialized == 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("denoise a.zarr -o a.zarr --force", "is an input"),
        ("denoise a.zarr -o a.zarr/b.zarr", "would lie in the input"),
        ("denoise a.zarr -o a.zarr/b.tif", "would lie in a Zarr store"),
        ("denoise plate.zarr/A/0", "name another place with -o"),
        ("denoise a.zarr -o raw.zarr --force", "not a store that imgsub wrote"),
        ("denoise a.zarr -o papers.zarr --force", "not a store that imgsub wrote"),
        ("denoise a.zarr -o link.zarr --force", "not a store that imgsub wrote"),
        ("denoise ours.zarr/in.npy -o ours.zarr --force", "holds the input"),
        ("denoise a.zarr -o taken.zarr", "in the way"),
        ("denoise a.zarr -o nowhere/b.zarr", "cannot write"),
        ("denoise a.zarr raw.zarr -o b.zarr", "need a folder"),
        ("denoise a.zarr --compare", "--compare"),
        ("denoise a.zarr --chunk 1000", "power of two"),
        ("denoise a.zarr --axes ZYX", "do not fit"),
        ("denoise a.zarr --method tv --spacing 1,1,1", "no depth"),
        ("denoise plate.zarr", "such as plate.zarr/A"),
        ("denoise pickled.zarr", "'pickle'"),
        ("denoise torn.zarr", "damaged"),
        ("denoise a.zarr --workers 1 --scheduler 127.0.0.1:1", "not both"),
        ("inpaint a.zarr", "--mask"),
        ("inpaint a.zarr --mask raw.zarr", "the mask is 9×9"),
        ("inpaint a.zarr --mask-color 1", "nothing to fill from"),
        ("segment a.zarr", "only imgsub denoise"),
        ("background a.zarr", "only imgsub denoise"),
    ],
)
def test_mistakes_get_one_line_and_change_nothing(run, store, line, cause):
    ones = np.ones((20, 20), "u1")
    for name, samples in {"a.zarr": ones, "raw.zarr": ones[:9, :9], "torn.zarr": ones}.items():
        store(name, samples)
    Path("torn.zarr/c/0/0").write_bytes(b"torn")
    store("ours.zarr", ones, attributes={"imgsub": {"run": "earlier"}})
    np.save("ours.zarr/in.npy", ones)
    Path("link.zarr").symlink_to("ours.zarr")
    zarr.open_group("plate.zarr").create_group("A").create_array("0", data=ones)
    zarr.create_array(
        "pickled.zarr", shape=(9, 9), dtype="u1", zarr_format=2, compressors=numcodecs.Pickle()
    )
    for folder in ("papers.zarr", "taken.zarr.partial"):
        Path(folder).mkdir()
        Path(folder, "thesis.txt").touch()
    before = sorted(os.walk("."))
    result = run(line)
    assert (bool(result.status), len(result.errors)) == (True, 1)
    assert cause in result.errors[0]
    assert sorted(os.walk(".")) == before


def test_two_runs_do_not_share_an_output(run, store, noisy):
    store("a.zarr", noisy)
    with unfinished.workspace(Path("b.zarr"), "other") as (folder, _):
        assert "another run" in run("denoise a.zarr -o b.zarr").errors[0]
        assert folder.exists()


@pytest.mark.parametrize("line", ["denoise a.zarr", "segment a.tif --workers 2"])
def test_a_missing_extra_names_its_cure(run, store, noisy, monkeypatch, line):
    store("a.zarr", noisy)
    tifffile.imwrite("a.tif", noisy, tile=(64, 64))
    monkeypatch.setattr("imgsub.scale.find_spec", lambda name: None)
    (error,) = run(line).errors
    assert 'pip install ".[scale]"' in error
    assert run(f"denoise a.tif {TV}").status == 0
