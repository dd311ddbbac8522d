"""Data, timing and table rows."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Array = NDArray[Any]


@dataclass(frozen=True)
class Score:
    """What one contender reached, and in how many seconds."""

    quality: str
    seconds: float | None = None

    def __str__(self) -> str:
        time_taken = "" if self.seconds is None else f"{self.seconds:.3g} s"
        return ", ".join(filter(None, [self.quality, time_taken]))


@dataclass(frozen=True)
class Row:
    HEADER: ClassVar = "| Work | imgsub | Peer | Peer's result | Speed-up |\n|---|---|---|---|---|"

    work: str
    ours: Score
    peer: str = ""
    theirs: Score = Score("")

    def __str__(self) -> str:
        ours, theirs = self.ours.seconds, self.theirs.seconds
        ratio = f"{theirs / ours:.1f}×" if ours and theirs else ""
        return f"| {self.work} | {self.ours} | {self.peer} | {self.theirs} | {ratio} |"


@dataclass(frozen=True)
class Setup:
    data: Path
    repeats: int

    def files(self, folder: str) -> list[Path]:
        if not (found := sorted((self.data / folder).glob("*.*"))):
            raise SystemExit(f"no files in {self.data / folder}")
        return found

    def pictures(self, folder: str) -> list[Array]:
        """A folder's 8-bit pictures, in sorted order."""
        return [np.asarray(Image.open(path)) for path in self.files(folder)]

    def timed(self, work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
        """The result, and the shortest of the repeated times."""
        times = []
        for _ in range(self.repeats):
            start = time.perf_counter()
            result = work(*arguments, **options)
            times.append(time.perf_counter() - start)
        return result, min(times)


def psnr(image: Array, truth: Array) -> float:
    """Of a result clipped to 0..1."""
    return float(-10 * np.log10(np.mean((np.clip(image, 0, 1) - truth.astype(float)) ** 2)))


def with_noise(pictures: list[Array], sigma: float) -> list[Array]:
    """8-bit pictures as float32 in 0..1, plus unclipped noise of `sigma` levels."""
    return [
        (picture / 255 + np.random.default_rng(i).normal(0, sigma / 255, picture.shape)).astype(
            "f4"
        )
        for i, picture in enumerate(pictures)
    ]
