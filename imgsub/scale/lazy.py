"""The public functions for Dask arrays. They check their arguments, and compute nothing."""

from dataclasses import replace
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from numpy.typing import ArrayLike

from imgsub.patches.dictionary import PatchDictionary
from imgsub.patches.tiles import Tile
from imgsub.pipelines.denoise import Denoised, NoiseModel
from imgsub.pipelines.denoise.settings import Settings
from imgsub.pipelines.inpaint.api import check_can_mark_gaps, mask_index
from imgsub.pipelines.layout import ChannelAxis, Layout
from imgsub.runtime.checks import Seed, real_array
from imgsub.scale import CHUNK, CHUNK_SIDES
from imgsub.scale.graphs import Chunked, Layer
from imgsub.scale.work import Denoising, Findings, Inpainting, reports


def denoise(image: da.Array, **options: Any) -> da.Array:
    return _like(_denoising(image, **options)[1].result, image)


def denoise_with_report(image: da.Array, **options: Any) -> Denoised:
    """The lists of the report are `Delayed`."""
    work, chunked = _denoising(image, **options)
    layer = Layer(f"imgsub-report-{chunked.token}", chunked.result, chunked.fitted)
    gather = partial(_findings, work, chunked.tiles)
    places = zip(chunked.models, chunked.facts, strict=True)
    found = [layer.add("findings", gather, model, *facts) for model, facts in places]
    solves = layer.delayed(_solves, *found)
    return Denoised(_like(chunked.result, image), _noise(chunked), solves)


def estimate_noise(image: da.Array, channel_axis: ChannelAxis) -> list[NoiseModel]:
    """Not lazy: it computes the chunks that the sample lies in."""
    return list(_noise(_denoising(image, channel_axis, strength=0)[1]).compute())


def inpaint(
    image: da.Array,
    mask: ArrayLike | None,
    sigma: float | None,
    dictionary: PatchDictionary | None,
    channel_axis: ChannelAxis,
) -> da.Array:
    work = Inpainting.checked(sigma, dictionary)
    layout, missing = Layout.of(_known_shape("image", image), channel_axis), None
    if mask is not None:
        given = mask if isinstance(mask, da.Array) else da.from_array(real_array("mask", mask))
        missing = given[mask_index(_known_shape("mask", given), layout)]
    elif not np.ma.isMaskedArray(image._meta):
        check_can_mark_gaps(image.dtype)
    filled = Chunked(work, image, missing, _few_channels(layout), _side()).result
    filled._meta = np.asarray(filled._meta)
    if work.sigma:
        filled = _denoising(filled, channel_axis, sigma=work.sigma)[1].result
    return _like(filled, image)


def _denoising(
    image: da.Array,
    channel_axis: ChannelAxis,
    depth_axis: ChannelAxis = "auto",
    rng: Seed = 0,
    **options: Any,
) -> tuple[Denoising, Chunked]:
    if rng is None or isinstance(rng, np.random.Generator):
        # A task that runs again, or on another worker, must draw the same.
        rng = int(np.random.default_rng(rng).integers(2**62))
    settings = Settings.checked(rng=rng, **options)
    layout = settings.layout(_known_shape("image", image), channel_axis, depth_axis)
    work = Denoising(settings, may_have_alpha=channel_axis == "auto")
    return work, Chunked(work, image, None, _few_channels(layout), _side())


def _known_shape(name: str, array: da.Array) -> tuple[int, ...]:
    real_array(name, array._meta)
    if np.isnan(array.shape).any():
        raise ValueError(f"{name} has shape {array.shape}; call its compute_chunk_sizes() first")
    return tuple(map(int, array.shape))


def _few_channels(layout: Layout) -> Layout:
    """Beyond four, channels are separate pictures, so no chunk needs to hold them all."""
    return replace(layout, channel=None) if layout.channels > 4 else layout


def _side() -> int:
    side = dask.config.get("imgsub.chunk", CHUNK)
    if side not in CHUNK_SIDES:
        raise ValueError(f"Dask's setting imgsub.chunk must be one of {CHUNK_SIDES}, not {side!r}")
    return int(side)


def _like(result: da.Array, image: da.Array) -> da.Array:
    return result.rechunk(image.chunks, method="tasks")


def _noise(chunked: Chunked) -> Any:
    return Layer(f"imgsub-noise-{chunked.token}", chunked.fitted).delayed(_found, *chunked.models)


def _found(*models: Any) -> list[NoiseModel]:
    return [fit.found for model in models for fit in model if fit.found]


def _findings(work: Denoising, tiles: list[Tile], model: Any, *facts: Any) -> Findings:
    findings = Findings(work, model, tuple(span.stop for span in tiles[-1].write))
    for tile, each in zip(tiles, facts, strict=True):
        findings.add(tile, each)
    return findings


def _solves(*findings: Findings) -> Any:
    return reports(findings)[1]
