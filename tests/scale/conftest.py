import json
from types import SimpleNamespace

import numpy as np
import pytest
import zarr

from imgsub.cli import main


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def clean(grey):
    """300×400, which chunks of 128 and 256 cut unevenly."""
    return np.pad(grey, [(0, 44), (0, 144)], "symmetric")


@pytest.fixture(scope="session")
def noisy(clean):
    noise = np.random.default_rng(0).normal(0, 15, clean.shape)
    return (255 * clean + noise).round().clip(0, 255).astype("u1")


@pytest.fixture
def store():
    """Save a plain Zarr array."""

    def store(name, samples, **options):
        options.setdefault("chunks", tuple(min(length, 100) for length in samples.shape))
        return zarr.create_array(name, data=samples, overwrite=True, **options)

    return store


@pytest.fixture
def run(capsys):
    """Run a command line, and return its status, its JSON records and the lines of its stderr."""

    def run(line):
        status = main([*line.split(), "--json", "--quiet"])
        out, err = capsys.readouterr()
        return SimpleNamespace(
            status=status, records=json.loads(out or "[]"), errors=err.splitlines()
        )

    return run
