"""One run of `imgsub learn`: its files, its checkpoints, and what is kept if it stops early."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from imgsub.cli import console
from imgsub.cli.call import Call
from imgsub.cli.learn_inputs import ATOMS_ENDING, PictureFiles
from imgsub.cli.naming import stem_of
from imgsub.cli.reports import STOPS, Report, Stopwatch
from imgsub.cli.targets import cause_of, check_writable, identity_of, names_folder, writing
from imgsub.cli.usage import bad
from imgsub.files import Picture, write_picture
from imgsub.files.formats import SUFFIXES
from imgsub.files.models import load_checkpoint, save_checkpoint, save_dictionary
from imgsub.scale.pools import Pool

if TYPE_CHECKING:
    from imgsub.patches.dictionary import PatchDictionary
    from imgsub.pipelines.learn import Checkpoint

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
        if output is not None and names_folder(output):
            with suppress(OSError):  # the check of the outputs names the cause
                path.mkdir(parents=True, exist_ok=True)
            path /= name
        if path.suffix.lower() in SUFFIXES:
            raise bad(
                "-o", f"{path} names a picture; end it in .npz, and the atoms are drawn beside it"
            )
        endings = ATOMS_ENDING, "_checkpoint.npz"
        return cls(path, *(path.with_name(path.stem + ending) for ending in endings))


@dataclass
class Job:
    """`settings` are options of the pipeline."""

    call: Call
    inputs: Sequence[Path]
    targets: Targets
    settings: Mapping[str, Any]
    resume: bool
    _latest: "Checkpoint | None" = field(default=None, init=False)
    _saved_at: float = field(default_factory=time.monotonic, init=False)
    _fingerprint: int = field(default=0, init=False)

    def run(self, cluster: Pool | None) -> int:
        """Do the work, report it, and return the exit status."""
        stopwatch, stop = Stopwatch(), None
        with console.noting_warnings() as noted:
            files = PictureFiles(self.inputs, self.targets.picture, self.call.axes)
            try:
                dictionary = self._learn(files, cluster)
                self._write(dictionary)
            except STOPS as error:
                stop = error
                if not isinstance(error, KeyboardInterrupt):  # `main` has the word for that
                    console.complain(cause_of(error))
                report = Report({"error": cause_of(error), **self._keep_work()})
            else:
                report = self._report(stopwatch, files, dictionary)
                report.record["warnings"] = noted
        report.record["skipped"] = {str(path): cause for path, cause in files.skipped.items()}
        return report.conclude(self.call, stop)

    def _report(
        self, stopwatch: Stopwatch, files: PictureFiles, learnt: "PatchDictionary"
    ) -> Report:
        output, picture, _ = map(str, self.targets)
        used = sum(path not in files.skipped for path in files.paths)
        atoms = console.counted(
            learnt.n_atoms, "grey atom" if learnt.channels == 1 else "colour atom"
        )
        record = {"output": output, "atoms_picture": picture, "pictures": used}
        return stopwatch.report(
            f"{console.counted(used, 'picture')} -> {output}",
            f"{atoms} of {learnt.size}×{learnt.size}, drawn in {picture}",
            record | {"shape": learnt.atoms.shape},
        )

    def _learn(self, files: PictureFiles, cluster: Pool | None) -> "PatchDictionary":
        if not files:
            raise ValueError("there are no pictures to learn from")
        self._check_targets(files)
        self._fingerprint = files.fingerprint()
        earlier = self._earlier_run() if self.resume else None

        from imgsub.pipelines.learn import learn

        if cluster:
            blank = earlier and replace(earlier, checksum=0)  # that of no patches
            files.read_ahead(cluster, partial(learn, **self.settings, resume=blank))
        with console.showing_work(self.targets.dictionary.name, quiet=self.call.quiet) as progress:
            try:
                return learn(
                    files,
                    **self.settings,
                    channel_axis=-1,
                    progress=progress,
                    checkpoint=self._note,
                    resume=earlier,
                )
            except ValueError as error:
                if files.skipped.keys() >= set(files.paths):
                    raise ValueError("no picture could be read") from error
                raise

    def _check_targets(self, files: PictureFiles) -> None:
        dictionary, picture, checkpoint = self.targets
        if self.resume and not checkpoint.exists():
            raise ValueError(f"there is no {checkpoint} to resume from; leave out --resume")
        if checkpoint.exists() and not (self.resume or self.call.force):
            raise ValueError(
                f"{checkpoint} holds an unfinished run; --resume goes on with it, "
                "and --force starts again"
            )
        protected = dict.fromkeys(map(identity_of, files.paths), "is an input")
        check_writable(dictionary, protected, force=self.call.force)
        check_writable(picture, protected, force=self.call.force)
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
            save_dictionary(target, dictionary, overwrite=self.call.force)
        drawn = mosaic(dictionary, self.settings["structure"])
        with writing(picture):
            write_picture(picture, Picture.from_plane(drawn), overwrite=self.call.force)
        checkpoint.unlink(missing_ok=True)
