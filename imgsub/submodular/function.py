"""What a set function is, and the ways to make one from others."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from imgsub.cuts.network import Doubles
from imgsub.runtime.checks import non_negative
from imgsub.submodular.arguments import NOTHING, elements, mask_of, vector
from imgsub.submodular.network import Indices, Network, joined


@dataclass(frozen=True)
class Growth:
    """A set that starts empty: what each outside candidate would gain, and a way to add one."""

    gains: Callable[[Indices], Doubles]
    add: Callable[[int], object]


class SetFunction:
    """A function of the subsets of ``range(n)``. Call it with a boolean mask or with indices.

    ``F + G``, ``F - Modular(…)`` and ``c * F``, for c ≥ 0, are set functions too. Subclasses
    define `_gains`.
    """

    n: int
    #: F(∅). Gains, and so the base polytope and the penalties, do not depend on it.
    offset = 0.0
    #: True if F is non-decreasing by construction; False says nothing.
    monotone = False
    __array_ufunc__ = None  # lets a NumPy scalar multiply from the left
    _precision = 1e-14

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "_gains" in vars(cls) and not cls.__module__.startswith("imgsub."):
            cls._gains = _checked(cls._gains)  # type: ignore[method-assign]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} on {self.n} elements>"

    def __call__(self, subset: ArrayLike) -> float:
        return self._value(elements("subset", subset, self.n))

    def gains(self, order: ArrayLike) -> Doubles:
        """What each of these elements adds to the ones before it."""
        return self._gains(elements("order", order, self.n), 0)

    def restrict(self, subset: ArrayLike) -> "SetFunction":
        """F on the subsets of `subset`, whose elements are numbered afresh from 0."""
        return self._minor(elements("subset", subset, self.n), NOTHING, keeps_offset=True)

    def contract(self, subset: ArrayLike) -> "SetFunction":
        """``F(A ∪ subset) − F(subset)`` on the other elements, numbered afresh from 0."""
        given = elements("subset", subset, self.n)
        return self._minor(np.flatnonzero(~mask_of(given, self.n)), given, keeps_offset=False)

    def __add__(self, other: "SetFunction") -> "SetFunction":
        return Sum([(1.0, self), (1.0, other)])

    def __radd__(self, other: Any) -> "SetFunction":
        return self if np.isscalar(other) and other == 0 else self + other  # `sum` starts at 0

    def __sub__(self, other: "Modular") -> "SetFunction":
        if not isinstance(other, Modular):
            raise ValueError(f"subtracting keeps F submodular only for a Modular, not {other!r}")
        return self + Modular(-other.weights)

    def __mul__(self, factor: float) -> "SetFunction":
        return Sum([(non_negative("a set function's factor", factor), self)])

    __rmul__ = __mul__

    def _gains(self, order: Indices, start: int) -> Doubles:
        """The gains of ``order[start:]``, where `order` lists any number of distinct elements."""
        raise NotImplementedError

    def _value(self, members: Indices) -> float:
        return self.offset + math.fsum(self._gains(members, 0))

    def _minor(self, kept: Indices, given: Indices, keeps_offset: bool) -> "SetFunction":
        """A `Minor`, or the same function in a form that keeps F's special solvers."""
        return Minor(self, kept, given, self.offset * keeps_offset)

    def _growth(self) -> Growth:
        members: list[int] = []

        def gains(candidates: Indices) -> Doubles:
            inside = np.array(members, np.intp)
            chains = (np.append(inside, element) for element in candidates)
            return np.array([self._gains(chain, len(inside))[0] for chain in chains], float)

        return Growth(gains, members.append)

    def _shrinkage(self) -> Growth:
        """The growth of the set of elements that are taken out of the whole set."""
        inside = np.ones(self.n, bool)

        def gains(candidates: Indices) -> Doubles:
            members = np.flatnonzero(inside)
            chains = (np.append(members[members != one], one) for one in candidates)
            return -np.array([self._gains(chain, len(chain) - 1)[0] for chain in chains], float)

        return Growth(gains, lambda element: inside.put(element, False))

    @cached_property
    def _noise(self) -> float:
        """How far rounding may move a gain, however small the gain is."""
        size = abs(self.offset) + np.abs(self._gains(np.arange(self.n), 0)).sum()
        return float(self._precision * size)

    def _network(self) -> Network | None:
        """F as a cut, if it is one."""
        return None

    def _levels(self, costs: Doubles, slopes: Doubles) -> Any:
        """For each row, the x that minimises ``f(x) + costs·x + ½ slopes·x²``.

        f is the Lovász extension. The result is None unless F has a special way to find it.
        """
        network = self._network()
        return network and network.levels(costs, slopes)


def _checked(gains: Callable[..., ArrayLike]) -> Callable[..., Doubles]:
    """A user's `_gains`, whose slips would otherwise give wrong values silently."""

    @wraps(gains)
    def checked(F: SetFunction, order: Indices, start: int) -> Doubles:
        found, count = np.asarray(gains(F, order, start), float), len(order) - start
        if found.shape != (count,):
            raise ValueError(
                f"{type(F).__name__}._gains returned shape {found.shape}, "
                f"but order[start:] has length {count}"
            )
        if not np.isfinite(found).all():
            raise ValueError(f"{type(F).__name__}._gains returned NaN or infinity for {order}")
        return found

    return checked


