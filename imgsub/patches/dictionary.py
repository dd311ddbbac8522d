"""A dictionary of square grey or colour patches that is kept, and used on many pictures."""

from dataclasses import dataclass

import numpy as np

from imgsub.runtime.checks import Floats, finite_floats

#: The sides of a patch, in pixels, that a dictionary may have.
MIN_SIZE, MAX_SIZE = 4, 16
#: Coding needs a matrix of this number squared.
MAX_ATOMS = 4096
_NORM_SLACK = 1e-4


@dataclass(frozen=True, eq=False)
class PatchDictionary:
    """Atoms that model patches whose mean was removed from each channel.

    `atoms` is a read-only float32 (n_atoms, channels, size, size), with 1 channel or with R, G and
    B. Each atom has a norm of at most 1.

    >>> edge = np.tile([-0.25, -0.25, 0.25, 0.25], (1, 1, 4, 1))
    >>> PatchDictionary(edge).atoms_for(channels=3).shape
    (3, 3, 4, 4)
    """

    atoms: Floats

    def __post_init__(self) -> None:
        atoms = finite_floats("atoms", self.atoms, ndim=4)
        count, channels, height, width = atoms.shape
        is_square = MIN_SIZE <= height == width <= MAX_SIZE
        if not (1 <= count <= MAX_ATOMS and channels in (1, 3) and is_square):
            raise ValueError(
                f"atoms has shape {atoms.shape}; it needs (n_atoms, channels, size, size) with 1 "
                f"to {MAX_ATOMS} atoms, 1 or 3 channels and a size from {MIN_SIZE} to {MAX_SIZE}"
            )
        with np.errstate(over="ignore"):
            longest = float(np.linalg.norm(atoms.reshape(count, -1), axis=1).max())
        if not 0 < longest <= 1 + _NORM_SLACK:
            raise ValueError(f"the longest of atoms has norm {longest:.4g}; scale each to norm 1")
        own = atoms.astype(np.float32)
        own.flags.writeable = False
        object.__setattr__(self, "atoms", own)

    @property
    def n_atoms(self) -> int:
        return len(self.atoms)

    @property
    def channels(self) -> int:
        return int(self.atoms.shape[1])

    @property
    def size(self) -> int:
        return int(self.atoms.shape[2])

    def atoms_for(self, channels: int, size: int | None = None) -> Floats:
        """A new (atom, channel, y, x) for patches of 1 or 3 channels, and of this `size`.

        Every atom has zero mean in each channel and unit norm; flat ones are left out. A grey atom
        gives three colour atoms: one of luma and two of chroma. A colour atom gives the grey
        pattern that explains most of it. Larger atoms are cropped, and smaller ones stretched.
        """
        if channels not in (1, 3):
            raise ValueError(f"channels must be 1 or 3, not {channels!r}")
        size = size or self.size
        if size <= self.size:
            resize = np.eye(size, self.size, (self.size - size) // 2)
        else:
            resize = cosines(size)[: self.size].T @ cosines(self.size)
        atoms = (resize @ self.atoms @ resize.T).reshape(self.n_atoms, self.channels, -1)
        atoms -= atoms.mean(axis=-1, keepdims=True)
        if channels > self.channels:
            # The cosines of three samples are luma, red against blue, and green against both.
            atoms = np.concatenate([atoms * mix[:, None] for mix in cosines(3)])
        elif channels < self.channels:
            _, mixes = np.linalg.eigh(atoms @ atoms.swapaxes(1, 2))
            atoms = mixes[:, None, :, -1] @ atoms
        norms = np.linalg.norm(atoms, axis=(1, 2))
        if not (varied := norms > _NORM_SLACK).any():
            raise ValueError("the dictionary's atoms are all flat; learn it again")
        atoms = atoms[varied] / (norms[varied, None, None] * (1 + 1e-6))
        return np.asarray(atoms.reshape(-1, channels, size, size), np.float32)


def cosines(length: int) -> Floats:
    """The orthonormal cosine basis, one frequency a row."""
    waves = np.cos(np.outer(np.arange(length), np.arange(length) + 0.5) * np.pi / length)
    return np.asarray(waves / np.linalg.norm(waves, axis=1, keepdims=True))
