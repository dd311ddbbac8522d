"""Pictures on disk: one reader a format, each imported only when a file needs it."""

from imgsub.files.formats import Format, lossless_format, output_format, read_picture, write_picture
from imgsub.files.picture import MAX_PIXELS, Metadata, Picture

__all__ = [
    "MAX_PIXELS",
    "Format",
    "Metadata",
    "Picture",
    "lossless_format",
    "output_format",
    "read_picture",
    "write_picture",
]
