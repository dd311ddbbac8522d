"""What `imgsub denoise` says about one result."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from imgsub.pipelines.denoise import NoiseModel, Solve

# Seams can show from this gap on or, where there is none, from a step of this share of the weight.
_GAP, _SEAM = 0.05, 0.05


class Report(NamedTuple):
    noise: Sequence["NoiseModel"]
    solves: Sequence["Solve"]


def details(result: Report) -> dict[str, Any]:
    """The fields for --json."""
    fields: dict[str, Any] = {"noise": [noise.summary() for noise in result.noise]}
    if result.solves:
        fields["solves"] = [
            {
                "weight": float(solve.weight),
                "relative_gap": float(solve.relative_gap),
                "n_iter": int(solve.n_iter),
                "converged": bool(solve.converged),
            }
            | ({} if solve.seam is None else {"seam": solve.seam, "distance": solve.distance})
            for solve in result.solves
        ]
    return fields


def summary(result: Report, *, measured: bool) -> str:
    """The noise and the solves in one line. `measured` says that no --sigma was given."""
    parts = []
    sigmas = [noise.sigma for noise in result.noise]
    if measured and sigmas and not any(sigmas):
        parts.append("no noise found; give --sigma to denoise anyway")
    elif len(sigmas) == 1:
        parts.append(result.noise[0].describe())
    elif sigmas:
        parts.append(f"{len(sigmas)} planes, noise σ {_span(sigmas, '.3g')}")
    if solves := result.solves:
        parts.append(
            f"weight {_span([solve.weight for solve in solves], '.4g')}, "
            f"gap {max(solve.relative_gap for solve in solves):.2g}, "
            f"{_span([solve.n_iter for solve in solves], 'd')} iterations"
        )
    if seams := [solve.seam for solve in solves if solve.seam is not None]:
        distances = [solve.distance for solve in solves if solve.distance is not None]
        within = f"within {max(distances):.2g} RMS of the global solution, " if distances else ""
        parts.append(f"{within}chunks disagree by up to {max(seams):.2g}")
    return "; ".join(parts)


def shortfall(result: Report) -> str | None:
    """One line on the solves that did not converge, if there are any."""
    if not (short := [solve for solve in result.solves if not solve.converged]):
        return None
    worst = max(short, key=lambda solve: solve.relative_gap)
    which = f"{len(short)} of {len(result.solves)} solves" if result.solves[1:] else "the solve"
    return f"{which} did not converge: gap {worst.relative_gap:.2g} after {worst.n_iter} iterations"


def seams(result: Report) -> str | None:
    """One line if total variation reaches further than the chunks overlap."""
    for solve in result.solves:
        if solve.seam and (
            solve.seam > _SEAM * solve.weight
            if solve.distance is None
            else solve.relative_gap > _GAP
        ):
            return (
                f"chunks disagree by up to {solve.seam:.2g}, which may show as seams; "
                "a lower weight has none, and a larger --chunk fewer"
            )
    return None


def _span(values: Sequence[float], style: str) -> str:
    low, high = format(min(values), style), format(max(values), style)
    return low if low == high else f"from {low} to {high}"
