"""Where tasks run: in this process, or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Protocol, TypeVar

from imgsub.runtime.threads import serial_blas

Item = TypeVar("Item")
Result = TypeVar("Result")


class WorkersLostError(OSError):
    """The cluster as a whole has failed, so no other task would fare better."""


class Pool(Protocol):
    def map(
        self,
        task: Callable[[Item], Result],
        items: Iterable[Item],
        on_crash: Callable[[Item, OSError], Result] | None = None,
    ) -> Iterator[tuple[Item, Result]]:
        """Yield each item with its result as they finish, or raise a task's exception.

        A task may run twice. `on_crash` gives the result of one that keeps killing its worker.
        """


class ThisProcess:
    """One task after the other, each on all threads."""

    def map(
        self,
        task: Callable[[Item], Result],
        items: Iterable[Item],
        on_crash: Callable[[Item, OSError], Result] | None = None,
    ) -> Iterator[tuple[Item, Result]]:
        for item in items:
            with serial_blas():
                result = task(item)
            yield item, result


def in_order_on(pool: Pool, task: Callable[[Item], Result], items: list[Item]) -> Iterator[Result]:
    """Each item's result in turn. Those that finish early wait in memory."""
    early: dict[int, Result] = {}
    turn = 0
    for (number, _), result in pool.map(partial(_on_second, task), enumerate(items)):
        early[number] = result
        while turn in early:
            yield early.pop(turn)
            turn += 1


def _on_second(task: Callable[[Item], Result], pair: tuple[int, Item]) -> Result:
    return task(pair[1])
