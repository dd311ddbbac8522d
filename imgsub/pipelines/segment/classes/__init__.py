"""Regions of like intensity in scans and volumes."""

from imgsub.pipelines.segment.classes.api import label_volume, split_classes

__all__ = ["label_volume", "split_classes"]
