"""The options that say how a command runs, as opposed to what it makes."""

import gc
import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self

import typer

from imgsub.cli import console
from imgsub.cli.usage import bad, blaming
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
            raise bad("--workers", "give it or --scheduler, not both")
        if call.scheduler == "":
            raise bad("--scheduler", "the address is empty")
        if call.has_cluster:
            with blaming(call._cluster_option):
                require_extra("a cluster")
        set_threads(call.threads)
        return call

    @property
    def axes(self) -> str | None:
        axes: str | None = self.settings["axes"]
        return axes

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
        if self.workers:
            opening = self._local_cluster(self.workers)
        else:
            from imgsub.scale import cluster

            opening = cluster.joined(str(self.scheduler), self.threads)
        with ExitStack() as stack:
            with blaming(self._cluster_option):
                pool = stack.enter_context(opening)
            yield pool

    def _local_cluster(self, wanted: int) -> AbstractContextManager["Pool"]:
        from imgsub.runtime.threads import set_threads
        from imgsub.scale.forking import start_method

        has_chunks = "chunk" in self.settings
        modules = ["imgsub.scale.cluster", *["imgsub.scale.runs"] * has_chunks]
        method = start_method(modules)
        cluster, *_ = map(import_module, modules)  # meanwhile, rather than while the workers wait
        gc.freeze()  # searching those modules for garbage would delay the exit
        workers, threads = cluster.fitted_to_cores(wanted, self.threads)
        if (workers, threads) != (wanted, self.threads or threads):
            console.warn(f"the cores allow only --workers {workers} --threads {threads}")
        if has_chunks:  # the workers rest while this process reads or writes a whole file
            set_threads(workers * threads)
        opening: AbstractContextManager[Pool] = cluster.started(workers, threads, method)
        return opening

    @property
    def _cluster_option(self) -> str:
        return "--workers" if self.workers else "--scheduler"


def quieten_codecs() -> None:
    """They remark on harmless oddities; what matters reaches us as an exception."""
    warnings.filterwarnings("ignore", module=r"PIL\.|zarr\.")
    logging.getLogger("tifffile").addHandler(_TIFF_LOG)
