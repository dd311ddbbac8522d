"""Images larger than memory, and more than one machine, on Dask and Zarr.

Importing this package loads neither.
"""

from importlib.util import find_spec

from imgsub.runtime.extras import missing_extra

#: The side of a chunk in pixels, unless another is asked for.
CHUNK = 2048
CHUNK_SIDES = tuple(2**power for power in range(7, 15))


def has_extra() -> bool:
    """Whether Dask and Zarr are installed."""
    return all(map(find_spec, ("dask", "distributed", "zarr")))


def require_extra(purpose: str) -> None:
    """Raise ValueError, naming the cure, unless they are."""
    if not has_extra():
        raise ValueError(missing_extra(purpose, "Dask and Zarr", "scale"))
