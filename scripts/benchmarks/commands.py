"""The `imgsub` command as a whole: start-up, memory, growth with size, and file formats."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from benchmarks.harness import Array, Row, Score, Setup, with_noise
from benchmarks.sweep_pipelines import LARGE, MEDIUM, SMALL, picture
from imgsub import write_image
from imgsub.files import read_picture

BM3D_SCRIPT = """
import sys, bm3d, numpy as np
from PIL import Image
result = bm3d.bm3d(np.asarray(Image.open(sys.argv[1])) / 255, 25 / 255)
Image.fromarray((result.clip(0, 1) * 255).round().astype("u1")).save(sys.argv[1] + ".png")
"""
# Linux's own count for this process: ru_maxrss would start from the parent's size.
WITH_PEAK_MEMORY = """
from imgsub.cli import main
assert main() == 0
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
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


def _python(*arguments: object, **variables: str) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, env=os.environ | variables, text=True)


def peak_memory(setup: Setup, *arguments: object) -> Score:
    """The memory and time of a whole command."""
    command = "-c", WITH_PEAK_MEMORY, *arguments, "--force", "--quiet"
    kilobytes, seconds = setup.timed(_python, *command)
    return Score(f"{int(kilobytes) * 1024 / 1e9:.2f} GB", seconds)


def whole_command(setup: Setup) -> Iterator[Row]:
    noisy = with_noise([max(setup.pictures("set12"), key=np.size)], 25)[0]
    with TemporaryDirectory() as folder:
        path = Path(folder, "noisy.png")
        Image.fromarray((noisy.clip(0, 1) * 255).round().astype("u1")).save(path)
        command = "-m", "imgsub", "denoise", path, "--force", "--quiet"
        start = time.perf_counter()
        _python(*command, NUMBA_CACHE_DIR=folder)
        yield Row("First run ever, 512² PNG", Score("", time.perf_counter() - start))
        ours = setup.timed(_python, *command, NUMBA_CACHE_DIR=folder)[1]
        peer = setup.timed(_python, "-c", BM3D_SCRIPT, path)[1]
        yield Row("Whole command, 512² PNG", Score("", ours), "`bm3d` script", Score("", peer))


def large(setup: Setup) -> Iterator[Row]:
    photograph = setup.pictures("large")[0]
    with TemporaryDirectory() as folder:
        for height, width in [(1500, 2000), (3000, 4000), (6000, 8000)]:
            path = Path(folder, "large.jpg")
            extended = np.pad(photograph, [(0, height), (0, width), (0, 0)], mode="symmetric")
            Image.fromarray(extended[:height, :width]).save(path, quality=95)
            variants = ["--quality=balanced", "--quality=fast", "--method=tv"]
            for variant in variants if height == 3000 else variants[:1]:
                work = f"Whole command, {height * width / 1e6:.0f}-megapixel JPEG, `{variant}`"
                yield Row(work, peak_memory(setup, "denoise", path, variant))


def formats(setup: Setup) -> Iterator[Row]:
    paths = [path for path in (setup.data / "formats").glob("*/*") if path.suffix != ".txt"]
    with TemporaryDirectory() as folder:
        _python("-m", "imgsub", "denoise", *paths, "--sigma", 0, "-o", f"{folder}/", "--quiet")
        outputs = [next(Path(folder).glob(f"{path.stem}_denoised.*")) for path in paths]
        same = sum(
            np.array_equal(read_picture(path).planes, read_picture(output).planes)
            for path, output in zip(paths, outputs, strict=True)
        )
    yield Row("formats, `--sigma 0`", Score(f"{same} of {len(paths)} files keep their pixels"))


def _processor_seconds(*arguments: object) -> float:
    before = os.times()
    _python("-m", "imgsub", *arguments)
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
    for form in (usual, "8-bit grey"):
        _time_commands((256, 256), form)  # to compile
    for shape, forms in ((SMALL, others), (MEDIUM, others), (LARGE, others[:2])):
        seconds = {form: _time_commands(shape, form) for form in (usual, *forms)}
        for name, time_taken in seconds[usual].items():
            ratio, slowest = max((seconds[form][name] / time_taken, form) for form in forms)
            work = f"Whole command: {name}, {shape[1]}×{shape[0]}, processor time"
            yield Row(work, Score(f"{slowest} {ratio:.1f}×", time_taken))
