"""`imgsub background` round a stand-in for the pipeline, whose results are known exactly."""

import errno
import json
import signal
import subprocess
import sys
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
import tifffile
from PIL import Image

from imgsub.cli import main
from imgsub.files.models import read_model

FRAMES = np.random.default_rng(0).integers(0, 256, (8, 17, 23, 3), np.uint8)
MASKS = (FRAMES[..., 0] > 200) * np.uint8(255)


class Model:
    def __init__(self, seen=0):
        self.seen = seen

    def to_arrays(self):
        return {"seen": np.array(self.seen)}

    @classmethod
    def from_arrays(cls, arrays):
        return cls(int(arrays["seen"]))


@pytest.fixture(autouse=True)
def pipeline(monkeypatch):
    """Reads everything ahead. Objects are where the first channel is above 200."""
    fake = SimpleNamespace(calls=[], before=lambda index: None, BackgroundModel=Model)

    def subtract_background(frames, *, model, **options):
        fake.calls.append(options)
        ahead, failure = [], None
        try:
            ahead.extend(frames)
        except ValueError as error:
            failure = error
        for index, frame in enumerate(ahead):
            fake.before(index)
            model.seen += not options["frozen"]
            mask = np.atleast_3d(frame)[..., 0] > 200
            yield SimpleNamespace(mask=mask, background=frame[::-1], frame=frame)
        if failure:
            raise failure

    fake.subtract_background = subtract_background
    monkeypatch.setitem(sys.modules, "imgsub.pipelines.background", fake)
    return fake


@pytest.fixture
def run(capsys):
    def run(line):
        status = main(["background", *line.split()])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, errors=err.splitlines())

    return run


@pytest.fixture
def folder():
    Path("in").mkdir()
    for number, frame in enumerate(FRAMES, 1):
        Image.fromarray(frame).save(f"in/{number}.png")


