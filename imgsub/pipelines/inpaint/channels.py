"""Which channels of a plane are filled together, given its missing pixels as (channel, y, x)."""

import numpy as np

from imgsub.cuts.edges import Mask
from imgsub.pipelines.inpaint.thickness import thick_parts


def check_something_is_known(missing: Mask, place: tuple[int, ...]) -> None:
    """Refuse a channel that is missing altogether. `place` is the plane's index in a stack."""
    is_blank = missing.all(axis=(1, 2))
    if is_blank.any():
        where = "" if is_blank.all() else f" of channel {is_blank.argmax()}"
        where += f" of plane {', '.join(map(str, place))}" if place else ""
        raise ValueError(
            f"every pixel{where} is missing, so there is nothing to fill from; in a mask, "
            "nonzero means missing"
        )


def fill_order(missing: Mask) -> list[tuple[slice, Mask]]:
    """Which channels to fill where, in turn: RGB together, and any other channel on its own."""
    singles = [(slice(channel, channel + 1), gaps) for channel, gaps in enumerate(missing)]
    if len(missing) not in (3, 4):
        return singles
    if all(np.array_equal(missing[0], gaps) for gaps in missing[1:3]):
        return [(slice(3), missing[0]), *singles[3:]]
    # Holes that the colours share are filled again, or each colour would come from other patches.
    return [*singles, (slice(3), thick_parts(missing[0] & missing[1] & missing[2]))]
