import signal

import numpy as np
import pytest
from hypothesis import settings
from skimage import data

import imgsub

# No deadline: the first example of a test may compile a kernel.
settings.register_profile("seeded", deadline=None, derandomize=True, max_examples=60, database=None)
settings.load_profile("seeded")

# A shell starts background jobs with Ctrl-C ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _default_threads():
    yield
    imgsub.set_threads(None)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def grey():
    """A 256×256 photograph in 0..1."""
    return data.camera()[40:296, 130:386] / 255


@pytest.fixture(scope="session")
def colour():
    """A 256×256 RGB photograph in 0..1."""
    return data.astronaut()[:256, 100:356] / 255


@pytest.fixture(scope="session")
def psnr():
    return lambda image, truth: -10 * np.log10(np.mean((image - truth) ** 2) + 1e-20)
