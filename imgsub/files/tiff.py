"""TIFF: single pictures, multi-page files, and ImageJ, OME and GeoTIFF data."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import IO, Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL.ExifTags import Base
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from imgsub.files import colour, exif
from imgsub.files.calibration import calibration_options, print_density
from imgsub.files.picture import Metadata, Picture, UnsupportedFileError, check_size
from imgsub.files.raw import RAW_REFUSAL
from imgsub.files.spacing import read_spacing, read_unit
from imgsub.runtime.threads import thread_count

_ALPHA = ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
_PLANES_MISSING = "planes that the OME-TIFF file declares are missing"
_SEVERAL = (
    "the TIFF file holds several series or pages of different sizes or types; "
    "save them as separate files"
)


@contextmanager
def opened(path: Path) -> Iterator[TiffFile]:
    # Micro-Manager stacks are OME-TIFF too, and only as that can their calibration be carried.
    with _logged_errors_raised(), TiffFile(path, is_mmstack=False) as tiff:
        yield tiff


def read(path: Path) -> Picture:
    with opened(path) as tiff, path.open("rb") as file:
        _refuse_raw(tiff, file.read(10))
        samples, axes, page = _read_all_planes(tiff)
        metadata = _metadata(tiff, page, samples.size // page.size, file)
        picture = grey_or_rgb(Picture(samples, axes, metadata), page)
        return picture.upright(orientation_of(page, metadata))


def orientation_of(page: TiffPage, metadata: Metadata) -> int:
    """Calibration refers to the stored rows and columns, so there the tag is carried instead."""
    return 1 if metadata.calibrated else page.tags.valueof("Orientation", 1)


def read_members(path: Path) -> frozenset[Path]:
    """The files of the OME-TIFF set that this one belongs to, if there is one."""
    with opened(path) as tiff:
        return member_files(tiff) if tiff.is_ome else frozenset()


def read_extent(path: Path) -> tuple[int, bool]:
    """The pixels in all planes, and whether they are tiled."""
    with opened(path) as tiff:
        first = tiff.pages.first
        if not (first.is_tiled or tiff.is_ome or tiff.is_imagej):  # series are slow to list
            return first.size // first.samplesperpixel * len(tiff.pages), False
        return tiff.series[0].size // first.samplesperpixel, first.is_tiled


def read_outline(path: Path) -> Picture:
    """The picture with blank samples that take no memory, if `converted` can give its parts."""
    with opened(path) as tiff, path.open("rb") as file:
        _refuse_raw(tiff, file.read(10))
        series, *others = tiff.series
        page = series.keyframe
        # A slide scanner adds small pictures of the label and the glass.
        if any(not other.keyframe.is_reduced for other in others) and not tiff.is_svs:
            raise UnsupportedFileError(_SEVERAL)
        if any(each is None for each in series):
            raise UnsupportedFileError(_PLANES_MISSING)
        metadata = _metadata(tiff, page, series.size // page.size, file)
        few = [n if axis == "S" else 1 for axis, n in zip(series.axes, series.shape, strict=True)]
        picture = grey_or_rgb(Picture(np.zeros(few, series.dtype), series.axes, metadata), page)
        is_turned = orientation_of(page, metadata) != 1
        if is_turned or "photometric" not in picture.metadata.tiff_options:
            raise UnsupportedFileError(
                "a turned, palette or CMYK TIFF file cannot be read in chunks; convert it to RGB"
            )
        blank = np.zeros((), picture.samples.dtype)
        return replace(picture, samples=np.broadcast_to(blank, series.shape))


def converted(stored: NDArray[Any], page: TiffPage, axes: str) -> NDArray[Any]:
    """A part of the stored samples, as those of `read_outline`."""
    is_calibrated = page.photometric == PHOTOMETRIC.MINISWHITE and bool(
        calibration_options(page.parent, page, 1)
    )
    return grey_or_rgb(Picture(stored, axes, Metadata(calibrated=is_calibrated)), page).samples


def _metadata(tiff: TiffFile, page: TiffPage, n_pages: int, file: IO[bytes]) -> Metadata:
    calibration = calibration_options(tiff, page, n_pages)
    block, _ = exif.clean(file, without=None if _has_caption(tiff) else Base.ImageDescription)
    nodata = page.tags.valueof("GDAL_NODATA")
    return Metadata(
        icc=page.iccprofile,
        exif=block,
        dpi=print_density(page),
        nodata=None if nodata is None else float(nodata.replace(",", ".")),
        tiff_options=calibration,
        calibrated=bool(calibration),
        spacing=read_spacing(tiff, page) if calibration else {},
        micrometres=read_unit(tiff, page) if calibration else None,
        bigtiff=tiff.is_bigtiff,
        member_files=member_files(tiff),
    )


@contextmanager
def _logged_errors_raised() -> Iterator[None]:
    """On a broken chain of pages tifffile only logs an error, and returns the pages it found."""
    handler = BufferingHandler(capacity=2**31)
    handler.setLevel(logging.ERROR)
    tifffile.logger().addHandler(handler)
    try:
        yield
    finally:
        tifffile.logger().removeHandler(handler)
    if handler.buffer:
        raise tifffile.TiffFileError(handler.buffer[0].getMessage())


def member_files(tiff: TiffFile) -> frozenset[Path]:
    series = tiff.series[0]
    pages = series if series.is_multifile else ()
    return frozenset(Path(page.parent.filehandle.path) for page in pages if page is not None)


def _has_caption(tiff: TiffFile) -> bool:
    """Whether the description is for people, and not a program's note on this file's layout."""
    first = tiff.pages.first
    return (
        tiff.series[0].kind in ("generic", "uniform", "shaped")
        and first.description not in (first.shaped_description, first.imagej_description)
        and not first.is_ome
    )


def _refuse_raw(tiff: TiffFile, head: bytes) -> None:
    """DNG, CR2, NEF and their like are TIFF files whose first page is a preview."""
    first = tiff.pages.first
    kinds = {page.keyframe.photometric for page in (first, *(first.pages or ()))}
    if first.is_dng or head[8:] == b"CR" or kinds & {PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW}:
        raise UnsupportedFileError(RAW_REFUSAL)


def _read_all_planes(tiff: TiffFile) -> tuple[NDArray[Any], str, TiffPage]:
    """Every full-size plane, the axes, and a page that says how planes are stored."""
    pages = [page for page in (page.aspage() for page in tiff.pages) if not page.is_reduced]
    if not pages:
        raise UnsupportedFileError("the TIFF file holds only a preview")
    ends = (np.add(page.dataoffsets, page.databytecounts).max() for page in pages)
    if max(ends) > tiff.filehandle.size:
        raise UnsupportedFileError("the TIFF file is truncated")
    first = pages[0]
    series, *others = (series for series in tiff.series if not series.keyframe.is_reduced)
    # tifffile takes pages of halving sizes for a pyramid, and leaves them out of the series.
    if not others and series.size >= sum(page.size for page in pages):
        check_size(series.shape, series.axes)
        if series.kind == "ome" and any(page is None for page in series):
            raise UnsupportedFileError(_PLANES_MISSING)
        return series.asarray(maxworkers=thread_count()), series.axes, first
    if tiff.is_ome or len({(page.shape, page.dtype, page.photometric) for page in pages}) > 1:
        raise UnsupportedFileError(_SEVERAL)
    check_size((len(pages), *first.shape), "I" + first.axes)
    return np.stack([page.asarray() for page in pages]), "I" + first.axes, first


def grey_or_rgb(picture: Picture, page: TiffPage) -> Picture:
    """Interpret the stored samples, and note their layout if they can be written back in it."""
    samples, axes, metadata = picture.samples, picture.axes, picture.metadata
    photometric, extras = page.photometric, tuple(page.extrasamples)
    if photometric == PHOTOMETRIC.YCBCR and page.compression in _JPEG:
        photometric = PHOTOMETRIC.RGB  # the JPEG decoder has converted it
    lookup = photometric == PHOTOMETRIC.PALETTE and not _is_display_table(page)
    if lookup and not extras and page.colormap is not None:
        colours = np.take(_palette(page.colormap), samples, axis=0)
        return Picture(colours, axes + "S", metadata)
    if photometric == PHOTOMETRIC.SEPARATED and page.samplesperpixel - len(extras) == 4:
        inks = np.moveaxis(samples, axes.index("S"), -1)
        rgb = colour.cmyk_to_rgb(inks[..., :4], metadata.icc)
        samples = np.concatenate([rgb, inks[..., 4:]], axis=-1)
        axes, metadata = axes.replace("S", "") + "S", replace(metadata, icc=None)
    elif not lookup and photometric <= PHOTOMETRIC.PALETTE:
        if isinstance(page.bitspersample, int) and page.bitspersample < 8:
            samples = colour.widen(samples, page.bitspersample)
        if photometric == PHOTOMETRIC.MINISWHITE and not metadata.calibrated:
            if samples.dtype.kind != "u" or extras:
                raise UnsupportedFileError(
                    "white-is-zero TIFF is supported only as plain unsigned grey"
                )
            white = 2 ** max(page.bitspersample, 8) - 1
            samples, photometric = white - samples, PHOTOMETRIC.MINISBLACK
        layout = {
            "photometric": photometric,
            "planarconfig": page.planarconfig if page.samplesperpixel > 1 else None,
            "extrasamples": [EXTRASAMPLE.UNASSALPHA] if extras in _ALPHA else extras or None,
            "tile": (page.tilelength, page.tilewidth) if _has_valid_tiles(page) else None,
            "colormap": page.colormap if photometric == PHOTOMETRIC.PALETTE else None,
        }
        metadata = replace(metadata, tiff_options={**layout, **metadata.tiff_options})
    else:
        name = getattr(photometric, "name", photometric)
        raise UnsupportedFileError(
            f"this kind of TIFF colour ({name}) is not supported; convert it to RGB"
        )
    colour_samples = 1 if photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE) else 3
    if "S" in axes and samples.shape[axes.index("S")] != colour_samples + (extras in _ALPHA):
        axes = axes.replace("S", "C")  # bands of a measurement, none of which is alpha
    picture = Picture(samples, axes, metadata)
    if extras == (EXTRASAMPLE.ASSOCALPHA,) and picture.alpha is not None:
        colour.unpremultiply(picture.planes)
    return picture


def _has_valid_tiles(page: TiffPage) -> bool:
    return page.is_tiled and page.tilelength % 16 == page.tilewidth % 16 == 0


def _is_display_table(page: TiffPage) -> bool:
    """Whether the palette only tints measured intensities, which must then stay as they are."""
    if page.is_imagej and page.colormap is not None:
        # ImageJ stores indexed colour the same way, but there neighbouring entries are unrelated.
        steps = np.abs(np.diff(page.colormap.astype(int))).max(axis=0)
        return bool(np.median(steps) <= page.colormap.max() / 32)
    return page.is_ome


def _palette(colormap: NDArray[Any]) -> NDArray[Any]:
    """The colours as rows; 8-bit if that is all the file's 16-bit entries hold."""
    high, low = np.divmod(colormap.T, 256)
    if not high.any():
        return np.asarray(low, np.uint8)  # some writers store 8-bit entries unscaled
    return high.astype(np.uint8) if ((low == 0) | (low == high)).all() else colormap.T
