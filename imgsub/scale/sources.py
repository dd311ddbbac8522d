"""Pictures that are read a region at a time: Zarr arrays, OME-Zarr images and TIFF files."""

import os
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import zarr
from numpy.typing import NDArray

from imgsub.files import Metadata, Picture, tiff
from imgsub.files.formats import naming_damage
from imgsub.files.npy import likely_axes
from imgsub.files.picture import UnsupportedFileError
from imgsub.files.stores import is_zarr
from imgsub.patches.tiles import Region
from imgsub.pipelines.layout import Layout
from imgsub.runtime.threads import thread_count
from imgsub.scale.ome import Multiscale, section_of

Reader = Callable[[Region], NDArray[Any]]


@dataclass(frozen=True)
class Level:
    """A Zarr array but for its samples."""

    path: str
    shape: tuple[int, ...]
    fill_value: Any = 0
    dimension_names: tuple[str | None, ...] | None = None
    attributes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Tree:
    """How a store is built, for its result to be built alike."""

    levels: list[Level]  # from the finest on
    groups: dict[str, dict[str, Any]] = field(default_factory=dict)  # their attributes, by path
    zarr_format: Literal[2, 3] = 3
    #: Files that are copied as they are, by their path in the store.
    documents: dict[str, Path] = field(default_factory=dict)
    #: What else the image's group holds, which the result lacks.
    others: tuple[str, ...] = ()
    #: Which of the source's axes each stored one is, if they are in another order.
    order: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Source:
    """A picture on disk. It holds no samples and no open file, so it travels cheaply."""

    path: Path  # of a TIFF file, or of one Zarr array
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    axes: str
    metadata: Metadata
    tree: Tree | None = None  # None for a file

    @classmethod
    def open(cls, path: Path, axes: str | None = None) -> Self:
        """Read the headers. Raises OSError or ValueError, as `read_picture` does."""
        tree = None
        if is_zarr(path):
            with naming_damage("Zarr"):
                outline, tree = _open_zarr(path)
            path = path / tree.levels[0].path
        else:
            with naming_damage("TIFF"):
                outline = tiff.read_outline(path)
        if axes is not None:
            outline = outline.with_axes(axes.upper())
        outline.check()
        return replace(cls.describing(outline, path), tree=tree)

    @classmethod
    def describing(cls, picture: Picture, path: Path) -> Self:
        samples = picture.samples
        return cls(path, samples.shape, samples.dtype, picture.axes, picture.metadata)

    @property
    def outline(self) -> Picture:
        """The picture with blank samples that take no memory."""
        return self.picture(np.broadcast_to(np.zeros((), self.dtype), self.shape))

    def picture(self, samples: NDArray[Any]) -> Picture:
        return Picture(samples, self.axes, self.metadata)

    def layout(self, *, is_volume: bool) -> Layout:
        leading = [index for index, axis in enumerate(self.axes) if axis not in "YXS"]
        depth = self.outline.depth_axis if is_volume else None
        return Layout(
            self.shape,
            self.axes.index("S") if "S" in self.axes else None,
            None if depth is None else leading[depth],
            self.axes.index("Y"),
            self.axes.index("X"),
        )

    def stored_at(self, array: Path) -> Self:
        """The like of this picture in a Zarr array."""
        return replace(self, path=array, tree=Tree([Level("", self.shape)]))

    @contextmanager
    def opened(self) -> Iterator[Reader]:
        kind = "TIFF" if self.tree is None else "Zarr"
        if not os.access(self.path, os.R_OK):
            raise ValueError(
                f"{platform.node()} cannot read {self.path}; it must stay in its place, "
                "where all machines see it"
            )
        with _tiff_reader(self.path) if self.tree is None else zarr_array(self.path) as stored:

            def read(region: Region) -> NDArray[Any]:
                with naming_damage(kind):
                    block = stored(region) if self.tree is None else stored[region]
                return np.asarray(block, self.dtype)

            yield read


