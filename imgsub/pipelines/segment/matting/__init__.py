"""Cut-outs with soft edges."""

from imgsub.pipelines.segment.matting.api import cut_out

__all__ = ["cut_out"]
