"""Every pipeline at each size, dtype and layout, cold and warm, on scikit-image's pictures."""

import multiprocessing
import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
from numba.core import event
from PIL import Image
from skimage import data

import imgsub
from benchmarks.background import mog2
from benchmarks.harness import Array, Row, Score, Setup
from benchmarks.segmentation import grabcut

SMALL, MEDIUM, LARGE = (64, 64), (512, 512), (3000, 4000)
#: Large enough to reach the kernels for holes.
FIRST = 256, 256
FRAMES = 24
#: From an 8-bit colour picture.
FORMS: dict[str, Callable[[Array], Array]] = {
    "uint16": lambda image: image * np.uint16(257),
    "float64": lambda image: image / 255,
    "grey": lambda image: image[..., 1].copy(),
    "strided": lambda image: np.asfortranarray(image[::-1])[::-1],
    "read-only": lambda image: np.broadcast_to(image, image.shape),
}
Work = Callable[[], Any]


def picture(shape: tuple[int, int]) -> Array:
    """The motorcycle at any size, with grain."""
    smooth = np.asarray(Image.fromarray(data.stereo_motorcycle()[0]).resize(shape[::-1]))
    grain = np.random.default_rng(0).integers(-12, 13, smooth.shape, np.int16)
    return (smooth + grain).clip(0, 255).astype(np.uint8)


def _box(image: Array) -> tuple[int, ...]:
    height, width = image.shape[:2]
    return width // 7, height // 7, width * 13 // 14, height * 10 // 11


def _disc(image: Array, radius: float, x: float = 0.5, y: float = 0.5) -> Array:
    rows, columns = np.ogrid[0 : 1 : len(image) * 1j, 0 : 1 : image.shape[1] * 1j]
    return (rows - y) ** 2 < radius**2 - (columns - x) ** 2


def _scribbles(image: Array) -> Array:
    return _disc(image, 0.08) + np.uint8(2) * _disc(image, 0.08, 0.3, 0.1)


def _clip(image: Array) -> Iterator[Array]:
    """A square crosses the picture. Frames keep its layout."""
    side = len(image) // 6
    for left in np.linspace(0, image.shape[1] - side, FRAMES).astype(int):
        frame = image.copy("K")
        frame[3 * side : 4 * side, left : left + side] = image[:side, :side]
        frame.flags.writeable = image.flags.writeable
        yield frame


def _subtract(image: Array, **options: Any) -> None:
    _ = deque(imgsub.subtract_background(_clip(image), **options), maxlen=1)[0].background


def _refine(image: Array) -> Work:
    segmenter, (x0, y0, x1, y1) = imgsub.Segmenter(image, box=_box(image)), _box(image)
    labels = iter(range(10**6))
    return lambda: segmenter.stroke([((x0 + x1) / 2, (y0 + y1) / 2)], next(labels) % 2)


def _call(name: str, **options: Any) -> Callable[[Array], Work]:
    """`imgsub.name` on a picture; options that are functions are made from the picture first."""

    def prepare(image: Array) -> Work:
        given = {key: each(image) if callable(each) else each for key, each in options.items()}
        return partial(getattr(imgsub, name), image, **given)

    return prepare


