"""Train the dictionary that ends the denoiser, and write it into the package.

    uv run --group training scripts/train_denoiser.py WALLPAPERS WORK_FOLDER

Everything is seeded. Run it again with the same folder to go on from the last checkpoint.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from imgsub.pipelines.denoise.trained.views import PARAMETERS
from training.examples import training_set
from training.network import Scale

PAIRS, BATCH, RATE = 1100, 12, 1.2e-3
CROP, ROUND = 32, 2000  # cells along a crop; steps between checkpoints
# The loss counts decibels, but hardly those below this squared error in noise variances.
FLOOR = 0.02


def _batch(records: np.ndarray, rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
    chosen = rng.integers(len(records), size=BATCH)
    corners = rng.integers(records["cells"].shape[1] - CROP + 1, size=(BATCH, 2))
    crops = [
        [part[y : y + CROP, x : x + CROP] for part in records[["cells", "wanted"]][index]]
        for index, (y, x) in zip(chosen, corners, strict=True)
    ]
    parts = *zip(*crops, strict=True), records["conditions"][chosen]
    return tuple(torch.from_numpy(np.array(part)).float() for part in parts)


def _decibels(errors: Tensor) -> Tensor:
    return 10 * (errors.square().mean((1, 2, 3)) + FLOOR).log10().mean()


def train(records: np.ndarray, n_steps: int, checkpoint: Path, output: Path) -> None:
    torch.manual_seed(0)
    network = Scale(*(records[name].shape[-1] for name in records.dtype.names))
    optimiser = torch.optim.AdamW(
        network.parameters(), RATE, (0.9, 0.99), weight_decay=0.02, fused=True
    )
    done = _restore(checkpoint, network, optimiser) if checkpoint.exists() else 0
    for start in range(done, n_steps, ROUND):
        steps, gains = range(start, min(start + ROUND, n_steps)), []
        for step in steps:
            cells, wanted, conditions = _batch(records, np.random.default_rng(step))
            loss = _decibels(network(cells.bfloat16(), conditions).float() - wanted)
            optimiser.param_groups[0]["lr"] = RATE * min((step + 1) / 200, 1 - step / n_steps)
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1, foreach=True)
            optimiser.step()
            gains.append(_decibels(wanted).item() - loss.item())
        print(f"step {steps.stop}: {np.mean(gains):.3f} dB", flush=True)
        _save(checkpoint, steps.stop, network, optimiser)
        np.savez_compressed(output, **network.arrays())
    if done >= n_steps:  # the last run may have stopped before its output was whole
        np.savez_compressed(output, **network.arrays())


def _save(path: Path, step: int, network: Scale, optimiser: torch.optim.Optimizer) -> None:
    arrays = {
        f"{name}/{part}": value.detach().numpy()
        for name, parameter in network.named_parameters()
        for part, value in {"value": parameter, **optimiser.state[parameter]}.items()
    }
    np.savez(path.with_stem("partial"), step=step, **arrays)
    path.with_stem("partial").replace(path)


def _restore(path: Path, network: Scale, optimiser: torch.optim.Optimizer) -> int:
    with np.load(path) as stored, torch.no_grad():
        for name, parameter in network.named_parameters():
            parameter.copy_(torch.from_numpy(stored[f"{name}/value"]))
            optimiser.state[parameter] = {"step": torch.from_numpy(stored[f"{name}/step"])} | {
                part: torch.empty_like(parameter).copy_(torch.from_numpy(stored[f"{name}/{part}"]))
                for part in ("exp_avg", "exp_avg_sq")
            }
        return int(stored["step"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("wallpapers", type=Path, help="the JPEGs of budgie-backgrounds 3.0")
    parser.add_argument("folder", type=Path, help="for the examples (1.7 GB) and checkpoints")
    parser.add_argument("--steps", type=int, default=86_000)
    parser.add_argument("--output", type=Path, default=PARAMETERS, help="default: in the package")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    records = training_set(given.folder / "examples.npy", given.wallpapers, PAIRS)
    torch.set_num_threads(1)
    train(np.asarray(records), given.steps, given.folder / "checkpoint.npz", given.output)


if __name__ == "__main__":
    main()
