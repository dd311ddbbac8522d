"""Cut-outs against OpenCV's GrabCut, on the GrabCut photographs."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

import imgsub
from benchmarks.commands import peak_memory
from benchmarks.harness import Array, Row, Score, Setup

IGNORED = 128


class Case(NamedTuple):
    photograph: Array
    truth: Array
    box: tuple[int, ...]
    scribbles: Array

    def iou(self, mask: Array) -> float:
        ours, true = mask[self.truth != IGNORED], self.truth[self.truth != IGNORED] > 0
        return float((ours & true).sum() / (ours | true).sum())


def cases(setup: Setup) -> list[Case]:
    boxes = json.loads((setup.data / "grabcut/boxes.json").read_text())
    return [
        Case(
            np.asarray(Image.open(path).convert("RGB")),
            np.asarray(Image.open(setup.data / f"grabcut/gt/{path.stem}.png").convert("L")),
            tuple(boxes[path.stem]),
            np.asarray(Image.open(setup.data / f"grabcut/scribbles/{path.stem}.png")),
        )
        for path in setup.files("grabcut/images")
    ]


def grabcut(photograph: Array, box: Any = None, scribbles: Any = None) -> Array:
    """Five rounds. With no hints, the box is the frame less a twentieth on each side."""
    import cv2

    height, width = photograph.shape[:2]
    x0, y0, x1, y1 = box or (width // 20, height // 20, width - width // 20, height - height // 20)
    mask, mode = np.zeros((height, width), np.uint8), cv2.GC_INIT_WITH_RECT
    if scribbles is not None:
        mask, mode = (
            np.uint8([cv2.GC_PR_BGD, cv2.GC_FGD, cv2.GC_BGD])[scribbles],
            cv2.GC_INIT_WITH_MASK,
        )
    cv2.setRNGSeed(0)
    cv2.grabCut(photograph, mask, (x0, y0, x1 - x0, y1 - y0), *np.zeros((2, 1, 65)), 5, mode)
    return mask & 1


def _loosened(case: Case) -> dict[str, Any]:
    x0, y0, x1, y1 = case.box
    slack, (height, width) = min(x1 - x0, y1 - y0) // 8, case.truth.shape
    box = max(x0 - slack, 1), max(y0 - slack, 1), min(x1 + slack, width), min(y1 + slack, height)
    return {"box": box}


def photographs(setup: Setup) -> Iterator[Row]:
    every = cases(setup)
    imgsub.segment(every[0].photograph)
    for work, hints in {
        "From the box": lambda case: {"box": case.box},
        "From a box an eighth looser on each side": _loosened,
        "From the scribbles": lambda case: {"scribbles": case.scribbles},
        "With no hints": lambda case: {},
    }.items():
        scores = []
        for method, timer in ((imgsub.segment, setup), (grabcut, Setup(setup.data, 1))):
            runs = [timer.timed(method, case.photograph, **hints(case)) for case in every]
            ious = [case.iou(run[0] == 1) for case, run in zip(every, runs, strict=True)]
            quality = f"IoU {np.mean(ious):.3f} (held out {np.mean(ious[2::3]):.3f})"
            scores.append(Score(quality, np.mean([run[1] for run in runs])))
        yield Row(work, scores[0], "OpenCV", scores[1])
    yield from _corrections("Box", setup, every)


def _corrections(work: str, setup: Setup, every: list[Case]) -> Iterator[Row]:
    """Three dabs in turn, each in the middle of the thickest wrong part."""
    firsts, strokes, ious = [], [], []
    for case in every:
        segmenter, seconds = setup.timed(imgsub.Segmenter, case.photograph, box=case.box)
        firsts.append(seconds)
        labels = segmenter.labels
        for _ in range(3):
            wrong = [(case.truth == 255 * label) & (labels != label) for label in (0, 1)]
            depths = np.array([ndimage.distance_transform_cdt(part) for part in wrong])
            label, y, x = np.unravel_index(depths.argmax(), depths.shape)
            radius = min(depths.max() - 1, len(labels) / 80)
            start = time.perf_counter()
            labels = segmenter.stroke([(x, y)], int(label), radius=max(radius, 0))
            strokes.append(time.perf_counter() - start)
        ious.append(case.iou(labels == 1))
    ours = Score(f"IoU {np.mean(ious):.3f}, slowest {max(strokes):.2g} s", np.mean(strokes))
    yield Row(f"{work}, then each of 3 strokes", ours, "first solve", Score("", np.mean(firsts)))


def _enlarged(case: Case, width: int) -> Case:
    factor = width / case.truth.shape[1]
    size = width, round(len(case.truth) * factor)
    photograph = np.asarray(Image.fromarray(case.photograph).resize(size, Image.Resampling.BICUBIC))
    grain = np.random.default_rng(0).integers(-4, 5, photograph.shape, np.int16)
    truth = np.asarray(Image.fromarray(case.truth).resize(size, Image.Resampling.NEAREST))
    box = tuple(round(factor * corner) for corner in case.box)
    return Case((photograph + grain).clip(0, 255).astype(np.uint8), truth, box, truth)


def large(setup: Setup) -> Iterator[Row]:
    """The flower, enlarged and given grain. OpenCV runs once."""
    flower = cases(setup)[[path.stem for path in setup.files("grabcut/images")].index("flower")]
    case = _enlarged(flower, 4000)
    scores = []
    for method, timer in ((imgsub.segment, setup), (grabcut, Setup(setup.data, 1))):
        labels, seconds = timer.timed(method, case.photograph, box=case.box)
        scores.append(Score(f"IoU {case.iou(labels == 1):.3f}", seconds))
    yield Row("12 megapixels, from the box", scores[0], "OpenCV", scores[1])
    yield from _corrections("12 megapixels", setup, [case])
    with TemporaryDirectory() as folder:
        for width in (600, 4000, 8000):
            photograph, path = _enlarged(flower, width).photograph, Path(folder, "flower.jpg")
            Image.fromarray(photograph).save(path, quality=95)
            work = f"Whole command with `--cutout`, {photograph.size / 3e6:.2g} megapixels"
            yield Row(work, peak_memory(setup, "segment", path, "--cutout"))
