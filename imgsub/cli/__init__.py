"""The `imgsub` command. Importing it loads neither NumPy nor Numba, so help comes at once."""

import gc
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

import imgsub
from imgsub.cli.background import background
from imgsub.cli.call import quieten_codecs
from imgsub.cli.compile import compile_kernels
from imgsub.cli.console import complain
from imgsub.cli.denoise import denoise
from imgsub.cli.inpaint import inpaint
from imgsub.cli.learn import learn
from imgsub.cli.reports import INTERRUPTED
from imgsub.cli.segment import segment

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})
app.command()(denoise)
app.command()(segment)
app.command()(inpaint)
app.command()(background)
app.command()(learn)
app.command("compile")(compile_kernels)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"imgsub {imgsub.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    """Fast image restoration on sparse models and submodular optimisation."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status.

    Without `arguments` it is the process's own command line, and Ctrl-C ends the process.
    """
    quieten_codecs()
    words = sys.argv[1:] if arguments is None else arguments
    try:
        command = typer.main.get_command(app)
        status: int = command.main(words or ["--help"], "imgsub", standalone_mode=False) or 0
    except typer.TyperException as error:
        complain(error.format_message())
        return error.exit_code
    if status == INTERRUPTED:
        complain("interrupted")
        if arguments is None:
            # A normal exit would wait for threads that are compiling. All output is flushed.
            os._exit(status)
    if arguments is None:
        gc.freeze()  # collecting Numba's objects at exit takes a fifth of a small job's time
    return status
