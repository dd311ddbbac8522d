"""`imgsub background`."""

import math
from fractions import Fraction
from pathlib import Path
from typing import Annotated

import typer

from imgsub.cli import console, options
from imgsub.cli.call import Call
from imgsub.cli.usage import bad, blaming
from imgsub.pipelines.options import Penalty, VideoQuality

_RATES = (Fraction(1, 1000), 1000)  # Matroska counts in milliseconds


def _positive(value: float) -> float:
    if not 0 < value < math.inf:
        raise typer.BadParameter(f"{value} is not a finite number above 0.")
    return value


def background(
    context: typer.Context,
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="IN...",
            readable=False,
            help="A video or animated GIF, a folder of frames, or a TIFF or .npy stack. "
            "Or several, or a folder of videos.",
        ),
    ],
    output: Annotated[
        str | None,
        options.output(
            "The masks: a folder of PNG files, a lossless video (.mkv, .avi, .mp4, .mov) or "
            "a .tif stack. For several clips, a folder.",
            "beside the input, and of its kind",
        ),
    ] = None,
    clean: Annotated[
        Path | None,
        typer.Option(
            "--background",
            metavar="FILE",
            readable=False,
            help="Also write the scene without its objects: a picture of the last frame's, or a "
            "video.",
        ),
    ] = None,
    overlay: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            readable=False,
            help="Also write a video with the objects tinted (.mp4).",
        ),
    ] = None,
    penalty: Annotated[
        Penalty,
        typer.Option(help="structured expects objects to be connected; l1 judges pixels alone."),
    ] = "structured",
    quality: Annotated[VideoQuality, typer.Option(help="Trade quality for time.")] = "balanced",
    sensitivity: Annotated[
        float,
        typer.Option(
            metavar="K",
            callback=_positive,
            help="Above 1 finds fainter objects, below 1 gives fewer false ones.",
        ),
    ] = 1.0,
    model: Annotated[
        Path | None, options.input_file("Start from a saved model.", "learnt from the clip")
    ] = None,
    save_model: Annotated[
        Path | None,
        typer.Option(metavar="FILE", readable=False, help="Save the model at the end (.npz)."),
    ] = None,
    freeze: Annotated[
        bool, typer.Option("--freeze", help="Use --model as it is, and learn nothing.")
    ] = False,
    fps: Annotated[
        str | None,
        typer.Option(
            metavar="RATE",
            help="Frames a second in the videos written, such as 12.5 or 30000/1001.",
            show_default="the input's timing, or 25",
        ),
    ] = None,
    axes: options.Axes = None,
    force: options.Force = False,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
    threads: options.Threads = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> int:
    """Find what moves in front of a fixed camera, and the scene without it."""
    if freeze and model is None:
        raise bad("--freeze", "it needs --model")
    rate = None if fps is None else _parse_rate(fps)

    from imgsub.cli.background_batch import is_batch, run_clips
    from imgsub.cli.background_job import Job
    from imgsub.cli.background_targets import Wishes
    from imgsub.files.models import load_background

    call = Call.of(context)
    if model:
        with blaming("--model", model):
            load_background(model)  # each clip reads a copy of its own
    several = is_batch(inputs)
    job = Job(
        call,
        inputs[0],
        Wishes(None if several else output, clean, overlay, save_model, force),
        {"penalty": penalty, "quality": quality, "sensitivity": sensitivity, "frozen": freeze},
        model_file=model,
        rate=rate,
    )
    if several:
        return run_clips(inputs, output, job)
    if call.has_cluster:
        console.warn("the frames of one clip follow each other, so it runs here")
    return job.run()


def _parse_rate(text: str) -> Fraction:
    try:
        top, _, bottom = text.partition("/")
        rate = Fraction(float(top) / float(bottom or 1)).limit_denominator(1001)
    except (ValueError, ArithmeticError):
        rate = Fraction(0)
    if not _RATES[0] <= rate <= _RATES[1]:
        raise bad("--fps", f"{text!r} is not a rate from 0.001 to 1000")
    return rate
