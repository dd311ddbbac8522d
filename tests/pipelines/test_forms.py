"""No other type or layout of a picture starts a second long compilation."""

import sys
from collections import deque

import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher
from skimage import data

import imgsub

PICTURE = data.astronaut()[::8, ::8].copy()
Y, X = np.ogrid[:64, :64]
DISC = np.hypot(Y - 30, X - 26) < 15
SCRIBBLES = (np.hypot(Y - 40, X - 20) < 3) + 2 * (np.hypot(Y - 10, X - 55) < 3)
TYPES = [PICTURE * np.uint16(257), PICTURE / 255, PICTURE.astype(">i4")]
LAYOUTS = [np.asfortranarray(PICTURE[::-1])[::-1], np.broadcast_to(PICTURE, PICTURE.shape)]


def signatures():
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("imgsub.")]
    kernels = {k for module in modules for k in vars(module).values() if isinstance(k, Dispatcher)}
    return {(kernel, signature) for kernel in kernels for signature in kernel.signatures}


def newly_compiled(call, pictures):
    before = signatures()
    for picture in pictures:
        call(picture)
    return {kernel.__name__ for kernel, _ in signatures() - before}


CALLS = {
    "box": lambda image: imgsub.Segmenter(image, box=(5, 3, 50, 60)).stroke([(20, 40)], 0),
    "scribbles": lambda image: imgsub.segment(image, scribbles=SCRIBBLES),
    "classes": lambda image: imgsub.segment(image, classes=3),
    "texture": lambda image: imgsub.segment(image, scribbles=SCRIBBLES, features="texture"),
    "cut_out": lambda image: imgsub.cut_out(image, DISC),
    "learn": lambda image: imgsub.learn([image], n_atoms=16, n_steps=2),
}


@pytest.mark.parametrize("name", CALLS)
def test_pictures_of_any_form_share_their_kernels(name):
    CALLS[name](PICTURE)
    assert not newly_compiled(CALLS[name], [*TYPES, *LAYOUTS, PICTURE[..., 1]])


def test_only_the_kernels_that_read_whole_frames_depend_on_their_type():
    def subtract(image):
        frames = [image.copy("K") for _ in range(8)]
        for time, frame in enumerate(frames):
            frame[20:40, 5 * time : 5 * time + 20] = image[:20, :20].max()
            frame.flags.writeable = image.flags.writeable
        return deque(imgsub.subtract_background(frames, look_ahead=6), maxlen=1)[0].background

    subtract(PICTURE)
    assert not newly_compiled(subtract, [*LAYOUTS, PICTURE[..., 1]])
    assert newly_compiled(subtract, TYPES) <= {"_average", "_blend", "_retrace"}
