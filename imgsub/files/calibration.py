"""Carry the physical meaning of a TIFF file's axes (ImageJ, OME, GeoTIFF) to its copy."""

import math
from collections.abc import Mapping
from typing import Any
from xml.etree import ElementTree

import tifffile
from PIL.TiffTags import ASCII
from tifffile import RESUNIT, TiffFile, TiffPage

_MAP_TAGS = {
    "ModelPixelScaleTag",
    "ModelTiepointTag",
    "ModelTransformationTag",
    "GeoKeyDirectoryTag",
    "GeoDoubleParamsTag",
    "GeoAsciiParamsTag",
    "RPCCoefficientTag",
    "GDAL_METADATA",
    "GDAL_NODATA",
}
# These describe the samples' values, not their places.
_VALUE_TAGS = {
    tifffile.TIFF.TAGS[name]
    for name in ("GDAL_METADATA", "GDAL_NODATA", "IJMetadata", "IJMetadataByteCounts")
}
_NIL_UUID = "00000000-0000-0000-0000-000000000000"  # a fresh one would change the bytes of each run
_IMAGEJ_GEOMETRY = ("unit", "yunit", "zunit", "spacing", "xorigin", "yorigin", "zorigin")
_UNITS_PER_INCH: dict[int, float] = {RESUNIT.INCH: 1.0, RESUNIT.CENTIMETER: 2.54}
_MAX_PRINT_DPI = 65535  # the most that JPEG can state
# What writers state when they know no size.
_PLACEHOLDER_RESOLUTIONS = ((1, 1), (72, 72))


def print_density(page: TiffPage) -> tuple[float, float] | None:
    """The dots per inch along X and Y, if the resolution is of the kind that any format holds."""
    per_inch = _UNITS_PER_INCH.get(page.resolutionunit, 0) if "XResolution" in page.tags else 0
    x, y = (density * per_inch for density in page.resolution)
    return (x, y) if 0 < min(x, y) <= max(x, y) <= _MAX_PRINT_DPI else None


def calibration_options(tiff: TiffFile, page: TiffPage, n_pages: int) -> dict[str, Any]:
    """Arguments for `TiffWriter.write` that restate the calibration; empty if there is none."""
    tags: list[Any] = [_copy(tag) for tag in page.tags if tag.name in _MAP_TAGS]
    options: dict[str, Any] = {}
    kind = tiff.series[0].kind if tiff.is_ome or tiff.is_shaped else None  # slow if undeclared
    if kind == "ome":
        options = {"description": _single_file_ome(page.description, n_pages), "metadata": None}
    elif page.imagej_description:
        options = {"description": page.imagej_description.encode(), "metadata": None}
        tags += tifffile.imagej_metadata_tag(page.tags.valueof("IJMetadata", {}), "<")
    elif kind == "shaped" and tiff.shaped_metadata:
        notes = {
            k: v for k, v in tiff.shaped_metadata[0].items() if k not in ("shape", "truncated")
        }
        if notes.keys() - {"axes"}:
            options = {"metadata": notes}
    if not options and not tags and not _has_measured_resolution(page):
        return {}
    if "Orientation" in page.tags:
        tags.append(_copy(page.tags["Orientation"]))
    if "XResolution" in page.tags and "YResolution" in page.tags:
        options["resolution"] = page.tags["XResolution"].value, page.tags["YResolution"].value
        options["resolutionunit"] = page.resolutionunit
    return options | {"extratags": tags}


def restated(
    options: Mapping[str, Any], shape: tuple[int, ...], dtype: str, axes: str
) -> dict[str, Any]:
    """From a file's `tiff_options`, those that place other samples on the same grid."""
    kept = {key: options[key] for key in ("resolution", "resolutionunit") if key in options}
    kept["extratags"] = [tag for tag in options["extratags"] if tag[0] not in _VALUE_TAGS]
    description = options.get("description", b"").decode()
    if description.startswith("<"):
        pixels = next(ElementTree.fromstring(description).iterfind(".//{*}Pixels"))
        sizes: dict[str, Any] = {k: v for k, v in pixels.items() if k.startswith("PhysicalSize")}
        kept |= {"description": ome_description(shape, dtype, axes, sizes), "metadata": None}
    elif description:
        lines = ["ImageJ=1.11a"]
        if planes := {"Z": "slices", "T": "frames"}.get(axes[0]):
            lines += [f"images={shape[0]}", f"{planes}={shape[0]}"]
        lines += [
            line for line in description.split("\n") if line.split("=")[0] in _IMAGEJ_GEOMETRY
        ]
        kept |= {"description": "\n".join([*lines, ""]).encode(), "metadata": None}
    elif notes := options.get("metadata"):
        kept["metadata"] = {**notes, "axes": axes}
    return kept


def ome_description(
    shape: tuple[int, ...], dtype: str, axes: str, sizes: Mapping[str, Any]
) -> bytes:
    """The OME-XML of planes in order, whose axes end in YX or YXS."""
    y = axes.index("Y")
    stored = math.prod(shape[:y]), 1, 1, shape[y], shape[y + 1], math.prod(shape[y + 2 :])
    ome = tifffile.OmeXml(UUID=_NIL_UUID)
    ome.addimage(dtype, shape, stored, axes=axes, **sizes)
    return bytes(ome.tostring(declaration=True).encode())


def _has_measured_resolution(page: TiffPage) -> bool:
    """Whether the resolution is an instrument's: very fine, or not per inch or centimetre."""
    if "XResolution" not in page.tags or min(page.resolution) <= 0 or print_density(page):
        return False
    return page.resolutionunit != RESUNIT.NONE or page.resolution not in _PLACEHOLDER_RESOLUTIONS


def _copy(tag: tifffile.TiffTag) -> tuple[int, int, int, Any, bool]:
    # Text is copied as bytes, because GeoTIFF keys index into it.
    return (
        tag.code,
        tag.dtype,
        tag.count,
        tag.astuple()[3] if tag.dtype == ASCII else tag.value,
        True,
    )


def _single_file_ome(xml: str, n_pages: int) -> bytes:
    """The OME-XML with its planes in order in this file: the source's names the source."""
    root = ElementTree.fromstring(xml)
    root.attrib.pop("UUID", None)
    namespace = root.tag.removesuffix("OME")
    for pixels in root.iter(namespace + "Pixels"):
        pixels.set("BigEndian", "false")
        first, *others = pixels.findall(namespace + "TiffData")
        for other in others:
            pixels.remove(other)
        first.clear()
        first.attrib.update(IFD="0", PlaneCount=str(n_pages))
    # Readers look for a root element that is called OME, with no prefix.
    for element in root.iter():
        element.tag = element.tag.removeprefix(namespace)
    root.set("xmlns", namespace.strip("{}"))
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))
