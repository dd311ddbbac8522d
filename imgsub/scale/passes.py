"""One pass of a pipeline from a picture on disk to a Zarr array.

Each task reads and writes its own region, so no samples go through the scheduler or the client.
"""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from imgsub.files import Picture
from imgsub.patches.tiles import Region, Tile
from imgsub.pipelines.boxes import shifted
from imgsub.pipelines.layout import Layout
from imgsub.pipelines.samples import Request
from imgsub.pipelines.values import with_nan
from imgsub.runtime.checks import ConvergenceWarning
from imgsub.runtime.threads import blocks
from imgsub.scale.pools import Pool
from imgsub.scale.sources import Source, zarr_array
from imgsub.scale.unfinished import Receipt
from imgsub.scale.work import Facts, Work, all_masked, earlier_neighbours, most_candidates, turn_of

Place = tuple[int, ...]

# The places whose models the client holds at a time.
_PLACES = 1024
# A camera's frame is often stored in one piece, which every crop of a sample would decode again.
_READ_AT_ONCE = 2**23

# The facts say which solves fell short.
_without_convergence_warnings = partial(
    warnings.catch_warnings, action="ignore", category=ConvergenceWarning
)


class Treatment(Protocol):
    """Between the samples of a file's block and a pipeline's pixels, shaped as `Picture.pixels`."""

    def pixels(self, source: Source, block: Picture, region: Region) -> tuple[NDArray[Any], Any]:
        """What the pipeline gets for the block at `region`, maybe masked, and a note."""

    def result(
        self, block: Picture, keep: Region, pixels: NDArray[Any], note: Any, /
    ) -> tuple[Picture, Facts]:
        """The part `keep` of the block, with the pipeline's `pixels` for that part."""


class Plain:
    """Alpha and no-data stay as they are."""

    def pixels(self, source: Source, block: Picture, region: Region) -> tuple[NDArray[Any], Any]:
        return block.pixels_with_nan(), None

    def result(
        self, block: Picture, keep: Region, pixels: NDArray[Any], note: Any, /
    ) -> tuple[Picture, Facts]:
        return block.part(keep).with_pixels(pixels), {}


class Chunk(NamedTuple):
    place: Place
    tile: Tile
    model: Any


class Done(NamedTuple):
    chunk: Chunk
    facts: Facts
    was_kept: bool  # from an earlier run


@dataclass(frozen=True)
class Pass:
    """`target` exists, and its chunks lie within the tiles. `receipts` is a folder."""

    work: Work
    treatment: Treatment
    source: Source
    layout: Layout
    target: Path
    receipts: Path
    first: Tile

    def run(self, tiles: list[Tile], pool: Pool) -> Iterator[Done]:
        """Fit each place, and yield its chunks as they finish."""
        self.receipts.mkdir(exist_ok=True)
        turns = [tiles]
        if self.work.in_turns:
            turns = [[t for t in tiles if turn_of(t, self.first) == turn] for turn in range(4)]
        places = self.layout.places()
        for some in blocks(len(places), _PLACES):
            models = sorted(pool.map(self._fit, places[some]), key=lambda pair: pair[0])
            for turn in filter(None, turns):
                chunks = (Chunk(place, tile, model) for place, model in models for tile in turn)
                for chunk, (facts, was_kept) in pool.map(self._process, chunks):
                    yield Done(chunk, facts, was_kept)

    def _fit(self, place: Place) -> Any:
        with self.source.opened() as read:

            def crop(spans: Region) -> NDArray[Any]:
                region = self.layout.region(place, spans)
                block = self.source.picture(read(region))
                pixels, _ = self.treatment.pixels(self.source, block, region)
                return with_nan(self._planes(pixels, block))

            samples = {
                request: self._sample(request, crop)
                for request in self.work.requests(self.layout.extent)
            }
        with _without_convergence_warnings():
            return self.work.fit(samples, self.layout.extent, self.first)

    def _sample(self, request: Request, crop: Callable[[Region], NDArray[Any]]) -> NDArray[Any]:
        sampling, most = request.sampling, most_candidates(request)
        if request.depth * math.prod(sampling.shape) > _READ_AT_ONCE:
            return sampling.gather(lambda box: crop((request.planes, *box)), most)
        whole = crop((request.planes, *(slice(0, length) for length in sampling.shape)))
        return sampling.gather(lambda box: whole[:, :, *box], most)

    def _process(self, chunk: Chunk) -> tuple[Facts, bool]:
        place, tile, model = chunk
        region, written = (self.layout.region(place, spans) for spans in (tile.read, tile.write))
        receipt = Receipt(self.receipts, "-".join(str(span.start) for span in written))
        with zarr_array(self.target, "r+") as target:
            if receipt.exists():
                with suppress(Exception):  # codecs raise unrelated types on a torn chunk
                    if (facts := receipt.facts_if_intact(target[written])) is not None:
                        return facts, True
            with self.source.opened() as read:
                block = self.source.picture(read(region))
            pixels, note = self.treatment.pixels(self.source, block, region)
            planes, earlier = self._planes(pixels, block), None
            if self.work.in_turns and np.ma.getmaskarray(planes)[:, *tile.keep].any():
                earlier = self._earlier(target, chunk, planes)
            with _without_convergence_warnings():
                kept, facts = self.work.apply(model, planes, tile, earlier)
            keep = shifted(written, region, -1)
            pixels = np.moveaxis(kept, 0, -1).reshape(block.part(keep).pixels.shape)
            result, more = self.treatment.result(block, keep, pixels, note)
            target[written] = result.samples
        receipt.write(result.samples, facts | more)
        return facts | more, False

    def _earlier(self, target: Any, chunk: Chunk, planes: NDArray[Any]) -> Any:
        earlier = all_masked(planes)
        for spans in earlier_neighbours(chunk.tile, self.first):
            block = self.source.picture(target[self.layout.region(chunk.place, spans)])
            place = (slice(None), *shifted(spans, chunk.tile.read, -1))
            earlier[place] = self._planes(block.pixels, block)
            if block.alpha is not None:  # what lies under transparency was not replaced
                earlier.mask[place] |= ~(block.alpha > 0).reshape(earlier[place].shape[1:])
        return earlier

    @staticmethod
    def _planes(pixels: NDArray[Any], block: Picture) -> NDArray[Any]:
        """One place's pixels as (channel, z, y, x)."""
        height, width = block.planes.shape[-3:-1]
        return pixels.reshape(-1, height, width, 3 if block.channel_axis else 1).transpose(
            3, 0, 1, 2
        )
