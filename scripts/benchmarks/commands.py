"""The `imgsub` command as a whole: start-up, memory, growth with size, and file formats."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from benchmarks.harness import Row, Score, Setup, with_noise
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
