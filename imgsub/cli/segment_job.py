"""`imgsub segment` on one file: read, check, segment, write, report."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from imgsub.cli import console, voxels
from imgsub.cli.batch import Batch, Outcome
from imgsub.cli.segment_object import Box, Wanted, assign_roles
from imgsub.cli.segment_regions import Regions
from imgsub.files import Metadata, Picture
from imgsub.files.derived import apply_own_alpha, cutout_picture
from imgsub.files.scribbles import ScribbleFile
from imgsub.files.shades import in_bytes, shown_range
from imgsub.files.spatial import hidden_pixels, spatial_pixels


@dataclass(frozen=True)
class Job:
    """The options of one call."""

    batch: Batch
    box: Box | None
    scribbles: ScribbleFile | None
    wanted: Wanted | None
    classes: int | None
    features: Literal["colour", "texture"]
    smoothness: float
    spacing: voxels.Sizes | None
    cutout: bool
    overlay: bool

    def process(self, source: Path, title: str) -> Outcome:
        picture = self.batch.read(source, axes=self.batch.call.axes)
        pixels, hidden = spatial_pixels(picture), hidden_pixels(picture)
        self._check(picture, pixels, hidden)
        regions, seeds = self._plan(picture, hidden)
        if self.cutout:
            shape = (*hidden.shape, pixels.shape[-1] + 1)
            blank = cutout_picture(np.broadcast_to(picture.samples.dtype.type(0), shape), picture)
        else:
            blank = regions.picture(np.zeros(hidden.shape, np.uint8), picture)
        target = self.batch.target_for(source, blank)
        companion = self.batch.companion_of(target, "overlay") if self.overlay else None

        from imgsub.pipelines.segment import segment

        spacing = self.spacing or picture.spacing
        with console.showing_work(title, quiet=self.batch.call.quiet) as progress:
            labels = segment(
                _with_gaps(pixels, hidden),
                box=self.box,
                scribbles=seeds,
                classes=self.classes,
                features=self.features,
                smoothness=self.smoothness,
                channel_axis=-1,
                spacing=spacing and spacing[-hidden.ndim :],
                progress=progress,
            ).astype(np.uint8)
            labels[hidden] = regions.background
            if self.cutout:
                result = _cut_out(picture, labels == 1, hidden)
            else:
                result = regions.picture(labels, picture)
        self.batch.write(target, result)
        summary, details, warnings = regions.report(labels)
        if companion:
            self.batch.write(companion, self._overlay(picture, hidden, regions, labels, seeds))
            details["overlay"] = str(companion)
        for warning in warnings:
            console.warn(warning, source)
        return Outcome(target, summary, details)

    def _check(self, picture: Picture, pixels: NDArray[Any], hidden: NDArray[np.bool_]) -> None:
        if hidden.all():
            raise ValueError("every pixel is transparent or has no data")
        if hidden.ndim == 3 and (self.box or self.cutout or not (self.classes or self.scribbles)):
            raise ValueError(
                f"a volume of {len(hidden)} slices takes --classes or --scribbles, "
                "and neither --box nor --cutout"
            )
        if self.cutout and (pixels.shape[-1] not in (1, 3) or picture.samples.dtype == bool):
            raise ValueError(
                f"--cutout needs a grey or RGB picture, not {pixels.shape[-1]} channels of "
                f"{pixels.dtype}; write the mask instead"
            )
        voxels.check(self.spacing, picture.axes, has_depth=hidden.ndim == 3)
        if self.box:
            (x0, y0, x1, y1), (height, width) = self.box, hidden.shape
            if x0 >= width or y0 >= height or min(x1, y1) <= 0:
                raise ValueError(
                    f"--box {x0},{y0},{x1},{y1} is outside the {width}×{height} picture"
                )

    def _plan(
        self, picture: Picture, hidden: NDArray[np.bool_]
    ) -> tuple[Regions, NDArray[np.uint8] | None]:
        """What the pipeline's labels will mean, and the scribbles in those labels."""
        if self.classes:
            return Regions.of_classes(self.classes), None
        if self.scribbles is None:
            return Regions.of_object(), None
        try:
            scribbles = self.scribbles.scribbles_for(picture)
            roles = assign_roles(scribbles, self.box, self.wanted)
        except (OSError, ValueError) as error:
            raise ValueError(f"scribbles {self.scribbles.path}: {error}") from error
        seeds = np.zeros(hidden.shape, np.uint8)
        for label, pen in enumerate([roles.object, *roles.others], 1):
            if pen:
                seeds[scribbles.labels == pen.stored] = label
        seeds[hidden & (seeds == 1)] = 0
        if roles.object and not (seeds == 1).any():
            raise ValueError(f"the object's strokes ({roles.object}) are all on transparent pixels")
        return Regions.of_strokes(roles, scribbles.kind), seeds

    def _overlay(
        self,
        picture: Picture,
        hidden: NDArray[np.bool_],
        regions: Regions,
        labels: NDArray[np.uint8],
        seeds: NDArray[np.uint8] | None,
    ) -> Picture:
        from imgsub.pipelines.segment.overlay import draw_overlay

        shown = len(hidden) // 2 if hidden.ndim == 3 else slice(None)
        plane = _with_gaps(spatial_pixels(picture)[shown], hidden[shown])
        plane = plane[..., : 3 if plane.shape[-1] >= 3 else 1]
        if plane.dtype != np.uint8:
            is_deep = picture.samples.dtype != np.uint8
            plane = in_bytes(plane, *(shown_range(plane) if is_deep else (0, 255)))
        drawn = draw_overlay(
            plane,
            labels[shown],
            regions.tints(),
            background=None if self.classes else regions.background,
            scribbles=None if seeds is None else seeds[shown],
            box=self.box,
        )
        return Picture.from_plane(
            drawn, Metadata(icc=picture.metadata.icc if picture.channel_axis else None)
        )


def _with_gaps(pixels: NDArray[Any], hidden: NDArray[np.bool_]) -> NDArray[Any]:
    return np.where(hidden[..., None], np.float32("nan"), pixels) if hidden.any() else pixels


def _cut_out(picture: Picture, mask: NDArray[np.bool_], hidden: NDArray[np.bool_]) -> Picture:
    from imgsub.pipelines.segment import cut_out

    pixels = spatial_pixels(picture)
    if hidden.any():
        from scipy.ndimage import distance_transform_edt

        # Continuing both under the transparent part leaves that edge to the picture's own alpha.
        nearest = tuple(distance_transform_edt(hidden, return_distances=False, return_indices=True))
        pixels, mask = pixels[nearest].astype(picture.samples.dtype), mask[nearest]
    samples = cut_out(pixels, mask, channel_axis=-1)
    apply_own_alpha(samples, picture)
    return cutout_picture(samples, picture)
