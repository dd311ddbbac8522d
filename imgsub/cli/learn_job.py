"""One run of `imgsub learn`: its files, its checkpoints, and what is kept if it stops early."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import typer

from imgsub.cli import console
from imgsub.cli.learn_inputs import ATOMS_ENDING, PictureFiles
from imgsub.cli.naming import stem_of
from imgsub.cli.targets import cause_of, check_writable, identity_of, writing
from imgsub.files import Picture, write_picture
from imgsub.files.formats import SUFFIXES
from imgsub.files.models import load_checkpoint, save_checkpoint, save_dictionary
from imgsub.scale.pools import Pool

if TYPE_CHECKING:
    from imgsub.patches.dictionary import PatchDictionary
    from imgsub.pipelines.learn import Checkpoint

_INTERRUPTED = 130
_CHECKPOINT_SECONDS = 10.0


class Targets(NamedTuple):
    """The files that a run writes."""

    dictionary: Path
    picture: Path
    checkpoint: Path

    @classmethod
    def named(cls, output: str | None, inputs: Sequence[Path]) -> Self:
        """From `-o`, which may be a folder, or else from the inputs."""
        first = inputs[0] if inputs[0].name not in ("", "..") else inputs[0].resolve()
        name = "dictionary.npz" if inputs[1:] else f"{stem_of(first)}_dictionary.npz"
        path = first.parent / name if output is None else Path(output)
        if output is not None and (output.endswith(("/", os.sep)) or os.path.isdir(path)):  # noqa: PTH112
            with suppress(OSError):  # the check of the outputs names the cause
                path.mkdir(parents=True, exist_ok=True)
            path /= name
        if path.suffix.lower() in SUFFIXES:
            raise typer.BadParameter(
                f"{path} names a picture; end it in .npz, and the atoms are drawn beside it.",
                param_hint="'-o'",
            )
        endings = ATOMS_ENDING, "_checkpoint.npz"
        return cls(path, *(path.with_name(path.stem + ending) for ending in endings))


@dataclass
class Job:
    """`settings` are options of the pipeline."""

    inputs: Sequence[Path]
    targets: Targets
    settings: Mapping[str, Any]
    axes: str | None
    resume: bool
    force: bool
    quiet: bool
    _latest: "Checkpoint | None" = field(default=None, init=False)
    _saved_at: float = field(default_factory=time.monotonic, init=False)
    _fingerprint: int = field(default=0, init=False)

    def run(self, cluster: Pool | None, *, as_json: bool) -> int:
        """Do the work, report it, and return the exit status."""
        start, status = time.perf_counter(), 0
        files = PictureFiles(self.inputs, self.targets.picture, self.axes)
        record: dict[str, Any] = {}
        try:
            dictionary = self._learn(files, cluster)
            self._write(dictionary)
        except (OSError, ValueError, MemoryError, KeyboardInterrupt) as error:
            status = _INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1
            record["error"] = "interrupted" if status == _INTERRUPTED else cause_of(error)
            if status != _INTERRUPTED:  # `main` has the word for Ctrl-C
                console.complain(record["error"])
            record |= self._keep_work()
        else:
            used = sum(path not in files.skipped for path in files.paths)
            record = {
                "output": str(self.targets.dictionary),
                "atoms_picture": str(self.targets.picture),
                "seconds": round(time.perf_counter() - start, 3),
                "pictures": used,
                "shape": dictionary.atoms.shape,
            }
            if not as_json and not self.quiet:
                kind, size = "grey" if dictionary.channels == 1 else "colour", dictionary.size
                console.say(
                    f"{used} picture{'s' * (used > 1)} -> {record['output']}: {dictionary.n_atoms} "
                    f"{kind} atom{'s' * (dictionary.n_atoms > 1)} of {size}×{size}, "
                    f"drawn in {record['atoms_picture']} ({record['seconds']:.1f} s)"
                )
        if as_json:
            skipped = {str(path): cause for path, cause in files.skipped.items()}
            console.say_json([record | {"skipped": skipped}])
        return status

    def _learn(self, files: PictureFiles, cluster: Pool | None) -> "PatchDictionary":
        if not files:
            raise ValueError("there are no pictures to learn from")
        self._check_targets(files)
        self._fingerprint = files.fingerprint()
        earlier = self._earlier_run() if self.resume else None

        from imgsub.pipelines.learn import learn
        from imgsub.runtime.jit import on_first_compile

        if cluster:
            blank = earlier and replace(earlier, checksum=0)  # that of no patches
            files.read_ahead(cluster, partial(learn, **self.settings, resume=blank))
        with (
            nullcontext() if self.quiet else on_first_compile(console.announce_compilation),
            console.progress_bar(self.targets.dictionary.name, quiet=self.quiet) as progress,
        ):
            return learn(
                files,
                **self.settings,
                channel_axis=-1,
                progress=progress,
                checkpoint=self._note,
                resume=earlier,
            )

    def _check_targets(self, files: PictureFiles) -> None:
        dictionary, picture, checkpoint = self.targets
        if self.resume and not checkpoint.exists():
            raise ValueError(f"there is no {checkpoint} to resume from; leave out --resume")
        if checkpoint.exists() and not (self.resume or self.force):
            raise ValueError(
                f"{checkpoint} holds an unfinished run; --resume goes on with it, "
                "and --force starts again"
            )
        protected = dict.fromkeys(map(identity_of, files.paths), "is an input")
        check_writable(dictionary, protected, force=self.force)
        check_writable(picture, protected, force=self.force)
        check_writable(checkpoint, protected, force=True)

    def _earlier_run(self) -> "Checkpoint":
        try:
            earlier = load_checkpoint(self.targets.checkpoint)
        except (OSError, ValueError) as error:
            raise ValueError(f"{self.targets.checkpoint}: {cause_of(error)}") from error
        if earlier.settings.get("files") != self._fingerprint:
            raise ValueError(
                "the run to resume read other files; give the same ones in the same order, "
                "or start again with --force in place of --resume"
            )
        return earlier

    def _note(self, state: "Checkpoint") -> None:
        self._latest = state
        if time.monotonic() - self._saved_at >= _CHECKPOINT_SECONDS:
            self._save(state)

    def _save(self, state: "Checkpoint") -> None:
        marked = replace(state, settings={**state.settings, "files": self._fingerprint})
        with writing(self.targets.checkpoint):
            save_checkpoint(self.targets.checkpoint, marked)
        self._saved_at = time.monotonic()

    def _keep_work(self) -> dict[str, str]:
        if self._latest is None:
            return {}
        try:
            self._save(self._latest)
        except OSError as error:
            console.complain(cause_of(error))
            return {}
        console.complain(
            f"stopped after step {self._latest.step} of {self.settings['n_steps']}; the work so "
            f"far is in {self.targets.checkpoint}, and --resume goes on with it"
        )
        return {"checkpoint": str(self.targets.checkpoint)}

    def _write(self, dictionary: "PatchDictionary") -> None:
        from imgsub.pipelines.learn import mosaic

        target, picture, checkpoint = self.targets
        with writing(target):
            save_dictionary(target, dictionary, overwrite=self.force)
        drawn = mosaic(dictionary, self.settings["structure"])
        with writing(picture):
            write_picture(picture, Picture.from_plane(drawn), overwrite=self.force)
        checkpoint.unlink(missing_ok=True)
