"""Pictures in Jupyter: side by side, under a slider, and on a canvas to draw on."""

try:
    import anywidget  # noqa: F401
except ImportError as error:
    raise ImportError(
        'imgsub.notebook needs the notebook extra: in a clone of imgsub, pip install ".[notebook]"'
    ) from error

from imgsub.notebook.inpainting import InpaintCanvas
from imgsub.notebook.segmenting import SegmentCanvas
from imgsub.notebook.viewing import BeforeAfter, show
from imgsub.pipelines.learn import mosaic

__all__ = ["BeforeAfter", "InpaintCanvas", "SegmentCanvas", "mosaic", "show"]
