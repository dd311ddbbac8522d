"""What every widget has: a picture's size, the style sheet and the scripts' common part."""

from pathlib import Path
from typing import Any

import anywidget
import traitlets

from imgsub.files.picture import Picture

_STATIC = Path(__file__).with_name("static")


class PictureWidget(anywidget.AnyWidget):
    """A widget whose `_size` is the width and height at full resolution."""

    _css = _STATIC / "style.css"
    _size = traitlets.Tuple(traitlets.Int(), traitlets.Int()).tag(sync=True)

    def __init__(self, picture: Picture, **traits: Any) -> None:
        super().__init__(_size=picture.samples.shape[1::-1], **traits)

    @staticmethod
    def script(name: str) -> str:
        """A front end as one module, because anywidget cannot resolve relative imports."""
        return "".join((_STATIC / part).read_text("utf-8") for part in ("stage.js", name))
