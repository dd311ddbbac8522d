"""Learning a patch dictionary from any number of images, in bounded memory."""

from imgsub.pipelines.learn.api import learn
from imgsub.pipelines.learn.checkpoint import Checkpoint
from imgsub.pipelines.learn.mosaic import mosaic

__all__ = ["Checkpoint", "learn", "mosaic"]
