"""A clip: frames that are read one at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal

from numpy.typing import NDArray

from imgsub.files.derived import likeness_of
from imgsub.files.picture import Metadata, Picture, UnsupportedFileError
from imgsub.files.spatial import spatial_pixels

Kind = Literal["video", "folder", "stack"]
#: Frames a second where nothing states them.
USUAL_RATE = Fraction(25)


@dataclass(frozen=True)
class Frame:
    """One picture of a clip, upright and without alpha."""

    #: (Y, X), or (Y, X, channel) with two channels or more.
    pixels: NDArray[Any]
    #: The share of the clip that ends with this frame.
    progress: float
    #: Seconds since the first frame, in a video.
    time: Fraction | None = None
    metadata: Metadata = field(default_factory=Metadata)
    #: A pixel's width over its height.
    pixel_aspect: Fraction = Fraction(1)


@dataclass(frozen=True)
class Clip:
    """An open source of frames, which can be read once."""

    kind: Kind
    frames: Iterator[Frame]
    #: The files that are read; of a folder, one for each frame.
    files: tuple[Path, ...]
    #: Frames a second, if the source states them.
    rate: Fraction | None = None
    #: Pictures in a folder that are not frames, because their format is not ours.
    left_out: tuple[Path, ...] = ()

    def name_of(self, index: int) -> str:
        """How messages refer to the frame at `index`; people count from 1."""
        name = f" ({self.files[index].name})" if self.kind == "folder" else ""
        return f"frame {index + 1}{name}"


def frame_of(picture: Picture, progress: float) -> Frame:
    """The frame that a picture holds. Independent channels count as colours."""
    # No-data gaps keep their marker, so that every frame has the same type.
    pixels = spatial_pixels(replace(picture, metadata=Metadata()))
    if pixels.ndim > 3:
        raise UnsupportedFileError(f"it is a stack of {len(pixels)} planes, not one picture")
    return Frame(
        pixels if pixels.shape[-1] > 1 else pixels[..., 0], progress, None, picture.metadata
    )


def picture_of(pixels: NDArray[Any], source: Frame) -> Picture:
    """A picture with the profile and pixel sizes of `source`. Three channels are RGB."""
    axes = "YX" if pixels.ndim == 2 else "YXS" if pixels.shape[2] == 3 else "YXC"
    kept = source.metadata
    if axes == "YXC":
        return Picture(pixels, axes, Metadata(dpi=kept.dpi))
    metadata = likeness_of(Picture(pixels, axes, kept), pixels, axes)
    return Picture(pixels, axes, replace(metadata, exif=None))  # it describes one frame