def make_video(frames=FRAMES, stamps=range(0, 10**6, 80), aspect=1):
    with av.open("clip.mov", "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("png", Fraction(25, 2), pix_fmt="rgb24")
        stream.cctx.height, stream.cctx.width = frames.shape[1:3]
        stream.cctx.time_base = Fraction(1, 1000)
        stream.cctx.sample_aspect_ratio = Fraction(aspect)
        for pixels, stamp in zip(frames, stamps, strict=False):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = stamp, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def decode(name, format="gray"):
    with av.open(name) as container:
        stream = container.streams.video[0]
        frames = list(container.decode(stream))
        return SimpleNamespace(
            pixels=np.stack([frame.to_ndarray(format=format) for frame in frames]),
            times=[frame.time for frame in frames],
            rate=stream.average_rate,
            aspect=stream.sample_aspect_ratio,
            coding=(stream.cctx.name, stream.cctx.pix_fmt),
        )


def test_numbered_frames_are_read_in_order_and_match_their_outputs(run, save, load, listing):
    for k in range(1, 13):
        save(f"in/{k}.png", 10 * k)
    assert run("in --background clean.mkv").status == 0
    assert decode("clean.mkv").pixels[:, 0, 0].tolist() == list(range(10, 130, 10))
    assert {f"in_mask/{k}.png" for k in range(1, 13)} < listing()


def test_a_folder_gives_masks_under_its_names(run, folder, load, listing, pipeline):
    Path("in/notes.txt").write_text("stray")
    before = listing()
    result = run("in --penalty l1 --quality fast --sensitivity 2 --background clean.png")
    assert (result.status, result.errors) == (0, [])
    assert "in -> in_mask, clean.png: 8 frames" in result.out
    assert listing() - before == {"clean.png", *(f"in_mask/{k}.png" for k in range(1, 9))}
    np.testing.assert_array_equal([load(f"in_mask/{k}.png") for k in range(1, 9)], MASKS)
    np.testing.assert_array_equal(load("clean.png"), FRAMES[-1, ::-1])
    assert pipeline.calls == [
        {"penalty": "l1", "quality": "fast", "sensitivity": 2, "frozen": False, "channel_axis": -1}
    ]


@pytest.mark.parametrize("names", [("a.png", "a.bmp", "b.tif"), ("a.png", "a.bmp", "a_bmp.png")])
def test_equal_stems_get_masks_of_their_own(run, save, names):
    for name in names:
        save(f"in/{name}")
    assert run("in").status == 0
    assert len(list(Path("in_mask").iterdir())) == 3


@pytest.mark.parametrize("name", ["clip_mask.mkv", "m.avi", "m.mp4", "m.MOV"])
def test_mask_videos_are_exact_and_keep_the_rate(run, name):
    make_video()
    assert run("clip.mov" if "clip" in name else f"clip.mov -o {name}").status == 0
    video = decode(name)
    np.testing.assert_array_equal(video.pixels, MASKS)
    assert video.rate == 12.5


def test_uneven_times_and_pixel_shape_are_kept_unless_fps_is_given(run):
    stamps = [0, 30, 100, 110, 400, 433, 500, 900]
    make_video(stamps=stamps, aspect=2)
    assert run("clip.mov --overlay o.mp4 --background b.mkv").status == 0
    for name in ("clip_mask.mkv", "o.mp4", "b.mkv"):
        assert decode(name).times == pytest.approx(np.divide(stamps, 1000))
    assert decode("o.mp4").aspect == 2
    np.testing.assert_array_equal(decode("b.mkv", "rgb24").pixels, FRAMES[:, ::-1])
    assert run("clip.mov -o even.mp4 --fps 30000/1001").status == 0
    assert decode("even.mp4").times == pytest.approx(np.arange(8) * 1.001 / 30)


def test_the_overlay_suits_ordinary_players_and_tints_only_objects(run):
    frames = np.full((3, 33, 47, 3), (30, 160, 90), np.uint8)
    frames[:, :16, :16] = 220
    make_video(frames)
    assert run("clip.mov --overlay o.mp4").status == 0
    video = decode("o.mp4", "rgb24")
    assert (video.coding, video.pixels.shape) == (("h264", "yuv420p"), (3, 34, 48, 3))
    np.testing.assert_allclose(video.pixels[:, 26, 40], [(30, 160, 90)] * 3, atol=5)
    np.testing.assert_allclose(video.pixels[:, 6, 6], [(237, 110, 190)] * 3, atol=5)


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_a_stack_gives_a_calibrated_stack(run, kind):
    stack = FRAMES[..., 0].astype("u2")
    notes = {"axes": "TYX", "unit": "um", "fps": 7, "PhysicalSizeX": 0.25}
    tifffile.imwrite("s.tif", stack, resolution=(4, 4), metadata=notes, **{kind: True})
    assert run("s.tif --background b.tif --overlay o.mp4").status == 0
    with tifffile.TiffFile("s_mask.tif") as tiff:
        np.testing.assert_array_equal(tiff.asarray(), MASKS)
        assert (tiff.series[0].axes, tiff.series[0].kind) == ("TYX", kind)
        assert tiff.pages.first.resolution == (4, 4)
    np.testing.assert_array_equal(tifffile.imread("b.tif"), stack[-1, ::-1])
    overlay = decode("o.mp4")
    assert overlay.rate == (7 if kind == "imagej" else 25)
    assert overlay.pixels.std() > 30  # 0..255 of 65535 would be black


def test_a_rerun_removes_our_stale_masks_and_nothing_else(run, folder, listing):
    assert run("in -o out/masks").status == 0
    Path("out/masks/keep.png").write_bytes(Path("out/masks/1.png").read_bytes())
    Image.new("L", (2, 2)).save("out/masks/99.png")
    make_video(FRAMES[:2])
    assert "--force" in run("clip.mov -o out/masks").errors[0]
    assert run("clip.mov -o out/masks --force").status == 0
    left = {path.name for path in Path("out/masks").iterdir()}
    assert left == {"000001.png", "000002.png", "keep.png", "99.png"}


def test_other_outputs_can_go_into_a_new_mask_folder(run, folder, listing):
    assert run("in -o out --background out/b.png --overlay out/o.mp4").status == 0
    assert {"out/b.png", "out/o.mp4", "out/8.png"} < listing()


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("in -o in --force", 1, "is an input"),
        ("in -o linked --force", 1, "is an input"),
        ("clip.mov -o clip.mov --force", 1, "is an input"),
        ("clip.mov --overlay clip.mov --force", 1, "is an input"),
        ("in --background in/b.png", 1, "one of the frames"),
        ("in --overlay old.mp4", 1, "already exists"),
        ("in --save-model nowhere/m.npz", 1, "cannot write nowhere/m.npz"),
        ("in -o old.mp4/", 1, "not a folder"),
        ("in -o a.mp4 --overlay a.mp4", 1, "two outputs"),
        ("clip.mov -o out --background out/000003.png", 1, "two outputs"),
        ("floats.npy --background b.png", 1, "cannot hold float32"),
        ("floats.npy --background b.mkv", 1, "only 8 or 16-bit"),
        ("in --model old.mp4", 2, "old.mp4: not an imgsub model"),
        ("in/1.png", 1, "not a clip"),
        ("old.mp4", 1, "not a video"),
        ("missing.mp4", 1, "No such file"),
        ("empty", 1, "no pictures"),
        ("clip.mov --axes TYX", 1, "no axes"),
        ("in -o masks.png", 2, "a folder, a .tif stack or a video"),
        ("in --overlay o.png", 2, "name a video"),
        ("in --background b.xyz", 2, "extension"),
        ("in --freeze", 2, "needs --model"),
        ("in --fps 0", 2, "rate"),
        ("in --fps nan", 2, "rate"),
        ("in --sensitivity 0", 2, "above 0"),
    ],
)
def test_refusals_come_before_any_work(run, folder, pipeline, line, status, cause):
    make_video(FRAMES[:1])
    Path("old.mp4").write_text("old")
    Path("empty").mkdir()
    Path("linked").mkdir()
    Path("linked/3.png").hardlink_to("in/5.png")
    np.save("floats.npy", FRAMES.astype("f4"))
    before = set(Path().rglob("*"))
    result = run(line)
    assert result.status == status
    assert len(result.errors) == 1
    assert cause in result.errors[0]
    assert (set(Path().rglob("*")), pipeline.calls) == (before, [])


