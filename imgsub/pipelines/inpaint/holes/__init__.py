"""Filling holes that are wider than a patch."""

from imgsub.pipelines.inpaint.holes.filling import fill_holes

__all__ = ["fill_holes"]
