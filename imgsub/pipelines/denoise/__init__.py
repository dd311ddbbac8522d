"""Denoising: a noise model, a dictionary's first estimate, then grouped filtering."""

from imgsub.pipelines.denoise.api import Denoised, denoise, denoise_with_report, estimate_noise
from imgsub.pipelines.denoise.noise import NoiseModel

__all__ = ["Denoised", "NoiseModel", "denoise", "denoise_with_report", "estimate_noise"]
