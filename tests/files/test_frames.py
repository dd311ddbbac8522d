"""Clips are made with PyAV, Pillow and tifffile directly, and compared with what went in."""

from fractions import Fraction

import av
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from imgsub import read_frames
from imgsub.files.frames import open_clip
from imgsub.files.video_writer import video_writer

TICK = Fraction(1, 1000)


def encode(path, frames, codec="ffv1", stored="bgr0", *, stamps=None, setup=None, **options):
    given = {(2, 1): "gray", (2, 2): "gray16le", (3, 1): "rgb24", (3, 2): "rgb48le"}
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, 10)
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        stream.cctx.pix_fmt = stored
        if stamps:
            stream.cctx.time_base = TICK
        if setup:
            setup(container, stream)
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, given[pixels.ndim, pixels.itemsize])
            if stamps:
                frame.pts, frame.time_base = stamps[index], TICK
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def read_until_error(path, match):
    frames = []
    with pytest.raises(ValueError, match=match):  # noqa: PT012
        for frame in read_frames(path):
            frames.append(frame)
    return frames


def times_of(path):
    with open_clip(path) as clip:
        return [frame.time for frame in clip.frames]


@pytest.mark.parametrize(
    ("stored", "shape", "dtype"),
    [
        ("bgr0", (3, 17, 31, 3), "uint8"),
        ("gray", (3, 17, 31), "uint8"),
        ("gray16le", (3, 17, 31), "uint16"),
        ("gbrp16le", (3, 17, 31, 3), "uint16"),
    ],
)
def test_lossless_video_of_odd_size_is_exact(tmp_path, noise, stored, shape, dtype):
    frames = noise(shape, dtype)
    found = np.stack(list(read_frames(encode(tmp_path / "a.mkv", frames, stored=stored))))
    assert found.dtype == dtype
    np.testing.assert_array_equal(found, frames)


def test_ten_bits_stay_finer_than_eight(tmp_path):
    ramp = np.broadcast_to(np.linspace(0, 65535, 1024).astype("u2")[:, None], (2, 4, 1024, 3))
    path = encode(tmp_path / "a.mkv", np.ascontiguousarray(ramp), stored="yuv420p10le")
    frame = next(read_frames(path))
    assert len(np.unique(frame[..., 1])) > 800
    assert np.abs(frame.astype(int) - ramp[0]).max() < 400


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_phone_clips_are_upright(tmp_path, noise, turns, mirrored):
    def setup(container, stream):
        stream.set_display_rotation(90 * turns, hflip=mirrored)

    frames = noise((2, 6, 10, 3))
    path = encode(tmp_path / "a.mov", frames, "png", "rgb24", setup=setup)
    shown = np.rot90(frames, turns, (1, 2))
    np.testing.assert_array_equal(list(read_frames(path)), shown[:, :, ::-1] if mirrored else shown)


def test_a_longer_audio_track_is_ignored(tmp_path, noise):
    def setup(container, stream):
        audio = container.add_stream("pcm_s16le", 8000, layout="mono")
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 16000), "i2"), layout="mono")
        sound.rate, sound.pts = 8000, 0
        container.mux(audio.encode(sound))

    frames = noise((4, 6, 8, 3))
    path = encode(tmp_path / "a.mkv", frames, setup=setup)
    np.testing.assert_array_equal(list(read_frames(path)), frames)


def test_times_start_at_zero_and_keep_their_gaps(tmp_path, noise):
    path = encode(tmp_path / "a.mkv", noise((4, 6, 8, 3)), stamps=[500, 540, 700, 733])
    assert times_of(path) == [0, 40 * TICK, 200 * TICK, 233 * TICK]


@pytest.mark.parametrize("name", ["a.avi", "a.ts", "a.mp4", "a.h264"])
def test_reordered_frames_have_even_times(tmp_path, noise, name):
    frames = np.repeat(noise((1, 16, 16, 3)), 12, axis=0)
    path = encode(tmp_path / name, frames, "libx264", "yuv420p")
    with open_clip(path) as clip:
        assert [frame.time * clip.rate for frame in clip.frames] == list(range(12))
        assert clip.rate == 10


