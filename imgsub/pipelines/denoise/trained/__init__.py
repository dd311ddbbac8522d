"""A task-driven dictionary, whose atoms and thresholds were trained for the final error."""

from imgsub.pipelines.denoise.trained.views import corrected

__all__ = ["corrected"]
