"""HEIC, for reading only. libheif applies the container's rotation and mirroring itself."""

from pathlib import Path

import numpy as np
import pi_heif

from imgsub.files import colour, exif
from imgsub.files.picture import Metadata, Picture, UnsupportedFileError, check_size

# ITU-T H.273 code points that viewers show as sRGB: BT.709, unspecified, BT.601 and sRGB itself.
_SRGB_PRIMARIES = (1, 2)
_SRGB_TRANSFERS = (1, 2, 6, 13)


def read(path: Path) -> Picture:
    # pi-heif's own widening is a shift, which leaves white and opaque short of 65535.
    heif = pi_heif.open_heif(path, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    if len(heif) > 1:
        raise UnsupportedFileError(
            f"the HEIC file holds {len(heif)} pictures; export them one by one"
        )
    check_size(heif.size)
    samples = np.array(heif[0])
    if samples.dtype != np.uint8:
        samples = colour.widen(samples, heif.info["bit_depth"])
    if heif.premultiplied_alpha:
        colour.unpremultiply(samples)
    chunks = []
    if nclx := heif.info.get("nclx_profile"):
        primaries, transfer = nclx["color_primaries"], nclx["transfer_characteristics"]
        if primaries not in _SRGB_PRIMARIES or transfer not in _SRGB_TRANSFERS:
            chunks.append((b"cICP", bytes([primaries, transfer, 0, 1])))
    block, _ = exif.clean(heif.info["exif"] or b"")
    metadata = Metadata(icc=heif.info.get("icc_profile"), exif=block, png_chunks=tuple(chunks))
    return Picture.from_plane(samples, metadata)
