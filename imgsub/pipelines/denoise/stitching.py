"""How far total variation, solved in overlapping chunks, is from the whole image's solution.

The chunks' x and dual variables p, each kept in its own part, make a feasible pair for the whole
problem. Its duality gap is a sum of local terms, none negative:

    Σ (w·|Dx| − ⟨Dx, p⟩) + ½‖x − y + Dᵀp‖²

They are the chunks' own terms except on a border, where the neighbour's x and p take the place of
the chunk's guess at them. With δ and ε for those differences, and G for the chunks' gaps together,
the gap is at most ``Σ 2·w·|δ| + (√G + ‖ε‖ / √2)²``. And ``½‖x − x*‖²`` is at most the gap.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from imgsub.patches.tiles import Region
from imgsub.runtime.checks import Floats

if TYPE_CHECKING:
    from imgsub.prox import TVResult


class Piece(NamedTuple):
    """One chunk's evidence, in working units."""

    gap: float
    objective: float
    samples: int
    weight: float  # the largest
    #: By (axis, 0 for the start or 1 for the end), x just after that border, and p just before it.
    faces: Mapping[tuple[int, int], Floats]

    @classmethod
    def of(cls, result: "TVResult", keep: Region, weight: float, spacing: Sequence[float]) -> Self:
        """For the part `keep` of a solution as (channel, z, y, x). With no `spacing`, p is 0."""
        x, faces = result.x, {}
        axes = [axis for axis in range(3) if x.shape[axis + 1] > 1]
        # A single line has a blank axis before it.
        duals = cache(lambda: result.state().reshape(-1, *x.shape)[max(2 - len(axes), 0) :])
        for axis in axes:
            for end, line in enumerate(keep[axis].indices(x.shape[axis + 1])[:2]):
                if 0 < line < x.shape[axis + 1]:
                    after, before = (_across(keep, axis, at) for at in (line, line - 1))
                    face = faces[axis, end] = np.zeros((2, *x[:, *after].shape), np.float32)
                    face[0] = x[:, *after]
                    if spacing:
                        scale = min(spacing[each] for each in axes) / spacing[axis]
                        face[1] = duals()[axes.index(axis)][:, *before] * scale
        samples = x[:, *keep].size
        return cls(result.gap, result.objective * samples / x.size, samples, weight, faces)


def _across(keep: Region, axis: int, line: int) -> Region:
    return *keep[:axis], slice(line, line + 1), *keep[axis + 1 :]


@dataclass
class Stitching:
    """Sums the pieces of one picture, which may come in any order."""

    spacing: Sequence[float]
    objective: float = 0.0
    samples: int = 0
    seam: float = 0.0
    _own_gaps: float = 0.0
    _steps: float = 0.0
    _flows: float = 0.0
    _unmatched: dict[tuple[int, ...], tuple[Floats, float]] = field(default_factory=dict)

    def add(self, piece: Piece, spans: Region) -> None:
        """Take in the piece that lies at `spans` of the picture."""
        self._own_gaps += piece.gap
        self.objective += piece.objective
        self.samples += piece.samples
        for (axis, end), face in piece.faces.items():
            corner = (s.stop if end and a == axis else s.start for a, s in enumerate(spans))
            if (border := (axis, *corner)) not in self._unmatched:
                self._unmatched[border] = face, piece.weight
                continue
            other, weight = self._unmatched.pop(border)
            step, flow = np.subtract(face, other, dtype=float)
            self.seam = max(self.seam, float(np.abs(step).max()))
            lengths = float(np.linalg.norm(step, axis=0).sum())
            self._steps += 2 * max(weight, piece.weight) * lengths / self.spacing[axis]
            # Up to three borders meet at a pixel.
            self._flows += 3 * float(np.sum(flow**2))

    @property
    def gap(self) -> float:
        """A bound on the whole problem's gap, for the first order."""
        return self._steps + (math.sqrt(self._own_gaps) + math.sqrt(self._flows / 2)) ** 2
