"""`imgsub denoise`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from imgsub.cli import console, options
from imgsub.pipelines.options import Method, Quality

if TYPE_CHECKING:
    from imgsub.pipelines.denoise import Denoised


def denoise(
    inputs: options.Inputs,
    output: options.Output = None,
    method: Annotated[
        Method, typer.Option(help="nonlocal estimates similar patches together, and is best.")
    ] = "nonlocal",
    sigma: Annotated[
        float | None,
        typer.Option(
            metavar="S",
            callback=options.non_negative,
            help="Deviation of white noise in the file's own units (25 for a very noisy 8-bit "
            "file). Default: measure the noise.",
        ),
    ] = None,
    quality: Annotated[Quality, typer.Option(help="Trade quality for time.")] = "balanced",
    strength: Annotated[
        float,
        typer.Option(
            metavar="K",
            callback=options.non_negative,
            help="Scale the noise level: above 1 smooths more, below 1 keeps more grain.",
        ),
    ] = 1.0,
    axes: options.Axes = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
    compare: Annotated[
        bool, typer.Option("--compare", help="Also write a before/after picture beside the output.")
    ] = False,
    force: options.Force = False,
    quiet: options.Quiet = False,
) -> int:
    """Remove noise from photographs, scans and image stacks."""
    from imgsub.cli.batch import Batch, Outcome
    from imgsub.cli.compare import side_by_side
    from imgsub.files import read_picture
    from imgsub.runtime.threads import set_threads

    set_threads(threads)
    batch = Batch(inputs, output, label="denoised", force=force)

    def denoise_file(source: Path, title: str) -> Outcome:
        picture = read_picture(source, axes=axes)
        target = batch.target_for(source, picture)
        comparison = batch.companion_of(target, "compare") if compare else None

        # Numba's import is the slowest step for a small file, so it follows every check.
        from imgsub.pipelines.denoise import denoise_with_report
        from imgsub.runtime.jit import on_first_compile

        with (
            nullcontext() if quiet else on_first_compile(console.announce_compilation),
            console.progress_bar(title, quiet=quiet) as progress,
        ):
            result = denoise_with_report(
                picture.pixels_with_nan(),
                method=method,
                sigma=sigma,
                quality=quality,
                strength=strength,
                channel_axis=picture.channel_axis,
                progress=progress,
            )
        denoised = picture.with_pixels(result.image)
        batch.write(target, denoised)
        details: dict[str, Any] = {"noise": [noise.summary() for noise in result.noise]}
        if comparison:
            batch.write(comparison, side_by_side(picture, denoised))
            details["compare"] = str(comparison)
        return Outcome(target, _describe_noise(result), details)

    return batch.run(denoise_file, as_json=as_json, quiet=quiet)


def _describe_noise(result: "Denoised") -> str:
    if len(result.noise) == 1:
        return result.noise[0].describe()
    sigmas = [noise.sigma for noise in result.noise]
    return f"{len(sigmas)} planes, noise σ from {min(sigmas):.3g} to {max(sigmas):.3g}"
