import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController, threadpool_info

import imgsub
from imgsub.runtime import threads
from imgsub.runtime.threads import in_order, serial_blas


@pytest.fixture
def noisy(colour, rng):
    return colour[:200, :180] + rng.normal(0, 0.05, (200, 180, 3))


def test_results_do_not_depend_on_the_thread_count(noisy):
    results = []
    for count in (1, 2, 5):
        imgsub.set_threads(count)
        atoms = imgsub.sparse.learn_dictionary(noisy[..., 0], 20, weight=0.1, n_steps=5)
        results.append((imgsub.denoise(noisy).tobytes(), atoms.tobytes()))
    assert len(set(results)) == 1


def test_concurrent_callers_get_the_serial_results(noisy):
    images = [noisy[shift:] for shift in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for image, result in zip(images, list(pool.map(imgsub.denoise, images)), strict=True):
            np.testing.assert_array_equal(result, imgsub.denoise(image))


FORKING = """
import multiprocessing, sys, threading
from fractions import Fraction
from pathlib import Path
import numpy as np
import scipy.linalg, sklearn.cluster
import imgsub
from imgsub.files.video_writer import video_writer

imgsub.set_threads(2)
noisy = np.load(sys.argv[1])
sklearn.cluster.KMeans(2).fit(scipy.linalg.qr(noisy[..., 0])[0])
clip, frame = Path(sys.argv[1]).with_suffix(".mp4"), np.zeros((256, 256, 3), np.uint8)
with video_writer(clip, frame, Fraction(25), lossless=False, overwrite=True) as write:
    for index in range(3):
        write(frame, Fraction(index, 25))
unfinished = imgsub.read_frames(clip)
next(unfinished)
expected, results = imgsub.denoise(noisy), []

def run():
    with multiprocessing.get_context("fork").Pool(2) as pool:
        results.extend(pool.map_async(imgsub.denoise, [noisy, noisy]).get(60))

if sys.argv[2] == "True":
    thread = threading.Thread(target=run)
    thread.start()
    thread.join()
else:
    run()
np.testing.assert_array_equal(results, [expected, expected])
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("from_thread", [False, True])
def test_forked_workers_get_the_parents_result(noisy, from_thread, tmp_path):
    # Unless they get threads=1, PyAV's `frame.reformat` and `frame.to_ndarray(format=…)` keep a
    # threaded scaler for the calling thread. A child forked by another thread frees it, and waits
    # for ever for its threads. imgsub must leave none; other tests do, hence the fresh process.
    np.save(path := tmp_path / "noisy.npy", noisy)
    assert subprocess.run([sys.executable, "-c", FORKING, path, str(from_thread)]).returncode == 0


def test_nested_work_does_not_wait_for_itself():
    imgsub.set_threads(2)
    sums = in_order(lambda n: sum(in_order(abs, range(n))), range(20))
    assert list(sums) == [n * (n - 1) // 2 for n in range(20)]


def test_a_failure_stops_the_remaining_work():
    imgsub.set_threads(2)
    started = []

    def task(item):
        started.append(item)
        raise KeyError(item)

    with pytest.raises(KeyError):
        list(in_order(task, range(1000)))
    assert len(started) < 20


def test_blas_threads_come_back_after_the_last_caller():
    before = threadpool_info()
    first, second = serial_blas(), serial_blas()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert threadpool_info() != before or all(pool["num_threads"] == 1 for pool in before)
    second.__exit__(None, None, None)
    assert threadpool_info() == before


def test_any_thread_can_limit_blas_after_another_has():
    def limited_counts():
        with serial_blas():
            controller = threads._blas_limits[os.getpid()].controller
            return {pool["num_threads"] for pool in controller.select(user_api="blas").info()}

    with ThreadPoolExecutor(1) as pool:
        assert limited_counts() == pool.submit(limited_counts).result() == limited_counts() == {1}


def test_blas_threads_come_back_when_the_first_callers_come_together(monkeypatch):
    before, together = threadpool_info(), threading.Barrier(2, timeout=60)

    def slow_controller():
        together.wait()
        return ThreadpoolController()

    monkeypatch.setattr(threads, "_blas_limits", {})
    monkeypatch.setattr(threads, "ThreadpoolController", slow_controller)
    callers, entered = [serial_blas(), serial_blas()], []
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda caller: (caller.__enter__(), entered.append(caller)), callers))
    for caller in entered:
        caller.__exit__(None, None, None)
    assert threadpool_info() == before


@pytest.mark.parametrize("count", [0, -1, 1.5])
def test_bad_thread_count(count):
    with pytest.raises(ValueError, match="thread count"):
        imgsub.set_threads(count)
