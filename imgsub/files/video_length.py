"""Notice a truncated video, which FFmpeg reads as if it were merely shorter.

Stated durations and frame counts do not show it: whole files differ from theirs too.
"""

import os
import struct
from typing import IO

_MATROSKA, _SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"
_MP4_MEDIA = (b"mdat", b"moof", b"moov")
_MP4_OPENINGS = (b"ftyp", b"wide", b"free", *_MP4_MEDIA)
_UNSTATED_RIFF_SIZE = 2**32 - 1


def is_cut_short(file: IO[bytes]) -> bool:
    """Whether an MP4, Matroska, AVI or GIF file ends inside one of its parts. Rewinds."""
    size = file.seek(0, os.SEEK_END)
    head = _read(file, 0)
    end = 0
    if head.startswith(b"RIFF"):
        end = _riff_end(file)
    elif head.startswith(_MATROSKA):
        end = _matroska_end(file)
    elif head.startswith(b"GIF8"):
        end = _gif_end(file)
    elif head[4:8] in _MP4_OPENINGS:
        end = _mp4_end(file, size)
    file.seek(0)
    return end > size


def _read(file: IO[bytes], start: int) -> bytes:
    file.seek(start)
    return file.read(16).ljust(16, b"\0")


def _riff_end(file: IO[bytes]) -> int:
    end = 0
    while True:
        name, length = struct.unpack_from("<4sI", _read(file, end + end % 2))
        if name != b"RIFF" or length == _UNSTATED_RIFF_SIZE:
            return end
        end += end % 2 + 8 + length


def _mp4_end(file: IO[bytes], size: int) -> int:
    start = 0
    while start < size:
        length, name, long_length = struct.unpack(">I4sQ", _read(file, start))
        length = long_length if length == 1 else length
        # 0 means up to the end of the file. Some phones append data that is no box.
        if length < 8 or (start + length > size and name not in _MP4_MEDIA):
            break
        start += length
    return start


def _matroska_end(file: IO[bytes]) -> int:
    end = 0
    for name in (_MATROSKA, _SEGMENT):
        head = _read(file, end)
        width = 9 - head[4].bit_length()
        unstated = 2 ** (7 * width) - 1  # as live recorders leave it
        length = int.from_bytes(head[4 : 4 + width]) & unstated
        if not head.startswith(name) or length == unstated or width > 8:
            break
        end += 4 + width + length
    return end


def _gif_end(file: IO[bytes]) -> int:
    def palette_bytes(flags: int) -> int:
        return 6 << (flags & 7) if flags & 128 else 0

    end = 13 + palette_bytes(_read(file, 0)[10])
    while (head := _read(file, end)).startswith((b"!", b",")):  # an extension, or a picture
        end += 2 if head.startswith(b"!") else 11 + palette_bytes(head[9])
        while length := _read(file, end)[0]:
            end += 1 + length
        end += 1
    return end
