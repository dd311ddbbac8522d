"""Dask graphs that fit on a sample of an array, and then work on overlapping chunks of it."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, product
from operator import itemgetter
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.graph_manipulation import bind
from dask.highlevelgraph import HighLevelGraph
from dask.tokenize import tokenize
from numpy.typing import NDArray

from imgsub.patches.tiles import Crop, Region, Sampling, Tile, stacked
from imgsub.pipelines.boxes import shifted
from imgsub.pipelines.layout import Layout
from imgsub.pipelines.samples import Request
from imgsub.pipelines.values import with_nan
from imgsub.scale.cores import own_share
from imgsub.scale.work import Facts, Work, all_masked, earlier_neighbours, most_candidates

Key = tuple[Any, ...]

_SECTION, _FAN_IN = 2048, 8
# With more chunks a place than this, and fewer places, the input waits for the fits.
_MANY = 16


class Layer:
    """Tasks under one name, and the collections that they read."""

    def __init__(self, name: str, *inputs: Any) -> None:
        self.name, self._inputs = name, [each for each in inputs if each is not None]
        self.tasks: dict[Any, Any] = {}
        self._edges: dict[str, list[list[int]]] = {}

    def add(self, label: str, function: Callable[..., Any], *arguments: Key) -> Key:
        """A task. Constants belong in `function`, where Dask does not take them for keys."""
        key = f"{label}-{self.name}", len(self.tasks)
        self.tasks[key] = function, *arguments
        return key

    def read(self, array: da.Array, region: Region) -> Key:
        """A task that gives `region` of `array`, in which axes of length 1 broadcast."""
        if array.name not in self._edges:
            self._edges[array.name] = [[0, *accumulate(sizes)] for sizes in array.chunks]
        region = broadcast_region(region, array.shape)
        spans = [_split(*pair) for pair in zip(region, self._edges[array.name], strict=True)]
        places, keys = [], []
        for parts in product(*spans):
            index, inside, place = zip(*parts, strict=True)
            places.append(place)
            keys.append(self.add("part", partial(_part, inside), (array.name, *index)))
        if len(keys) == 1:
            return keys[0]
        shape = tuple(span.stop - span.start for span in region)
        return self.add("window", partial(_assemble, shape, places), *keys)

    def graph(self) -> HighLevelGraph:
        return HighLevelGraph.from_collections(self.name, self.tasks, dependencies=self._inputs)

    def delayed(self, function: Callable[..., Any], *arguments: Key) -> Delayed:
        """End the layer with a task that stands for it."""
        self.tasks[self.name] = function, *arguments
        return Delayed(self.name, self.graph())


def broadcast_region(region: Region, shape: tuple[int, ...]) -> Region:
    """`region`, with all of each axis of `shape` that has length 1."""
    return tuple(slice(0, 1) if n == 1 else span for span, n in zip(region, shape, strict=True))


class Chunked:
    """`work` on a lazy image, whatever its own chunks are. Nonzero in `mask` is masked."""

    def __init__(
        self, work: Work, image: da.Array, mask: da.Array | None, layout: Layout, side: int
    ) -> None:
        self._work, self._layout, self._places = work, layout, layout.places()
        self.tiles = work.tiles(layout, side)
        self.token = tokenize(work, image, mask, layout, side)
        fits = Layer(f"imgsub-fit-{self.token}", image, mask)
        #: The keys of each place's model, and of its chunks' facts.
        self.models = [self._fit(fits, image, mask, place) for place in self._places]
        self.fitted = fits.delayed(_nothing, *self.models)
        late = [image, mask]
        if len(self._places) <= _MANY < len(self.tiles):
            # Idle workers would load the whole input while one of them fits, and the chunks that
            # were sampled would stay in memory. Those are computed twice instead.
            late = [None if each is None else bind(each, self.fitted) for each in late]
        chunks = Layer(f"imgsub-{self.token}", *late, self.fitted)
        self.facts = [
            self._apply(chunks, late[0], late[1], place, model)
            for place, model in zip(self._places, self.models, strict=True)
        ]
        self.result = da.Array(chunks.graph(), chunks.name, self._chunks(), meta=image._meta)

    def _read(self, layer: Layer, image: Any, mask: Any, region: Region) -> Key:
        block = layer.read(image, region)
        return (
            block if mask is None else layer.add("masked", _masked, block, layer.read(mask, region))
        )

    def _fit(self, layer: Layer, image: Any, mask: Any, place: tuple[int, ...]) -> Key:
        requests, answers = self._work.requests(self._layout.extent), []
        for request in requests:
            sampling, sections = request.sampling, defaultdict(list)
            for rank, (y, x) in enumerate(sampling.candidates(most_candidates(request))):
                sections[y.start // _SECTION, x.start // _SECTION].append((rank, (y, x)))
            found = []
            for crops in sections.values():
                box = tuple(
                    slice(min(s.start for s in spans), max(s.stop for s in spans))
                    for spans in zip(*(crop for _, crop in crops), strict=True)
                )
                region = self._layout.region(place, (request.planes, *box))
                pick = partial(_pick, self._layout, sampling, box, crops)
                found.append(layer.add("sample", pick, self._read(layer, image, mask, region)))
            while len(found) > 1:
                groups = [found[i : i + _FAN_IN] for i in range(0, len(found), _FAN_IN)]
                found = [layer.add("sample", partial(_best, sampling), *group) for group in groups]
            answers += found
        fit = partial(_fit, self._work, requests, self._layout.extent, self.tiles[0])
        return layer.add("fit", fit, *answers)

    def _apply(
        self, layer: Layer, image: Any, mask: Any, place: tuple[int, ...], model: Key
    ) -> list[Key]:
        layout, first, facts = self._layout, self.tiles[0], []
        sides = [span.stop - span.start for span in layout.region(place, first.write)]

        def chunk_at(spans: Region) -> tuple[Key, Region]:
            """The result's chunk that holds `spans`, and where in it they lie."""
            pairs = list(zip(layout.region(place, spans), sides, strict=True))
            inside = tuple(slice(s.start % n, s.start % n + s.stop - s.start) for s, n in pairs)
            return (layer.name, *(span.start // side for span, side in pairs)), inside

        for tile in self.tiles:
            block = self._read(layer, image, mask, layout.region(place, tile.read))
            parts = earlier_neighbours(tile, first) if self._work.in_turns else []
            earlier = [
                layer.add("part", partial(_part, inside), key)
                for key, inside in map(chunk_at, parts)
            ]
            apply = partial(_apply, self._work, layout, tile, parts)
            both = layer.add("chunk", apply, model, block, *earlier)
            layer.tasks[chunk_at(tile.write)[0]] = itemgetter(0), both
            facts.append(layer.add("facts", itemgetter(1), both))
        return facts

    def _chunks(self) -> tuple[tuple[int, ...], ...]:
        first = self._layout.region(self._places[0], self.tiles[0].write)
        sides = tuple(span.stop for span in first)
        return tuple(da.core.normalize_chunks(sides, self._layout.shape))


def _split(span: slice, edges: list[int]) -> list[tuple[int, slice, slice]]:
    """For each chunk that `span` meets: its number, its part, and where in `span` that lies."""
    parts = []
    for index in range(bisect_right(edges, span.start) - 1, bisect_left(edges, span.stop)):
        start, stop = max(edges[index], span.start), min(edges[index + 1], span.stop)
        inside, place = (slice(start - at, stop - at) for at in (edges[index], span.start))
        parts.append((index, inside, place))
    return parts


def _part(inside: Region, block: NDArray[Any]) -> NDArray[Any]:
    part = np.asanyarray(block[inside])
    return part if part.shape == block.shape else part.copy()  # a view would hold on to it all


def _assemble(shape: tuple[int, ...], places: list[Region], *parts: NDArray[Any]) -> NDArray[Any]:
    whole = np.empty(shape, parts[0].dtype)
    if any(map(np.ma.isMaskedArray, parts)):
        whole = all_masked(whole)
    for place, part in zip(places, parts, strict=True):
        np.asarray(whole)[place] = np.asarray(part)
        if np.ma.isMaskedArray(whole):
            np.ma.getmaskarray(whole)[place] = np.ma.getmask(part)
    return whole


def _masked(block: NDArray[Any], mask: NDArray[Any]) -> NDArray[Any]:
    return np.ma.MaskedArray(np.asarray(block), np.ma.getmaskarray(block) | (np.asarray(mask) != 0))


def _pick(
    layout: Layout,
    sampling: Sampling,
    box: Region,
    crops: Sequence[tuple[int, Region]],
    block: NDArray[Any],
) -> list[tuple[int, Crop]]:
    """The best crops of the block at `box`, with their ranks."""
    planes = with_nan(layout.planes(block))
    ranked = [
        (rank, ((y.start, x.start), planes[:, :, *shifted((y, x), box, -1)]))
        for rank, (y, x) in crops
    ]
    return [(rank, (corner, view.copy())) for rank, (corner, view) in _best(sampling, ranked)]


def _best(sampling: Sampling, *found: list[tuple[int, Crop]]) -> list[tuple[int, Crop]]:
    ranked = sorted((each for some in found for each in some), key=itemgetter(0))
    ranks = {corner: rank for rank, (corner, _) in ranked}
    return [(ranks[crop[0]], crop) for crop in sampling.chosen(crop for _, crop in ranked)]


def _fit(
    work: Work,
    requests: list[Request],
    extent: tuple[int, ...],
    first: Tile,
    *found: list[tuple[int, Crop]],
) -> Any:
    answers = (stacked([crop for _, crop in crops]) for crops in found)
    with own_share():
        return work.fit(dict(zip(requests, answers, strict=True)), extent, first)


def _apply(
    work: Work,
    layout: Layout,
    tile: Tile,
    parts: Sequence[Region],
    model: Any,
    block: NDArray[Any],
    *neighbours: NDArray[Any],
) -> tuple[NDArray[Any], Facts]:
    planes = layout.planes(block)
    earlier = all_masked(planes) if parts else None
    for part, values in zip(parts, neighbours, strict=True):
        earlier[:, *shifted(part, tile.read, -1)] = layout.planes(values)  # type: ignore[index]
    with own_share():
        kept, facts = work.apply(model, planes, tile, earlier)
    result = block[layout.region((0,) * len(layout.leading), tile.keep)].copy()
    layout.planes(np.asarray(result))[...] = kept
    # What was masked has been filled.
    return np.asarray(result) if work.in_turns else result, facts


def _nothing(*_: Any) -> None:
    pass
