"""Beyond the two float types, no type or layout of an array makes the core compile again."""

import sys
from importlib import import_module
from pathlib import Path

import numpy as np
from numba.core.dispatcher import Dispatcher


def signatures():
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("imgsub.")]
    kernels = {k for module in modules for k in vars(module).values() if isinstance(k, Dispatcher)}
    return {(kernel, signature) for kernel in kernels for signature in kernel.signatures}


def test_other_types_and_layouts_use_the_same_kernels(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    sweep = import_module("benchmarks.sweep_core")
    y = sweep.picture(sweep.SMALL)
    for name, (call, _) in sweep.CALLS.items():
        call(y.astype(np.float64))
        call(y.astype(np.float32))
        call(np.asfortranarray(y))  # the solvers have a small kernel for this order
        before = signatures()
        for form, array in sweep.forms(y).items():
            call(array)
            assert signatures() == before, f"{name} compiled again for {form}"