def test_an_animated_gif(tmp_path):
    first, *others = (Image.new("RGB", (9, 7), (40 * k, 0, 9)) for k in range(4))
    first.save(tmp_path / "a.gif", save_all=True, append_images=others, duration=[50, 200, 70, 50])
    assert [tuple(f[0, 0]) for f in read_frames(tmp_path / "a.gif")] == [
        (40 * k, 0, 9) for k in range(4)
    ]
    assert times_of(tmp_path / "a.gif") == [0, 50 * TICK, 250 * TICK, 320 * TICK]


@pytest.mark.parametrize(
    ("name", "codec", "stored", "options"),
    [
        ("a.mkv", "ffv1", "bgr0", {}),
        ("a.avi", "mjpeg", "yuvj420p", {}),
        ("a.mp4", "libx264", "yuv420p", {"movflags": "faststart"}),
        ("a.mp4", "mpeg4", "yuv420p", {"movflags": "frag_keyframe+empty_moov"}),
        ("a.gif", "gif", "rgb8", {}),
    ],
)
def test_a_truncated_video_gives_its_whole_frames(tmp_path, noise, name, codec, stored, options):
    path = encode(tmp_path / name, noise((20, 48, 48, 3)), codec, stored, **options)
    whole = list(read_frames(path))
    data = path.read_bytes()
    for share in (0.61, 0.83):
        path.write_bytes(data[: int(share * len(data))])
        frames = read_until_error(path, r"cannot read frame \d+: .*truncated")
        assert 3 < len(frames) < 20
        np.testing.assert_array_equal(frames, whole[: len(frames)])


def test_damage_in_the_middle_ends_the_video(tmp_path, noise):
    path = encode(tmp_path / "a.mp4", noise((20, 48, 48, 3)), "libx264", "yuv420p")
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 2000] = bytes(2000)
    path.write_bytes(data)
    assert 3 < len(read_until_error(path, "damaged")) < 15


def test_data_after_a_whole_video_is_no_truncation(tmp_path, noise):
    path = encode(tmp_path / "a.mp4", noise((5, 16, 16, 3)), "mpeg4", "yuv420p")
    path.write_bytes(path.read_bytes() + b"a phone's own trailer, which is no box")
    assert len(list(read_frames(path))) == 5


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.mp4", "ffconcat version 1.0\nfile other1.ts\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother1.ts\n#EXT-X-ENDLIST\n"),
        ("concat:other1.ts", "words"),
    ],
)
def test_a_file_never_leads_to_another(tmp_path, monkeypatch, noise, name, text):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / "other1.ts", noise((5, 16, 16, 3)), "libx264", "yuv420p")
    (tmp_path / name).write_text(text)
    assert read_until_error(name, "not a video") == []


def test_a_folder_is_read_in_numeric_order_past_strays(tmp_path):
    for k in range(1, 13):
        Image.new("RGBA", (4, 3), (10 * k, 0, 0, 9)).save(tmp_path / f"{k}.png")
    for stray in ("notes.txt", "._1.png", "preview.gif"):
        (tmp_path / stray).write_text("stray")
    frames = np.stack(list(read_frames(tmp_path)))
    assert frames.shape == (12, 3, 4, 3)
    assert frames[:, 0, 0, 0].tolist() == list(range(10, 130, 10))


