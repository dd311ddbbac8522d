"""Notice the damage that Pillow's JPEG decoder paints over."""

import re

import simplejpeg

# libjpeg's warnings that mean lost picture data. Its others are about harmless oddities.
_LOSS = re.compile("premature end|bad Huffman code|bad arithmetic code|instead of RST", re.I)
_END_OF_IMAGE = b"\xff\xd9"
_BLANK_SECTOR = bytes(512)


def check_intact(data: bytes, scan_start: int) -> None:
    """Raise ValueError if picture data, which begins at `scan_start`, is known to be missing."""
    try:
        simplejpeg.decode_jpeg(data, "GRAY", strict=True)
    except ValueError as warning:
        # Bytes left over may be a camera's padding, and zeros may be a flat area, but both
        # together mean that the decoder ran through a hole.
        scan = data[scan_start:].partition(_END_OF_IMAGE)[0].rstrip(b"\0\xff")
        if _LOSS.search(str(warning)) or ("extraneous" in str(warning) and _BLANK_SECTOR in scan):
            raise
