"""Denoising: a noise model, then a dictionary and grouped filtering, or total variation."""

from imgsub.pipelines.denoise.api import Denoised, denoise, denoise_with_report, estimate_noise
from imgsub.pipelines.denoise.noise import NoiseModel
from imgsub.pipelines.denoise.variation import Solve

__all__ = ["Denoised", "NoiseModel", "Solve", "denoise", "denoise_with_report", "estimate_noise"]
