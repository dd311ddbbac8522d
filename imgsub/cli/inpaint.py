"""`imgsub inpaint`."""

from pathlib import Path
from typing import Annotated

import typer

from imgsub.cli import options
from imgsub.cli.call import Call
from imgsub.cli.dictionary_option import DictionaryFile, dictionary_argument


def inpaint(
    context: typer.Context,
    inputs: options.Inputs,
    output: options.Output = None,
    mask: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            exists=True,
            help="What to fill: the bright part of this picture, or its strokes on transparency. "
            "Default: the input's own transparent or no-data pixels.",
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
        typer.Option(
            metavar="T",
            callback=options.non_negative,
            help="How far each channel may be from --mask-color, in the file's own units. "
            "Default: 0, or for JPEG what compression does to paint.",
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
        typer.Option(
            metavar="S",
            callback=options.non_negative,
            help="Also remove white noise of this deviation, in the file's own units. "
            "Default: known pixels stay as they are.",
        ),
    ] = None,
    dictionary: DictionaryFile = None,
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
    """Fill in overlaid text, scratches, dead pixels and holes."""
    if tolerance is not None and mask_color is None:
        raise typer.BadParameter("it needs --mask-color.", param_hint="'--tolerance'")

    from imgsub.cli.batch import Batch
    from imgsub.cli.inpaint_job import Job
    from imgsub.cli.inpaint_sources import Sources
    from imgsub.cli.running import run_batch

    call = Call.of(context)
    sources = Sources.from_options(mask, mask_color, tolerance, grow)
    settings = {"sigma": sigma, **dictionary_argument(dictionary)}
    earlier, hints = ("inpainted", "inpainted_compare"), [mask, dictionary]
    batch = Batch(call, inputs, output, label="inpainted", earlier=earlier, hints=hints)
    job = Job(batch, sources, settings, compare=compare, axes=axes, quiet=quiet)
    return run_batch(batch, job.process, job.process_in_chunks)
