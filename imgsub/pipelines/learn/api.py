"""Online dictionary learning (Mairal, Bach, Ponce and Sapiro, 2010) on a stream of images.

A run is a series of rounds. Each reads a random share of the images, one at a time, into a pool of
patches, and then takes its steps on that pool. Every random draw is seeded by its place in the run.
"""

import zlib
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from imgsub.patches.dictionary import MAX_ATOMS, MAX_SIZE, MIN_SIZE, PatchDictionary
from imgsub.pipelines.layout import ChannelAxis
from imgsub.pipelines.learn.checkpoint import Checkpoint
from imgsub.pipelines.learn.rounds import BATCH, Images, Stream, count_images
from imgsub.pipelines.learn.structure import STRUCTURES, Structure, coder_for
from imgsub.runtime.checks import Seed, whole_number
from imgsub.runtime.progress import Progress, ignore, stages
from imgsub.runtime.threads import serial_blas
from imgsub.sparse import OnlineLearner


def learn(
    images: Images,
    *,
    n_atoms: int = 256,
    patch_size: int = 8,
    n_steps: int = 500,
    structure: Structure = "flat",
    grey: bool = False,
    channel_axis: ChannelAxis = "auto",
    rng: Seed = 0,
    progress: Progress | None = None,
    checkpoint: Callable[[Checkpoint], object] | None = None,
    resume: Checkpoint | None = None,
) -> PatchDictionary:
    """Learn a dictionary for `denoise` and `inpaint` from images of any sizes, types and ranges.

    It holds one image at a time, and every image counts about equally. Patches that touch NaN or a
    masked or transparent pixel are left out.

    Args:
        images: A sequence, which may load each image when it is indexed, or anything else that can
            be iterated more than once. None stands for an image that is skipped.
        n_steps: The number of batches of 512 patches.
        structure: With "tree", an atom is used only with its ancestors. With "grid", neighbours on
            a square map are used together.
        grey: Learn grey atoms even from colour images.
        channel_axis: With "auto", a last axis of length 4 or less is colour, and the last of 2 or
            4 channels is alpha. Other axes count planes.
        progress: Called with the fraction done.
        checkpoint: Called after every step with the state of the run, which it may keep.
        resume: Such a state. With the same images and options, the result is that of a whole run.

    >>> images = [np.random.default_rng(seed).random((40, 50)) for seed in range(3)]
    >>> learn(images, n_atoms=16, n_steps=5).atoms.shape
    (16, 1, 8, 8)
    """
    for name, value, least, most in (
        ("n_atoms", n_atoms, 1, MAX_ATOMS),
        ("patch_size", patch_size, MIN_SIZE, MAX_SIZE),
    ):
        if whole_number(name, value, least) > most:
            raise ValueError(f"{name} is {value}, above the limit of {most}")
    coder = coder_for(structure, n_atoms)
    seed = int(np.random.default_rng(rng).integers(2**62))
    stream = Stream(images, count_images(images), patch_size, grey, channel_axis, seed)
    rounds = stream.rounds(whole_number("n_steps", n_steps, 1))
    settings = {"n_atoms": n_atoms, "patch_size": patch_size, "n_steps": n_steps, "grey": int(grey)}
    settings |= {"images": stream.count, "seed": seed, "structure": STRUCTURES.index(structure)}
    if resume:
        resume.check_settings(settings)

    state = resume
    costs = [cost for steps, share in rounds for cost in (len(share), len(steps))]
    reports = stages(progress or ignore, costs)
    with serial_blas():
        for (steps, share), reading, learning in zip(rounds, reports, reports, strict=True):
            done = state.step if state else 0
            if done > steps.stop:
                continue
            channels = state.dictionary.channels if state else None
            pool = stream.pool(steps, share, channels, reading)
            checksum = zlib.crc32(pool.data) if len(pool) else 0
            if state and done > steps.start and checksum != state.checksum:
                raise ValueError(
                    "the run to resume had other images; give it those, or start again"
                )
            generator = np.random.default_rng([seed, steps.start])
            order = generator.permutation(len(pool))
            for step in range(max(done, steps.start), steps.stop) if len(pool) else ():
                if state:
                    learner = replace(state.learner)  # a step leaves the earlier state as it was
                else:
                    first = pool[order[:n_atoms]].astype(np.float32)
                    learner = OnlineLearner.from_signals(first, n_atoms, rng=generator)
                rows = np.arange(BATCH) + (step - steps.start) * BATCH
                learner.step(pool[order[rows % len(pool)]].astype(np.float32), coder)
                state = Checkpoint(learner, step + 1, settings, checksum)
                if checkpoint:
                    checkpoint(state)
                learning((step + 1 - steps.start) / len(steps))
            learning(1.0)
            del pool
    if state is None:
        raise ValueError(
            f"no image has a whole {patch_size}×{patch_size} patch with any detail to learn from"
        )
    return state.dictionary
