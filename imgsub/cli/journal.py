"""Which results of a batch are finished, so that a rerun after a crash can pass over them.

Each input has an entry beside its outputs, written by whichever process works on it. Entries only
save work, so a failure to write one is no error.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from imgsub.files.atomic import atomic_write
from imgsub.files.stores import fingerprint, key_of

_FOLDER = ".imgsub"


class Entry:
    """One input's outputs under `key`, which stands for the options, the inputs and the version."""

    def __init__(self, path: Path | None, key: str, flag: Path | None = None) -> None:
        self._path, self.key, self._flag = path, key, flag
        #: Each output's fingerprint, or None if it may be in the making.
        self._outputs: dict[str, str | None] = {}
        self._record: dict[str, Any] | None = None
        with suppress(OSError, ValueError, LookupError, TypeError):
            if path and (stored := json.loads(path.read_bytes()))["key"] == key:
                self._outputs, self._record = dict(stored["outputs"]), stored["record"]
        self._inherited = dict(self._outputs)

    def finished(self) -> dict[str, Any] | None:
        """What `finish` was given, if every output is still as it was then."""
        return self._record if all(map(self._is_intact, self._inherited)) else None

    def owns(self, target: Path) -> bool:
        """Whether the file is this very work, from a run that went no further."""
        name = str(target.absolute())
        return name in self._inherited and (self._inherited[name] is None or self._is_intact(name))

    def claim(self, target: Path) -> None:
        """Note an output before it appears, since the process may die at any time after."""
        self._outputs[str(target.absolute())], self._record = None, None
        self._save()

    def finish(self, record: dict[str, Any]) -> None:
        with suppress(OSError):
            self._outputs = {name: fingerprint(Path(name)) for name in self._outputs}
            self._record = record
            self._save()

    def give_up(self) -> None:
        """Drop the claims to outputs that never appeared."""
        if None not in self._outputs.values():
            return
        self._outputs = {name: mark for name, mark in self._outputs.items() if Path(name).exists()}
        if self._outputs:
            self._save()
        elif self._path:
            _remove([self._path])
            # A run that got nowhere leaves nothing behind.
            if self._flag and not any(self._flag.parent.glob("*.json")):
                _remove([self._flag])

    def _is_intact(self, name: str) -> bool:
        with suppress(OSError):
            return fingerprint(Path(name)) == self._inherited[name]
        return False

    def _save(self) -> None:
        if self._path:
            stored = {"key": self.key, "outputs": self._outputs, "record": self._record}
            with suppress(OSError):
                self._path.parent.mkdir(exist_ok=True)
                if self._flag:
                    self._flag.touch()
                with atomic_write(self._path, overwrite=True, sync=False) as file:
                    file.write(json.dumps(stored).encode())


class Journal:
    """The entries of one kind of output, given the folder that each input's outputs go to.

    A `named_output` has an entry of its own, or it would count as finished with any other. From its
    first entry to its end, a flag says that a run on the `inputs`, as given, is under way.
    """

    def __init__(
        self, label: str, inputs: Iterable[Path], homes: dict[Path, Path], named_output: Path | None
    ) -> None:
        self._kind, self._homes = (label, named_output and named_output.name), homes
        name = key_of(self._kind, [path.absolute() for path in inputs])
        self._flags = {home: home / _FOLDER / f"{name}.running" for home in set(homes.values())}

    def entry(self, source: Path, key: str) -> Entry:
        if source not in self._homes:
            return Entry(None, key)
        return Entry(self._path(source), key, self._flags[self._homes[source]])

    def begin(self, *, force: bool) -> None:
        """With `force`, results count as finished only if the last run on the inputs broke off."""
        if force and not any(map(os.path.exists, self._flags.values())):
            self.remove()

    def end(self) -> None:
        _remove(self._flags.values())

    def remove(self) -> None:
        _remove([*map(self._path, self._homes), *self._flags.values()])

    def _path(self, source: Path) -> Path:
        return self._homes[source] / _FOLDER / f"{key_of(self._kind, source.absolute())}.json"


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            path.unlink(missing_ok=True)
            path.parent.rmdir()  # if it is empty
