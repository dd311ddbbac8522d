"""The model of `imgsub.pipelines.denoise.trained.coding`, in PyTorch."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

# Atoms and steps of each scale.
SCALES = (32, 8), (64, 2), (128, 1)


def _filters(count: int, targets: int, side: int, sources: int, gain: float) -> nn.Parameter:
    taps = side * side * sources
    return nn.Parameter(torch.randn(count, targets, taps) * gain / taps**0.5)


def _filtered(grid: Tensor, taps: Tensor, side: int) -> Tensor:
    """Filter (crop, y, x, channel); a side of 2 halves it."""
    weights = taps.to(grid.dtype).view(len(taps), side, side, -1).permute(0, 3, 1, 2)
    stride, padding = 1 + (side == 2), int(side == 3)
    result = functional.conv2d(grid.permute(0, 3, 1, 2), weights, None, stride, padding)
    return result.permute(0, 2, 3, 1)


class Scale(nn.Module):
    """A scale and all coarser ones: from (crop, y, x, sources) to (crop, y, x, targets)."""

    def __init__(self, sources: int, targets: int, conditions: int, depth: int = 0) -> None:
        super().__init__()
        atoms, steps = SCALES[depth]
        self.sides = (2, 1) if depth else (3, 3)
        self.analysis = _filters(1, atoms, self.sides[0], sources, 1 if depth else 0.5)
        self.overlaps = _filters(steps, atoms, 3, atoms, 0.5)
        self.groups = _filters(steps, atoms, 1, atoms, 0.5)
        self.offsets = nn.Parameter(torch.zeros(steps, conditions, atoms))
        self.offsets.data[:, -1] = 0.5
        self.synthesis = _filters(1, targets * (4 if depth else 1), self.sides[1], atoms, 0.03)
        self.coarser = Scale(atoms, atoms, conditions, depth + 1) if SCALES[depth + 1 :] else None

    def forward(self, grid: Tensor, conditions: Tensor) -> Tensor:
        codes = _filtered(grid, self.analysis[0], self.sides[0])
        parts = self.overlaps, self.groups, (conditions @ self.offsets)[:, :, None, None]
        steps = zip(*(part.to(grid.dtype).unbind() for part in parts), strict=True)
        for step, (overlap, group, offsets) in enumerate(steps):
            if step == len(self.overlaps) // 2 and self.coarser:
                codes = codes + self.coarser(codes, conditions)
            change = _filtered(codes, overlap, 3)
            shares = functional.hardtanh(_filtered(change.abs(), group, 1) + offsets, 0, 1)
            codes = torch.addcmul(codes, change, shares)
        result = _filtered(codes, self.synthesis[0], self.sides[1])
        if self.sides[1] == 3:
            return result
        return result.unflatten(3, (2, 2, -1)).transpose(2, 3).reshape(grid.shape)

    def arrays(self, depth: int = 0) -> dict[str, np.ndarray]:
        """What `Coder.load` reads."""

        def taps(filters: Tensor, side: int) -> Tensor:
            return filters.unflatten(2, (side, side, -1)).permute(0, 2, 3, 4, 1)

        stored = self.coarser.arrays(depth + 1) if self.coarser else {}
        for name, values, shared in [
            ("analysis", taps(self.analysis, self.sides[0])[0], (0, 1, 2)),
            ("overlaps", taps(self.overlaps, 3), (1, 2, 3)),
            ("groups", taps(self.groups, 1), (1, 2, 3)),
            ("offsets", self.offsets, 2),
            ("synthesis", taps(self.synthesis, self.sides[1])[0], (0, 1, 2)),
        ]:
            array = values.detach().cpu().numpy()
            unit = np.abs(array).max(axis=shared, keepdims=True) / 127 + 1e-12
            stored[f"{depth}.{name}"] = np.ascontiguousarray(np.rint(array / unit), np.int8)
            stored[f"{depth}.{name}.unit"] = unit
        return stored
