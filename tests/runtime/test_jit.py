"""Compilation and its cache, in fresh processes on a copy of the package."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import imgsub

DENOISE = """
import numpy as np, imgsub
from imgsub.runtime.jit import on_first_compile
with on_first_compile(lambda: print("compiling")):
    print(imgsub.denoise(np.random.default_rng(0).normal(5, 1, (16, 16)), sigma=1).std() < 0.4)
"""
PURSUE = """
import numpy as np, imgsub
from imgsub.runtime.jit import on_first_compile
with on_first_compile(lambda: print("compiling")):
    print(imgsub.sparse.omp([[3, 1]], np.eye(2), n_nonzero=1).sum())
"""


@pytest.fixture
def package(tmp_path):
    source = Path(imgsub.__file__).parent
    return shutil.copytree(source, tmp_path / "imgsub", ignore=shutil.ignore_patterns("__pyc*"))


def run(package, code, **variables):
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-c", code]
    done = subprocess.run(
        command, cwd=package.parent, env=environment | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_import_and_help_load_neither_numba_nor_numpy(package):
    code = "import sys, imgsub.cli; imgsub.cli.main(['denoise', '--help']); print(*sys.modules)"
    assert not {"numba", "numpy"} & set(run(package, code))


def test_the_second_process_compiles_nothing(package):
    assert run(package, DENOISE) == ["compiling", "True"]
    assert run(package, DENOISE + "import sys; print('scipy.linalg' in sys.modules)") == [
        "True",
        "False",
    ]


def test_editing_an_inlined_file_recompiles_its_callers(package):
    assert run(package, PURSUE) == ["compiling", "3.0"]
    inlined = package / "sparse" / "active_set.py"
    inlined.write_text(inlined.read_text().replace("[entry] = value", "[entry] = 2 * value"))
    assert run(package, PURSUE) == ["compiling", "6.0"]


def test_works_with_nowhere_to_write_a_cache(package):
    # Files in the folders' places stop even root, whom permissions would not.
    for folder in [package, *(path for path in package.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    blocked = str(package / "__pycache__")
    assert run(package, DENOISE, HOME=blocked, XDG_CACHE_HOME=blocked) == ["compiling", "True"]


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="names an x86 processor")
def test_narrow_vectors_give_the_same_quality(package, grey, rng, psnr):
    noisy = grey[:96, :96] + rng.normal(0, 0.1, (96, 96))
    np.save(package.parent / "noisy.npy", noisy)
    code = "import numpy as np, imgsub; np.save('out.npy', imgsub.denoise(np.load('noisy.npy')))"
    run(package, code, NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES="")
    narrow, native = np.load(package.parent / "out.npy"), imgsub.denoise(noisy)
    assert psnr(narrow, grey[:96, :96]) == pytest.approx(psnr(native, grey[:96, :96]), abs=0.1)
