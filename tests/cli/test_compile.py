"""`imgsub compile`, in fresh processes on a copy of the package, with one cheap step."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import imgsub
from imgsub.cli import app
from imgsub.pipelines import warm_up

COMPILE = """
import sys, imgsub.cli
from imgsub.pipelines import warm_up
warm_up.PIPELINES = {"isotonic": lambda: imgsub.chains.isotonic([2.0, 1.0])}
sys.exit(imgsub.cli.main(["compile"]))
"""
USE = """
import imgsub
from imgsub.runtime.jit import on_first_compile
with on_first_compile(lambda: print("compiling")):
    print(imgsub.chains.isotonic([2.0, 1.0])[0])
"""
# Permissions would not stop root. Numba tries each folder with a temporary file.
READ_ONLY = """
import tempfile
def refuse(**_): raise PermissionError
tempfile.TemporaryFile = refuse
"""
FULL_DISK = """
from numba.core import caching
def refuse(*_): raise OSError(28, "No space left on device")
caching.IndexDataCacheFile.save = refuse
"""


@pytest.fixture
def site(tmp_path):
    source = Path(imgsub.__file__).parent
    shutil.copytree(source, tmp_path / "site/imgsub", ignore=shutil.ignore_patterns("*.nb?"))
    return tmp_path / "site"


def python(site, code, **variables):
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    environment |= {"XDG_CACHE_HOME": str(site.parent / "home"), **variables}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, cwd=site, env=environment, capture_output=True, text=True)


def test_kernels_survive_a_read_only_copy_with_new_file_times(site):
    assert python(site, COMPILE).stdout.endswith(f"under {site / 'imgsub'}\n")
    copy = shutil.copytree(site, site.parent / "copy", copy_function=shutil.copyfile)
    assert python(copy, READ_ONLY + USE).stdout == "1.5\n"


def test_a_chosen_folder_is_read_although_another_is_writable(site):
    folder = str(site.parent / "kernels")
    assert python(site, COMPILE, NUMBA_CACHE_DIR=folder).stdout.endswith(f"under {folder}\n")
    locked = "from numba.core import caching\n"
    locked += "caching.UserProvidedCacheLocator.from_function = lambda *_: None\n"
    assert python(site, locked + USE, NUMBA_CACHE_DIR=folder).stdout == "1.5\n"


@pytest.mark.parametrize(("fault", "cause"), [(READ_ONLY, "writable"), (FULL_DISK, "No space")])
def test_it_fails_if_kernels_cannot_be_stored(site, fault, cause):
    done = python(site, fault + COMPILE)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in line
    assert "NUMBA_CACHE_DIR" in line


def test_every_command_has_a_step():
    commands = set(typer.main.get_command(app).commands)
    assert commands - {"compile"} == set(warm_up.PIPELINES)
