"""`imgsub inpaint`."""

from pathlib import Path
from typing import Annotated

import typer

from imgsub.cli import options
from imgsub.cli.dictionary_option import DictionaryFile, dictionary_argument


def inpaint(
    inputs: options.Inputs,
    output: options.Output = None,
    mask: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            exists=True,
            dir_okay=False,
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
    as_json: options.Json = False,
    compare: Annotated[
        bool, typer.Option("--compare", help="Also write a before/after picture beside the output.")
    ] = False,
    force: options.Force = False,
    quiet: options.Quiet = False,
) -> int:
    """Fill in overlaid text, scratches, dead pixels and holes."""
    if tolerance is not None and mask_color is None:
        raise typer.BadParameter("it needs --mask-color.", param_hint="'--tolerance'")

    from imgsub.cli.batch import Batch
    from imgsub.cli.inpaint_job import Job
    from imgsub.cli.inpaint_sources import Sources
    from imgsub.runtime.threads import set_threads

    set_threads(threads)
    sources = Sources.from_options(mask, mask_color, tolerance, grow)
    settings = {"sigma": sigma, **dictionary_argument(dictionary)}
    batch = Batch(
        inputs,
        output,
        label="inpainted",
        earlier=("inpainted", "inpainted_compare"),
        force=force,
        hints=mask or dictionary,
    )
    job = Job(batch, sources, settings, compare=compare, axes=axes, quiet=quiet)
    return batch.run(job.process, as_json=as_json, quiet=quiet)
