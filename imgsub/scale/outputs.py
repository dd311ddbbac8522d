"""A result's store while it is filled, and how it becomes the finished Zarr store or file."""

import io
import math
import os
import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray

import imgsub
from imgsub.files import Picture, exif, output_format, tiff_writer, write_picture
from imgsub.files.atomic import atomic_write
from imgsub.files.formats import TIFF
from imgsub.files.picture import check_size
from imgsub.files.stores import MARK, members_of
from imgsub.patches.tiles import Region
from imgsub.runtime.threads import blocks
from imgsub.scale.ome import Multiscale, as_ome_tiff, block_edges, block_means, in_ome_order
from imgsub.scale.pools import Pool
from imgsub.scale.sources import Level, Source, Tree, zarr_array

_STORED_SIDE = 1024


def tree_for(source: Source, target: Path) -> Tree:
    """The store to write: like the source's, or else for its axes and pixel sizes."""
    is_named_ome = target.name.lower().endswith(".ome.zarr")
    if source.tree and (source.tree.groups or not is_named_ome):
        return source.tree
    metadata, letters = source.metadata, in_ome_order(source.axes)
    nodata = metadata.nodata
    attributes = {"nodata": nodata} if nodata is not None and math.isfinite(nodata) else {}
    if letters and (is_named_ome or (letters == source.axes and metadata.micrometres)):
        return _pyramid(source, letters, attributes)
    if is_named_ome:
        raise ValueError(f"OME-Zarr cannot hold the axes {source.axes}; name others with --axes")
    return Tree([Level("", source.shape, 0, tuple(source.axes.lower()), attributes)])


