"""What `imgsub denoise` does with one input."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from imgsub.cli import console, denoise_report, voxels
from imgsub.cli.batch import Batch, Outcome
from imgsub.cli.chunked import chunked_session
from imgsub.cli.compare import side_by_side
from imgsub.files import Picture
from imgsub.runtime.checks import ConvergenceWarning
from imgsub.scale.pools import Pool


@dataclass(frozen=True)
class Job:
    """`settings` are options of the pipeline."""

    batch: Batch
    settings: Mapping[str, Any]
    spacing: voxels.Sizes | None
    compare: bool

    def process(self, source: Path, title: str) -> Outcome:
        call = self.batch.call
        picture = self.batch.read(source, axes=call.axes)
        settings = self._settings_for(picture)
        if "spacing" in settings:
            settings["depth_axis"] = picture.depth_axis
        target = self.batch.target_for(source, picture)
        comparison = self.batch.companion_of(target, "compare") if self.compare else None

        from imgsub.pipelines.denoise import denoise_with_report

        with (
            console.showing_work(title, quiet=call.quiet) as progress,
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            result = denoise_with_report(
                picture.pixels_with_nan(),
                channel_axis=picture.channel_axis,
                progress=progress,
                **settings,
            )
        summary, details = _report(
            source, denoise_report.Report(result.noise, result.solves), settings
        )
        denoised = picture.with_pixels(result.image)
        self.batch.write(target, denoised)
        if comparison:
            self.batch.write(comparison, side_by_side(picture, denoised))
            details["compare"] = str(comparison)
        return Outcome(target, summary, details)

    def process_in_chunks(self, pool: Pool, source: Path, title: str) -> Outcome:
        with chunked_session(self.batch, pool, source, title) as session:
            from imgsub.pipelines.denoise.settings import Settings

            settings = self._settings_for(session.run.source.outline)
            found = session.run.denoise(Settings.checked(**settings), session.progress)
        return session.outcome(*_report(source, denoise_report.Report(*found), settings))

    def _settings_for(self, picture: Picture) -> dict[str, Any]:
        if self.settings["method"] != "tv":
            return dict(self.settings)
        voxels.check(self.spacing, picture.axes, has_depth=picture.depth_axis is not None)
        return {**self.settings, "spacing": self.spacing or picture.spacing}


def _report(
    source: Path, report: denoise_report.Report, settings: Mapping[str, Any]
) -> tuple[str, dict[str, Any]]:
    for warning in filter(None, [denoise_report.shortfall(report), denoise_report.seams(report)]):
        console.warn(warning, source)
    details = denoise_report.details(report)
    if "spacing" in settings:
        details["spacing"] = settings["spacing"]
    return denoise_report.summary(report, measured=settings["sigma"] is None), details