#: From a picture to the work that is timed.
CALLS: dict[str, Callable[[Array], Work]] = {
    "segment, box": _call("segment", box=_box),
    "segment, scribbles": _call("segment", scribbles=_scribbles),
    "segment, no hints": _call("segment"),
    "segment, 3 classes": _call("segment", classes=3),
    "segment, texture": _call("segment", scribbles=_scribbles, features="texture"),
    "Segmenter.stroke": _refine,
    "cut_out": _call("cut_out", mask=lambda image: _disc(image, 0.3)),
    f"background, {FRAMES} frames": lambda image: partial(_subtract, image),
    "background, fast": lambda image: partial(_subtract, image, quality="fast"),
    "learn, 50 steps": lambda image: partial(imgsub.learn, [image], n_steps=50),
    "denoise, fast": _call("denoise", quality="fast"),
    "denoise": _call("denoise"),
    "denoise, best": _call("denoise", quality="best"),
    "denoise, dictionary": _call("denoise", method="dictionary"),
    "denoise, tv": _call("denoise", method="tv"),
    "inpaint, half the pixels": _call(
        "inpaint", mask=lambda image: np.random.default_rng(0).random(image.shape[:2]) < 0.5
    ),
    "inpaint, a hole": _call("inpaint", mask=lambda image: _disc(image, 0.1)),
}
PEERS: dict[str, tuple[str, Callable[[Array], Any]]] = {
    "segment, box": ("GrabCut", lambda image: grabcut(image, _box(image))),
    "segment, scribbles": ("GrabCut", lambda image: grabcut(image, scribbles=_scribbles(image))),
    "background, fast": ("MOG2", lambda image: mog2(_clip(image))),
}


def _in_new_process(task: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(task, *arguments).result()


def _row(name: str, shape: tuple[int, int], ours: Score, timer: Setup | None) -> Row:
    work = f"{name}, {shape[1]}×{shape[0]}"
    if timer is None or name not in PEERS:
        return Row(work, ours)
    peer, run = PEERS[name]
    return Row(work, ours, peer, Score("", timer.timed(run, picture(shape))[1]))


def warm(setup: Setup) -> Iterator[Row]:
    """8-bit colour, and how much longer the slowest other form takes. At 512², each runs once."""
    for name, prepare in CALLS.items():
        prepare(picture(FIRST))()
        for shape, timer in ((SMALL, setup), (MEDIUM, Setup(setup.data, 1))):
            image = picture(shape)
            seconds = timer.timed(prepare(image))[1]
            others = {form: timer.timed(prepare(make(image)))[1] for form, make in FORMS.items()}
            slowest = max(others, key=others.__getitem__)
            ours = Score(f"{slowest} {others[slowest] / seconds:.1f}×", seconds)
            yield _row(name, shape, ours, timer)


def _compile(name: str) -> Score:
    counts, seconds, image = [], [], picture(FIRST)
    for images in ([image], [make(image) for make in FORMS.values()]):
        start = time.perf_counter()
        with event.install_recorder("numba:compile") as recorder:
            for each in images:
                CALLS[name](each)()
        kernels = [record.data["dispatcher"] for _, record in recorder.buffer if record.is_start]
        counts.append(sum(bool(kernel.targetoptions.get("nogil")) for kernel in kernels))
        seconds.append(time.perf_counter() - start)
    return Score(f"{counts[0]} signatures, and {counts[1]} more for other forms", seconds[0])


def cold(setup: Setup) -> Iterator[Row]:
    """The first call from an empty cache, for the calls that have kernels of their own."""
    alike = ("scribbles", "no hints", "stroke", "fast", "best", "dictionary")
    for name in [name for name in CALLS if not name.endswith(alike)]:
        with TemporaryDirectory() as folder, patch.dict(os.environ, NUMBA_CACHE_DIR=folder):
            yield Row(f"{name}, first call", _in_new_process(_compile, name))


def _once_large(name: str) -> Score:
    CALLS[name](picture(FIRST))()
    work = CALLS[name](picture(LARGE))
    Path("/proc/self/clear_refs").write_text("5")  # Linux's peak starts again from here
    start = time.perf_counter()
    work()
    seconds = time.perf_counter() - start
    kilobytes = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return Score(f"{int(kilobytes) * 1024 / 1e9:.2f} GB", seconds)


def large(setup: Setup) -> Iterator[Row]:
    """Each runs once, with the peak memory of its process. `segment-large` has GrabCut's time.

    The best denoiser is left out: it alone would take minutes.
    """
    for name in [name for name in CALLS if not name.endswith("best")]:
        timer = None if name.startswith("segment") else Setup(setup.data, 1)
        yield _row(name, LARGE, _in_new_process(_once_large, name), timer)
