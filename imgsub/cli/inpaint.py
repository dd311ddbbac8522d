"""`imgsub inpaint`."""

from pathlib import Path
from typing import Annotated

import typer

from imgsub.cli import options
from imgsub.cli.call import Call
from imgsub.cli.usage import bad


def inpaint(
    context: typer.Context,
    inputs: options.Inputs,
    output: options.Output = None,
    mask: Annotated[
        Path | None,
        options.input_file(
            "What to fill: the bright part of this picture, or its strokes on transparency.",
            "the input's transparent or no-data pixels",
            may_be_store=True,
        ),
    ] = None,
    mask_color: Annotated[
        str | None,
        typer.Option(
            "--mask-color",
            "--mask-colour",
            metavar="COLOUR",
            help="Fill the pixels of this colour: a name, rrggbb, or R,G,B or one value in the "
            "file's own units.",
        ),
    ] = None,
    tolerance: Annotated[
        float | None,
        options.amount(
            "T",
            "How far each channel may be from --mask-color, in the file's own units.",
            "0, or for JPEG what compression does to paint",
        ),
    ] = None,
    grow: Annotated[
        int,
        typer.Option(
            min=0, metavar="N", help="Widen what is filled by N pixels; 1 or 2 for smooth text."
        ),
    ] = 0,
    sigma: Annotated[
        float | None,
        options.amount(
            "S",
            "Also remove white noise of this deviation, in the file's own units.",
            "known pixels stay as they are",
        ),
    ] = None,
    dictionary: options.Dictionary = None,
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
    """Fill in overlaid text, scratches, dead pixels and holes."""
    if tolerance is not None and mask_color is None:
        raise bad("--tolerance", "it needs --mask-color")

    from imgsub.cli.batch import Batch
    from imgsub.cli.inpaint_job import Job
    from imgsub.cli.inpaint_sources import Sources
    from imgsub.cli.running import run_batch

    call = Call.of(context)
    sources = Sources.from_options(mask, mask_color, tolerance, grow)
    settings = {"sigma": sigma, **options.dictionary_argument(dictionary)}
    earlier, hints = ("inpainted", "inpainted_compare"), [mask, dictionary]
    batch = Batch(call, inputs, output, label="inpainted", earlier=earlier, hints=hints)
    job = Job(batch, sources, settings, compare)
    return run_batch(batch, job.process, job.process_in_chunks)
