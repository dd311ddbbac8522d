"""Stored models: named arrays in an .npz file, with a kind and a format version. No pickles."""

import math
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from imgsub.files.atomic import atomic_write
from imgsub.files.formats import naming_damage
from imgsub.files.picture import UnsupportedFileError
from imgsub.patches.dictionary import PatchDictionary

if TYPE_CHECKING:
    from imgsub.pipelines.background import BackgroundModel
    from imgsub.pipelines.learn import Checkpoint

Arrays = Mapping[str, NDArray[Any]]

_KIND, _VERSION = "imgsub_kind", "imgsub_version"
_BACKGROUND, _BACKGROUND_VERSION = "background", 1
_DICTIONARY, _DICTIONARY_VERSION = "dictionary", 1
# We store without compression. A file that was packed again may unpack to this much.
_MAX_UNPACKED_BYTES = 2**30


def save_background(
    path: str | os.PathLike[str], model: "BackgroundModel", *, overwrite: bool = False
) -> None:
    """Write a learnt background model, whole or not at all."""
    write_model(
        Path(path), _BACKGROUND, _BACKGROUND_VERSION, model.to_arrays(), overwrite=overwrite
    )


def load_background(path: str | os.PathLike[str]) -> "BackgroundModel":
    """Read what `save_background` wrote. Raises ValueError, naming the cause, for anything else."""
    arrays, _ = read_model(Path(path), _BACKGROUND, _BACKGROUND_VERSION)
    from imgsub.pipelines.background import BackgroundModel

    return BackgroundModel.from_arrays(arrays)


def save_dictionary(
    path: str | os.PathLike[str], dictionary: PatchDictionary, *, overwrite: bool = False
) -> None:
    """Write a dictionary, whole or not at all."""
    arrays = {"atoms": dictionary.atoms}
    write_model(Path(path), _DICTIONARY, _DICTIONARY_VERSION, arrays, overwrite=overwrite)


def load_dictionary(path: str | os.PathLike[str]) -> PatchDictionary:
    """Read a dictionary, or that of a checkpoint. Raises ValueError for anything else."""
    arrays, _ = read_model(Path(path), _DICTIONARY, _DICTIONARY_VERSION)
    if "atoms" not in arrays:
        raise ValueError("the dictionary file holds no atoms")
    return PatchDictionary(arrays["atoms"])


def save_checkpoint(path: str | os.PathLike[str], checkpoint: "Checkpoint") -> None:
    """Write the state of a learning run in place of any earlier one, whole or not at all."""
    arrays = checkpoint.to_arrays()
    write_model(Path(path), _DICTIONARY, _DICTIONARY_VERSION, arrays, overwrite=True)


def load_checkpoint(path: str | os.PathLike[str]) -> "Checkpoint":
    """Read what `save_checkpoint` wrote. Raises ValueError, naming the cause, for anything else."""
    arrays, _ = read_model(Path(path), _DICTIONARY, _DICTIONARY_VERSION)
    from imgsub.pipelines.learn import Checkpoint

    return Checkpoint.from_arrays(arrays)


def write_model(
    path: Path, kind: str, version: int, arrays: Arrays, *, overwrite: bool = False
) -> None:
    """Write `arrays` under exactly this name; the same arrays give the same bytes."""
    if reserved := arrays.keys() & {_KIND, _VERSION}:
        raise ValueError(f"arrays must not use the name {min(reserved)}")
    labelled = {_KIND: np.array(kind), _VERSION: np.array(version), **arrays}
    with atomic_write(path, overwrite=overwrite) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in labelled.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, np.asarray(array), allow_pickle=False)


def read_model(path: Path, kind: str, newest: int) -> tuple[dict[str, NDArray[Any]], int]:
    """The arrays and the format version of a model of this `kind`, up to version `newest`."""
    with path.open("rb") as file, naming_damage("model"):
        if file.read(2) != b"PK":
            raise UnsupportedFileError("not an imgsub model (an .npz file; pickles are never read)")
        with zipfile.ZipFile(file) as archive:
            members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
            if not {_KIND, _VERSION} <= members.keys():
                raise UnsupportedFileError("not an imgsub model: it states no kind and version")
            declared = sum(info.file_size for info in members.values())
            if declared > max(path.stat().st_size, _MAX_UNPACKED_BYTES):
                raise ValueError(f"it declares {declared:,} bytes, far more than it holds")
            found = _read_array(archive, members.pop(_KIND)).item()
            version = _read_array(archive, members.pop(_VERSION)).item()
            if found != kind:
                raise UnsupportedFileError(f"it is a {found!s:.40} model, not a {kind} model")
            if not isinstance(version, int) or version < 1:
                raise ValueError(f"its version is {version!r:.40}")
            if version > newest:
                raise UnsupportedFileError(
                    f"the model has format version {version}, and this imgsub reads up to "
                    f"{newest}; upgrade imgsub"
                )
            return {name: _read_array(archive, info) for name, info in members.items()}, version


def _read_array(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> NDArray[Any]:
    with archive.open(info) as member:
        short = npy.read_magic(member) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if short else npy.read_array_header_2_0)(
            member
        )
        if dtype.hasobject:
            raise UnsupportedFileError("the model holds pickled objects, which are never read")
        # NumPy would allocate whatever the header declares.
        if (
            not dtype.itemsize
            or member.tell() + math.prod(shape) * dtype.itemsize != info.file_size
        ):
            raise ValueError(f"{info.filename} declares shape {shape}, which is not its size")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)
