"""How the atoms of a dictionary are related: not at all, as trees, or as a map."""

import math
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from imgsub.runtime.checks import one_of
from imgsub.sparse import Coder, Factor, Lasso, Topographic

Structure = Literal["flat", "tree", "grid"]
STRUCTURES = get_args(Structure)

# For patches of about unit norm. A coefficient lies in up to 3 subtrees, and in 9 windows.
_WEIGHTS = {"flat": 0.1, "tree": 0.05, "grid": 0.025}


def tree_parents(n_atoms: int) -> NDArray[np.intp]:
    """Binary trees of three levels, numbered level by level. Roots have the parent −1."""
    return ((np.arange(n_atoms) - math.ceil(n_atoms / 7)) // 2).clip(-1)


def coder_for(structure: Structure, n_atoms: int) -> Coder | Factor:
    """The coder under which atoms take on `structure`."""
    one_of("structure", structure, STRUCTURES)
    weight, side = _WEIGHTS[structure], math.isqrt(n_atoms)
    if structure == "flat":
        return Lasso(weight)
    if structure == "tree":
        from imgsub.prox import TreeL2  # flat dictionaries do without its kernels

        return Factor(TreeL2(tree_parents(n_atoms)), weight)
    if side < 4 or side**2 != n_atoms:
        raise ValueError(
            f"a grid needs a square number of atoms from 16, such as {max(side, 4) ** 2}, "
            f"not {n_atoms}"
        )
    return Factor(Topographic((side, side)), weight)
