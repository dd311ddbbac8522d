"""Filling in text, scratches, scattered pixels and large holes."""

from imgsub.pipelines.inpaint.api import inpaint

__all__ = ["inpaint"]
