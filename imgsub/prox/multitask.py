"""Regression on several targets that share their variables, or a few combinations of them."""

from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from imgsub.prox.combined import AcrossTargets
from imgsub.prox.descent import Fit
from imgsub.prox.fitting import Options, active_set, fista
from imgsub.prox.grouped import GroupL2
from imgsub.prox.ordered import TraceNorm
from imgsub.runtime.checks import one_of, real_array, weight_array
from imgsub.runtime.missing import masked_entries


def multitask_regression(
    design: Any,
    y: ArrayLike,
    weight: float,
    *,
    share: Literal["variables", "subspace"] = "variables",
    **options: Unpack[Options],
) -> Fit:
    """`fista` for a `y` of (targets, samples), in which NaN or a mask marks a missing entry.

    To share "variables", the penalty is the sum of the Euclidean norms of the columns of x. To
    share a "subspace", it is the trace norm of x.

    >>> multitask_regression(np.eye(2), [[3, 0.5], [4, np.nan]], 1).x.round(2)
    array([[2.4, 0. ],
           [3.2, 0. ]])
    """
    one_of("share", share, ["variables", "subspace"])
    targets = real_array("y", y)
    if targets.ndim != 2:
        raise ValueError(f"y must be (targets, samples), but its shape is {targets.shape}")
    if (missing := np.isnan(targets) | masked_entries("y", y)).any():
        given = options.get("sample_weight")
        weights = weight_array("sample_weight", 1 if given is None else given, targets.shape)
        targets, options["sample_weight"] = np.where(missing, 0, targets), weights * ~missing
    if share == "variables":
        return active_set(design, targets, AcrossTargets(GroupL2()), weight, **options)
    return fista(design, targets, TraceNorm(), weight, **options)
