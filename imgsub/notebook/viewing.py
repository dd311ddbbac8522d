"""Pictures to look at: side by side, or on either side of a slider."""

from base64 import b64encode
from collections.abc import Mapping
from html import escape

import traitlets
from IPython.display import display
from numpy.typing import ArrayLike
from PIL import Image

from imgsub.notebook.previews import one_picture, png, preview, ranges
from imgsub.notebook.widget import PictureWidget
from imgsub.runtime.checks import whole_number
from imgsub.runtime.threads import blocks

# Pixels across a row of pictures: enough for a notebook on a dense screen.
_ROW_WIDTH = 1800
_TALLEST = 480
# Smaller pictures are enlarged into sharp squares.
_COARSE = 200
_CHEQUERS = "repeating-conic-gradient(#ccc 0 25%, #fff 0 50%) 0 0 / 16px 16px"


def show(pictures: Mapping[str, ArrayLike], *, columns: int = 4, stretch: bool = False) -> None:
    """Display pictures side by side, each under its key, in rows of up to `columns`.

    8-bit pictures appear as they are, and masks and labels from black to white. Other pictures of
    one dtype share a scale. With `stretch`, each picture gets its own full contrast.
    """
    if not isinstance(pictures, Mapping) or not pictures:
        raise ValueError('pictures must map labels to arrays, as in show({"Noisy": noisy})')
    columns = min(whole_number("columns", columns, 1), len(pictures))
    checked = [one_picture(repr(label), image) for label, image in pictures.items()]
    figures = [
        _figure(str(label), preview(picture, shown, _ROW_WIDTH // max(columns, 2)))
        for label, picture, shown in zip(pictures, checked, ranges(checked, stretch), strict=True)
    ]
    # Blanks keep the pictures of a short last row at the size of the others.
    figures += [(figures[-1][0], "")] * (-len(figures) % columns)
    html = "".join(_row(figures[part]) for part in blocks(len(figures), columns))
    bundle = {"text/html": html, "text/plain": " | ".join(map(str, pictures))}
    display(bundle, raw=True)  # type: ignore[no-untyped-call]


def _figure(label: str, image: Image.Image) -> tuple[float, str]:
    """The picture's width over its height, and its HTML."""
    style = f"display:block;width:100%;background:{_CHEQUERS}"
    style += ";image-rendering:pixelated" if max(image.size) < _COARSE else ""
    return image.width / image.height, (
        f'<figcaption>{escape(label)}</figcaption><img alt="{escape(label)}" style="{style}" '
        f'src="data:image/png;base64,{b64encode(png(image)).decode()}">'
    )


def _row(figures: list[tuple[float, str]]) -> str:
    """Widths follow the proportions, so that the pictures are equally high."""
    total = sum(aspect for aspect, _ in figures)
    cells = "".join(
        f'<figure style="margin:0;min-width:0;width:{aspect / total:.2%}">{html}</figure>'
        for aspect, html in figures
    )
    style = f"display:flex;align-items:flex-end;gap:8px;max-width:{_TALLEST * total:.0f}px"
    return f'<div style="{style};margin-bottom:8px">{cells}</div>'


class BeforeAfter(PictureWidget):
    """Two pictures of one size, on either side of a line that can be dragged."""

    _esm = PictureWidget.script("slider.js")
    _before = traitlets.Bytes().tag(sync=True)
    _after = traitlets.Bytes().tag(sync=True)
    _labels = traitlets.Tuple(traitlets.Unicode(), traitlets.Unicode()).tag(sync=True)

    def __init__(
        self, before: ArrayLike, after: ArrayLike, *, labels: tuple[str, str] = ("Before", "After")
    ) -> None:
        pair = one_picture("before", before), one_picture("after", after)
        first, second = (picture.samples for picture in pair)
        if first.shape[:2] != second.shape[:2]:
            raise ValueError(
                f"before has shape {first.shape} and after {second.shape}; give two of one size"
            )
        if isinstance(labels, str) or len(labels) != 2:
            raise ValueError(f"labels must be two texts, not {labels!r}")
        left, right = map(png, map(preview, pair, ranges(pair)))
        super().__init__(pair[0], _before=left, _after=right, _labels=tuple(map(str, labels)))
