"""Pictures in Jupyter: side by side, under a slider, and on a canvas to draw on."""

from imgsub.runtime.extras import missing_extra

try:
    import anywidget  # noqa: F401
except ImportError as error:
    raise ImportError(missing_extra(__name__, "anywidget", "notebook")) from error

from imgsub.notebook.inpainting import InpaintCanvas
from imgsub.notebook.segmenting import SegmentCanvas
from imgsub.notebook.viewing import BeforeAfter, show
from imgsub.pipelines.learn import mosaic

__all__ = ["BeforeAfter", "InpaintCanvas", "SegmentCanvas", "mosaic", "show"]
