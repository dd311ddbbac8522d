"""What is asked of the codes or of the atoms, and block-coordinate descent on either."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from imgsub.runtime.checks import Floats, non_negative
from imgsub.runtime.jit import jit
from imgsub.runtime.simd import WIDE, at, full, load, maximum, minimum, store, total
from imgsub.sparse.coding import padded_rows


@dataclass(frozen=True)
class Factor:
    """``weight·penalty`` on each code or each atom, for any penalty of `imgsub.prox`.

    `radius` bounds each atom's norm, or the root mean square of each atom's coefficients over a
    batch. By default it is 1 where scale could otherwise drain into this factor.
    """

    penalty: Any = None
    weight: float = 1.0
    radius: float | None = None

    def __post_init__(self) -> None:
        non_negative("weight", self.weight)
        if self.radius is not None and not self.radius > 0:
            raise ValueError(f"radius must be above 0, or infinite for none, not {self.radius!r}")
        is_penalty = hasattr(self.penalty, "value") and not isinstance(self.penalty, type)
        if self.penalty is not None and not is_penalty:
            raise ValueError(f"penalty must be one like imgsub.prox.L1(), not {self.penalty!r}")

    @property
    def positive(self) -> bool:
        """Whether the penalty is wrapped in `NonNegative`."""
        return bool(getattr(self.penalty, "one_sided", False))

    @property
    def inner(self) -> Any:
        """The penalty without that wrapping."""
        return self.penalty.penalty if self.positive else self.penalty

    @property
    def l1(self) -> float | None:
        """The weight of the ℓ1 norm, if the penalty is no more than that and a sign."""
        weight = 0.0 if self.inner is None else getattr(self.inner, "uniform_weight", None)
        if weight is None:
            return None if self.weight or self.is_set else 0.0
        return float(weight * self.weight)

    @property
    def is_set(self) -> bool:
        """Whether the penalty is a ball or a simplex, which fixes the scale by itself."""
        return hasattr(self.inner, "radius")

    @property
    def shrinks(self) -> bool:
        """Whether the penalty falls as this factor is scaled down."""
        return self.l1 != 0 and not self.is_set

    @property
    def bound(self) -> float:
        """`radius` as a number."""
        return math.inf if self.radius is None else float(self.radius)

    def as_atoms(self) -> "Factor":
        """With the default radius for atoms."""
        return replace(self, radius=1.0) if self.radius is None and self.l1 == 0 else self

    def as_codes(self, atoms: "Factor") -> "Factor":
        """With the default radius for the codes of these atoms."""
        drains = self.radius is None and self.l1 == 0 and atoms.shrinks
        return replace(self, radius=1.0) if drains else self

    def cost(self, rows: Floats) -> float:
        """The weighted penalty of rows that meet the constraints."""
        if not self.shrinks:
            return 0.0
        if self.l1 is not None:
            return self.l1 * float(np.abs(rows).sum(dtype=float))
        return self.weight * float(np.sum(self.inner.value(rows)))


def descend(
    rows: Floats,
    gram: Floats,
    cross: Floats,
    factor: Factor,
    *,
    scale: float,
    radius: float,
    sweeps: int,
) -> Floats:
    """Lower ``½⟨R, gram·R⟩ − ⟨R, cross⟩ + scale·factor(R)`` from `rows`, each within `radius`."""
    step, l1 = factor.weight * scale, factor.l1
    radius *= 1 - 4 * float(np.finfo(rows.dtype).eps)
    is_reweighted = l1 is None and hasattr(factor.inner, "curvature")
    if l1 is None and not is_reweighted:
        return _descend_by_prox(rows.copy(), gram, cross, factor.penalty, step, radius, sweeps)
    features = slice(rows.shape[1])
    rows, cross = padded_rows(rows), padded_rows(cross)
    ridge, moved = rows[:0], np.empty_like(rows[0])
    above = (l1 or 0.0) * scale
    below = -math.inf if factor.positive else -above
    for _ in range(sweeps):
        if is_reweighted:
            curvature = step * factor.inner.curvature(rows[:, features])
            ridge = padded_rows(curvature.clip(max=np.finfo(rows.dtype).max).astype(rows.dtype))
        _sweep(rows, gram, cross, ridge, below, above, radius, moved)
        if is_reweighted:
            # Reweighting only approaches zero.
            sizes = np.abs(rows)
            rows[sizes < 1e-6 * sizes.max(axis=1, keepdims=True).clip(1e-6 * sizes.max())] = 0
    return rows[:, features].copy()


def within(rows: Floats, radius: float) -> Floats:
    """Each row scaled into the ball. After the prox of a norm, that is the prox of both."""
    if math.isinf(radius):
        return rows
    return rows * (radius / np.linalg.norm(rows, axis=-1, keepdims=True).clip(radius))  # type: ignore[no-any-return]


def _descend_by_prox(
    rows: Floats, gram: Floats, cross: Floats, penalty: Any, step: float, radius: float, sweeps: int
) -> Floats:
    if np.ndim(penalty.value(rows)) == 0:
        # The penalty ties rows together, so they must move together.
        bend = float(np.linalg.eigvalsh(gram)[-1])
        for _ in range(8 * sweeps if bend > 0 else 0):
            rows = within(penalty.prox(rows + (cross - gram @ rows) / bend, step / bend), radius)
        return rows
    for row in np.tile(np.flatnonzero(gram.diagonal() > 0), sweeps):
        usage = float(gram[row, row])
        best = rows[row] + (cross[row] - gram[row] @ rows) / usage
        rows[row] = within(penalty.prox(best, step / usage), radius)
    return rows


@jit
def _sweep(
    rows: Floats,
    gram: Floats,
    cross: Floats,
    ridge: Floats,
    below: float,
    above: float,
    radius: float,
    moved: Floats,
) -> None:
    """Move each row to its best place in the ball. Pulls from `below` to `above` leave a zero."""
    for row in range(len(rows)):
        usage = at(gram, (row, row))
        if usage <= 0:
            continue
        squares = full(rows, 0, WIDE)
        low, high = full(rows, below / usage, WIDE), full(rows, above / usage, WIDE)
        for column in range(0, rows.shape[1], WIDE):
            pull = load(cross, (row, column), WIDE)
            for other in range(len(rows)):
                pull -= load(rows, (other, column), WIDE) * at(gram, (row, other))
            part = load(rows, (row, column), WIDE) + pull / usage
            part -= minimum(maximum(part, low), high)
            if len(ridge):
                part = part / (load(ridge, (row, column), WIDE) / usage + 1)
            store(moved, column, part)
            squares += part * part
        length = math.sqrt(total(squares))
        shrink = radius / length if length > radius else 1.0
        for column in range(0, rows.shape[1], WIDE):
            store(rows, (row, column), load(moved, column, WIDE) * shrink)
