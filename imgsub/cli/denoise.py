"""`imgsub denoise`."""

import math
import warnings
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from imgsub.cli import console, denoise_report, options
from imgsub.cli.dictionary_option import DictionaryFile, dictionary_argument
from imgsub.pipelines.options import Method, Quality, Variation

if TYPE_CHECKING:
    from imgsub.files import Picture


def denoise(
    inputs: options.Inputs,
    output: options.Output = None,
    method: Annotated[
        Method | None,
        typer.Option(
            help="nonlocal estimates similar patches together, and is best for photographs. "
            "tv (total variation) keeps edges, flattens the rest, and solves a stack as a volume. "
            "Default: nonlocal, or dictionary with --dictionary."
        ),
    ] = None,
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
    dictionary: DictionaryFile = None,
    weight: Annotated[
        float | None,
        typer.Option(
            metavar="W",
            callback=options.non_negative,
            help="For tv: the penalty's weight, in the file's own units. Default: from the noise.",
        ),
    ] = None,
    variation: Annotated[
        Variation | None,
        typer.Option(help="For tv: the penalty; tgv keeps ramps smooth. Default: isotropic."),
    ] = None,
    spacing: Annotated[
        str | None,
        typer.Option(
            metavar="Z,Y,X",
            help="For tv: the voxel size, or Y,X for a picture. Default: the file's calibration.",
        ),
    ] = None,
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
    if dictionary and method not in (None, "dictionary"):
        raise typer.BadParameter(f"it is not for --method {method}.", param_hint="'--dictionary'")
    for name, value in {"weight": weight, "variation": variation, "spacing": spacing}.items():
        if value is not None and method != "tv":
            raise typer.BadParameter("it needs --method tv.", param_hint=f"'--{name}'")
    if weight is not None and sigma is not None:
        raise typer.BadParameter("give it or --sigma, not both.", param_hint="'--weight'")
    sizes = None if spacing is None else _parse_spacing(spacing)

    from imgsub.cli.batch import Batch, Outcome
    from imgsub.cli.compare import side_by_side
    from imgsub.runtime.checks import ConvergenceWarning
    from imgsub.runtime.threads import set_threads

    set_threads(threads)
    atoms = dictionary_argument(dictionary)
    batch = Batch(
        inputs,
        output,
        label="denoised",
        earlier=("denoised", "denoised_compare"),
        force=force,
        hints=dictionary,
    )

    def denoise_file(source: Path, title: str) -> Outcome:
        picture = batch.read(source, axes=axes)
        tv_options: dict[str, Any] = {}
        if method == "tv":
            tv_options = {
                "weight": weight,
                "variation": variation or "isotropic",
                "depth_axis": picture.depth_axis,
                "spacing": _spacing_for(picture, sizes),
            }
        target = batch.target_for(source, picture)
        comparison = batch.companion_of(target, "compare") if compare else None

        # Numba's import is the slowest step for a small file, so it follows every check.
        from imgsub.pipelines.denoise import denoise_with_report
        from imgsub.runtime.jit import on_first_compile

        with (
            nullcontext() if quiet else on_first_compile(console.announce_compilation),
            console.progress_bar(title, quiet=quiet) as progress,
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            result = denoise_with_report(
                picture.pixels_with_nan(),
                method=method or "nonlocal",
                sigma=sigma,
                quality=quality,
                strength=strength,
                channel_axis=picture.channel_axis,
                progress=progress,
                **atoms,
                **tv_options,
            )
        if shortfall := denoise_report.shortfall(result):
            console.complain(f"warning: {source}: {shortfall}")
        denoised = picture.with_pixels(result.image)
        batch.write(target, denoised)
        details = denoise_report.details(result)
        if tv_options:
            details["spacing"] = tv_options["spacing"]
        if comparison:
            batch.write(comparison, side_by_side(picture, denoised))
            details["compare"] = str(comparison)
        return Outcome(target, denoise_report.summary(result, measured=sigma is None), details)

    return batch.run(denoise_file, as_json=as_json, quiet=quiet)


def _parse_spacing(text: str) -> tuple[float, ...]:
    with suppress(ValueError):
        sizes = tuple(map(float, text.split(",")))
        if len(sizes) in (2, 3) and all(0 < size < math.inf for size in sizes):
            return sizes
    raise typer.BadParameter(
        f"{text!r} is not Z,Y,X or Y,X in positive numbers.", param_hint="'--spacing'"
    )


def _spacing_for(picture: "Picture", given: Sequence[float] | None) -> Sequence[float] | None:
    if given is None:
        return picture.spacing
    kind, wanted = ("no", "Y,X") if picture.depth_axis is None else ("a", "Z,Y,X")
    if len(given) != len(wanted.split(",")):
        raise ValueError(f"axes {picture.axes} have {kind} depth axis, so --spacing takes {wanted}")
    return given
