"""Text and scattered pixels against OpenCV's FSR and scikit-image's biharmonic fill."""

from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from skimage import data
from skimage.restoration import inpaint_biharmonic

import imgsub
from benchmarks.commands import peak_memory
from benchmarks.harness import Array, Row, Score, Setup, psnr

DAMAGE = {"50% missing": 0.5, "80% missing": 0.8, "text": None}


def text_mask(setup: Setup, shape: tuple[int, ...]) -> Array:
    text = np.asarray(Image.open(setup.data / "inpainting/masks/kate.png").convert("L")) > 127
    return np.pad(text, [(0, length) for length in shape[:2]], "wrap")[: shape[0], : shape[1]]


def fsr(picture: Array, mask: Array) -> Array:
    import cv2

    source = np.ascontiguousarray(picture[..., ::-1]) if picture.ndim == 3 else picture
    result = np.zeros_like(source)
    cv2.xphoto.inpaint(source, 255 * (~mask).view(np.uint8), result, cv2.xphoto.INPAINT_FSR_FAST)
    return result[..., ::-1] if picture.ndim == 3 else result


def biharmonic(picture: Array, mask: Array) -> Array:
    return 255 * inpaint_biharmonic(picture, mask, channel_axis=-1 if picture.ndim == 3 else None)


def _compare(setup: Setup, name: str, pictures: list[Array]) -> Iterator[Row]:
    """The peers, which are slow, run once."""
    once = Setup(setup.data, 1)
    for damage, share in DAMAGE.items():
        masks = [
            np.random.default_rng(i).random(p.shape[:2]) < share
            if share
            else text_mask(setup, p.shape)
            for i, p in enumerate(pictures)
        ]

        def score(method: Callable[..., Array], timer: Setup, masks: list[Array] = masks) -> Score:
            qualities, seconds = [], 0.0
            for picture, mask in zip(pictures, masks, strict=True):
                damaged = picture.copy()
                damaged[mask] = 0
                result, taken = timer.timed(method, damaged, mask)
                qualities.append(psnr(result / 255, picture / 255))
                seconds += taken
            return Score(f"{np.mean(qualities):.2f} dB", seconds)

        ours = score(imgsub.inpaint, setup)
        for peer, method in {"FSR": fsr, "biharmonic": biharmonic}.items():
            yield Row(f"{name}, {damage}", ours, peer, score(method, once))


def grey(setup: Setup) -> Iterator[Row]:
    yield from _compare(setup, "set12", setup.pictures("set12"))


def colour(setup: Setup) -> Iterator[Row]:
    crops = [picture[128:384, 128:384] for picture in setup.pictures("kodak12")]
    yield from _compare(setup, "kodak12, 256² crops", crops)


def textures(setup: Setup) -> Iterator[Row]:
    pictures = [data.grass(), data.gravel(), data.chelsea()[44:, 150:, 1]]
    yield from _compare(setup, "Grass, gravel and fur", [p[:256, :256] for p in pictures])


def large(setup: Setup) -> Iterator[Row]:
    photograph = setup.pictures("large")[0]
    with TemporaryDirectory() as folder:
        path, mask = Path(folder, "large.jpg"), Path(folder, "mask.png")
        for height, width in [(3000, 4000), (6000, 8000)]:
            extended = np.pad(photograph, [(0, height), (0, width), (0, 0)], mode="symmetric")
            Image.fromarray(extended[:height, :width]).save(path, quality=95)
            Image.fromarray(text_mask(setup, (height, width))).save(mask)
            work = f"Whole command, {height * width / 1e6:.0f}-megapixel JPEG under text"
            yield Row(work, peak_memory(setup, "inpaint", path, "--mask", mask))
