"""Train the dictionary that ends the denoiser, and write it into the package.

    uv run --group training scripts/train_denoiser.py WALLPAPERS WORK_FOLDER

Everything is seeded. Run it again with the same folder to go on from the last checkpoint.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from imgsub.pipelines.denoise.trained.views import PARAMETERS
from training.examples import training_set
from training.network import Scale

PAIRS, BATCH, RATE = 3000, 12, 1.2e-3
CROP, ROUND = 32, 2000  # cells along a crop; steps between checkpoints
# The loss counts decibels, but hardly those below this squared error in noise variances.
FLOOR = 0.02


def _batches(records: np.ndarray, steps: range) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    corners, span = records["cells"].shape[1] - CROP + 1, np.arange(CROP)
    rng = np.random.default_rng(steps.start)
    for draw in rng.integers([len(records), corners, corners], size=(len(steps), BATCH, 3)):
        index, y, x = draw.T[..., None, None]
        crop = index, y + span[:, None], x + span
        parts = records["cells"][crop], records["wanted"][crop], records["conditions"][draw[:, 0]]
        cells, wanted, conditions = map(torch.from_numpy, parts)
        yield cells.bfloat16(), wanted.float(), conditions.float()


def _decibels(errors: Tensor) -> Tensor:
    return 10 * (errors.square().mean((1, 2, 3)) + FLOOR).log10().mean()


def train(records: np.ndarray, n_steps: int, checkpoint: Path, output: Path) -> None:
    torch.manual_seed(0)
    network = Scale(*(records[name].shape[-1] for name in records.dtype.names))
    optimiser = torch.optim.AdamW(
        network.parameters(), RATE, (0.9, 0.99), weight_decay=0.05, fused=True
    )
    done = _restore(checkpoint, network, optimiser) if checkpoint.exists() else 0
    for start in range(done, n_steps, ROUND):
        steps, gain = range(start, min(start + ROUND, n_steps)), 0
        for step, (cells, wanted, conditions) in zip(steps, _batches(records, steps), strict=True):
            loss = _decibels(network(cells, conditions).float() - wanted)
            optimiser.param_groups[0]["lr"] = RATE * min((step + 1) / 300, 1 - step / n_steps)
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1, foreach=True)
            optimiser.step()
            gain += _decibels(wanted) - loss.detach()
        print(f"step {steps.stop}: {gain / len(steps):.3f} dB", flush=True)
        _save(checkpoint, steps.stop, network, optimiser)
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
    parser.add_argument("folder", type=Path, help="for the examples (4.7 GB) and checkpoints")
    parser.add_argument("--steps", type=int, default=120_000)
    parser.add_argument("--output", type=Path, default=PARAMETERS, help="default: in the package")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    records = training_set(given.folder / "examples.npy", given.wallpapers, PAIRS)
    torch.set_num_threads(2)  # sums round differently with another number
    train(np.asarray(records), given.steps, given.folder / "checkpoint.npz", given.output)


if __name__ == "__main__":
    main()
