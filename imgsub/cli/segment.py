"""`imgsub segment`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from imgsub.cli import options, voxels
from imgsub.cli.call import Call
from imgsub.cli.usage import bad, blaming, numbers_in

_OUTPUT_ENDINGS = ("mask", "mask_overlay", "cutout", "cutout_overlay")


def segment(
    context: typer.Context,
    inputs: options.Inputs,
    output: options.Output = None,
    box: Annotated[
        str | None,
        typer.Option(
            metavar="X0,Y0,X1,Y1",
            help="A rectangle round the object, in pixels from the top left; ends exclusive.",
            show_default="find the main object",
        ),
    ] = None,
    scribbles: Annotated[
        Path | None,
        options.input_file(
            "Strokes in one colour a region: on a copy of the picture, on a blank or "
            "transparent layer, or as a label image with 0 for unmarked."
        ),
    ] = None,
    wanted: Annotated[
        str | None,
        typer.Option(
            "--object",
            metavar="COLOUR",
            help="The object's strokes: a colour name, rrggbb or a label number; 'box' if the "
            "strokes mark only background.",
            show_default="the lowest label, or the innermost colour",
        ),
    ] = None,
    classes: Annotated[
        int | None,
        typer.Option(
            min=2, max=32, metavar="N", help="Split into N regions, from dark to bright, unaided."
        ),
    ] = None,
    features: Annotated[
        Literal["colour", "texture"],
        typer.Option(help="What tells regions apart. Texture needs strokes on each region."),
    ] = "colour",
    smoothness: Annotated[
        float,
        options.amount(
            "K", "Scale the cost of outlines: above 1 they are smoother, below 1 finer."
        ),
    ] = 1.0,
    spacing: Annotated[str | None, voxels.option("The")] = None,
    cutout: Annotated[
        bool, typer.Option("--cutout", help="Write the object on transparency, not its mask.")
    ] = False,
    overlay: Annotated[
        bool, typer.Option("--overlay", help="Also write the regions over the picture, to check.")
    ] = False,
    axes: options.Axes = None,
    force: options.Force = False,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
    threads: options.Threads = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> int:
    """Cut an object out of a photograph, or split a picture or volume into regions."""
    for name, value in {"box": box, "scribbles": scribbles, "cutout": cutout or None}.items():
        if value is not None and classes:
            raise bad("--classes", f"give it or --{name}, not both")
    if features == "texture" and (scribbles is None or box is not None):
        raise bad("--features", "texture needs --scribbles, and takes no --box")
    if wanted is not None and scribbles is None:
        raise bad("--object", "it needs --scribbles")
    if wanted == "box" and box is None:
        raise bad("--object", "'box' needs --box")
    corners = None if box is None else _parse_box(box)
    sizes = voxels.parse(spacing)

    from imgsub.cli.batch import Batch
    from imgsub.cli.running import run_batch
    from imgsub.cli.segment_job import Job
    from imgsub.cli.segment_object import parse_object
    from imgsub.files.scribbles import ScribbleFile

    call = Call.of(context)
    label = "cutout" if cutout else "mask"
    batch = Batch(call, inputs, output, label=label, earlier=_OUTPUT_ENDINGS, hints=[scribbles])
    if batch.named_output:
        _check_format(batch.named_output, cutout=cutout)
    with blaming("--scribbles", scribbles):
        drawn = ScribbleFile.read(scribbles) if scribbles else None
    job = Job(
        batch,
        box=corners,
        scribbles=drawn,
        wanted=None if wanted is None else parse_object(wanted),
        classes=classes,
        features=features,
        smoothness=smoothness,
        spacing=sizes,
        cutout=cutout,
        overlay=overlay,
    )
    return run_batch(batch, job.process)


def _parse_box(text: str) -> tuple[int, int, int, int]:
    if len(numbers := numbers_in(text)) == 4:
        x0, y0, x1, y1 = map(round, numbers)
        if x0 < x1 and y0 < y1:
            return x0, y0, x1, y1
    raise bad(
        "--box", f"{text!r} is not X0,Y0,X1,Y1 with X0 < X1 and Y0 < Y1 (two corners, not a size)"
    )


def _check_format(path: Path, *, cutout: bool) -> None:
    from imgsub.files import output_format

    format = output_format(path)
    if cutout and not format.has_alpha:
        problem = "cannot hold a cut-out's transparency"
    elif format.lossy:
        problem = "is lossy and would alter the mask"
    else:
        return
    raise bad("-o", f"{format.name} {problem}; write a .png file")
