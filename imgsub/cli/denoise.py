"""`imgsub denoise`."""

import math
from contextlib import suppress
from typing import Annotated, Any

import typer

from imgsub.cli import options
from imgsub.cli.call import Call
from imgsub.cli.dictionary_option import DictionaryFile, dictionary_argument
from imgsub.pipelines.options import Method, Quality, Variation


def denoise(
    context: typer.Context,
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
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    chunk: options.Chunk = None,
    as_json: options.Json = False,
    compare: options.Compare = False,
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

    from imgsub.cli.batch import Batch
    from imgsub.cli.denoise_job import Job
    from imgsub.cli.running import run_batch

    call = Call.of(context)
    settings: dict[str, Any] = {"method": method or "nonlocal", "sigma": sigma, "quality": quality}
    settings |= {"strength": strength, **dictionary_argument(dictionary)}
    if method == "tv":
        settings |= {"weight": weight, "variation": variation or "isotropic"}
    earlier = "denoised", "denoised_compare"
    batch = Batch(call, inputs, output, label="denoised", earlier=earlier, hints=[dictionary])
    job = Job(batch, settings, sizes, compare, axes)
    return run_batch(batch, job.process, job.process_in_chunks)


def _parse_spacing(text: str) -> tuple[float, ...]:
    with suppress(ValueError):
        sizes = tuple(map(float, text.split(",")))
        if len(sizes) in (2, 3) and all(0 < size < math.inf for size in sizes):
            return sizes
    raise typer.BadParameter(
        f"{text!r} is not Z,Y,X or Y,X in positive numbers.", param_hint="'--spacing'"
    )
