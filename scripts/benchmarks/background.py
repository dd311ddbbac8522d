"""Background subtraction against SuBSENSE and OpenCV's MOG2."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from PIL import Image

import imgsub
from benchmarks.commands import peak_memory
from benchmarks.harness import Array, Row, Score, Setup

IGNORED, MOVING = 170, 255


def sequence(folder: Path) -> tuple[Array, Array]:
    """The frames, and their truth."""
    paths = sorted((folder / "frames").iterdir())
    frames = np.array([Image.open(path) for path in paths])
    truth, stems = np.full(frames.shape[:3], IGNORED, np.uint8), [path.stem for path in paths]
    for path in (folder / "gt").iterdir():
        truth[stems.index(path.stem)] = Image.open(path).convert("L")
    return frames, truth


def f_measure(masks: list[Array], truth: Array) -> float:
    found, moving = (np.array(masks) > 0) & (truth != IGNORED), truth == MOVING
    return float(2 * (found & moving).sum() / (found.sum() + moving.sum()))


def ours(frames: Array, **options: str) -> list[Array]:
    return [result.mask for result in imgsub.subtract_background(frames, **options)]


def subsense(frames: Array) -> list[Array]:
    import pybgs

    # It writes its settings to the working folder.
    with TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("config").mkdir()
        model = pybgs.SuBSENSE()
        colour = frames[..., ::-1] if frames.ndim == 4 else frames[..., None].repeat(3, axis=-1)
        return [model.apply(np.ascontiguousarray(frame)).copy() for frame in colour]


def mog2(frames: Array) -> list[Array]:
    import cv2

    model = cv2.createBackgroundSubtractorMOG2()
    return [cv2.medianBlur(model.apply(frame), 5) == MOVING for frame in frames]


def sequences(setup: Setup) -> Iterator[Row]:
    clips = {path.name: sequence(path) for path in sorted((setup.data / "background").iterdir())}

    def scores(method: Callable[[Array], list[Array]], timer: Setup) -> dict[str, Score]:
        measures, table, seconds, count = [], {}, 0.0, 0
        for name, (frames, truth) in clips.items():
            masks, taken = timer.timed(method, frames)
            measures.append(f_measure(masks, truth))
            table[name] = Score(f"F {measures[-1]:.3f}", taken)
            if frames.shape[1:3] == (240, 320):
                seconds, count = seconds + taken, count + len(frames)
        mean = f"mean F {np.mean(measures):.3f}, {count / seconds:.0f} frames/s"
        return table | {"All": Score(mean, seconds)}

    balanced, slow_peer = scores(ours, setup), scores(subsense, Setup(setup.data, 1))
    for name, score in balanced.items():
        yield Row(name, score, "SuBSENSE", slow_peer[name])
    fast = scores(partial(ours, quality="fast"), setup)
    yield Row("All, `fast`", fast["All"], "MOG2", scores(mog2, setup)["All"])
    yield Row("All, `l1`", scores(partial(ours, penalty="l1"), setup)["All"])


def long_video(setup: Setup) -> Iterator[Row]:
    """The corridor sequence at 1080p, played again and again."""
    frames, _ = sequence(setup.data / "background/sbi_ibmtest2")
    large = [av.VideoFrame.from_ndarray(frame).reformat(1920, 1080, "yuv420p") for frame in frames]
    with TemporaryDirectory() as folder:
        for count in (300, 3000):
            with av.open(path := Path(folder, f"{count}.mp4"), "w") as video:
                stream = video.add_stream("libx264", 30, {"preset": "ultrafast"})
                stream.cctx.width, stream.cctx.height = 1920, 1080
                for index, frame in zip(range(count), itertools.cycle(large)):
                    frame.pts = index
                    video.mux(stream.encode(frame))
                video.mux(stream.encode())
            score = peak_memory(Setup(setup.data, 1), "background", path)
            yield Row(f"Whole command, 1080p, {count:,} frames", score)
