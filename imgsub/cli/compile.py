"""`imgsub compile`: fill the compile cache ahead of time."""

from typing import Annotated

import typer

from imgsub.cli import console
from imgsub.cli.targets import cause_of

_CURE = "set NUMBA_CACHE_DIR to a writable folder, now and in later runs"


def compile_kernels(
    core: Annotated[
        bool,
        typer.Option("--core", help="Also compile chains, cuts, prox, sparse and submodular."),
    ] = False,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print only errors.")] = False,
) -> None:
    """Compile now what the commands would compile on first use, as for a container."""
    from imgsub.pipelines import warm_up
    from imgsub.runtime.jit import cache_folder, insisting_on_cache

    folder = cache_folder()
    if folder is None:
        console.complain(f"neither the install nor the user's cache folder is writable; {_CURE}")
        raise typer.Exit(1)
    for name, step in (warm_up.PIPELINES | (warm_up.CORE if core else {})).items():
        try:
            with insisting_on_cache():
                step()
        except OSError as error:
            console.complain(f"cannot store kernels under {folder}: {cause_of(error)}; {_CURE}")
            raise typer.Exit(1) from error
        if not quiet:
            console.say(f"{name}: ready")
    if not quiet:
        console.say(f"The kernels are under {folder}")
