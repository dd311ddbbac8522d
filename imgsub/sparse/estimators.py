"""scikit-learn estimators, each a choice of penalties. NaN or a mask marks a missing entry."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np

from imgsub.runtime.extras import missing_extra

try:
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.utils import check_array, check_random_state
    from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data
except ImportError as error:
    raise ImportError(missing_extra(__name__, "scikit-learn 1.6 or later", "estimators")) from error

from imgsub.prox import L1, NonNegative
from imgsub.runtime.checks import Floats, whole_number
from imgsub.sparse.factor import Factor
from imgsub.sparse.factorising import factorise
from imgsub.sparse.online import FREE, OnlineLearner
from imgsub.sparse.penalised import penalised_codes
from imgsub.sparse.signals import Signals

__all__ = ["NMF", "DictionaryLearning", "SparsePCA"]

_FLOATS = [np.float64, np.float32]
# On about this many rows, filled entries may have this many times the energy of known ones.
_SAMPLE, _WILD = 128, 2


def _fills_wildly(signals: Signals, atoms: Floats, codes: Factor) -> bool:
    """Whether the missing entries come out far larger than the known ones in their columns."""
    if signals.known is None:
        return False
    counts = signals.known.sum(axis=0)
    typical = np.square(signals.values, dtype=float).sum(axis=0) / counts.clip(1)
    sample = signals[:: -(-len(signals) // _SAMPLE)]
    gaps = np.logical_not(np.asarray(sample.known)) & (counts > 0)
    filled = penalised_codes(sample, atoms, codes.penalty, codes.weight) @ atoms
    # The floor of one row keeps a few stray entries from raising the alarm.
    expected = (gaps @ typical).sum() + typical.sum()
    return bool(np.square(filled[gaps], dtype=float).sum() > _WILD * expected)


@dataclass(repr=False, eq=False)
class _Factorisation(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    n_components: int | None = None
    _: KW_ONLY
    weight: float = 0.1
    penalty: Any = None
    batch_size: int | None = None
    n_steps: int = 200
    tol: float = 1e-4
    random_state: Any = 0

    _centres: ClassVar[bool] = False
    _is_positive: ClassVar[bool] = False

    def _factors(self, penalty: Any) -> tuple[Factor, Factor]:
        """What is asked of the codes, and of the atoms."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn `components_` from the rows of `X`."""
        signals, (codes, atoms) = self._signals(X, reset=True, learn=True), self._chosen()
        self.learner_ = factorise(
            signals,
            self._count(),
            codes=codes,
            atoms=atoms,
            batch_size=self.batch_size,
            n_steps=self.n_steps,
            tol=self.tol,
            rng=self._seed(),
        )
        is_empty = not (self.learner_.atoms.any() and self.learner_.code_signal.any())
        if is_empty and self.n_steps and signals.energies().any():
            message = f"weight = {self.weight} leaves every code zero; lower it, or scale X up"
            warnings.warn(message, stacklevel=2)
        if _fills_wildly(signals, self._publish().components_, codes):
            message = (
                f"too few entries are known for n_components = {self.n_components_}, so codes are "
                "unreliable; lower it, put ElasticNet on the codes, or use prox.complete_matrix"
            )
            warnings.warn(message, stacklevel=2)
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Take one step, with `X` as the batch."""
        is_first = not hasattr(self, "learner_")
        if not is_first and (count := self._count()) != self.n_components_:
            raise ValueError(f"n_components is {count}, but was {self.n_components_}; call fit")
        signals, (codes, atoms) = self._signals(X, reset=is_first, learn=True), self._chosen()
        if is_first:
            self.learner_ = OnlineLearner.from_signals(
                signals, self._count(), rng=self._seed(), atoms=atoms
            )
        self.learner_.step(signals, codes, atoms=atoms)
        return self._publish()

    def transform(self, X: Any) -> Floats:
        """The code of each row."""
        check_is_fitted(self, "components_")
        codes, _ = self._chosen()
        return penalised_codes(self._signals(X), self.components_, codes.penalty, codes.weight)

    def inverse_transform(self, X: Any) -> Floats:
        """The rows that these codes stand for."""
        check_is_fitted(self, "components_")
        codes = check_array(X, accept_sparse="csr", dtype=_FLOATS)
        if codes.shape[1] != self.n_components_:
            raise ValueError(f"X has {codes.shape[1]} columns, but codes have {self.n_components_}")
        return np.asarray(codes @ self.components_ + self.mean_, codes.dtype)

    def score(self, X: Any, y: Any = None) -> float:
        """Minus half the mean squared distance of the rows from their reconstructions."""
        codes, signals = self.transform(X).astype(float), self._signals(X).astype(float)
        return -float(signals.errors(codes, self.components_.astype(float)).mean()) / 2

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.input_tags.positive_only = self._is_positive
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _chosen(self) -> tuple[Factor, Factor]:
        return self._factors(L1() if self.penalty is None else self.penalty)

    def _count(self) -> int:
        count = self.n_features_in_ if self.n_components is None else self.n_components
        return whole_number("n_components", count, 1)

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _signals(self, X: Any, *, reset: bool = False, learn: bool = False) -> Signals:
        if np.ma.is_masked(X):  # scikit-learn would drop the mask
            X = np.where(X.mask, np.nan, X.data)
        X = validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=_FLOATS, ensure_all_finite="allow-nan"
        )
        has_gaps = isinstance(X, np.ndarray) and np.isnan(X.min())
        signals = Signals.checked(X, np.isnan(X) if has_gaps else None)
        if self._is_positive and learn:
            check_non_negative(signals.values, type(self).__name__)
        if reset:
            self.mean_, self._seen = np.zeros((2, X.shape[1]))
        if not self._centres:
            return signals
        if learn:
            counts = len(signals) if signals.known is None else signals.known.sum(axis=0)
            self._seen = self._seen + counts
            surplus = signals.values.sum(axis=0, dtype=float) - counts * self.mean_
            self.mean_ = self.mean_ + surplus / self._seen.clip(1)
        return signals.less(self.mean_)

    def _publish(self) -> Self:
        atoms = self.learner_.atoms
        if self._centres:
            lengths = np.linalg.norm(atoms, axis=1, keepdims=True)
            atoms = atoms / np.where(lengths > 0, lengths, 1)
        self.components_, self.n_components_ = atoms, len(atoms)
        self.n_steps_ = self.learner_.n_steps
        return self


@dataclass(repr=False, eq=False, kw_only=True)
class DictionaryLearning(_Factorisation):
    """The mean of ``½‖x − aD‖² + weight·penalty(a)``, for atoms of norm at most 1.

    `penalty` is ℓ1 by default. `TreeL2` or `TreeLinf` makes a hierarchy of atoms.
    """

    batch_size: int | None = 512

    def _factors(self, penalty: Any) -> tuple[Factor, Factor]:
        return Factor(penalty, self.weight), FREE


class SparsePCA(_Factorisation):
    """The mean of ``½‖x − mean − aD‖²`` plus ``weight·Σ penalty(atom)``.

    Each atom's coefficients have a mean square of at most 1. `penalty` is ℓ1 by default, and
    `Compact` gives convex supports. `components_` has unit rows, and codes are by least squares.
    """

    _centres = True

    def _factors(self, penalty: Any) -> tuple[Factor, Factor]:
        return FREE, Factor(penalty, self.weight)


@dataclass(repr=False, eq=False, kw_only=True)
class NMF(_Factorisation):
    """As `DictionaryLearning`, with nothing negative, and no penalty unless `weight` is above 0."""

    weight: float = 0.0
    _is_positive = True

    def _factors(self, penalty: Any) -> tuple[Factor, Factor]:
        inner = Factor(penalty).inner
        return Factor(NonNegative(inner), self.weight), Factor(NonNegative())
