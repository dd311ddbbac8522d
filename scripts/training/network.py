"""The model of `imgsub.pipelines.denoise.trained`, in PyTorch."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from imgsub.pipelines.denoise.trained import ATOMS, KINDS, SQUASH

STEPS = 8
# Makes the shrinkage learn faster than the atoms.
_GAIN = 6


def inputs(noisy: Tensor, estimate: Tensor, deviation: Tensor) -> Tensor:
    """From (crop, y, x), what the atoms see, with each 2×2 block in the channels."""
    down = torch.diff(estimate, dim=1, append=estimate[:, -1:])
    along = torch.diff(estimate, dim=2, append=estimate[:, :, -1:])
    layers = torch.stack([noisy - estimate, 2 * down, 2 * along], 1) / deviation[:, None]
    return functional.pixel_unshuffle(layers / (1 + layers.abs() / SQUASH), 2)


def _convolution(sources: int, targets: int, side: int = 3) -> nn.Conv2d:
    return nn.Conv2d(sources, targets, side, padding=side // 2, bias=False)


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.analysis, self.synthesis = _convolution(12, ATOMS), _convolution(ATOMS, 4)
        self.overlaps = nn.ModuleList(_convolution(ATOMS, ATOMS) for _ in range(STEPS))
        self.groups = nn.ModuleList(_convolution(ATOMS, ATOMS, 1) for _ in range(STEPS))
        self.thresholds = nn.Parameter(torch.zeros(STEPS, KINDS, ATOMS))
        self.synthesis.weight.data *= 0.05

    def forward(self, layers: Tensor, kinds: Tensor) -> Tensor:
        """The correction in deviations, as (crop, y, x)."""
        codes = self.analysis(layers.contiguous(memory_format=torch.channels_last))
        for overlap, group, thresholds in zip(
            self.overlaps, self.groups, self.thresholds, strict=True
        ):
            change = overlap(codes)
            level = group(change.abs()) - thresholds[kinds].to(codes.dtype)[..., None, None]
            codes = codes + change * functional.hardsigmoid(_GAIN * level)
        return functional.pixel_shuffle(self.synthesis(codes).float(), 2)[:, 0]

    def arrays(self) -> dict[str, np.ndarray]:
        """Filters as (y, x, source, target), and shares that are clipped to 0..1 as they stand."""

        def taps(layer: nn.Conv2d) -> np.ndarray:
            return layer.weight.detach().permute(2, 3, 1, 0).contiguous().numpy()

        return {
            "analysis": taps(self.analysis),
            "overlaps": np.array([taps(layer) for layer in self.overlaps]),
            "groups": np.array([taps(layer) for layer in self.groups]) * (_GAIN / 6),
            "offsets": 0.5 - self.thresholds.detach().numpy() * (_GAIN / 6),
            "synthesis": taps(self.synthesis),
        }
