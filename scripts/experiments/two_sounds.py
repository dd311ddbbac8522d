"""Separate two instruments by NMF of the spectrogram of their mixture, with no solo to learn from.

    uv run --group peers scripts/experiments/two_sounds.py [FIGURE]

Each component goes to the instrument whose spectrogram it overlaps most, for every method.
"""

import sys

import numpy as np
from scipy.signal import ShortTimeFFT
from sklearn.decomposition import TruncatedSVD

from imgsub.sparse.estimators import NMF

RATE = 8000
STFT = ShortTimeFFT.from_window("hann", RATE, 512, 384)


def instruments(seed, seconds=12):
    """A plucked string and a reed of equal power, with three notes each in the same octave."""
    rng, tracks = np.random.default_rng(seed), []
    for pitches, harmonics, decay, length in (
        ((220, 277, 330), np.arange(1, 9), 6, RATE // 4),
        ((247, 294, 370), np.arange(1, 10, 2), 0.5, RATE * 2 // 5),
    ):
        time = np.arange(length) / RATE
        envelope = np.exp(-decay * time) * np.minimum(1, 100 * np.minimum(time, time[::-1]))
        notes = np.sin(2 * np.pi * np.multiply.outer(np.outer(pitches, time), harmonics))
        played = (notes @ (1 / harmonics) * envelope)[
            rng.integers(3, size=seconds * RATE // length)
        ]
        track = np.ravel(played * rng.uniform(0.3, 1, (len(played), 1)))
        tracks.append(track / track.std())
    return np.array(tracks)


def separate(tracks, model):
    spectrum = STFT.stft(tracks.sum(axis=0)).T
    codes = model.fit_transform(abs(spectrum))
    solos = abs(STFT.stft(tracks))
    owners = np.einsum("tk,kf,sft->sk", codes, model.components_, solos, optimize=True).argmax(0)
    powers = np.array([codes * (owners == s) @ model.components_ for s in (0, 1)]).clip(1e-9) ** 2
    return STFT.istft((spectrum * powers / powers.sum(axis=0)).mT, k1=tracks.shape[1])


def decibels(tracks, estimates):
    """The mean ratio of signal to error."""
    return np.mean(10 * np.log10(tracks.var(axis=1) / (tracks - estimates).var(axis=1)))


def quality(seed, model):
    tracks = instruments(seed)
    return decibels(tracks, separate(tracks, model))


def main():
    from matplotlib import pyplot as plt

    tracks = instruments(0)
    print("Half the mixture", decibels(tracks, tracks.mean(axis=0)))
    for kind in TruncatedSVD, NMF:
        models = [kind(size, random_state=0) for size in (4, 6, 8, 12)]
        model = max(models, key=lambda model: quality(100, model))
        print(model, np.mean([quality(seed, model) for seed in range(5)]), "dB")
    string, reed = separate(tracks, model)
    shown = {"Mixture": tracks.sum(axis=0), "String, by NMF": string, "Reed, by NMF": reed}
    figure, axes = plt.subplots(1, 3, figsize=(8, 2.4), layout="constrained", sharey=True)
    for axis, (name, sound) in zip(axes, shown.items(), strict=True):
        picture = abs(STFT.stft(sound[: 3 * RATE]))[:128] ** 0.5
        axis.imshow(picture, "Greys", origin="lower", aspect="auto", extent=(0, 3, 0, 2), vmax=14)
        axis.set(title=name, xlabel="Seconds")
    axes[0].set(ylabel="kHz")
    figure.savefig(sys.argv[1] if sys.argv[1:] else "docs/two_sounds.png", dpi=80)


if __name__ == "__main__":
    main()