def _pyramid(source: Source, letters: str, attributes: dict[str, Any]) -> Tree:
    """OME-Zarr with the axes `letters`, halved until a plane fits one stored chunk."""
    order = tuple(map(source.axes.replace("S", "C").index, letters))
    shapes = [tuple(source.shape[axis] for axis in order)]
    while max(shapes[-1][-2:]) > _STORED_SIDE:
        shapes.append((*shapes[-1][:-2], *(-(-length // 2) for length in shapes[-1][-2:])))
    names = tuple(letters.lower())
    levels = [Level(str(n), shape, 0, names, attributes) for n, shape in enumerate(shapes)]
    groups = {"": Multiscale.describing(letters, source.metadata, len(levels)).attributes}
    return Tree(levels, groups, order=None if letters == source.axes else order)


def lost_in_zarr(source: Source, tree: Tree) -> list[str]:
    """The names of the metadata that `tree` has no place for."""
    metadata = source.metadata
    lost = {
        "ICC profile": metadata.icc,
        "EXIF": metadata.exif and exif.parse(io.BytesIO(metadata.exif)).children,
        "calibration": metadata.calibrated
        and not (tree.groups and (source.tree or metadata.micrometres)),
    }
    return [name for name, is_lost in lost.items() if is_lost]


def for_file(source: Source) -> Picture:
    """The outline of the source as a file would hold it."""
    outline = source.outline
    if source.tree is None:
        return outline
    is_ome = source.tree.groups and set(source.axes) <= set("TCZYXS")
    options = as_ome_tiff(outline) if is_ome else {}
    if source.metadata.nodata is not None:
        options["extratags"] = [("GDAL_NODATA", "s", 0, f"{source.metadata.nodata:.17g}", True)]
    return replace(outline, metadata=replace(source.metadata, tiff_options=options))


def stored_chunks(source: Source, tile: Region) -> tuple[int, ...]:
    """Chunks of single planes, each of which lies within one tile like `tile`, the first."""
    sides = {"Y": tile[1].stop, "X": tile[2].stop, "S": 4}
    return tuple(
        min(sides.get(axis, 1), _STORED_SIDE, length)
        for axis, length in zip(source.axes, source.shape, strict=True)
    )


def create(store: Path, tree: Tree, level: Level, dtype: Any, chunks: tuple[int, ...]) -> Path:
    """Make sure that an array exists, and return its folder. What it holds already stays."""
    path, is_v2 = store / level.path, tree.zarr_format == 2
    header = zarr.storage.MemoryStore(documents := {})  # type: ignore[var-annotated]
    zarr.create_array(
        header,
        shape=level.shape,
        dtype=dtype,
        chunks=tuple(map(min, chunks, level.shape)),
        fill_value=level.fill_value,
        attributes=level.attributes,
        zarr_format=tree.zarr_format,
        dimension_names=None if is_v2 else level.dimension_names,
        # OME-Zarr asks for nested chunks in either format.
        chunk_key_encoding={"name": "v2", "separator": "/"} if is_v2 and tree.groups else None,
    )
    path.mkdir(parents=True, exist_ok=True)
    for name, content in documents.items():
        with atomic_write(path / name, overwrite=True) as file:
            file.write(content.to_bytes())
    return path


def stage(picture: Picture, array: Path) -> Source:
    """A picture in memory as a source, which workers can read."""
    samples, source = picture.samples, Source.describing(picture, array)
    chunks = stored_chunks(source, (slice(0, _STORED_SIDE),) * 3)
    create(array, Tree([]), Level("", samples.shape), samples.dtype, chunks)
    with zarr_array(array, "r+") as stored:
        stored[...] = samples
    return source.stored_at(array)


def transpose(result: Source, store: Path, tree: Tree, pool: Pool) -> None:
    """Fill the finest level of `store` with the result, in the tree's order of axes."""
    level, order = tree.levels[0], tree.order or ()
    array = create(store, tree, level, result.dtype, (*[1] * (len(order) - 2), *[_STORED_SIDE] * 2))
    sides = stored_chunks(result, (slice(0, _STORED_SIDE),) * 3)
    regions: Iterator[Region] = product(*map(blocks, result.shape, sides))
    for _ in pool.map(partial(_transpose, result, array, order), regions):
        pass


def _transpose(result: Source, array: Path, order: tuple[int, ...], region: Region) -> None:
    with result.opened() as read, zarr_array(array, "r+") as target:
        target[tuple(region[axis] for axis in order)] = read(region).transpose(order)


def finish_zarr(store: Path, tree: Tree, target: Path, key: str, pool: Pool) -> None:
    """Rebuild the coarser levels from the finest, and move the store to `target`."""
    with zarr_array(store / tree.levels[0].path) as finest:
        dtype, chunks = finest.dtype, finest.chunks
    for finer, coarser in pairwise(tree.levels):
        array = create(store, tree, coarser, dtype, chunks)
        edges = list(map(block_edges, finer.shape, coarser.shape))
        regions: Iterator[Region] = product(*map(blocks, coarser.shape, chunks))
        for _ in pool.map(partial(_shrink, store / finer.path, array, edges), regions):
            pass
    parents = {str(up) for level in tree.levels for up in Path(level.path).parents} - {"."}
    for path, attributes in {**{name: dict[str, Any]() for name in parents}, **tree.groups}.items():
        folder = zarr.storage.LocalStore(store / path)
        zarr.open_group(folder, mode="a", zarr_format=tree.zarr_format).attrs.put(attributes)
    for name, document in tree.documents.items():
        (store / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(document, store / name)
    root = zarr.open(zarr.storage.LocalStore(store), mode="r+")
    members = members_of(store, tree.groups)
    root.attrs[MARK] = {"version": imgsub.__version__, "run": key, "members": members}
    if os.path.lexists(target):
        target.rename(store.with_name(f"replaced-{os.urandom(4).hex()}"))
    store.rename(target)


def _shrink(finer: Path, coarser: Path, edges: list[NDArray[np.intp]], region: Region) -> None:
    cuts = [axis[span.start : span.stop + 1] for axis, span in zip(edges, region, strict=True)]
    with zarr_array(finer) as source, zarr_array(coarser, "r+") as target:
        block = source[tuple(slice(axis[0], axis[-1]) for axis in cuts)]
        target[region] = block_means(block, [axis - axis[0] for axis in cuts])


def lost_in_file(source: Source, target: Path) -> tuple[str, list[str]]:
    """The format's name, and the metadata that it drops. Raises ValueError if it drops samples."""
    outline, format = for_file(source), output_format(target)
    if format is not TIFF:
        check_size(outline.samples.shape, outline.axes)
        format.fit(outline)
    return format.name, format.metadata_lost(outline)


def finish_file(result: Source, outline: Picture, target: Path, scratch: Path) -> None:
    """Write a TIFF file tile by tile, or any other at once.

    The file grows in the folder `scratch`, so that a rerun can remove what a killed run left of it.
    """
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    path = scratch / target.name
    with result.opened() as read:
        if output_format(target) is TIFF:
            with atomic_write(path, overwrite=True) as file:
                tiff_writer.write(file, outline, read)
        else:
            samples = read(tuple(slice(0, length) for length in result.shape))
            write_picture(path, replace(outline, samples=samples))
    if target.exists():
        shutil.copymode(target, path)
    path.replace(target)
