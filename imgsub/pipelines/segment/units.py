"""Working units in which a saturated object is not taken for a no-data marker."""

from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from imgsub.pipelines.values import Units


def units_of(sample: NDArray[Any]) -> Units:
    """`Units.of`, but no 8-bit value is a marker, however far it stands from the rest."""
    units = Units.of(sample)
    reach = 255.5 * units.step * units.quantised
    return replace(
        units,
        lowest=min(units.lowest, units.origin - reach),
        highest=max(units.highest, units.origin + reach),
    )


def with_highlights(units: Units) -> Units:
    """`units` that take all bright values for measurements, short of fill values such as 1e36."""
    return replace(units, highest=max(units.highest, units.origin + 2**30 * units.step))
