"""Images in chunks on a cluster: agreement with the whole, memory, growth, and overheads."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

import imgsub
from benchmarks.harness import Array, Row, Score, Setup, psnr, with_noise
from imgsub.cli import main
from imgsub.scale import CHUNK

# Either may be the fastest method.
METHODS = {"--method=tv": {"method": "tv"}, "--quality=fast": {"quality": "fast"}}


class Run(NamedTuple):
    seconds: float  # of the whole command
    working: float  # from reading to written, so without starting the cluster
    worker_bytes: int  # the most that any held
    client_bytes: int

    def score(self, side: int) -> Score:
        memory = (
            f"{self.worker_bytes / 1e9:.2f} GB a worker, {self.client_bytes / 1e9:.2f} the client"
        )
        return Score(f"{memory}, {self.working / side**2 * 1e6:.3f} s a megapixel", self.seconds)


def _photograph(setup: Setup) -> Array:
    """Grey, in 8 bits."""
    return setup.pictures("large")[0].mean(axis=-1).round().astype("u1")


def _slide(photograph: Array, side: int, folder: str) -> Path:
    """A square Zarr array of the photograph mirrored over and over, plus noise of deviation 15."""
    import zarr

    path, rng = Path(folder, f"{side}.zarr"), np.random.default_rng(0)
    array = zarr.create_array(path, shape=(side, side), chunks=(1024, 1024), dtype="u1")
    rows, columns = (np.pad(np.arange(n), (0, side), "symmetric")[:side] for n in photograph.shape)
    for top in range(0, side, 1024):
        band = photograph[rows[top : top + 1024]][:, columns]
        noisy = band + 15 * rng.standard_normal(band.shape, np.float32)
        array[top : top + 1024] = noisy.round().clip(0, 255).astype("u1")
    return path


def _denoise(path: Path, *options: object) -> Run:
    """Run the command, and watch the peak memory that Linux records for its processes."""
    import psutil

    command = [sys.executable, "-m", "imgsub", "denoise", path, *options, "--force", "-q", "--json"]
    peaks, start = {}, time.perf_counter()
    with psutil.Popen(list(map(str, command)), stdout=subprocess.PIPE) as client:
        while client.poll() is None:
            with suppress(psutil.Error, OSError, IndexError):
                for each in [client, *client.children(recursive=True)]:
                    status = Path(f"/proc/{each.pid}/status").read_text()
                    peaks[each.pid] = 1024 * int(status.split("VmHWM:")[1].split()[0])
            time.sleep(0.1)
        (record,) = json.load(client.stdout)
    own = peaks.pop(client.pid)
    seconds = time.perf_counter() - start
    return Run(seconds, record["seconds"], max(peaks.values(), default=0), own)


def _processor_time(path: Path, option: str) -> float:
    start = time.process_time()
    main(["denoise", str(path), option, "--threads=1", "--force", "--quiet"])
    imgsub.set_threads(None)
    return time.process_time() - start


def _against_whole(photograph: Array) -> Iterator[Row]:
    import dask
    import dask.array as da

    part = photograph[500:2036, 1000:2536]
    clean, (noisy,) = part / 255, with_noise([part], 25)
    missing = np.random.default_rng(0).random(part.shape) < 0.1
    calls = {f"`{name}`": (imgsub.denoise, noisy, options) for name, options in METHODS.items()}
    calls["no options"] = imgsub.denoise, noisy, {}
    calls["inpainting a tenth"] = imgsub.inpaint, np.where(missing, np.nan, clean), {}
    for name, (function, image, options) in calls.items():
        whole = function(image, **options)
        with dask.config.set({"imgsub.chunk": 512}):
            chunked = function(da.from_array(image), **options).compute()
        # A seam would be a step in the error, between the lines on either side of a border.
        steps = [
            np.abs(np.diff(each - clean, axis=1)[:, 511::512]).mean() for each in (chunked, whole)
        ]
        ours = f"{psnr(chunked, clean):.3f} dB, steps at borders {steps[0] / steps[1]:.2f}×"
        theirs = Score(f"{psnr(whole, clean):.3f} dB")
        yield Row(f"1536² in 9 chunks, {name}", Score(ours), "the whole", theirs)


def _overheads() -> Iterator[Row]:
    """What the client and the scheduler, which share a process here, spend on a task."""
    from imgsub.scale.cluster import started

    # A dictionary is the largest thing that goes with a chunk.
    items = [np.zeros((256, 64), np.float32)] * 1000
    with started(2, 1) as pool:
        list(pool.map(len, items[:50]))
        start = time.process_time()
        list(pool.map(len, items))
        cost = (time.process_time() - start) / len(items)
    yield Row("Client and scheduler", Score(f"{1000 * cost:.1f} ms of processor time a chunk"))


def chunks(setup: Setup) -> Iterator[Row]:
    photograph = _photograph(setup)
    yield from _against_whole(photograph)
    with TemporaryDirectory() as folder:
        few, large = (_slide(photograph, side, folder) for side in (2 * CHUNK, 10_000))
        one = _slide(photograph, CHUNK, folder)
        for option in ["--sigma=0", *METHODS]:
            # The first run warms up, and the difference leaves out the fit.
            _, single, four = (_processor_time(path, option) for path in (one, one, few))
            work = f"Processor time for a chunk, `{option}`"
            yield Row(work, Score("", (four - single) / 3))
        for option in METHODS:
            score = _denoise(large, option, "--workers=2").score(10_000)
            yield Row(f"100-megapixel Zarr, two workers, `{option}`", score)
    yield from _overheads()


def two_workers(setup: Setup) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        photograph = _photograph(setup)
        for option, side in zip(METHODS, (10 * CHUNK, 4 * CHUNK), strict=True):
            path = _slide(photograph, side, folder)
            two, one = (_denoise(path, option, f"--workers={n}", "--threads=1") for n in (2, 1))
            work = f"{side}² Zarr, `{option}`, two one-thread workers"
            yield Row(work, Score("", two.seconds), "one worker", Score("", one.seconds))
            work = "The same without starting the cluster"
            yield Row(work, Score("", two.working), "one worker", Score("", one.working))


def gigapixel(setup: Setup) -> Iterator[Row]:
    """With whichever method is faster at 100 megapixels."""
    with TemporaryDirectory() as folder:
        photograph = _photograph(setup)
        path = _slide(photograph, 10_000, folder)
        runs = {option: _denoise(path, option, "--workers=2") for option in METHODS}
        option = min(runs, key=lambda option: runs[option].seconds)
        yield Row(f"100-megapixel Zarr, two workers, `{option}`", runs[option].score(10_000))
        run = _denoise(_slide(photograph, 31_623, folder), option, "--workers=2")
        yield Row(f"1-gigapixel Zarr, two workers, `{option}`", run.score(31_623))
