"""Inputs that `denoise` and `inpaint` work on in chunks: which they are, and their runs."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Any

from imgsub.cli import console
from imgsub.cli.batch import Batch, Outcome
from imgsub.cli.targets import cause_of, writing
from imgsub.files import MAX_PIXELS
from imgsub.files.formats import TIFF, format_of_content
from imgsub.files.stores import fingerprint, is_zarr, names_zarr, run_that_wrote
from imgsub.scale import CHUNK, has_extra, require_extra
from imgsub.scale.pools import Pool, WorkersLostError

if TYPE_CHECKING:
    from imgsub.runtime.progress import Progress
    from imgsub.scale.runs import Run
    from imgsub.scale.sources import Source, Tree

# From these pixels on, chunks save a tiled file much memory, or are enough to share out.
_WORTH_CHUNKING, _WORTH_SPREADING = 2**26, 2**23


class Size(Enum):
    WHOLE = "held in memory"
    SMALL = "in chunks, too few to share out"
    LARGE = "in chunks"


def size_of(source: Path, batch: Batch) -> Size:
    """How an input is read. One that cannot be is left to the reader that names the cause."""
    call, output, is_alone = batch.call, batch.named_output, not batch.sources[1:]
    if is_zarr(source):
        is_small = call.has_cluster and not is_alone and _samples_in(source) < _WORTH_SPREADING
        return Size.SMALL if is_small else Size.LARGE
    if output and names_zarr(output):
        return Size.LARGE
    least: float | None = None
    if call.settings["compare"] or (output and output.suffix.lower() not in TIFF.suffixes):
        least = math.inf
    elif call.has_cluster and not is_alone:
        least = _WORTH_SPREADING
    elif call.has_cluster or call.settings["chunk"]:
        least = 0
    return Size.LARGE if is_large_tiff(source, least) else Size.WHOLE


def _samples_in(store: Path) -> int:
    from imgsub.scale.sources import Source

    with suppress(OSError, ValueError):
        return math.prod(Source.open(store).shape)
    return 0


def is_large_tiff(path: Path, least: float | None = None) -> bool:
    """Whether it must be read in chunks, or can be and is tiled, with at least `least` pixels.

    Without that number it has to be a large BigTIFF.
    """
    with suppress(Exception):  # decoders raise a dozen unrelated types on damaged data
        if path.is_file() and format_of_content(path) is TIFF:
            from imgsub.files import tiff

            pixels, is_tiled = tiff.read_extent(path)
            if pixels > MAX_PIXELS:
                return True
            if is_tiled and pixels >= (_WORTH_CHUNKING if least is None else least) and has_extra():
                return tiff.read_outline(path).metadata.bigtiff or least is not None
    return False


class Finished(Exception):
    """The output is the finished result of the very same command."""

    def __init__(self, target: Path) -> None:
        self.target = target


@dataclass(frozen=True)
class Session:
    """One input's run while its passes are made."""

    run: "Run"
    target: Path
    progress: "Progress"

    def outcome(self, summary: str, details: dict[str, Any]) -> Outcome:
        chunks, kept = self.run.chunks, self.run.kept
        count = f"{chunks} chunk{'s' * (chunks > 1)}" + f", {kept} from an earlier run" * bool(kept)
        details = details | {"chunks": chunks, "chunks_kept": kept}
        return Outcome(self.target, f"{summary}; {count}", details)


@contextmanager
def chunked_session(batch: Batch, pool: Pool, path: Path, title: str) -> Iterator[Session]:
    """Check the input and the output, and write the output after the block. Raises `Finished`."""
    require_extra("working in chunks, as on Zarr or a very large TIFF file,")
    call, picture = batch.call, None
    if call.settings["compare"]:
        raise ValueError("--compare needs a picture that is held in memory; leave it out")

    from imgsub.runtime.jit import on_first_compile
    from imgsub.runtime.progress import ignore
    from imgsub.scale import outputs, unfinished
    from imgsub.scale.runs import Run
    from imgsub.scale.sources import Source

    if is_zarr(path) or is_large_tiff(path, 0):
        original = Source.open(path, call.settings["axes"])
    else:
        picture = batch.read(path, axes=call.settings["axes"])
        original = Source.describing(picture, path)
    target = batch.chunked_target(path)
    if not call.force and run_that_wrote(target) == batch.key:
        unfinished.discard(target, batch.key)  # if that run was stopped while it tidied up
        raise Finished(target)
    tree, before = outputs.tree_for(original, target), fingerprint(path)
    _check_target(batch, original, tree, target)
    with ExitStack() as stack:
        with writing(target):
            folder, was_other = stack.enter_context(unfinished.workspace(target, batch.key))
        if was_other:
            console.warn(
                "starting again, since the unfinished work there was made from another input, "
                "with other options or by another version",
                target,
            )
        with (
            _naming_kept_work(target),
            nullcontext() if call.quiet else on_first_compile(console.announce_compilation),
            console.progress_bar(title, quiet=call.quiet) as progress,
        ):
            source = outputs.stage(picture, folder / "input") if picture else original
            run = Run(
                original, source, tree, folder, batch.key, call.settings["chunk"] or CHUNK, pool
            )
            yield Session(run, target, progress or ignore)
            batch.check(target)  # it may have appeared by now
            run.finish(target)
    batch.note_written(target)
    with suppress(OSError):
        if not picture and fingerprint(path) != before:
            console.warn("it changed while it was read, so the result may mix old and new", path)


def _check_target(batch: Batch, source: "Source", tree: "Tree", target: Path) -> None:
    from imgsub.scale import outputs

    if names_zarr(target):
        name, lost = "Zarr", outputs.lost_in_zarr(source, tree)
    else:
        name, lost = outputs.lost_in_file(source, target)
    batch.check(target)
    if is_zarr(target.parent) and not (batch.named_output and names_zarr(target)):
        raise ValueError(f"{target} would lie in a Zarr store; name another place with -o")
    if source.tree and source.tree.others:
        console.warn(f"the input's {', '.join(source.tree.others)} will not be copied", target)
    if lost:
        console.warn(f"{name} cannot keep the {', '.join(lost)}", target)


@contextmanager
def _naming_kept_work(target: Path) -> Iterator[None]:
    from imgsub.scale.unfinished import folder_for, has_finished_chunks

    try:
        yield
    except WorkersLostError:
        raise
    except (OSError, ValueError, MemoryError) as error:
        # Readers raise ValueError, so the system's errors are those of writing.
        is_write = isinstance(error, OSError) and error.errno
        message = f"cannot write {target}: " * bool(is_write) + cause_of(error)
        if has_finished_chunks(target):
            message += f"; the finished chunks are in {folder_for(target)}"
            message += ", and the same command goes on from them" * (type(error) is not ValueError)
        raise (ValueError if isinstance(error, ValueError) else OSError)(message) from error
