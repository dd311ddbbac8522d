"""The size of a calibrated TIFF file's pixels along Z, Y and X."""

import math
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree

from tifffile import TiffFile, TiffPage

MICROMETRES: dict[Any, float] = {
    name: size
    for names, size in {
        "pm picometer": 1e-6,
        "Å \\u00C5 \\u212B angstrom": 1e-4,  # ImageJ escapes what is not ASCII
        "nm nanometer": 1e-3,
        "µm μm \\u00B5m um micron microns micrometer": 1.0,
        "mm millimeter": 1e3,
        "cm centimeter": 1e4,
        "in inch": 25400.0,
        "m meter": 1e6,
        "km kilometer": 1e9,
    }.items()
    for name in names.split()
}


def read_spacing(tiff: TiffFile, page: TiffPage) -> dict[str, float]:
    """The sizes that the file states, by axis letter, in the unit of X."""
    stated = _stated_sizes(tiff, page)
    x_unit = stated["X"][1]
    spacing = {}
    for axis, (size, unit) in stated.items():
        # A size that is absent, garbled or in an unknown unit is as good as not stated.
        with suppress(KeyError, TypeError, ValueError):
            scale = 1 if unit == x_unit else MICROMETRES[unit] / MICROMETRES[x_unit]
            if 0 < (converted := float(size) * scale) < math.inf:
                spacing[axis] = converted
    return spacing


def read_unit(tiff: TiffFile, page: TiffPage) -> float | None:
    """The unit of `read_spacing` in micrometres, if the file names one."""
    return MICROMETRES.get(_stated_sizes(tiff, page)["X"][1])


def _stated_sizes(tiff: TiffFile, page: TiffPage) -> dict[str, tuple[Any, Any]]:
    if tiff.series[0].kind == "ome":
        pixels = next(ElementTree.fromstring(page.description).iterfind(".//{*}Pixels"))
        return {
            axis: (pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "µm"))
            for axis in "ZYX"
        }
    notes = tiff.imagej_metadata or {}
    unit = notes.get("unit")
    x, y = (density and 1 / density for density in page.resolution)
    # ImageJ leaves out a spacing of one unit.
    z = notes.get("spacing", 1 if unit else None)
    return {"Z": (z, notes.get("zunit", unit)), "Y": (y, notes.get("yunit", unit)), "X": (x, unit)}
