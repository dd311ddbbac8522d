"""Background subtraction for video from a fixed camera."""

from imgsub.pipelines.background.model import BackgroundModel
from imgsub.pipelines.background.stream import FrameResult, subtract_background

__all__ = ["BackgroundModel", "FrameResult", "subtract_background"]
