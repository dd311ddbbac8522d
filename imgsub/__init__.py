"""Image restoration on sparse models and submodular optimisation.

Public names load on first use, so ``import imgsub`` pays for neither NumPy nor Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from imgsub import chains, cuts, prox, sparse, submodular
    from imgsub.files.arrays import read_image, read_mask, write_image
    from imgsub.files.frames import read_frames
    from imgsub.files.models import (
        load_background,
        load_dictionary,
        save_background,
        save_dictionary,
    )
    from imgsub.patches.dictionary import PatchDictionary
    from imgsub.pipelines.background import BackgroundModel, subtract_background
    from imgsub.pipelines.denoise import denoise, denoise_with_report, estimate_noise
    from imgsub.pipelines.inpaint import inpaint
    from imgsub.pipelines.learn import learn
    from imgsub.pipelines.segment import Segmenter, cut_out, segment
    from imgsub.runtime.threads import set_threads

__version__ = "0.1.0"
__all__ = [
    "BackgroundModel",
    "PatchDictionary",
    "Segmenter",
    "chains",
    "cut_out",
    "cuts",
    "denoise",
    "denoise_with_report",
    "estimate_noise",
    "inpaint",
    "learn",
    "load_background",
    "load_dictionary",
    "prox",
    "read_frames",
    "read_image",
    "read_mask",
    "save_background",
    "save_dictionary",
    "segment",
    "set_threads",
    "sparse",
    "submodular",
    "subtract_background",
    "write_image",
]

_SUBPACKAGES = ("chains", "cuts", "notebook", "prox", "sparse", "submodular")
_ACCEPTING_DASK = ("denoise", "denoise_with_report", "estimate_noise", "inpaint")
_HOMES = {
    "BackgroundModel": "pipelines.background",
    "subtract_background": "pipelines.background",
    "Segmenter": "pipelines.segment",
    "cut_out": "pipelines.segment",
    "denoise": "pipelines.denoise",
    "denoise_with_report": "pipelines.denoise",
    "estimate_noise": "pipelines.denoise",
    "load_background": "files.models",
    "read_frames": "files.frames",
    "read_image": "files.arrays",
    "read_mask": "files.arrays",
    "write_image": "files.arrays",
    "save_background": "files.models",
    "segment": "pipelines.segment",
    "set_threads": "runtime.threads",
    "save_dictionary": "files.models",
    "load_dictionary": "files.models",
    "inpaint": "pipelines.inpaint",
    "learn": "pipelines.learn",
    "PatchDictionary": "patches.dictionary",
}


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"imgsub.{name}")
    if name in _HOMES:
        value = getattr(import_module(f"imgsub.{_HOMES[name]}"), name)
        if name in _ACCEPTING_DASK:
            wrapped = import_module("imgsub.scale.dispatch").accepting_dask(value)
            return globals().setdefault(name, wrapped)
        return value
    raise AttributeError(f"module 'imgsub' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
