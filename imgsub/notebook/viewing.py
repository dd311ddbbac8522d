"""Pictures to look at: side by side, or on either side of a slider."""

from base64 import b64encode
from collections.abc import Mapping
from html import escape

import traitlets
from IPython.display import display
from numpy.typing import ArrayLike

from imgsub.notebook.previews import common_range, one_picture, png, preview
from imgsub.notebook.widget import PictureWidget
from imgsub.runtime.checks import whole_number

# Pixels across a row of pictures: enough for a notebook on a dense screen.
_ROW_WIDTH = 1800
_TALLEST = 520
_CHEQUERS = "repeating-conic-gradient(#ccc 0 25%, #fff 0 50%) 0 0 / 16px 16px"


def show(pictures: Mapping[str, ArrayLike], *, columns: int = 4, stretch: bool = False) -> None:
    """Display pictures side by side, each under its key, in rows of up to `columns`.

    8-bit pictures appear as they are, and masks and labels from black to white. Other pictures of
    one dtype share a scale. With `stretch`, each picture gets its own full contrast.
    """
    if not isinstance(pictures, Mapping) or not pictures:
        raise ValueError('pictures must map labels to arrays, as in show({"Noisy": noisy})')
    columns = min(whole_number("columns", columns, 1), len(pictures))
    checked = {label: one_picture(repr(label), image) for label, image in pictures.items()}
    ranges = {label: common_range([each], stretch=stretch) for label, each in checked.items()}
    figures = []
    for label, picture in checked.items():
        dtype, shown = picture.samples.dtype, ranges[label]
        if not stretch and dtype != "uint8":
            ends = [e for k, p in checked.items() if p.samples.dtype == dtype for e in ranges[k]]
            shown = min(ends), max(ends)
        small = preview(picture, shown, _ROW_WIDTH // max(columns, 2))
        style = f"display:block;width:100%;background:{_CHEQUERS}"
        style += ";image-rendering:pixelated" if max(small.size) < 200 else ""
        figures.append(
            f'<figure style="margin:0;min-width:0;flex:0 1 calc({100 / columns:.3f}% - 8px);'
            f'max-width:{max(_TALLEST * small.width // small.height, 1)}px">'
            f"<figcaption>{escape(str(label))}</figcaption>"
            f'<img alt="{escape(str(label))}" style="{style}" '
            f'src="data:image/png;base64,{b64encode(png(small)).decode()}"></figure>'
        )
    row = "display:flex;flex-wrap:wrap;align-items:flex-end;gap:7px"
    html = f'<div style="{row}">{"".join(figures)}</div>'
    display({"text/html": html, "text/plain": " | ".join(map(str, pictures))}, raw=True)  # type: ignore[no-untyped-call]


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
        ranges = [common_range(pair if first.dtype == second.dtype else [each]) for each in pair]
        left, right = map(png, map(preview, pair, ranges))
        super().__init__(pair[0], _before=left, _after=right, _labels=tuple(map(str, labels)))
