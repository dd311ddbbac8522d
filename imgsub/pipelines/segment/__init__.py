"""Graph-cut segmentation of photographs and scans."""

from imgsub.pipelines.segment.api import segment
from imgsub.pipelines.segment.matting import cut_out
from imgsub.pipelines.segment.segmenter import Segmenter

__all__ = ["Segmenter", "cut_out", "segment"]
