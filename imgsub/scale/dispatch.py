"""The public functions that send a Dask array to `lazy`, and any other to its pipeline."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any


def accepting_dask(pipeline: Callable[..., Any]) -> Callable[..., Any]:
    """`pipeline`, whose first argument is an image, as ``imgsub`` exports it."""

    @functools.wraps(pipeline)
    def public(image: Any, *arguments: Any, **options: Any) -> Any:
        # Whoever has a Dask array has imported its module.
        if not isinstance(image, getattr(sys.modules.get("dask.array"), "Array", ())):
            return pipeline(image, *arguments, **options)
        from imgsub.scale import lazy

        call = inspect.signature(pipeline).bind(image, *arguments, **options)
        call.apply_defaults()
        if call.arguments.pop("progress", None):
            raise ValueError("progress cannot follow a lazy array; use Dask's own progress bar")
        return getattr(lazy, pipeline.__name__)(**call.arguments)

    public.__module__ = "imgsub"  # where pickle finds it
    return public
