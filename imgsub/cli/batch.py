"""Run a command over many files: where each result goes, and what is reported."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

from imgsub.cli import console
from imgsub.cli.naming import distinct_stems, stem_of
from imgsub.cli.targets import cause_of, check_writable, identity_of, writing
from imgsub.files import Picture, lossless_format, output_format, read_picture, write_picture
from imgsub.files.folders import list_pictures
from imgsub.files.formats import SUFFIXES


@dataclass(frozen=True)
class Outcome:
    """What a command did with one file: a phrase for people, and fields for --json."""

    output: Path
    summary: str
    details: dict[str, Any]


class Batch:
    """The inputs of one call, and the outputs it may write.

    `label` ends the outputs' names, and `earlier` those that a folder's listing leaves out.
    `hints` is a further file that is read, and so neither listed nor replaced.
    """

    def __init__(
        self,
        inputs: Sequence[Path],
        output: str | None,
        *,
        label: str,
        earlier: Sequence[str],
        force: bool,
        hints: Path | None = None,
    ) -> None:
        self._label, self._force = label, force
        self._earlier = tuple(f"_{ending}" for ending in earlier)
        self._hints = [identity_of(hints)] if hints else []
        self._failures: dict[Path, OSError | ValueError] = {}
        found = (source for path in inputs for source in self._expand(path))
        self._sources = list({path.absolute(): path for path in found}.values())
        self._file: Path | None = None
        self._folder: Path | None = None
        if output is not None:
            self._set_output(output, several=self._sources != [inputs[0]])
        self._stems = distinct_stems(self._sources, self._folder)
        # Files that not even --force replaces, by identity, which sees through links and case.
        self._protected = {identity_of(source): "is an input" for source in self._sources}
        self._protected |= dict.fromkeys(self._hints, "is an input")
        # The files of multi-file pictures, each with the input through which it was read.
        self._read_with: dict[tuple[int, int] | None, Path] = {}

    @property
    def named_output(self) -> Path | None:
        """The output file, if `-o` names one."""
        return self._file

    def run(self, process: Callable[[Path, str], Outcome], *, as_json: bool, quiet: bool) -> int:
        """Call `process(source, title)` on every input, past failures; return the exit status."""
        records: list[dict[str, Any]] = []
        try:
            for number, source in enumerate(self._sources, 1):
                if whole := self._read_with.get(identity_of(source)):
                    records.append({"input": str(source), "part_of": str(whole)})
                    if not quiet and not as_json:
                        console.say(f"{source}: read as part of {whole}")
                    continue
                count = f" ({number}/{len(self._sources)})" if len(self._sources) > 1 else ""
                start = time.perf_counter()
                try:
                    if source in self._failures:
                        raise self._failures[source]
                    outcome = process(source, source.name + count)
                except (OSError, ValueError, MemoryError) as error:
                    console.complain(f"{source}: {cause_of(error)}")
                    records.append({"input": str(source), "error": cause_of(error)})
                    continue
                seconds = round(time.perf_counter() - start, 3)
                record = {"input": str(source), "output": str(outcome.output), "seconds": seconds}
                records.append(record | outcome.details)
                if not quiet and not as_json:
                    console.say(
                        f"{source} -> {outcome.output}: {outcome.summary} ({seconds:.1f} s)"
                    )
        finally:
            if as_json:
                console.say_json(records)
        return int(any("error" in record for record in records))

    def read(self, source: Path, *, axes: str | None) -> Picture:
        """Read an input. Other files that hold its planes count as that input from now on."""
        picture = read_picture(source, axes=axes)
        for identity in filter(None, map(identity_of, picture.metadata.member_files)):
            self._read_with[identity] = source
            self._protected[identity] = "is an input"
        return picture

    def target_for(self, source: Path, picture: Picture) -> Path:
        """Where the result goes. Raises ValueError unless `picture` can be written there."""
        target = self._file or self._default_target(source, picture)
        format = output_format(target)
        format.fit(picture)
        check_writable(target, self._protected, force=self._force)
        if lost := format.metadata_lost(picture):
            console.complain(f"warning: {target}: {format.name} cannot keep the {', '.join(lost)}")
        return target

    def companion_of(self, target: Path, label: str) -> Path:
        """A writable path for a PNG picture that goes with `target`."""
        companion = target.with_name(f"{stem_of(target)}_{label}.png")
        check_writable(companion, self._protected, force=self._force)
        return companion

    def write(self, target: Path, picture: Picture) -> None:
        with writing(target):
            write_picture(target, picture, overwrite=self._force)
        self._protected[identity_of(target)] = "was just written for another input"

    def _expand(self, path: Path) -> list[Path]:
        """A folder's pictures less our earlier outputs; otherwise the path itself."""
        try:
            if not path.is_dir():
                return [path]
            pictures = [
                file for file in list_pictures(path) if identity_of(file) not in self._hints
            ]
            if found := [file for file in pictures if not stem_of(file).endswith(self._earlier)]:
                return found
            raise ValueError("the folder holds no pictures, earlier outputs aside")
        except (OSError, ValueError) as error:
            self._failures[path] = error
            return [path]

    def _set_output(self, output: str, *, several: bool) -> None:
        path = Path(output)
        try:
            if output.endswith(("/", os.sep)) or path.is_dir():
                self._folder = path
            elif several and (path.suffix.lower() in SUFFIXES or path.exists()):
                raise ValueError(f"several inputs need a folder, but {path} names a file")
            elif several or self._failures:
                self._folder = path
            else:
                output_format(path)
                self._file = path
        except (OSError, ValueError) as error:
            raise typer.BadParameter(cause_of(error), param_hint="'-o'") from error

    def _default_target(self, source: Path, picture: Picture) -> Path:
        stem, suffix = self._stems.get(source, source.stem), lossless_format(picture).suffixes[0]
        if suffix == ".tif" and stem_of(source) != source.stem:
            suffix = ".ome.tif"
        target = (self._folder or source.parent) / f"{stem}_{self._label}{suffix}"
        if self._folder:
            with writing(target):
                self._folder.mkdir(parents=True, exist_ok=True)
        return target
