"""`imgsub learn`."""

from typing import Annotated, Literal

import typer

from imgsub.cli import options
from imgsub.cli.call import Call


def learn(
    context: typer.Context,
    inputs: options.Inputs,
    output: Annotated[
        str | None,
        options.output(
            "The dictionary file (.npz); a picture of the atoms goes beside it.",
            "beside the first input",
            "DICTIONARY",
        ),
    ] = None,
    atoms: Annotated[int, typer.Option(min=1, max=4096, metavar="N", help="Atoms to learn.")] = 256,
    patch_size: Annotated[
        int, typer.Option(min=4, max=16, metavar="N", help="Side of a patch; denoise works on 8.")
    ] = 8,
    steps: Annotated[
        int, typer.Option(min=1, max=10**7, metavar="N", help="Batches of 512 patches to learn on.")
    ] = 500,
    structure: Annotated[
        Literal["flat", "tree", "grid"],
        typer.Option(help="Arrange the atoms in trees, or on a map where neighbours are alike."),
    ] = "flat",
    grey: Annotated[
        bool, typer.Option("--grey", help="Learn grey atoms even from colour pictures.")
    ] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the checkpoint of the same command.")
    ] = False,
    axes: options.Axes = None,
    force: options.Force = False,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
    threads: options.Threads = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> int:
    """Learn a dictionary for denoise and inpaint from any number of pictures."""
    from imgsub.cli.learn_job import Job, Targets

    call = Call.of(context)
    settings = {"n_atoms": atoms, "patch_size": patch_size, "n_steps": steps, "grey": grey}
    job = Job(
        call, inputs, Targets.named(output, inputs), settings | {"structure": structure}, resume
    )
    with call.pool() as pool:
        return job.run(pool if call.has_cluster else None)
