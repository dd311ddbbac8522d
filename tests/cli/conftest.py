import sys
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from imgsub.cli import main


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    """Run `imgsub denoise`, and return its status, its stdout and the lines of its stderr."""

    def run(*arguments):
        status = main(["denoise", *arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, errors=err.splitlines())

    return run


@pytest.fixture
def pipeline(monkeypatch):
    """Stand in for the denoiser: halve the pixels, and record each call's options."""
    fake = SimpleNamespace(calls=[], during=lambda: None, solves=[])
    noise = SimpleNamespace(sigma=3.0, describe=lambda: "noise σ 3", summary=lambda: {"sigma": 3.0})

    fake.noise = [noise]

    def denoise_with_report(image, *, progress, **options):
        fake.calls.append(options)
        fake.during()
        if progress:
            progress(1.0)
        return SimpleNamespace(image=image // 2, noise=fake.noise, solves=fake.solves)

    fake.denoise_with_report = denoise_with_report
    monkeypatch.setitem(sys.modules, "imgsub.pipelines.denoise", fake)
    return fake


@pytest.fixture
def save(tmp_path):
    """Save a flat 8×6 picture."""

    def save(name, value=100, mode="L"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new(mode, (8, 6), value).save(tmp_path / name)
        return tmp_path / name

    return save


@pytest.fixture
def load():
    def load(name):
        with Image.open(name) as image:
            return np.asarray(image)

    return load


@pytest.fixture
def listing(tmp_path):
    """Every file under the working folder, hidden ones too."""
    return lambda: {
        path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*") if path.is_file()
    }
