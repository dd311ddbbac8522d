"""TIFF and .npy stacks, read a frame at a time."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import TiffFile, TiffPage, TiffPageSeries

from imgsub.files import npy
from imgsub.files.calibration import calibration_options, print_density
from imgsub.files.clip import Clip, Frame, frame_of
from imgsub.files.formats import naming_damage
from imgsub.files.picture import Metadata, Picture, UnsupportedFileError, check_size
from imgsub.files.tiff import grey_or_rgb, member_files, orientation_of

_TRUNCATED = "the TIFF file is truncated"
# For each frame: its stored samples, their axes, a page of it, and the share that is read.
_Planes = Iterator[tuple[NDArray[Any], str, TiffPage, float]]


@contextmanager
def open_npy(path: Path, axes: str | None) -> Iterator[Clip]:
    with naming_damage("NumPy"):
        mapped, declared = npy.open_mapped(path)
    axes = axes or declared
    axis = _time_axis(Picture(mapped, axes))

    def frames() -> Iterator[Frame]:
        for index in range(count := mapped.shape[axis]):
            # A map of its own, or every frame that was read would stay in memory.
            samples = np.moveaxis(npy.open_mapped(path)[0], axis, 0)[index]
            samples = np.array(samples, mapped.dtype.newbyteorder("="))
            yield frame_of(Picture(samples, axes[:axis] + axes[axis + 1 :]), (index + 1) / count)

    yield Clip("stack", frames(), (path,))


@contextmanager
def open_tiff(path: Path, axes: str | None) -> Iterator[Clip]:
    with ExitStack() as stack:
        with naming_damage("TIFF"):
            tiff = stack.enter_context(_open(path))
            first, truncated = tiff.pages.first, _breaks_off(tiff)
            if (series := _declared_series(tiff, truncated=truncated)) is not None:
                files, n_pages = (path, *member_files(tiff)), series.size // first.size
                stored = _frames_of_series(tiff, series, axes or series.axes)
            else:
                files, n_pages, stored = (path,), len(tiff.pages), _frames_of_pages(tiff, axes)
            calibration = calibration_options(tiff, first, n_pages)
            metadata = Metadata(
                icc=first.iccprofile,
                dpi=print_density(first),
                tiff_options=calibration,
                calibrated=bool(calibration),
            )
            fps = float((tiff.imagej_metadata or {}).get("fps", 0))
        orientation = orientation_of(first, metadata)

        def frames() -> Iterator[Frame]:
            with naming_damage("TIFF"):
                for samples, letters, page, progress in stored:
                    picture = grey_or_rgb(Picture(samples, letters, metadata), page)
                    yield frame_of(picture.upright(orientation), progress)
            if truncated:
                raise ValueError(_TRUNCATED)

        rate = Fraction(fps).limit_denominator(1001) if 0.001 <= fps <= 1000 else None
        yield Clip("stack", frames(), files, rate)


def _open(path: Path) -> TiffFile:
    # A file that grew by a frame at a time declares a series for each, and tifffile takes
    # quadratic time to list them.
    with TiffFile(path, is_mmstack=False) as tiff:
        first = tiff.pages.first
        note = first.shaped_description or ""
        grown = note.startswith("{") and math.prod(json.loads(note)["shape"]) == first.size
        grown = grown and tiff.pages.is_multipage
    return TiffFile(path, is_mmstack=False, is_shaped=False if grown else None)


def _declared_series(tiff: TiffFile, *, truncated: bool) -> TiffPageSeries | None:
    """The stack as the file describes it; None if it is a plain run of pages."""
    calibrated = tiff.is_ome or tiff.is_imagej
    described = calibrated or tiff.is_shaped or tiff.is_lsm or tiff.is_fluoview
    if tiff.pages.is_multipage and not described:
        return None  # tifffile would keep every page's header, and compare all pairs
    series, *others = (series for series in tiff.series if not series.keyframe.is_reduced)
    lost_axes = calibrated and series.kind not in ("ome", "imagej")
    if truncated and (lost_axes or series.size == series.keyframe.size):
        raise UnsupportedFileError(_TRUNCATED)
    if others and calibrated:
        raise UnsupportedFileError("the TIFF file holds several series; save them separately")
    return None if others else series


def _frames_of_series(tiff: TiffFile, series: TiffPageSeries, axes: str) -> _Planes:
    """The frames of a stack with declared axes. Each can take several pages."""
    shape, page_size = series.shape, series.keyframe.size
    axis = _time_axis(_outline(shape, axes))
    letters, frame_shape = axes[:axis] + axes[axis + 1 :], shape[:axis] + shape[axis + 1 :]
    check_size(frame_shape, letters)
    count, run = shape[axis], math.prod(shape[axis + 1 :]) // page_size
    read_page = _page_reader(tiff, series)

    def frames() -> _Planes:
        # Time can lie within a page: tifffile stores three grey frames as one RGB picture.
        whole = None if run else np.moveaxis(series.asarray(), axis, 0)
        for index in range(count):
            if whole is None:
                blocks = range(index, math.prod(shape[: axis + 1]), count)
                pages = [read_page(block * run + page) for block in blocks for page in range(run)]
                samples = np.stack(pages).reshape(frame_shape)
            else:
                samples = whole[index]
            yield samples, letters, series.keyframe, (index + 1) / count

    return frames()


def _page_reader(tiff: TiffFile, series: TiffPageSeries) -> Callable[[int], NDArray[Any]]:
    first, start = series.keyframe, series.dataoffset

    def read(number: int) -> NDArray[Any]:
        if start is not None and not series.is_multifile:
            # Above 4 GB, ImageJ describes only the first of its consecutive pages.
            tiff.filehandle.seek(start + number * first.nbytes)
            return tiff.filehandle.read_array(tiff.byteorder + series.dtype.char, first.size)
        if (page := series[number]) is None:
            raise UnsupportedFileError(f"{_TRUNCATED}, or a file of its set is missing")
        return np.asarray(page.asarray(maxworkers=1))

    return read


def _frames_of_pages(tiff: TiffFile, axes: str | None) -> _Planes:
    """Every full-size page as a frame, in a file whose pages were written one by one."""
    count = len(tiff.pages)
    first = tiff.pages.first
    if axes and _time_axis(_outline((count, *first.shape), axes)) != 0:
        raise UnsupportedFileError(f"in axes {axes}, the first must be T: each page is a frame")
    pages = (page.aspage() for page in tiff.pages)

    def frames() -> _Planes:
        for number, page in enumerate(pages, 1):
            if not page.is_reduced:
                check_size(page.shape, page.axes)
                samples = page.asarray(maxworkers=1)
                yield samples, axes[1:] if axes else page.axes, page, number / count

    return frames()


def _breaks_off(tiff: TiffFile) -> bool:
    """Whether the last page that can be found points to another. tifffile only logs that."""
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    return tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize)


def _outline(shape: tuple[int, ...], axes: str) -> Picture:
    return Picture(np.broadcast_to(np.uint8(0), shape), axes)


def _time_axis(stack: Picture) -> int:
    """The one axis that counts frames, whatever its letter."""
    try:
        stack.check()
    except ValueError as error:
        raise UnsupportedFileError(str(error)) from error
    long = [axis for axis, length in enumerate(stack.samples.shape) if length > 1]
    found = [axis for axis in long if stack.axes[axis] not in "YXSC"]
    if len(found) != 1:
        problem = "several axes" if found else "no axis"
        raise UnsupportedFileError(
            f"{problem} of {stack.axes} (shape {stack.samples.shape}) can count the frames; "
            "name the axes so that one is T and the others are Y, X, S or C"
        )
    return found[0]
