"""Train the dictionary that ends the denoiser, and write it into the package.

    uv run --group training scripts/train_denoiser.py WORK_FOLDER

Everything is seeded. Run it again with the same folder to go on from the last checkpoint.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from imgsub.pipelines.denoise.trained import PARAMETERS
from imgsub.runtime.threads import in_order, serial_blas
from training.examples import examples
from training.network import Network, inputs
from training.pictures import SIDE

PICTURES, BATCH, CROP, RATE = 600, 16, 56, 2e-3
# How often each kind of channel is drawn, for its number of examples.
ODDS = np.array([1, 0.4, 0.6, 0.25])


def training_set(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Kinds, and planes as (example, noisy/estimate/clean/deviation, y, x)."""
    path = folder / "examples.npz"
    if not path.exists():
        with serial_blas():
            made = [example for part in in_order(examples, range(PICTURES)) for example in part]
        kinds, planes = zip(*made, strict=True)
        np.savez(folder / "partial.npz", kinds=kinds, planes=planes)
        (folder / "partial.npz").replace(path)
    with np.load(path) as stored:
        return stored["kinds"], stored["planes"]


def crops(planes: np.ndarray, chosen: np.ndarray, rng: np.random.Generator) -> torch.Tensor:
    corners = rng.integers(SIDE - CROP + 1, size=(len(chosen), 2))
    batch = np.array(
        [
            planes[i, :, y : y + CROP, x : x + CROP]
            for i, (y, x) in zip(chosen, corners, strict=True)
        ]
    )
    batch = np.rot90(batch[..., :: rng.choice([1, -1])], rng.integers(4), (2, 3))
    return torch.from_numpy(batch.copy())


def train(folder: Path, n_steps: int, output: Path) -> None:
    kinds, planes = training_set(folder)
    # Errors count against what the earlier passes left, as they do in decibels.
    left = np.array([np.mean(((p[2] - p[1]) / p[3]) ** 2) for p in planes])
    weights, odds = torch.from_numpy(1 / (left + 0.015)), ODDS[kinds] / ODDS[kinds].sum()
    torch.manual_seed(0)
    network = Network().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(
        network.parameters(), RATE, (0.9, 0.99), weight_decay=0.02, fused=True
    )
    checkpoint, first, gains = folder / "checkpoint.npz", 0, []
    if checkpoint.exists():
        first = _restore(checkpoint, network, optimiser)
    for step in range(first, n_steps):
        rng = np.random.default_rng(step)
        chosen = rng.choice(len(kinds), BATCH, p=odds)
        noisy, estimate, clean, deviation = crops(planes, chosen, rng).unbind(1)
        with torch.autocast("cpu"):
            correction = network(
                inputs(noisy, estimate, deviation), torch.from_numpy(kinds[chosen])
            )
        wanted = (clean - estimate) / deviation
        loss, before = (
            error.square().mean((1, 2)) @ weights[chosen] for error in (wanted - correction, wanted)
        )
        optimiser.param_groups[0]["lr"] = RATE * min((step + 1) / 300, 1 - step / n_steps)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 3, foreach=True)
        optimiser.step()
        gains.append((before.item(), loss.item()))
        if (step + 1) % 2000 == 0 or step + 1 == n_steps:
            print(
                f"step {step + 1}: {10 * np.log10(np.divide(*np.sum(gains, 0))):.3f} dB", flush=True
            )
            gains = []
            _save(checkpoint, step + 1, network, optimiser)
            np.savez(output, **network.arrays())


def _save(path: Path, step: int, network: Network, optimiser: torch.optim.Optimizer) -> None:
    arrays = {
        f"{name}/{part}": value.detach().numpy()
        for name, parameter in network.named_parameters()
        for part, value in {"value": parameter, **optimiser.state[parameter]}.items()
    }
    np.savez(path.with_stem("partial"), step=step, **arrays)
    path.with_stem("partial").replace(path)


def _restore(path: Path, network: Network, optimiser: torch.optim.Optimizer) -> int:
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
    parser.add_argument("folder", type=Path, help="for the examples (1.3 GB) and checkpoints")
    parser.add_argument("--steps", type=int, default=48_000)
    parser.add_argument("--output", type=Path, default=PARAMETERS)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    train(arguments.folder, arguments.steps, arguments.output)


if __name__ == "__main__":
    main()
