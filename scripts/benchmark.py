"""Run imgsub and its peers side by side, and print a Markdown table.

    uv run --group peers scripts/benchmark.py DATA_FOLDER [SUITE ...]

docs/benchmarks.md describes the folder and the protocol.
"""

import argparse
from pathlib import Path

from benchmarks import (
    background,
    classes,
    commands,
    cuts,
    denoising,
    factorisation,
    holes,
    inpainting,
    penalties,
    scale,
    segmentation,
    sparse,
    submodular,
    sweep_commands,
    sweep_core,
    sweep_pipelines,
    variation,
)
from benchmarks.harness import Row, Setup

SUITES = {
    "gaussian": denoising.gaussian,
    "dictionary": denoising.dictionary,
    "camera": denoising.camera,
    "poisson": denoising.poisson,
    "sparse": sparse.solvers,
    "factorisation": factorisation.estimators,
    "chains": variation.chains,
    "tv": variation.solvers,
    "tv-weight": variation.automatic_weight,
    "windows": penalties.windows,
    "proxes": penalties.proxes,
    "fista": penalties.solvers,
    "cuts": cuts.cold,
    "submodular": submodular.optimisers,
    "strokes": cuts.strokes,
    "segment": segmentation.photographs,
    "segment-large": segmentation.large,
    "classes": classes.against_otsu,
    "holes": holes.large_holes,
    "background": background.sequences,
    "background-long": background.long_video,
    "inpaint": inpainting.grey,
    "inpaint-colour": inpainting.colour,
    "inpaint-texture": inpainting.textures,
    "inpaint-large": inpainting.large,
    "command": commands.whole_command,
    "large": commands.large,
    "formats": commands.formats,
    "scale": scale.chunks,
    "scale-workers": scale.two_workers,
    "scale-gigapixel": scale.gigapixel,
    "sweep-core": sweep_core.sweep,
    "sweep": sweep_pipelines.warm,
    "sweep-cold": sweep_pipelines.cold,
    "sweep-large": sweep_pipelines.large,
    "sweep-commands": sweep_commands.sweep,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of benchmark data")
    parser.add_argument("suites", nargs="*", help=f"any of: {', '.join(SUITES)} (default: all)")
    parser.add_argument("--repeats", type=int, default=3, help="timings to take the best of")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"unknown suites: {', '.join(sorted(unknown))}")
    setup = Setup(arguments.data, arguments.repeats)
    print(Row.HEADER)
    for name in arguments.suites or SUITES:
        for row in SUITES[name](setup):
            print(row, flush=True)


if __name__ == "__main__":
    main()
