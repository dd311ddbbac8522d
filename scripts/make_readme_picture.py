"""Rebuild docs/pipelines.jpg: the four pipelines on sample_images/, with default options."""

from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

import imgsub

ROOT = Path(__file__).parents[1]
SAMPLES, PATH = ROOT / "sample_images", ROOT / "docs" / "pipelines.jpg"
WIDTH, HEIGHT, GAP, TITLE = 342, 228, 10, 34
FACE = np.s_[62:176, 138:309]  # half a panel each way, so that the grain shows
FRAME = 45

Pair = tuple[NDArray[np.uint8], NDArray[np.uint8]]


def denoised() -> Pair:
    noisy = imgsub.read_image(SAMPLES / "astronaut_noisy.jpg")
    return noisy[FACE], imgsub.denoise(noisy)[FACE]


def segmented() -> Pair:
    photo = imgsub.read_image(SAMPLES / "coffee.jpg")
    return photo, imgsub.cut_out(photo, imgsub.segment(photo))


def inpainted() -> Pair:
    damaged = imgsub.read_image(SAMPLES / "cat_damaged.png")
    mask = imgsub.read_mask(SAMPLES / "cat_scratches.png", damaged)
    return damaged, imgsub.inpaint(damaged, mask)


def subtracted() -> Pair:
    results = imgsub.subtract_background(imgsub.read_frames(SAMPLES / "coffee_clip.mp4"))
    result = next(islice(results, FRAME, None))
    return result.frame, np.dstack([result.frame, np.uint8(255) * result.mask])


def panel(pixels: NDArray[np.uint8]) -> Image.Image:
    """At the panels' size, with a chequerboard behind what is transparent."""
    squares = (np.indices((HEIGHT, WIDTH)) // 12).sum(axis=0) % 2
    board = Image.fromarray((240 - 25 * squares).astype(np.uint8)).convert("RGBA")
    picture = Image.fromarray(pixels).convert("RGBA")
    return Image.alpha_composite(board, picture.resize(board.size, Image.Resampling.LANCZOS))


def main() -> None:
    columns = {
        "denoise": (denoised(), "noisy, enlarged", "denoised"),
        "segment": (segmented(), "no hints", "cut out"),
        "inpaint": (inpainted(), "damaged", "filled, from a mask"),
        "background": (subtracted(), "a frame of a video", "what moves"),
    }
    sheet = Image.new("RGB", (4 * (WIDTH + GAP) - GAP, TITLE + 2 * HEIGHT + GAP), "white")
    pen = ImageDraw.Draw(sheet, "RGBA")
    large, small = ImageFont.load_default(22), ImageFont.load_default(17)
    for column, (command, (pair, *labels)) in enumerate(columns.items()):
        left = column * (WIDTH + GAP)
        pen.text((left + WIDTH / 2, TITLE / 2), f"imgsub {command}", "black", large, "mm")
        for row, (pixels, label) in enumerate(zip(pair, labels, strict=True)):
            top = TITLE + row * (HEIGHT + GAP)
            sheet.paste(panel(pixels), (left, top))
            pen.rectangle((left, top, left + small.getlength(label) + 14, top + 26), (0, 0, 0, 170))
            pen.text((left + 7, top + 13), label, "white", small, "lm")
    sheet.save(PATH, quality=86, subsampling=0, optimize=True)


if __name__ == "__main__":
    main()
