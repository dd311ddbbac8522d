"""Progress as a fraction of the work, passed down through its stages."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise

Progress = Callable[[float], None]


def ignore(fraction: float) -> None:
    """The progress callback of callers who do not care."""


def stages(progress: Progress, costs: Sequence[float]) -> Iterator[Progress]:
    """One callback for each stage of a job, given roughly what each stage costs."""
    whole = sum(costs)
    for start, stop in pairwise([0.0, *accumulate(costs)]):
        yield _between(progress, start / whole, stop / whole)


def _between(progress: Progress, start: float, stop: float) -> Progress:
    return lambda fraction: progress(min(stop, start + fraction * (stop - start)))
