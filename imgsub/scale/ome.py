"""OME-Zarr's description of an image: its axes, pixel sizes and levels (versions 0.1 to 0.5)."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from imgsub.files import Metadata, Picture
from imgsub.files.calibration import ome_description
from imgsub.files.spacing import MICROMETRES

_TYPES = {"T": "time", "C": "channel", "Z": "space", "Y": "space", "X": "space"}


def in_ome_order(axes: str) -> str | None:
    """The axes as OME-Zarr has them, where colours are channels; None if it cannot."""
    letters = axes.replace("S", "C")
    ordered = "".join(letter for letter in _TYPES if letter in letters)
    return ordered if len(ordered) == len(letters) else None


def section_of(attributes: Mapping[str, Any]) -> Any:
    """From 0.5 on, everything lies under one key."""
    return attributes.get("ome", attributes)


@dataclass(frozen=True)
class Multiscale:
    """The first image that a group's attributes describe."""

    attributes: dict[str, Any]

    @classmethod
    def of(cls, attributes: Mapping[str, Any]) -> Self:
        own = copy.deepcopy(dict(attributes))
        del section_of(own)["multiscales"][1:]  # further pyramids of it are not rebuilt
        return cls(own)

    @classmethod
    def describing(cls, letters: str, metadata: Metadata, n_levels: int) -> Self:
        """For axes that are `in_ome_order`, and levels that each halve the last two."""
        axes, sizes = [], []
        for letter in letters:
            size = metadata.spacing.get(letter, 0) * (metadata.micrometres or 0)
            unit = {"unit": "micrometer"} if size else {}
            axes.append({"name": letter.lower(), "type": _TYPES[letter], **unit})
            sizes.append(size or 1.0)
        levels = []
        for level in range(n_levels):
            scale = [*sizes[:-2], *(size * 2**level for size in sizes[-2:])]
            steps: list[dict[str, Any]] = [{"type": "scale", "scale": scale}]
            if level:  # a mean lies amid its pixels
                shift = [(new - old) / 2 for new, old in zip(scale, sizes, strict=True)]
                steps.append({"type": "translation", "translation": shift})
            levels.append({"path": str(level), "coordinateTransformations": steps})
        return cls({"ome": {"version": "0.5", "multiscales": [{"axes": axes, "datasets": levels}]}})

    @property
    def paths(self) -> list[str]:
        """The arrays, from the finest on."""
        return [str(level["path"]) for level in self._image["datasets"]]

    @property
    def axes(self) -> str:
        by_type = {"time": "T", "channel": "C"}
        letters = [
            name if (name := axis["name"].upper()) in _TYPES else by_type.get(axis.get("type"), "Q")
            for axis in self._axes
        ]
        if "X" not in letters:  # other names: the last spatial axes are Z, Y and X
            spatial = [i for i, axis in enumerate(self._axes) if axis.get("type") == "space"]
            for index, letter in zip(spatial[::-1], "XYZ", strict=False):
                letters[index] = letter
        return "".join(letters)

    def metadata(self) -> Metadata:
        """The finest level's pixel sizes."""
        steps = [
            step["scale"]
            for owner in (self._image, self._image["datasets"][0])
            for step in owner.get("coordinateTransformations", ())
            if "scale" in step
        ]
        stated = {
            letter: (math.prod(scale[index] for scale in steps), MICROMETRES.get(axis.get("unit")))
            for index, (letter, axis) in enumerate(zip(self.axes, self._axes, strict=True))
            if letter in "ZYX"
        }
        unit = stated["X"][1]
        spacing = {
            letter: float(size * (own / unit if own and unit else 1))
            for letter, (size, own) in stated.items()
            if 0 < size < math.inf
        }
        return Metadata(spacing=spacing, micrometres=unit, calibrated=bool(steps))

    @property
    def _image(self) -> Any:
        return section_of(self.attributes)["multiscales"][0]

    @property
    def _axes(self) -> list[Any]:
        # Before 0.4 axes were names, and before 0.3 always these five.
        axes = self._image.get("axes", "tczyx")
        return [{"name": axis} if isinstance(axis, str) else axis for axis in axes]


def as_ome_tiff(picture: Picture) -> dict[str, Any]:
    """The `tiff_options` that state an OME-Zarr image's axes and pixel sizes."""
    metadata, planes = picture.metadata, picture.planes
    sizes = {
        f"PhysicalSize{axis}": size * metadata.micrometres
        for axis, size in metadata.spacing.items()
        if metadata.micrometres and axis in picture.axes
    }
    axes = "".join(axis for axis in picture.axes if axis not in "YXS") + "YX"
    shape, axes = (planes.shape, axes + "S") if planes.shape[-1] > 1 else (planes.shape[:-1], axes)
    return {"description": ome_description(shape, planes.dtype.name, axes, sizes), "metadata": None}


def block_edges(finer: int, coarser: int) -> NDArray[np.intp]:
    """Where each pixel of a coarser level starts in the finer one, and where the last ends."""
    for factor in (round(finer / coarser), 2, math.ceil(finer / coarser)):
        if factor and coarser in (finer // factor, math.ceil(finer / factor)):
            return np.minimum(np.arange(coarser + 1) * factor, finer)
    return np.arange(coarser + 1) * finer // coarser


def block_means(block: NDArray[Any], edges: list[NDArray[np.intp]]) -> NDArray[Any]:
    """The means between `edges` along each axis, which start at 0, in the type of `block`."""
    means = block
    for axis, cuts in reversed(list(enumerate(edges))):
        if len(cuts) - 1 < means.shape[axis]:
            counts = np.diff(cuts).reshape(-1, *[1] * (block.ndim - axis - 1))
            with np.errstate(invalid="ignore", over="ignore"):
                means = np.add.reduceat(means, cuts[:-1], axis, float) / counts
    is_rounded = block.dtype.kind != "f" and means is not block
    return (np.rint(means) if is_rounded else means).astype(block.dtype)
