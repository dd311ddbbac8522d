"""The samples that a pipeline asks for, to fit on them what all parts of an image share."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from numpy.typing import NDArray

from imgsub.patches.tiles import Sampling


class Request(NamedTuple):
    """Crops that go through some consecutive planes of a volume."""

    first: int
    depth: int
    sampling: Sampling

    @property
    def planes(self) -> slice:
        return slice(self.first, self.first + self.depth)

    def taken_from(self, volume: NDArray[Any]) -> NDArray[Any]:
        """The answer for (channel, z, y, x)."""
        return self.sampling.gather(lambda crop: volume[:, self.planes, *crop])


#: Each request's crops, as (crop, channel, z, y, x).
Samples = Mapping[Request, NDArray[Any]]
