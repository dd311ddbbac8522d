"""`imgsub denoise`."""

from typing import Annotated, Any

import typer

from imgsub.cli import options, voxels
from imgsub.cli.call import Call
from imgsub.cli.usage import bad
from imgsub.pipelines.options import Method, Quality, Variation


def denoise(
    context: typer.Context,
    inputs: options.Inputs,
    output: options.Output = None,
    method: Annotated[
        Method | None,
        typer.Option(
            help="nonlocal estimates similar patches together, and is best for photographs. "
            "tv (total variation) keeps edges, flattens the rest, and solves a stack as a volume.",
            show_default="nonlocal, or dictionary with --dictionary",
        ),
    ] = None,
    sigma: Annotated[
        float | None,
        options.amount(
            "S",
            "Deviation of white noise, in the file's own units: 25 for a very noisy 8-bit file.",
            "measured",
        ),
    ] = None,
    quality: Annotated[Quality, typer.Option(help="Trade quality for time.")] = "balanced",
    strength: Annotated[
        float,
        options.amount(
            "K", "Scale the noise level: above 1 smooths more, below 1 keeps more grain."
        ),
    ] = 1.0,
    dictionary: options.Dictionary = None,
    weight: Annotated[
        float | None,
        options.amount(
            "W", "For tv: the penalty's weight, in the file's own units.", "from the noise"
        ),
    ] = None,
    variation: Annotated[
        Variation | None,
        typer.Option(help="For tv: the penalty; tgv keeps ramps smooth.", show_default="isotropic"),
    ] = None,
    spacing: Annotated[str | None, voxels.option("For tv: the")] = None,
    compare: options.Compare = False,
    axes: options.Axes = None,
    force: options.Force = False,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
    threads: options.Threads = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    chunk: options.Chunk = None,
) -> int:
    """Remove noise from photographs, scans and image stacks."""
    if dictionary and method not in (None, "dictionary"):
        raise bad("--dictionary", f"it is not for --method {method}")
    for name, value in {"weight": weight, "variation": variation, "spacing": spacing}.items():
        if value is not None and method != "tv":
            raise bad(f"--{name}", "it needs --method tv")
    if weight is not None and sigma is not None:
        raise bad("--weight", "give it or --sigma, not both")
    sizes = voxels.parse(spacing)

    from imgsub.cli.batch import Batch
    from imgsub.cli.denoise_job import Job
    from imgsub.cli.running import run_batch

    call = Call.of(context)
    settings: dict[str, Any] = {"method": method or "nonlocal", "sigma": sigma, "quality": quality}
    settings |= {"strength": strength, **options.dictionary_argument(dictionary)}
    if method == "tv":
        settings |= {"weight": weight, "variation": variation or "isotropic"}
    earlier = "denoised", "denoised_compare"
    batch = Batch(call, inputs, output, label="denoised", earlier=earlier, hints=[dictionary])
    job = Job(batch, settings, sizes, compare)
    return run_batch(batch, job.process, job.process_in_chunks)
