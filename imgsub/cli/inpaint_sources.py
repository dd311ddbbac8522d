"""The options of `imgsub inpaint` that say what is missing, and their sum for one picture."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import typer

from imgsub.cli.targets import cause_of
from imgsub.files import Picture
from imgsub.files.colour import full_scale
from imgsub.files.missing import (
    Mask,
    MaskFile,
    coloured,
    coloured_in_jpeg,
    erased,
    looks_inverted,
    with_discs,
)


@dataclass(frozen=True)
class Missing:
    """What to fill in one picture."""

    #: Whole pixels, as (..., Y, X).
    mask: Mask
    #: Single samples that are NaN or no-data, shaped like the picture's pixels.
    gaps: Mask
    #: True if the mask comes from the picture's own alpha, which is then filled too.
    from_alpha: bool
    warnings: list[str]


@dataclass(frozen=True)
class Paint:
    """The value of --mask-color. A named one counts in 8 bits, and others in the file's units."""

    values: tuple[float, ...]
    is_named: bool

    @classmethod
    def parse(cls, text: str) -> Self:
        from PIL import ImageColor

        # The shell takes an unquoted # for a comment, so it may be left out.
        text = re.sub(r"^(?=[0-9a-fA-F]{6}$)", "#", text)
        try:
            if text[:1].isalpha() or text.startswith("#"):
                return cls(ImageColor.getrgb(text)[:3], True)
            values = tuple(map(float, text.split(",")))
            if len(values) in (1, 3) and all(map(math.isfinite, values)):
                return cls(values, False)
        except ValueError:
            pass
        raise typer.BadParameter(
            f"{text!r} is not a colour name, rrggbb, R,G,B or a number.",
            param_hint="'--mask-color'",
        )

    def values_in(self, picture: Picture) -> list[float]:
        white = full_scale(picture.samples.dtype)
        return [value * white / 255 if self.is_named else value for value in self.values]


@dataclass(frozen=True)
class Sources:
    """The same for every input."""

    file: MaskFile | None
    paint: Paint | None
    tolerance: float | None
    grow: int

    @classmethod
    def from_options(
        cls, mask: Path | None, colour: str | None, tolerance: float | None, grow: int
    ) -> Self:
        paint = None if colour is None else Paint.parse(colour)
        try:
            return cls(None if mask is None else MaskFile.read(mask), paint, tolerance, grow)
        except (OSError, ValueError, MemoryError) as error:
            raise typer.BadParameter(f"{mask}: {cause_of(error)}", param_hint="'--mask'") from error

    def missing_in(self, picture: Picture, *, lossy: bool) -> Missing:
        """Raises ValueError if nothing says what is missing, or if the mask does not fit."""
        mask, warnings = np.zeros(picture.planes.shape[:-1], bool), []
        gaps = np.isnan(picture.pixels_with_nan())
        if self.file:
            drawn = self.file.mask_for(picture)
            mask |= drawn
            if looks_inverted(drawn):
                warnings.append(
                    f"the mask looks inverted: it marks {drawn.mean():.0%} as missing; "
                    "paint what is to be filled white, on black"
                )
        if self.paint:
            colour = self.paint.values_in(picture)
            if lossy and self.tolerance is None:
                mask |= coloured_in_jpeg(picture, colour)
            else:
                mask |= coloured(picture, colour, self.tolerance or 0)
        from_alpha = False
        if not (self.file or self.paint):
            if picture.alpha is not None:
                mask |= erased(picture.alpha)
            from_alpha = bool(mask.any())
            if not from_alpha and not gaps.any():
                raise ValueError(
                    "it has no transparent or no-data pixels; "
                    "say what to fill with --mask or --mask-color"
                )
        if self.grow:
            mask |= gaps.any(axis=-1) if picture.channel_axis else gaps
            mask = with_discs(mask, self.grow)
        return Missing(mask, gaps, from_alpha, warnings)
