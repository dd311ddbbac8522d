"""Large holes: error, texture kept and speed, against OpenCV and scikit-image.

A blur has the least error when the truth cannot be known, so read PSNR together with the texture
kept: the mean size of the gradients in the holes, as a share of the truth's.
"""

from collections.abc import Callable, Iterator

import numpy as np
from PIL import Image

from benchmarks.harness import Array, Row, Score, Setup, psnr
from imgsub.pipelines.inpaint.holes import fill_holes

Filler = Callable[[Array, Array], Array]


def _ours(picture: Array, holes: Array) -> Array:
    planes = picture.transpose(2, 0, 1).astype(np.float32, order="C")
    fill_holes(planes, holes)
    return planes.transpose(1, 2, 0).clip(0, 255)


def _telea(picture: Array, holes: Array) -> Array:
    import cv2

    return cv2.inpaint(picture, holes.astype(np.uint8), 3, cv2.INPAINT_TELEA)


def _shift_map(picture: Array, holes: Array) -> Array:
    """In CIELAB, as its documentation advises."""
    import cv2

    lab = cv2.cvtColor(picture, cv2.COLOR_RGB2Lab)
    result = np.zeros_like(lab)
    cv2.xphoto.inpaint(lab, (~holes).astype(np.uint8) * 255, result, cv2.xphoto.INPAINT_SHIFTMAP)
    return cv2.cvtColor(result, cv2.COLOR_Lab2RGB)


def _biharmonic(picture: Array, holes: Array) -> Array:
    from skimage.restoration import inpaint_biharmonic

    return 255 * inpaint_biharmonic(picture, holes, channel_axis=-1)


PEERS = {"OpenCV Telea": _telea, "OpenCV shift-map": _shift_map, "biharmonic": _biharmonic}


def _four_holes(height: int, width: int) -> Array:
    """A square in the middle, one at a border, one in a corner, and a long strip."""
    holes = np.zeros((height, width), bool)
    y, x = height // 2, width // 2
    holes[y - 32 : y + 32, x - 32 : x + 32] = holes[y - 32 : y + 32, -48:] = holes[:48, :48] = True
    holes[height * 3 // 4 :, width // 4 : -width // 4][:20] = True
    return holes


def _texture(picture: Array, holes: Array) -> float:
    return float(np.hypot(*np.gradient(picture.mean(axis=2)))[holes].mean())


def _score(setup: Setup, filler: Filler, cases: list[tuple[Array, Array]]) -> Score:
    damaged = [(truth * ~holes[..., None], holes) for truth, holes in cases]
    results, seconds = setup.timed(lambda: [filler(*case) for case in damaged])
    scores = [
        (
            psnr(result[holes] / 255, truth[holes] / 255),
            _texture(result, holes) / _texture(truth, holes),
        )
        for result, (truth, holes) in zip(results, cases, strict=True)
    ]
    decibels, texture = np.mean(scores, axis=0)
    return Score(f"{decibels:.2f} dB, {texture:.0%} of texture", seconds)


def large_holes(setup: Setup) -> Iterator[Row]:
    from skimage import data

    textures = [np.dstack([load()] * 3) for load in (data.brick, data.grass, data.gravel)]
    work = {
        f"Four holes in {name}": [(one, _four_holes(*one.shape[:2])) for one in pictures]
        for name, pictures in [
            ("kodak12", setup.pictures("kodak12")),
            ("brick, grass, gravel", textures),
        ]
    }
    for name in ("library", "vase"):
        picture, holes = (
            np.asarray(Image.open(setup.data / "inpainting" / folder / f"{name}.png"))
            for folder in ("images", "masks")
        )
        work[f"`{name}`"] = [(picture, holes > 127)]
    _ours(*work["`vase`"][0])
    for name, cases in work.items():
        ours = _score(setup, _ours, cases)
        for peer, filler in PEERS.items():
            yield Row(name, ours, peer, _score(setup, filler, cases))