def set_function(value: object) -> SetFunction:
    """Refuse anything but a `SetFunction`."""
    if not isinstance(value, SetFunction):
        raise ValueError(f"F must be a set function, not {value!r}; use Oracle(function, n)")
    if not hasattr(value, "n"):
        raise ValueError(f"{type(value).__name__} must set n, its number of elements")
    return value


class Modular(SetFunction):
    """``Σ weights[A]``, for weights of any sign."""

    def __init__(self, weights: ArrayLike) -> None:
        self.weights = vector("weights", weights)
        self.n, self.monotone = len(self.weights), bool((self.weights >= 0).all())

    def _gains(self, order: Indices, start: int) -> Doubles:
        return self.weights[order[start:]]

    def _growth(self) -> Growth:
        return Growth(self.weights.take, lambda _: None)

    def _shrinkage(self) -> Growth:
        return Modular(-self.weights)._growth()

    def _network(self) -> Network:
        return Network(self.n, self.weights, NOTHING, NOTHING, np.zeros(0))


class Sum(SetFunction):
    """A modular part, `unary`, plus `terms`: other functions, each after its positive factor."""

    def __init__(self, terms: Iterable[tuple[float, SetFunction]]) -> None:
        given = [(factor, set_function(term)) for factor, term in terms]
        if len(sizes := {term.n for _, term in given}) > 1:
            raise ValueError(f"only functions of the same n add up, not those of {sorted(sizes)}")
        self.n = sizes.pop()
        self.offset = sum(factor * term.offset for factor, term in given)
        self.monotone = all(term.monotone for _, term in given)
        self.unary: Doubles = np.zeros(self.n)
        self.terms: list[tuple[float, SetFunction]] = []
        for factor, term in given:
            if isinstance(term, Modular):
                self.unary += factor * term.weights
            elif factor and isinstance(term, Sum):
                self.unary += factor * term.unary
                self.terms += [(factor * inner, part) for inner, part in term.terms]
            elif factor:
                self.terms.append((factor, term))

    def _gains(self, order: Indices, start: int) -> Doubles:
        gains = (factor * term._gains(order, start) for factor, term in self.terms)
        return sum(gains, self.unary[order[start:]])

    def _value(self, members: Indices) -> float:
        values = [factor * term._value(members) for factor, term in self.terms]
        return math.fsum([*values, *self.unary[members]])

    def _minor(self, kept: Indices, given: Indices, keeps_offset: bool) -> SetFunction:
        terms = [(factor, term._minor(kept, given, keeps_offset)) for factor, term in self.terms]
        return Sum([*terms, (1, Modular(self.unary[kept]))])

    def _growth(self) -> Growth:
        return _added(self.unary, [(factor, term._growth()) for factor, term in self.terms])

    def _shrinkage(self) -> Growth:
        return _added(-self.unary, [(factor, term._shrinkage()) for factor, term in self.terms])

    @cached_property
    def _noise(self) -> float:
        return sum(
            (factor * term._noise for factor, term in self.terms), Modular(self.unary)._noise
        )

    def _network(self) -> Network | None:
        parts = [network for _, term in self.terms if (network := term._network())]
        if len(parts) < len(self.terms):
            return None
        factors = [factor for factor, _ in self.terms]
        return joined([*factors, 1], [*parts, Modular(self.unary)._network()])

    def _levels(self, costs: Doubles, slopes: Doubles) -> Any:
        if len(self.terms) != 1:
            return super()._levels(costs, slopes)
        factor, term = self.terms[0]
        return term._levels((costs + self.unary) / factor, slopes / factor)


def _added(unary: Doubles, parts: list[tuple[float, Growth]]) -> Growth:
    return Growth(
        lambda those: sum((factor * part.gains(those) for factor, part in parts), unary[those]),
        lambda element: [part.add(element) for _, part in parts],
    )


class Minor(SetFunction):
    """`whole` on `kept`, with `given` always in the set. F(∅) is `offset`."""

    def __init__(
        self, whole: SetFunction, kept: Indices, given: Indices, offset: float = 0.0
    ) -> None:
        self._whole, self._kept, self._given = whole, kept, given
        self.n, self.monotone, self.offset = len(kept), whole.monotone, offset

    def _gains(self, order: Indices, start: int) -> Doubles:
        chain = np.concatenate([self._given, self._kept[order]])
        return self._whole._gains(chain, len(self._given) + start)

    def _growth(self) -> Growth:
        return self._continued(self._whole._growth(), self._given)

    def _shrinkage(self) -> Growth:
        outside = ~mask_of(np.r_[self._kept, self._given], self._whole.n)
        return self._continued(self._whole._shrinkage(), np.flatnonzero(outside))

    def _continued(self, growth: Growth, first: Indices) -> Growth:
        kept = self._kept
        for element in first:
            growth.add(element)
        return Growth(lambda those: growth.gains(kept[those]), lambda one: growth.add(kept[one]))

    @cached_property
    def _noise(self) -> float:
        return self._whole._noise

    def _network(self) -> Network | None:
        network = self._whole._network()
        return network and network.minor(self._kept, self._given)
