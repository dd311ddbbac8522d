"""`imgsub background` on several clips, each of which gets whole files or none."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from imgsub.cli.background_job import Job
from imgsub.cli.background_targets import Wishes, is_video
from imgsub.cli.batch import Batch, Outcome
from imgsub.cli.running import run_batch
from imgsub.cli.usage import bad
from imgsub.files.folders import list_pictures, list_videos
from imgsub.files.formats import SUFFIXES


def is_batch(inputs: Sequence[Path]) -> bool:
    """Whether there are several inputs, or a folder of videos."""
    with suppress(OSError):  # opening it as a clip names the cause
        return bool(inputs[1:] or (inputs[0].is_dir() and _videos_in(inputs[0])))
    return False


def run_clips(inputs: Sequence[Path], output: str | None, pattern: Job) -> int:
    """Do for every clip what `pattern` does for one, and return the exit status."""
    if output is not None and is_video(Path(output)):
        raise bad("-o", f"several clips need a folder, but {output} names a file")
    batch = Batch(
        pattern.call,
        inputs,
        output,
        label="mask",
        earlier=["mask", *(path.stem for path in _extras(pattern.wishes) if path)],
        hints=[pattern.model_file],
        listing=_videos_in,
    )
    return run_batch(batch, partial(_process, batch, pattern))


def _videos_in(folder: Path) -> list[Path] | None:
    """None for a folder of frames."""
    has_frames = any(path.suffix.lower() in SUFFIXES for path in list_pictures(folder))
    return None if has_frames else list_videos(folder) or None


def _extras(wishes: Wishes) -> list[Path | None]:
    return [wishes.background, wishes.overlay, wishes.model]


def _process(batch: Batch, pattern: Job, source: Path, title: str) -> Outcome:
    is_stack = source.suffix.lower() in SUFFIXES
    masks = batch.named(source, ".tif" if is_stack else ".mkv")
    background, overlay, model = extras = [
        path and masks.parent / path.with_name(f"{batch.stem(source)}_{path.name}")
        for path in _extras(pattern.wishes)
    ]
    targets = [masks, *filter(None, extras)]
    for target in targets:
        batch.check(target)
    wishes = Wishes(str(masks), background, overlay, model, force=True)
    summary, details = replace(pattern, source=source, wishes=wishes, keeps_part=False).finish(
        title
    )
    for target in targets:
        batch.note_written(target)
    return Outcome(masks, summary, details)
