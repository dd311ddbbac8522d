"""Every command as a whole process, at each size and type of file."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import Array, Row, Score, Setup
from benchmarks.sweep_pipelines import LARGE, MEDIUM, SMALL, picture
from imgsub import write_image

FRAMES = 6
#: From 8-bit colour with a fraction added to each value. The first three are timed at every size.
FORMS: dict[str, Callable[[Array], Array]] = {
    "8-bit colour": lambda image: image.astype(np.uint8),
    "16-bit grey": lambda image: (image[..., 1] * 255).astype(np.uint16),
    "float colour": lambda image: image / 256,
    "8-bit grey": lambda image: image[..., 1].astype(np.uint8),
    "16-bit colour": lambda image: (image * 255).astype(np.uint16),
    "float grey": lambda image: image[..., 1] / 256,
}
#: The fastest options, so that all but the solver shows.
COMMANDS = {
    "denoise, fast": "denoise {picture} --quality fast",
    "segment, box": "segment {picture} --box {box}",
    "inpaint, a scratch": "inpaint {picture} --mask {mask}",
    "learn, 5 steps": "learn {picture} --steps 5",
    f"background, fast, {FRAMES} frames": "background {frames} --quality fast",
}


def _processor_seconds(*arguments: str) -> float:
    before = os.times()
    subprocess.check_output([sys.executable, "-m", "imgsub", *arguments])
    after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )


def _write_inputs(folder: Path, image: Array) -> dict[str, object]:
    """The values for `COMMANDS`. Integers go in PNG files, and floats in TIFF."""
    height, width = image.shape[:2]
    suffix, side = ".tif" if image.dtype.kind == "f" else ".png", height // 6
    frames, still, mask = folder / "frames", folder / f"picture{suffix}", folder / "mask.png"
    frames.mkdir()
    for number in range(FRAMES):
        frame = image.copy()
        frame[3 * side : 4 * side, number * side : (number + 1) * side] = image[:side, :side]
        write_image(frames / f"{number}{suffix}", frame)
    write_image(still, image)
    write_image(mask, np.eye(height, width, dtype=bool))
    box = f"{width // 7},{height // 7},{width * 13 // 14},{height * 10 // 11}"
    return {"frames": frames, "picture": still, "mask": mask, "box": box}


def _time_commands(shape: tuple[int, int], form: str) -> dict[str, float]:
    fractions = np.random.default_rng(0).random((*shape, 3), np.float32)
    with TemporaryDirectory() as folder:
        inputs = _write_inputs(Path(folder), FORMS[form](picture(shape) + fractions))
        return {
            name: _processor_seconds(*(word.format(**inputs) for word in line.split()))
            for name, line in COMMANDS.items()
        }


def sweep(setup: Setup) -> Iterator[Row]:
    """Processor time of one warm run on 8-bit colour, and how the slowest other form compares."""
    yield Row("`imgsub --help`, processor time", Score("", _processor_seconds("--help")))
    usual, *others = FORMS
    for form in (usual, *others[:2]):
        _time_commands((256, 256), form)  # to compile
    for shape, forms in ((SMALL, others), (MEDIUM, others), (LARGE, others[:2])):
        seconds = {form: _time_commands(shape, form) for form in (usual, *forms)}
        for name, time_taken in seconds[usual].items():
            ratio, slowest = max((seconds[form][name] / time_taken, form) for form in forms)
            work = f"Whole command: {name}, {shape[1]}×{shape[0]}, processor time"
            yield Row(work, Score(f"{slowest} {ratio:.1f}×", time_taken))