@contextmanager
def zarr_array(path: Path, mode: Literal["r", "r+"] = "r") -> Iterator[Any]:
    """The array, coded on no more threads than we may use."""
    # Format 2 leaves a missing chunk undefined if the array has no fill value, so all are written.
    with zarr.config.set({"async.concurrency": thread_count(), "array.write_empty_chunks": True}):
        yield zarr.open_array(zarr.storage.LocalStore(path), mode=mode)


@contextmanager
def _tiff_reader(path: Path) -> Iterator[Any]:
    with tiff.opened(path) as file:
        series = file.series[0]
        stored: Any
        if series.dataoffset is not None and not series.is_multifile:
            # Plain samples are often one strip, which would be decoded whole.
            dtype = series.dtype.newbyteorder(file.byteorder)
            stored = np.memmap(path, dtype, "r", series.dataoffset, series.shape)
        else:
            stored = zarr.open_array(series.aszarr(level=0, maxworkers=1), mode="r")

        def read(region: Region) -> NDArray[Any]:
            with zarr.config.set({"async.concurrency": thread_count()}):
                block = np.array(stored[region], series.dtype)
            return tiff.converted(block, series.keyframe, series.axes)

        yield read


def _open_zarr(path: Path) -> tuple[Picture, Tree]:
    root = zarr.open(zarr.storage.LocalStore(path, read_only=True), mode="r")
    version = root.metadata.zarr_format
    if isinstance(root, zarr.Array):
        level = _level("", root)
        names = level.dimension_names or level.attributes.get("_ARRAY_DIMENSIONS") or ()
        axes = _letters(names) or likely_axes(root.shape)
        metadata = Metadata(nodata=_nodata(level))
        return Picture(_blank(root), axes, metadata), Tree([level], zarr_format=version)
    groups, documents, image, prefix = {}, {}, root, ""
    if "bioformats2raw.layout" in section_of(root.attrs) and "0" in root and "1" not in root:
        image, prefix, groups = root["0"], "0/", {"": root.attrs.asdict()}  # type: ignore[assignment]
        if "OME" in root:
            groups["OME"] = root["OME"].attrs.asdict()
        if (path / (name := "OME/METADATA.ome.xml")).is_file():
            documents[name] = path / name
    if "multiscales" not in section_of(image.attrs):
        inside = min((name for name in root if name != "OME"), default="NAME")
        raise UnsupportedFileError(
            "the Zarr group is not one OME-Zarr image; name an image or array in it, "
            f"such as {path / inside}"
        )
    multiscale = Multiscale.of(image.attrs)
    levels = [_level(prefix + name, image[name]) for name in multiscale.paths]
    groups[prefix.rstrip("/")] = multiscale.attributes
    metadata = replace(multiscale.metadata(), nodata=_nodata(levels[0]))
    outline = Picture(_blank(root[levels[0].path]), multiscale.axes, metadata)
    own = {name.split("/")[0] for name in multiscale.paths}
    others = tuple(sorted(name for name in image if name not in own))
    return outline, Tree(levels, groups, version, documents, others)


def _level(path: str, array: Any) -> Level:
    names = getattr(array.metadata, "dimension_names", None)
    return Level(path, array.shape, array.fill_value, names, array.attrs.asdict())


def _nodata(level: Level) -> float | None:
    """As an attribute states it. In format 2, xarray makes it the fill value, as others do 0."""
    stated = [level.attributes.get(name) for name in ("nodata", "_FillValue")]
    if "_ARRAY_DIMENSIONS" in level.attributes and level.fill_value:
        stated.append(level.fill_value)
    return next((float(each) for each in stated if isinstance(each, Real)), None)


def _blank(array: Any) -> NDArray[Any]:
    return np.broadcast_to(np.zeros((), array.dtype.newbyteorder("=")), array.shape)


def _letters(names: Any) -> str | None:
    """The axes for an array's dimension names, if those say where y and x are."""
    aliases = {"TIME": "T", "CHANNEL": "C", "BAND": "C", "RGB": "S", "RGBA": "S"}
    upper = (aliases.get(name, name) for name in (str(name).upper() for name in names))
    letters = "".join(name if name in set("TCZYXS") else "Q" for name in upper)
    return letters if letters.count("Y") == letters.count("X") == 1 else None
