"""The options that say how a command runs, as opposed to what it makes."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import typer

from imgsub.cli import console
from imgsub.cli.targets import cause_of
from imgsub.scale import require_extra

if TYPE_CHECKING:
    from imgsub.scale.pools import Pool

_PLACES = ("inputs", "output")
_TIFF_LOG = logging.NullHandler()


@dataclass(frozen=True)
class Call:
    """`settings` are the command's name and all its other options: what its results depend on."""

    force: bool
    quiet: bool
    as_json: bool
    threads: int | None
    workers: int | None
    scheduler: str | None
    settings: Mapping[str, Any]

    @classmethod
    def of(cls, context: typer.Context) -> Self:
        """Check the options, and set the threads of this process."""
        from imgsub.runtime.threads import set_threads

        given = {name: value for name, value in context.params.items() if name not in _PLACES}
        names = "force", "quiet", "as_json", "threads", "workers", "scheduler"
        own = {name: given.pop(name) for name in names}
        call = cls(**own, settings=given | {"command": context.info_name})
        if call.workers and call.scheduler is not None:
            raise typer.BadParameter("give it or --scheduler, not both.", param_hint="'--workers'")
        if call.scheduler == "":
            raise typer.BadParameter("the address is empty.", param_hint="'--scheduler'")
        if call.has_cluster:
            with call._blaming_option():
                require_extra("a cluster")
        set_threads(call.threads)
        return call

    @property
    def has_cluster(self) -> bool:
        return bool(self.workers or self.scheduler)

    @contextmanager
    def pool(self) -> Iterator["Pool"]:
        """Start or join the cluster, if there is to be one."""
        if not self.has_cluster:
            from imgsub.scale.pools import ThisProcess

            yield ThisProcess()
            return
        from imgsub.scale import cluster

        if self.workers:
            workers, threads = cluster.fitted_to_cores(self.workers, self.threads)
            if (workers, threads) != (self.workers, self.threads or threads):
                console.complain(
                    f"warning: the cores allow only --workers {workers} --threads {threads}"
                )
            opening = cluster.started(workers, threads)
        else:
            opening = cluster.joined(str(self.scheduler), self.threads)
        with ExitStack() as stack:
            with self._blaming_option():
                pool = stack.enter_context(opening)
            yield pool

    @contextmanager
    def _blaming_option(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            option = "'--workers'" if self.workers else "'--scheduler'"
            raise typer.BadParameter(f"{cause_of(error)}.", param_hint=option) from error


def quieten_codecs() -> None:
    """They remark on harmless oddities; what matters reaches us as an exception."""
    warnings.filterwarnings("ignore", module=r"PIL\.|zarr\.")
    logging.getLogger("tifffile").addHandler(_TIFF_LOG)
