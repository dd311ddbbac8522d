"""Where the results of `imgsub background` go, checked before any work."""

import os
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from imgsub.cli.naming import distinct_stems, stem_of
from imgsub.cli.targets import (
    Identity,
    check_replaceable,
    check_writable,
    identity_of,
    names_folder,
    warn_of_losses,
    writing,
)
from imgsub.cli.usage import bad
from imgsub.files import output_format
from imgsub.files.clip import Clip, Frame, Kind, picture_of
from imgsub.files.folders import FOREIGN_SUFFIXES
from imgsub.files.formats import SUFFIXES, TIFF
from imgsub.files.mask_series import is_marked_mask

LOSSLESS_VIDEO = (".mkv", ".avi")
_VIDEO = (".mp4", ".mov", *LOSSLESS_VIDEO)
_VIDEOS = ", ".join(_VIDEO)
_DEFAULT_SUFFIXES = {"video": ".mkv", "stack": ".tif"}
# Names that mean a file, and so must not quietly become a folder.
_FILE_SUFFIXES = {*SUFFIXES, *FOREIGN_SUFFIXES, ".webm", ".m4v", ".mpg", ".mpeg", ".wmv", ".npz"}


@dataclass(frozen=True)
class Wishes:
    """The outputs as the command line names them. Raises a usage error for a wrong extension."""

    masks: str | None
    background: Path | None
    overlay: Path | None
    model: Path | None
    force: bool

    def __post_init__(self) -> None:
        if self.masks is not None:
            _mask_kind(self.masks)
        if self.overlay and not is_video(self.overlay):
            raise bad("--overlay", f"name a video ({_VIDEOS})")
        if self.background and not is_video(self.background):
            try:
                output_format(self.background)
            except ValueError as error:
                problem = f"{error}, {_VIDEOS}"
                raise bad("--background", problem) from error


def _mask_kind(output: str) -> Kind:
    path = Path(output)
    if names_folder(output):
        return "folder"
    if path.suffix.lower() in TIFF.suffixes:
        return "stack"
    if is_video(path):
        return "video"
    if not output or path.suffix.lower() in _FILE_SUFFIXES:
        problem = f"masks go to a folder, a .tif stack or a video ({_VIDEOS})"
        raise bad("-o", problem)
    return "folder"


def is_video(path: Path) -> bool:
    return path.suffix.lower() in _VIDEO


class Targets:
    """The outputs for one clip. Raises ValueError or OSError unless all can be written."""

    def __init__(
        self, wishes: Wishes, source: Path, clip: Clip, first: Frame, model_file: Path | None
    ) -> None:
        self.background, self.overlay, self.model = wishes.background, wishes.overlay, wishes.model
        self.force = wishes.force
        self.mask_kind = _mask_kind(wishes.masks) if wishes.masks else clip.kind
        self.masks = Path(wishes.masks) if wishes.masks else _beside(source, clip)
        self._names = _mask_names(clip.files) if clip.kind == "folder" else None
        #: The masks of an earlier run in the folder.
        self.stale: list[Path] = []

        inputs = [*clip.files, *filter(None, [model_file])]
        protected = {identity_of(path): "is an input" for path in inputs}
        files = [path for path in (self.background, self.overlay, self.model) if path]
        self._check_distinct([self.masks, *files])
        if self.mask_kind == "folder":
            self._check_folder(source, protected)
        else:
            files.append(self.masks)
        for path in files:
            if path.suffix.lower() in SUFFIXES and identity_of(path.parent) == identity_of(source):
                raise ValueError(f"{path} would become one of the frames; choose another folder")
            if path.parent.exists() or not self._is_in_mask_folder(path):
                check_writable(path, protected, force=self.force)
        if self.background:
            _check_background(self.background, first)

    def mask_name(self, index: int) -> str:
        return self._names[index] if self._names else f"{index + 1:06}.png"

    def _is_in_mask_folder(self, path: Path) -> bool:
        return self.mask_kind == "folder" and _place(path.parent) == _place(self.masks)

    def _mask_test(self) -> Callable[[str], object]:
        """Whether a mask can get this name. A video's length is not known beforehand."""
        if self._names:
            names = {name.casefold() for name in self._names}
            return lambda name: name.casefold() in names
        return re.compile(r"(?!0{6})(\d{6}|[1-9]\d{6,})\.png", re.IGNORECASE).fullmatch

    def _check_distinct(self, paths: list[Path]) -> None:
        is_mask, places = self._mask_test(), [_place(path) for path in paths]
        for path in paths:
            if places.count(_place(path)) > 1 or (
                self._is_in_mask_folder(path) and is_mask(path.name)
            ):
                raise ValueError(f"two outputs would be written to {path}; choose another name")

    def _check_folder(self, source: Path, protected: dict[Identity, str]) -> None:
        folder, is_mask = self.masks, self._mask_test()
        if identity_of(folder) == identity_of(source):
            raise ValueError(f"{folder} is an input; choose another output")
        with writing(folder):
            nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
            if not nearest.is_dir():
                raise ValueError(f"{nearest} exists and is not a folder")
            tempfile.TemporaryFile(dir=nearest).close()
            for path in sorted(folder.iterdir()) if nearest == folder else ():
                if is_marked_mask(path):
                    self.stale.append(path)
                elif not is_mask(path.name):
                    continue
                check_replaceable(path, protected, force=self.force)


def _place(path: Path) -> str:
    return os.path.realpath(path).casefold()


def _beside(source: Path, clip: Clip) -> Path:
    if clip.kind == "folder":
        named = source if source.name not in ("", "..") else source.resolve()
        return named.parent / f"{named.name}_mask"
    ome = ".ome" if stem_of(source) != source.stem else ""
    return source.with_name(f"{stem_of(source)}_mask{ome}{_DEFAULT_SUFFIXES[clip.kind]}")


def _mask_names(frames: tuple[Path, ...]) -> list[str]:
    stems = distinct_stems(frames, None)
    names = [f"{stems[frame]}.png" for frame in frames]
    # `a.jpg` beside `a.png` becomes `a_jpg`, which can be a third frame's name.
    return names if len(set(names)) == len(names) else [f"{frame.name}.png" for frame in frames]


def _check_background(path: Path, first: Frame) -> None:
    if not is_video(path):
        format, picture = output_format(path), picture_of(first.pixels, first)
        format.fit(picture)
        warn_of_losses(path, format, picture)
    elif path.suffix.lower() in LOSSLESS_VIDEO:
        from imgsub.files.video_writer import holds_losslessly

        if not holds_losslessly(first.pixels):
            raise ValueError(
                f"{path} can hold only 8 or 16-bit grey or RGB; write a .tif picture, or an .mp4 "
                "to look at"
            )
