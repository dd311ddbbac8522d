"""The inputs of a command that takes many, and where each one's results go."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import imgsub
from imgsub.cli.call import Call
from imgsub.cli.journal import Entry, Journal
from imgsub.cli.naming import distinct_stems, stem_of
from imgsub.cli.targets import (
    Identity,
    check_store,
    check_writable,
    identity_of,
    names_folder,
    warn_of_losses,
    writing,
)
from imgsub.cli.usage import blaming
from imgsub.files import Picture, lossless_format, output_format, read_picture, write_picture
from imgsub.files.folders import list_pictures, list_stores
from imgsub.files.formats import SUFFIXES
from imgsub.files.stores import fingerprint, is_zarr, key_of, names_zarr


@dataclass(frozen=True)
class Outcome:
    """What a command did with one file: a phrase for people, and fields for --json."""

    output: Path
    summary: str
    details: dict[str, Any]


def _pictures_in(folder: Path) -> list[Path] | None:
    return None if is_zarr(folder) else list_pictures(folder) + list_stores(folder)


def _state_of(path: Path) -> tuple[Path, str]:
    """With the path, since files from one archive or instrument often agree in size and time."""
    return Path(os.path.realpath(path)), fingerprint(path)


class Batch:
    """The inputs of one call, and the outputs it may write. A worker gets a copy of it.

    `label` ends the outputs' names, and `earlier` those that a folder's listing leaves out.
    `hints` are further files that are read, and so neither listed nor replaced. `listing` gives
    the inputs in a folder, or None if it is one itself.
    """

    def __init__(
        self,
        call: Call,
        inputs: Sequence[Path],
        output: str | None,
        *,
        label: str,
        earlier: Sequence[str],
        hints: Sequence[Path | None] = (),
        listing: Callable[[Path], list[Path] | None] = _pictures_in,
    ) -> None:
        self.call, self._label, self._listing = call, label, listing
        self._earlier = tuple(f"_{ending}" for ending in earlier)
        self._hints = [hint for hint in hints if hint]
        self._failures: dict[Path, OSError | ValueError] = {}
        found = (source for path in inputs for source in self._expand(path))
        self.sources = list({path.absolute(): path for path in found}.values())
        #: The output, if `-o` names one and not their folder.
        self.named_output: Path | None = None
        self._folder: Path | None = None
        if output is not None:
            self._set_output(output, several=self.sources != [inputs[0]])
        self._stems = distinct_stems(self.sources, self._folder)
        self._inputs = {*self.sources, *self._hints}
        self._key = key_of(imgsub.__version__, call.settings, *map(_state_of, self._hints))
        is_journalled = call.has_cluster or self.sources[1:]
        homes = {each: self._home(each) for each in self.sources if is_journalled}
        self.journal = Journal(label, inputs, homes, self.named_output)
        self._entry = Entry(None, self._key)
        if call.has_cluster:
            self._refuse_namesakes()

    def __getstate__(self) -> dict[str, Any]:
        """Files have other identities on other machines."""
        return {name: value for name, value in vars(self).items() if name != "_protected"}

    @cached_property
    def _protected(self) -> dict[Identity, str]:
        """Files that not even --force replaces, by identity, which sees through links and case."""
        return dict.fromkeys(map(identity_of, self._inputs), "is an input")

    def protect(self, inputs: Iterable[Path]) -> None:
        """Further files that hold the planes of an input."""
        self._inputs.update(inputs := list(inputs))
        self._protected |= dict.fromkeys(map(identity_of, inputs), "is an input")

    @contextmanager
    def working_on(self, source: Path, members: Iterable[Path]) -> Iterator[Entry]:
        """Yield the input's entry in the journal. Outputs that are checked within go into it."""
        if source in self._failures:
            raise self._failures[source]
        files = [source, *sorted(member for member in members if member.exists())]
        key = key_of(self._key, *map(_state_of, files))
        self._entry = self.journal.entry(source, key)
        try:
            yield self._entry
        except BaseException:
            self._entry.give_up()
            raise

    @property
    def key(self) -> str:
        """Stands for the present input as it is on disk, the options and the version."""
        return self._entry.key

    def read(self, source: Path, *, axes: str | None) -> Picture:
        return read_picture(source, axes=axes)

    def target_for(self, source: Path, picture: Picture) -> Path:
        """Where the result goes. Raises ValueError unless `picture` can be written there."""
        target = self.named_output or self.named(source, lossless_format(picture).suffixes[0])
        format = output_format(target)
        format.fit(picture)
        self.check(target)
        warn_of_losses(target, format, picture)
        return target

    def chunked_target(self, source: Path) -> Path:
        """Where the result of an input in chunks goes, unchecked."""
        return self.named_output or self.named(source, ".zarr" if is_zarr(source) else ".tif")

    def named(self, source: Path, suffix: str) -> Path:
        """The default output with this extension."""
        if suffix in (".tif", ".zarr") and stem_of(source) != source.stem:
            suffix = f".ome{suffix}"
        target = self._home(source) / f"{self.stem(source)}_{self._label}{suffix}"
        if self._folder:
            with writing(target):
                self._folder.mkdir(parents=True, exist_ok=True)
        return target

    def stem(self, source: Path) -> str:
        """What sets the names of an input's results apart."""
        return self._stems.get(source, source.stem)

    def companion_of(self, target: Path, label: str) -> Path:
        """A writable path for a PNG picture that goes with `target`."""
        companion = target.with_name(f"{stem_of(target)}_{label}.png")
        self.check(companion)
        return companion

    def check(self, target: Path) -> None:
        """Raise unless `target` may be written, and claim it for the present input."""
        if names_zarr(target):
            check_store(target, self._inputs, self._protected, force=self._may_replace(target))
        else:
            check_writable(target, self._protected, force=self._may_replace(target))
        self._entry.claim(target)

    def write(self, target: Path, picture: Picture) -> None:
        with writing(target):
            write_picture(target, picture, overwrite=self._may_replace(target))
        self.note_written(target)

    def note_written(self, target: Path) -> None:
        if not self.call.has_cluster:  # where a task may run twice
            self._protected[identity_of(target)] = "was just written for another input"

    def _may_replace(self, target: Path) -> bool:
        return self.call.force or self._entry.owns(target)

    def _home(self, source: Path) -> Path:
        return self._folder or (self.named_output or source).parent

    def _refuse_namesakes(self) -> None:
        """Workers do not see what the others write."""
        first: dict[tuple[Path, str], Path] = {}
        for source in self._stems:
            name = self._home(source).absolute(), self._stems[source].casefold()
            if first.setdefault(name, source) != source:
                problem = f"its result would have the name of {first[name]}'s; rename one of them"
                self._failures[source] = ValueError(problem)

    def _expand(self, path: Path) -> list[Path]:
        """A folder's inputs less our earlier outputs; otherwise the path itself."""
        try:
            if not path.is_dir() or (listed := self._listing(path)) is None:
                return [path]
            hints = set(map(identity_of, self._hints))
            listed = [file for file in listed if identity_of(file) not in hints]
            if found := [file for file in listed if not stem_of(file).endswith(self._earlier)]:
                return found
            raise ValueError("the folder holds no pictures, earlier outputs aside")
        except (OSError, ValueError) as error:
            self._failures[path] = error
            return [path]

    def _set_output(self, output: str, *, several: bool) -> None:
        path = Path(output)
        with blaming("-o"):
            # A shell completes the name of a store that exists with a slash.
            is_store = names_zarr(path) and "chunk" in self.call.settings
            if is_zarr(path) and not is_store:
                raise ValueError(f"{path} is a Zarr store; name a folder or a file")
            if not is_store and names_folder(output):
                self._folder = path
            elif several and (is_store or path.suffix.lower() in SUFFIXES or path.exists()):
                raise ValueError(f"several inputs need a folder, but {path} names a file")
            elif several or self._failures:
                self._folder = path
            else:
                if not is_store:
                    output_format(path)
                self.named_output = path