def test_a_frame_of_another_size_is_named_and_the_rest_kept(run, folder):
    Image.new("RGB", (5, 4)).save("in/4.png")
    result = run("in -o m.tif --json")
    assert result.status == 1
    assert "frame 4 (4.png) is 5×4" in result.errors[0]
    assert "stopped after frame 3 (3.png)" in result.errors[0]
    (record,) = json.loads(result.out)
    assert (record["frames"], record["output"], "error" in record) == (3, "m.tif", True)
    np.testing.assert_array_equal(tifffile.imread("m.tif"), MASKS[:3])


@pytest.mark.parametrize("how", ["ctrl-c", "truncated"])
def test_an_early_end_keeps_whole_files_and_the_model(run, pipeline, load, listing, how):
    make_video()
    if how == "ctrl-c":
        pipeline.before = lambda index: index == 5 and signal.raise_signal(signal.SIGINT)
    else:
        Path("clip.mov").write_bytes(Path("clip.mov").read_bytes()[:-2000])
    result = run("clip.mov --overlay o.mp4 --background b.png --save-model m.npz")
    assert result.status == (130 if how == "ctrl-c" else 1)
    assert "stopped after frame 6 (0.40 s)" in result.errors[0]
    assert listing() == {"clip.mov", "clip_mask.mkv", "o.mp4", "b.png", "m.npz"}
    np.testing.assert_array_equal(decode("clip_mask.mkv").pixels, MASKS[:6])
    np.testing.assert_array_equal(load("b.png"), FRAMES[5, ::-1])
    assert len(decode("o.mp4").pixels) == 6
    assert read_model(Path("m.npz"), "background", 1)[0] == {"seen": 6}
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_before_the_first_result_leaves_earlier_results(run, folder, pipeline, listing):
    assert run("in").status == 0
    before = listing()
    pipeline.before = lambda index: signal.raise_signal(signal.SIGINT)
    assert run("in --force --overlay o.mp4").status == 130
    assert listing() == before


def test_a_full_disk_is_one_line_and_leaves_no_broken_file(run, folder, monkeypatch, listing):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", fail)
    result = run("in --overlay o.mp4")
    assert result.status == 1
    assert len(result.errors) == 1
    assert "cannot write o.mp4: No space" in result.errors[0]
    assert {name.split("/")[0] for name in listing()} == {"in", "in_mask"}


def test_a_write_that_fails_midway_names_its_file_and_cause(run, listing):
    resource = pytest.importorskip("resource")
    np.save("a.npy", np.random.default_rng(0).integers(0, 256, (40, 120, 160, 3), np.uint8))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, limits[1]))
    try:
        result = run("a.npy --background b.avi")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (result.status, result.errors) == (
        1,
        ["imgsub: a.npy: cannot write b.avi: File too large"],
    )
    assert listing() == {"a.npy"}


def test_a_saved_model_continues_or_stays_frozen(run, folder):
    assert run("in --save-model 1.npz").status == 0
    assert "is an input" in run("in --force --model 1.npz --save-model 1.npz").errors[0]
    assert run("in --force --model 1.npz --save-model 2.npz").status == 0
    assert run("in --force --model 2.npz --save-model 3.npz --freeze").status == 0
    seen = [read_model(Path(f"{n}.npz"), "background", 1)[0]["seen"] for n in (1, 2, 3)]
    assert seen == [8, 16, 16]


def test_runs_give_the_same_bytes_with_any_thread_count(run, folder):
    for n in (2, 1):
        line = f"in -o {n}.mkv --overlay {n}.mp4 --save-model {n}.npz --threads {n}"
        assert run(line).status == 0
    for suffix in ("mkv", "mp4", "npz"):
        assert Path(f"1.{suffix}").read_bytes() == Path(f"2.{suffix}").read_bytes()
    assert run("in").status == 0  # back to every core


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("background --help", "numpy numba av"),
        ("background in -o in", "numba av"),
        ("denoise in/1.png -o in/1.png", "av"),
    ],
)
def test_heavy_modules_load_only_when_needed(folder, line, unwanted):
    script = (
        f"import sys; from imgsub.cli import main; main({line.split()});"
        f"sys.exit(bool(sys.modules.keys() & {unwanted.split()}))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0