@pytest.mark.parametrize(
    ("shape", "options", "axes", "order"),
    [
        ((5, 6, 7), {}, None, (0, 1, 2)),
        ((5, 6, 7), {"compression": "zlib", "metadata": None}, None, (0, 1, 2)),
        ((5, 6, 7), {"imagej": True, "truncate": True, "metadata": {"axes": "TYX"}}, None, None),
        ((5, 6, 7), {"byteorder": ">"}, "yxt", (2, 0, 1)),
        ((5, 6, 7, 3), {"photometric": "rgb"}, None, None),
        ((5, 2, 6, 7), {"imagej": True, "metadata": {"axes": "TCYX"}}, None, (0, 2, 3, 1)),
        ((2, 5, 6, 7), {"ome": True, "metadata": {"axes": "CTYX"}}, None, (1, 2, 3, 0)),
        ((2, 5, 6, 7), {"compression": "zlib"}, "CTYX", (1, 2, 3, 0)),
        ((3, 6, 7), {"photometric": "rgb", "planarconfig": "separate"}, "TYX", None),
    ],
)
def test_tiff_stacks(tmp_path, noise, shape, options, axes, order):
    stack = noise(shape, "uint8" if shape[-1] == 3 else "uint16")
    tifffile.imwrite(tmp_path / "a.tif", stack, **options)
    frames = list(read_frames(tmp_path / "a.tif", axes=axes))
    assert frames[0].dtype == stack.dtype
    np.testing.assert_array_equal(frames, stack.transpose(order) if order else stack)


def test_a_numpy_stack(tmp_path, noise):
    np.save(tmp_path / "a.npy", stack := noise((5, 6, 7, 3), "float32"))
    np.testing.assert_array_equal(list(read_frames(tmp_path / "a.npy")), stack)


@pytest.mark.parametrize("metadata", [None, {}])
def test_a_page_of_another_size_is_named(tmp_path, noise, metadata):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for width in (8, 8, 8, 9, *[8] * 9):
            tiff.write(noise((6, width)), metadata=metadata)
    assert len(read_until_error(tmp_path / "a.tif", "frame 4 is 9×6 .* first is 8×6")) == 3


@pytest.mark.parametrize(
    "options", [{}, {"compression": "zlib"}, {"imagej": True}, {"metadata": None}, {"ome": True}]
)
@pytest.mark.parametrize("share", [0.3, 0.55, 0.8])
def test_a_truncated_stack_gives_whole_frames_and_an_error(tmp_path, noise, options, share):
    path, stack = tmp_path / "a.tif", noise((10, 60, 70))
    axes = {"metadata": {"axes": "TYX"}} if "metadata" not in options else {}
    tifffile.imwrite(path, stack, **options, **axes)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    frames = read_until_error(path, "truncated")
    assert len(frames) >= (2 if options in ({}, {"compression": "zlib"}) else 0)
    assert all(map(np.array_equal, frames, stack))


@pytest.mark.parametrize(
    ("shape", "cause"),
    [((6, 7), "no axis"), ((5, 5, 6, 7), "several axes .* can count the frames")],
)
def test_a_stack_needs_one_axis_of_frames(tmp_path, noise, shape, cause):
    tifffile.imwrite(tmp_path / "a.tif", noise(shape))
    assert read_until_error(tmp_path / "a.tif", cause) == []


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.sampled_from([".mkv", ".avi", ".mp4", ".mov"]),
    st.tuples(st.integers(1, 4), st.integers(1, 40), st.integers(1, 40)),
    st.sampled_from([Fraction(30000, 1001), Fraction(25), Fraction(1, 2)]),
)
def test_masks_and_rate_survive_every_container(tmp_path_factory, suffix, shape, rate):
    masks = np.random.default_rng(0).integers(0, 2, shape, np.uint8) * np.uint8(255)
    path = tmp_path_factory.mktemp("video") / f"a{suffix}"
    with video_writer(path, masks[0], rate, lossless=True, overwrite=False) as write:
        for index, mask in enumerate(masks):
            write(mask, index / rate)
    with av.open(path) as container:
        frames = list(container.decode(video=0))
    np.testing.assert_array_equal([f.to_ndarray(format="gray") for f in frames], masks)
    assert [f.time for f in frames] == pytest.approx(np.arange(len(masks)) / float(rate), abs=1e-3)


def test_tags_that_are_not_utf8_do_no_harm(tmp_path):
    frames = np.full((2, 6, 8, 3), 90, np.uint8)
    path = encode(tmp_path / "a.mkv", frames, setup=lambda file, _: file.metadata.update(a="cafe"))
    assert b"cafe" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"cafe", b"caf\xe9"))
    assert np.array_equal(list(read_frames(path)), frames)
