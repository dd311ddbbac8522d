"""Chains and total variation against prox-tv and scikit-image."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from PIL import Image

import imgsub
from benchmarks.harness import Array, Row, Score, Setup, psnr, with_noise
from imgsub.chains import tv_chain
from imgsub.prox import tv

CHAIN_METHODS = "condat dp hybridtautstring classictautstring condattautstring kolmogorov".split()  # noqa: SIM905


def _noisy(picture: Array) -> Array:
    return picture / 255 + np.random.default_rng(0).normal(0, 0.1, picture.shape)


def chains(setup: Setup) -> Iterator[Row]:
    import prox_tv

    photograph = Image.fromarray(setup.pictures("large")[0]).convert("L").resize((2048, 2048))
    image = _noisy(np.asarray(photograph))
    signals = {"One chain of 10⁶": image.ravel()[None, 2**21 :][:, : 10**6], "Rows of 2048²": image}

    def each_row(rows: Array, weight: float, method: str) -> list[Array]:
        return [prox_tv.tv1_1d(row, weight, method=method) for row in rows]

    tv_chain(image[:2], 1.0)
    for name, rows in signals.items():
        for weight in (0.06, 0.3, 3.0):
            x, seconds = setup.timed(tv_chain, rows, weight)
            peers = {
                method: setup.timed(each_row, rows, weight, method) for method in CHAIN_METHODS
            }
            fastest = min(peers, key=lambda method: peers[method][1])
            ours = Score(f"differs by {np.abs(x - peers[fastest][0]).max():.0e}", seconds)
            peer = Score("", peers[fastest][1])
            yield Row(f"{name}, weight {weight}", ours, f"`prox-tv`, {fastest}", peer)


def _objective(x: Array, y: Array, weight: float, isotropic: bool) -> float:
    down, across = np.diff(x, axis=0, append=x[-1:]), np.diff(x, axis=1, append=x[:, -1:])
    lengths = np.hypot(down, across) if isotropic else np.abs(down) + np.abs(across)
    return float(np.sum((x - y) ** 2) / 2 + weight * lengths.sum())


def solvers(setup: Setup) -> Iterator[Row]:
    import prox_tv
    from skimage.restoration import denoise_tv_chambolle

    y = _noisy(max(setup.pictures("set12"), key=np.size))

    def race(name: str, weight: float, isotropic: bool, peer: str, run: partial[Array]) -> Row:
        """The time to reach the peer's objective, at the loosest tolerance that does."""
        solve = partial(tv, y, weight, isotropic=isotropic)
        least = solve(tol=1e-8).objective

        def error(x: Array) -> float:
            return _objective(x, y, weight, isotropic) / least - 1

        x, peer_seconds = setup.timed(run)
        target = error(x)
        tol = next(
            t for t in target * 2.0 ** np.arange(2, -9, -0.5) if error(solve(tol=t).x) <= target
        )
        result, seconds = setup.timed(solve, tol=0 if name.startswith("Exact") else tol)
        ours = Score(f"error {max(error(result.x), 0):.0e}", seconds)
        return Row(
            f"{name}, 512², weight {weight}", ours, peer, Score(f"error {target:.0e}", peer_seconds)
        )

    for weight in (0.06, 0.3):
        run = partial(prox_tv.tv1_2d, y, weight, n_threads=2)
        yield race("Anisotropic TV", weight, False, "`prox-tv`", run)
        least, iterations = tv(y, weight, tol=0).objective, 250
        while _objective(run(max_iters=iterations), y, weight, False) > least * (1 + 1e-7):
            iterations = int(iterations * 1.5)
        peer = f"`prox-tv`, {iterations} iterations"
        yield race("Exact anisotropic TV", weight, False, peer, partial(run, max_iters=iterations))
    for label, options in {"200 iterations": {"eps": 0}, "defaults": {}}.items():
        run = partial(denoise_tv_chambolle, y, 0.08, **options)
        yield race("Isotropic TV", 0.08, True, f"scikit-image, {label}", run)


def automatic_weight(setup: Setup) -> Iterator[Row]:
    clean = setup.pictures("set12")
    for variation, sigma in [
        ("isotropic", 15),
        ("isotropic", 25),
        ("isotropic", 50),
        ("anisotropic", 25),
        ("tgv", 25),
    ]:
        denoise = partial(imgsub.denoise, method="tv", variation=variation)
        noisy = with_noise(clean, sigma)
        denoise(noisy[0])
        results, seconds = setup.timed(
            lambda d=denoise, images=noisy: [d(image) for image in images]
        )
        ours = np.array([psnr(x, truth / 255) for x, truth in zip(results, clean, strict=True)])
        weights = sigma / 255 * np.geomspace(0.3, 1.6, 25)
        with warnings.catch_warnings(action="ignore"):
            best = np.array(
                [
                    max(psnr(denoise(image, weight=weight), truth / 255) for weight in weights)
                    for image, truth in zip(noisy, clean, strict=True)
                ]
            )
        score = Score(f"{ours.mean():.2f} dB, at worst {np.max(best - ours):.2f} below", seconds)
        peer = Score(f"{best.mean():.2f} dB")
        yield Row(
            f"set12, σ = {sigma}, `tv` {variation}, no options",
            score,
            "best weight for each image",
            peer,
        )
