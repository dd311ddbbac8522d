"""Open a video, a folder of frames or a stack, and keep its frames alike."""

import itertools
import os
import stat
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from imgsub.files.clip import Clip, Frame, frame_of
from imgsub.files.folders import list_pictures
from imgsub.files.formats import SUFFIXES, TIFF, format_of_content, read_picture
from imgsub.files.stores import ZARR_REFUSAL, is_zarr
from imgsub.runtime.threads import in_order


def read_frames(path: str | os.PathLike[str], *, axes: str | None = None) -> Iterator[NDArray[Any]]:
    """Yield the frames of a video, a folder of pictures or a stack, one at a time.

    Each is (y, x) or (y, x, channel), upright, at the file's depth and without alpha. `axes`
    replaces those that a stack, or each file of a folder, declares. A frame that is damaged or
    unlike the first raises a ValueError that names it, after the frames before it.
    """
    with open_clip(Path(path), axes=axes) as clip:
        for frame in clip.frames:
            yield frame.pixels


@contextmanager
def open_clip(path: Path, *, axes: str | None = None) -> Iterator[Clip]:
    """Open a clip by its content. Its frames are as in `read_frames`, and at least one."""
    with _opener(path, axes and axes.upper()) as clip, closing(_alike(clip)) as frames:
        yield replace(clip, frames=frames)


def _opener(path: Path, axes: str | None) -> AbstractContextManager[Clip]:
    status = path.stat()
    if is_zarr(path):
        raise ValueError(ZARR_REFUSAL)
    if stat.S_ISDIR(status.st_mode):
        return _open_folder(path, axes)
    if not stat.S_ISREG(status.st_mode):
        raise ValueError("not a file or a folder; save the stream as a file first")
    if not status.st_size:
        raise ValueError("the file is empty")
    format = None
    with suppress(ValueError):
        format = format_of_content(path)
    if format in (TIFF, SUFFIXES[".npy"]):
        from imgsub.files.stacks import open_npy, open_tiff

        return open_tiff(path, axes) if format is TIFF else open_npy(path, axes)
    # Under another extension, the signature can open a stream of pictures: .mjpeg, .apng.
    if format and path.suffix.lower() in SUFFIXES:
        raise ValueError(f"a {format.name} picture is not a clip; give the folder of the frames")
    if axes:
        raise ValueError("a video has no axes to name; they are for stacks and folders")
    from imgsub.files.video import open_video

    return open_video(path)


@contextmanager
def _open_folder(folder: Path, axes: str | None) -> Iterator[Clip]:
    pictures = list_pictures(folder)
    files = tuple(path for path in pictures if path.suffix.lower() in SUFFIXES)
    foreign = tuple(path for path in pictures if path.suffix.lower() not in SUFFIXES)
    if not pictures:
        raise ValueError("the folder holds no pictures")
    if not files:
        raise ValueError(f"imgsub does not read {foreign[0].suffix} frames; convert them to PNG")

    def read(index: int) -> Frame:
        return frame_of(read_picture(files[index], axes=axes), (index + 1) / len(files))

    yield Clip("folder", in_order(read, range(len(files))), files, left_out=foreign)


def _alike(clip: Clip) -> Generator[Frame]:
    wanted = None
    for index in itertools.count():
        try:
            frame = next(clip.frames, None)
        except MemoryError:
            raise
        except Exception as error:  # decoders raise a dozen unrelated types on damaged data
            cause = getattr(error, "strerror", None) or error
            raise ValueError(f"cannot read {clip.name_of(index)}: {cause}") from error
        if frame is None:
            break
        wanted = wanted or _describe(frame.pixels)
        if (found := _describe(frame.pixels)) != wanted:
            raise ValueError(f"{clip.name_of(index)} is {found}, but the first is {wanted}")
        yield frame
    if wanted is None:
        raise ValueError("the video holds no frames")


def _describe(pixels: NDArray[Any]) -> str:
    channels = "grey" if pixels.ndim == 2 else f"{pixels.shape[2]} channels"
    return f"{pixels.shape[1]}×{pixels.shape[0]} ({channels}, {pixels.dtype.name})"
