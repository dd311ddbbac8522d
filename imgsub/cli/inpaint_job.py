"""What `imgsub inpaint` does with one file."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from imgsub.cli import console
from imgsub.cli.batch import Batch, Outcome
from imgsub.cli.chunked import chunked_session
from imgsub.cli.compare import side_by_side
from imgsub.cli.inpaint_sources import NOTHING_MISSING, Sources, with_fill
from imgsub.files import Picture
from imgsub.files.formats import format_of_content
from imgsub.files.missing import Mask
from imgsub.runtime.progress import stages
from imgsub.scale.pools import Pool


@dataclass(frozen=True)
class Job:
    """`settings` are options of the pipeline."""

    batch: Batch
    sources: Sources
    settings: Mapping[str, Any]
    compare: bool

    def process(self, source: Path, title: str) -> Outcome:
        picture = self.batch.read(source, axes=self.batch.call.axes)
        missing = self.sources.missing_in(picture, lossy=format_of_content(source).lossy)
        wanted, unseen = missing.wanted(picture), missing.unseen(picture)
        has_work = bool(wanted.any() or self.settings["sigma"])
        if has_work and (missing.per_sample(unseen, picture) | missing.gaps).all():
            height, width = unseen.shape[-2:]
            raise ValueError(
                f"the mask covers all that the {width}×{height} picture shows, so there is "
                "nothing to fill it from"
                + "; in a mask, bright is missing"
                * bool(self.sources.file)
            )
        base = missing.base(picture)
        target = self.batch.target_for(source, base)
        comparison = self.batch.companion_of(target, "compare") if self.compare else None
        for warning in missing.warnings:
            console.warn(warning, source)

        result = base
        if has_work:
            seen = missing.per_sample(~unseen, picture)
            changed = wanted | seen if self.settings["sigma"] else wanted
            result = with_fill(base, self._fill(picture, unseen, title), changed)
        self.batch.write(target, result)
        details = _details(missing.count(picture), picture)
        if comparison:
            self.batch.write(comparison, side_by_side(base, result))
            details["compare"] = str(comparison)
        return Outcome(target, self._summary(details), details)

    def process_in_chunks(self, pool: Pool, source: Path, title: str) -> Outcome:
        with chunked_session(self.batch, pool, source, title) as session:
            from imgsub.cli.inpaint_chunks import Filling, StoredMask
            from imgsub.pipelines.denoise.settings import Settings
            from imgsub.scale.work import Inpainting

            run, sources, sigma = session.run, self.sources, self.settings["sigma"]
            picture, is_marked = run.source.outline, bool(sources.file or sources.paint)
            mask, warnings = None, list[str]()
            if sources.file:
                mask, warnings = StoredMask.of(sources.file, picture, run.folder)
            elif not (is_marked or _can_have_gaps(picture)):
                raise ValueError(NOTHING_MISSING)
            for warning in warnings:
                console.warn(warning, source)
            lossy = source.is_file() and format_of_content(source).lossy
            filling = Filling(replace(sources, file=None), mask, lossy)
            first, second = stages(session.progress, [1, bool(sigma)])
            layout = run.source.layout(is_volume=False)
            chunks = run.apply(Inpainting.checked(**self.settings), filling, layout, first)
            count = sum(int(done.facts["missing"]) for done in chunks)
            if sigma:
                run.denoise(Settings.checked(sigma=sigma), second)
        details = _details(count, picture)
        return session.outcome(self._summary(details), details)

    def _fill(self, picture: Picture, mask: Mask, title: str) -> NDArray[Any]:
        from imgsub.pipelines.inpaint import inpaint

        with console.showing_work(title, quiet=self.batch.call.quiet) as progress:
            filled: NDArray[Any] = inpaint(
                picture.pixels_with_nan(),
                mask,
                channel_axis=picture.channel_axis,
                progress=progress,
                **self.settings,
            )
        return filled

    def _summary(self, details: Mapping[str, Any]) -> str:
        count, sigma = details["missing"], self.settings["sigma"]
        line = f"filled {console.counted(count, 'pixel')} ({100 * details['missing_share']:.3g}%)"
        if not count:
            line = "the mask is empty" + ("" if sigma else ", so the pixels are unchanged")
            line += "; try a larger --tolerance" * bool(self.sources.paint)
        return f"{line}; removed noise of σ = {sigma:.4g}" if sigma else line


def _can_have_gaps(picture: Picture) -> bool:
    has_marker = picture.metadata.nodata is not None or picture.samples.dtype.kind == "f"
    return has_marker or picture.alpha is not None


def _details(count: int, picture: Picture) -> dict[str, Any]:
    share = count / math.prod(picture.planes.shape[:-1])
    return {"missing": count, "missing_share": share}
