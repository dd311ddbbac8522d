"""A dictionary for each class, trained to fit it better than the others do.

The cost is that of Mairal, Bach, Ponce, Sapiro and Zisserman (2008): the softmax loss of the
errors that the dictionaries leave, plus a share of each class's own error.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgsub.runtime.checks import Floats, Seed, finite_floats, non_negative, whole_number
from imgsub.runtime.threads import serial_blas
from imgsub.sparse.coding import Codes, Dictionary, checked_problem, encode, padded_rows
from imgsub.sparse.online import OnlineLearner
from imgsub.sparse.pursuit import Pursuit

# A dictionary is e times as likely as another if its error is lower by this share of their mean.
_SOFTNESS = 0.2
# What a signal counts for its own dictionary once it is classified beyond doubt.
_RECONSTRUCTION = 0.3
# Who is mistaken for whom means little until the atoms fit their own class a little.
_PLAIN_STEPS = 3


@dataclass
class ClassDictionaries:
    """A classifier: a signal belongs to the class whose atoms leave the least error.

    >>> X = np.array([[1.0, 0], [2, 0.1], [0, 1], [0.1, -3]])
    >>> model = ClassDictionaries.learn(X, ["a", "a", "b", "b"], 1, n_nonzero=1)
    >>> model.predict([[-5, 1], [1, 4]]).tolist()
    ['a', 'b']
    """

    classes: NDArray[Any]
    learners: list[OnlineLearner]
    coder: Pursuit

    @classmethod
    def learn(
        cls,
        X: ArrayLike,
        labels: ArrayLike,
        n_atoms: int,
        *,
        n_nonzero: int = 3,
        discrimination: float = 1.0,
        batch_size: int = 512,
        n_steps: int = 30,
        rng: Seed = 0,
    ) -> Self:
        """Learn `n_atoms` for each class from rows of `X`, in batches with equally many of each.

        `discrimination` runs from 0, where each class is learnt alone, to 1.
        """
        signals, given = finite_floats("X", X, ndim=2), np.asarray(labels)
        if given.shape != signals.shape[:1]:
            raise ValueError(f"labels has shape {given.shape}; X needs {len(signals)}, one a row")
        classes, owners = np.unique(given, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"labels holds only {classes.tolist()}; give at least two classes")
        if non_negative("discrimination", discrimination) > 1:
            raise ValueError(f"discrimination must lie between 0 and 1, not {discrimination}")
        share = max(whole_number("batch_size", batch_size, 1) // len(classes), 1)
        generator = np.random.default_rng(rng)
        members = [np.flatnonzero(owners == index) for index in range(len(classes))]
        learners = [OnlineLearner.from_signals(signals[m], n_atoms, rng=generator) for m in members]
        model = cls(classes, learners, Pursuit(whole_number("n_nonzero", n_nonzero, 1), None))
        with serial_blas():
            for step in range(whole_number("n_steps", n_steps, 0)):
                rows = np.concatenate([generator.choice(own, share) for own in members])
                strength = discrimination if step >= _PLAIN_STEPS else 0
                model._step(signals[rows], owners[rows], strength)
        return model

    def errors(self, X: ArrayLike) -> Floats:
        """The squared error that each class's atoms leave, as (signals, classes)."""
        signals, _ = checked_problem(X, self.learners[0].atoms)
        return np.stack([_squares(self._fit(signals, one)[1]) for one in self.learners], axis=1)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class of each row of `X`."""
        return np.asarray(self.classes[self.errors(X).argmin(axis=1)])

    def _fit(self, signals: Floats, learner: OnlineLearner) -> tuple[Codes, Floats]:
        atoms = learner.atoms.astype(signals.dtype, copy=False)
        codes = encode(self.coder, signals, Dictionary(atoms))
        return codes, signals - codes.decode(padded_rows(atoms))[:, : signals.shape[1]]

    def _step(self, batch: Floats, owners: NDArray[np.intp], strength: float) -> None:
        if not strength:
            for index, learner in enumerate(self.learners):
                learner.step(batch[owners == index], self.coder)
            return
        fits = [self._fit(batch, learner) for learner in self.learners]
        errors = np.array([_squares(residuals) for _, residuals in fits])
        scales = _SOFTNESS * errors.mean(axis=0) + np.finfo(errors.dtype).tiny
        odds = np.exp((errors.min(axis=0) - errors) / scales)
        chances = odds / odds.sum(axis=0)
        for index, (learner, (codes, residuals)) in enumerate(
            zip(self.learners, fits, strict=True)
        ):
            own, chance = owners == index, chances[index]
            # The error at other classes' signals counts negatively. That term is concave, so its
            # tangent bounds it, and a tangent changes only the linear statistic.
            pushes = residuals * (strength * chance * ~own)[:, None]
            learner.code_signal -= codes.to_csr(len(learner.atoms)).T @ pushes
            pulls = 1 + strength * (_RECONSTRUCTION - chance[own])
            learner.step(batch[own] * np.sqrt(pulls)[:, None], self.coder)


def _squares(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))
