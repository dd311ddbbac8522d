"""The rounds of a run: which images each reads, and the pool of patches that it draws."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from imgsub.pipelines.layout import ChannelAxis
from imgsub.pipelines.learn.sampling import Patches, sample_patches, with_channels
from imgsub.runtime.progress import Progress

Images = Iterable[ArrayLike | None]

BATCH = 512
_POOL_VALUES = 3 * 2**24
_IMAGES_A_ROUND = 256


def count_images(images: Images) -> int:
    """How many there are, if they can be read more than once."""
    if isinstance(images, Iterator):
        raise ValueError("images is an iterator, which runs out; pass a list or another sequence")
    if isinstance(images, np.ndarray) and images.ndim < 3 + (images.shape[-1:] <= (4,)):
        raise ValueError(f"images is one array of shape {images.shape}; put it in a list")
    if not (count := len(images) if isinstance(images, Sequence) else sum(1 for _ in images)):
        raise ValueError("images is empty; give at least one")
    return count


@dataclass(frozen=True)
class Stream:
    """The images of a run, and how their patches are drawn."""

    images: Images
    count: int
    size: int
    grey: bool
    channel_axis: ChannelAxis
    seed: int

    def rounds(self, n_steps: int) -> list[tuple[range, list[int]]]:
        """Each round's steps and images. Between them the rounds read every image."""
        n_shares = 1  # what cannot be indexed is read whole in every round
        if isinstance(self.images, Sequence):
            n_shares = min(math.ceil(self.count / _IMAGES_A_ROUND), n_steps)
        shuffled = np.random.default_rng(self.seed).permutation(self.count)
        shares = [sorted(share.tolist()) for share in np.array_split(shuffled, n_shares)]
        longest = _POOL_VALUES // (BATCH * 3 * self.size**2)
        count = max(n_shares, math.ceil(n_steps / longest))
        return [
            (range(n_steps * k // count, n_steps * (k + 1) // count), shares[k % n_shares])
            for k in range(count)
        ]

    def pool(
        self, steps: range, share: list[int], channels: int | None, progress: Progress
    ) -> Patches:
        """A round's patches, one a row. Without `channels` they are in colour if any image is."""
        images = self.images
        chosen = (images[index] for index in share) if isinstance(images, Sequence) else images
        quota = math.ceil(len(steps) * BATCH / len(share))
        parts = []
        for done, (index, image) in enumerate(zip(share, chosen, strict=True), 1):
            if image is not None:
                rng = np.random.default_rng([self.seed, steps.start, index + 1])
                parts.append(
                    sample_patches(
                        image,
                        quota,
                        self.size,
                        grey=self.grey,
                        channel_axis=self.channel_axis,
                        rng=rng,
                    )
                )
            progress(done / len(share))
        channels = channels or max((part.shape[1] for part in parts), default=1)
        pool = np.empty((sum(map(len, parts)), channels, self.size**2), np.float16)
        if parts:
            np.concatenate([with_channels(part, channels) for part in parts], out=pool)
        return pool.reshape(len(pool), channels * self.size**2)
