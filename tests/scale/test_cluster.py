"""Real schedulers and workers, all on loopback."""

import ipaddress
import json
import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import dask
import dask.array as da
import numpy as np
import psutil
import pytest
import zarr
from distributed import Client
from numpy.testing import assert_array_equal
from PIL import Image

import imgsub
from imgsub.runtime.threads import thread_count
from imgsub.scale import cluster
from imgsub.scale.cores import own_share

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's process controls")

LOOPBACK = "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"
TV = "--method tv --weight 30 --chunk 128"


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


@contextmanager
def process(*arguments, **options):
    """A Python process that ends with the block, and its children with it."""
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
    command = [sys.executable, "-m", *map(str, arguments)]
    with subprocess.Popen(command, start_new_session=True, text=True, **options) as child:
        try:
            yield child
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)


@pytest.fixture(scope="module")
def joined(tmp_path_factory):
    """`dask scheduler`, and `dask worker` with two workers that each claim all cores."""
    home = tmp_path_factory.mktemp("cluster")
    file = ["--scheduler-file", home / "scheduler.json"]
    with ExitStack() as stack:
        stack.enter_context(process("dask", "scheduler", *LOOPBACK, "--port", 0, *file, cwd=home))
        wait_for(lambda: file[1].exists() and file[1].read_text().endswith("}"))
        address = json.loads(file[1].read_text())["address"]
        sizes = "--nworkers", 2, "--nthreads", thread_count(), "--local-directory", home
        stack.enter_context(process("dask", "worker", address, *LOOPBACK, *sizes, cwd=home))
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        yield SimpleNamespace(option=f"--scheduler {address}", address=address, client=client)


def workers_of(joined):
    joined.client.wait_for_workers(2, timeout=120)
    return list(joined.client.run(os.getpid).values())


@pytest.fixture
def slide(run, store, noisy):
    """The input of 30 chunks, and a check of its result against a run without a cluster."""
    store("a.zarr", np.tile(noisy, (2, 2))[:, :768])
    run(f"denoise a.zarr -o alone.zarr {TV}")
    return lambda: assert_array_equal(zarr.open_array("b.zarr"), zarr.open_array("alone.zarr"))


def finished_chunks():
    return len(list(Path().glob("b.zarr.partial/*/receipts-1/*.done")))


def test_a_worker_killed_midway_changes_nothing(run, joined, slide):
    victim, at = workers_of(joined)[0], []

    def kill():
        at.append(wait_for(finished_chunks))
        os.kill(victim, signal.SIGKILL)

    killer = threading.Thread(target=kill)
    killer.start()
    result = run(f"denoise a.zarr -o b.zarr {TV} {joined.option}")
    killer.join()
    assert (result.status, result.errors) == (0, [])
    assert at[0] < result.records[0]["chunks"]
    slide()


def test_a_local_cluster_is_on_loopback_and_dies_with_its_client(run, slide):
    line = f"denoise a.zarr -o b.zarr {TV} --workers 2"
    with process("imgsub", *line.split()) as client:
        wait_for(finished_chunks)
        client.send_signal(signal.SIGSTOP)
        family = [parent := psutil.Process(client.pid), *parent.children(recursive=True)]
        ports = [port for each in family for port in each.net_connections("inet")]
        client.kill()
        assert sum(port.status == psutil.CONN_LISTEN for port in ports) >= 4
        assert all(ipaddress.ip_address(port.laddr.ip).is_loopback for port in ports)

        def has_ended(each):
            with suppress(psutil.NoSuchProcess):
                return each.status() == psutil.STATUS_ZOMBIE
            return True

        wait_for(lambda: all(map(has_ended, family)))
    assert not Path("b.zarr").exists()
    kept = finished_chunks()
    result = run(line.replace("--workers 2", "--workers 999"))
    assert (result.status, result.records[0]["chunks_kept"]) == (0, kept)
    assert "the cores allow only" in result.errors[0]
    slide()


@pytest.mark.usefixtures("slide")
def test_ctrl_c_ends_a_local_cluster_with_one_line():
    line = f"denoise a.zarr -o b.zarr {TV} --workers 1 --quiet"
    with process("imgsub", *line.split(), stderr=subprocess.PIPE) as client:
        wait_for(finished_chunks)
        os.killpg(client.pid, signal.SIGINT)
        assert (client.wait(120), client.stderr.read()) == (130, "imgsub: interrupted\n")
    assert finished_chunks()


def test_workers_that_cannot_write_give_one_line_and_keep_their_work(run, joined, store, noisy):
    # Blank chunks are small enough, and the last one is not.
    store("a.zarr", np.pad(noisy[:128, :128], [(512, 0), (512, 0)], constant_values=1))
    line = f"denoise a.zarr -o b.zarr --sigma 0 --chunk 128 {joined.option}"
    with ExitStack() as stack:
        for worker in workers_of(joined):
            limits = resource.prlimit(worker, resource.RLIMIT_FSIZE)
            stack.callback(resource.prlimit, worker, resource.RLIMIT_FSIZE, limits)
            resource.prlimit(worker, resource.RLIMIT_FSIZE, (5000, limits[1]))
        (error,) = run(line).errors
    assert "cannot write b.zarr: File too large; the finished chunks are in b.zarr.partial" in error
    assert run(line).records[0]["chunks_kept"] > 10
    assert_array_equal(zarr.open_array("b.zarr"), zarr.open_array("a.zarr"))


def test_threads_fit_the_cores_and_a_crash_is_one_result(joined):
    def task(number):
        if number == 3:
            os._exit(1)
        return thread_count()

    workers_of(joined)
    on_scheduler = joined.client.run_on_scheduler
    on_scheduler(lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 0))
    try:
        with cluster.joined(joined.address, 999) as pool:
            assert all(2 * n <= max(thread_count(), 2) for _, n in pool.map(task, [1, 2]))
            ((_, result),) = pool.map(task, [3], lambda _, error: str(error))
    finally:
        on_scheduler(lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 3))
    assert "lack of memory" in result


def test_every_worker_gets_its_share_at_once(joined):
    workers = workers_of(joined)
    with cluster.joined(joined.address, 1) as pool:
        assert {pid for _, pid in pool.map(lambda _: os.getpid(), range(2))} == set(workers)


def test_workers_compile_a_kernel_once_between_them(joined, tmp_path):
    kernel = "from imgsub.runtime.jit import jit\n@jit\ndef double(x):\n    return 2 * x\n"
    (tmp_path / "fresh_kernel.py").write_text(kernel)

    def compiles(number):
        sys.path.append(str(tmp_path))
        from fresh_kernel import double

        (tmp_path / f"ready-{number}").touch()
        while len(list(tmp_path.glob("ready-*"))) < 2:
            time.sleep(0.001)
        with own_share():
            return double(2), len(double.stats.cache_misses)

    workers_of(joined)
    addresses = enumerate(joined.client.nthreads())
    futures = [joined.client.submit(compiles, n, workers=[worker]) for n, worker in addresses]
    assert sorted(future.result(120) for future in futures) == [(4, 0), (4, 1)]


def test_a_lazy_array_runs_on_the_cluster(joined, noisy):
    with dask.config.set({"imgsub.chunk": 128}):
        result = imgsub.denoise(da.from_array(noisy[:140], 100), quality="fast")
    assert_array_equal(result.compute(scheduler=joined.client), result.compute(scheduler="sync"))


@pytest.fixture
def photos(noisy):
    Path("in").mkdir()
    for number in range(4):
        Image.fromarray(noisy[60 * number :][:60, :80]).save(f"in/{number}.png")
    Path("in/4.png").write_text("text")
    Image.fromarray(np.eye(60, 80, dtype=bool)).save("mask.png")


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


@pytest.mark.usefixtures("photos")
@pytest.mark.parametrize(
    "command",
    [
        "denoise --method tv --compare",
        "inpaint --mask mask.png",
        "segment --classes 2",
        "learn --atoms 16 --steps 3",
    ],
)
def test_a_folder_gives_the_same_files_on_a_cluster(run, joined, command):
    alone, shared = run(f"{command} in -o alone/"), run(f"{command} in -o shared/ {joined.option}")
    assert (shared.status, shared.errors) == (alone.status, alone.errors)
    assert "4.png" in alone.errors[0]
    assert contents("shared") == contents("alone") != {}


@pytest.mark.usefixtures("photos")
def test_learning_resumes_on_a_cluster(run, joined, monkeypatch):
    def stop_at_the_second(job, state):
        job._latest = state
        if state.step == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr("imgsub.pipelines.learn.rounds._IMAGES_A_ROUND", 2)
    line = "learn in --atoms 16 --steps 9"
    run(f"{line} -o alone/")
    with monkeypatch.context() as patch:
        patch.setattr("imgsub.cli.learn_job.Job._note", stop_at_the_second)
        assert run(f"{line} -o shared/").status == 130
    assert run(f"{line} -o shared/ --resume {joined.option}").status == 0
    assert contents("shared") == contents("alone")


def test_a_folder_of_videos_gives_the_masks_of_each(run, joined, noisy):
    Path("in").mkdir()
    for name, top in {"a": 0, "b": 50}.items():
        frames = [Image.fromarray(noisy[top:][:48, :48] // 2 + k) for k in range(5)]
        frames[0].save(f"in/{name}.gif", save_all=True, append_images=frames[1:])
    Path("in/cut.gif").write_bytes(Path("in/a.gif").read_bytes()[:-900])
    run("background in/b.gif -o alone.mkv --background alone.png")
    result = run(f"background in -o out --background empty.png {joined.option}")
    assert [record.get("frames") for record in result.records] == [5, 5, None]
    assert contents("out").keys() == {"a_mask.mkv", "a_empty.png", "b_mask.mkv", "b_empty.png"}
    assert contents("out")["b_empty.png"] == Path("alone.png").read_bytes()
    assert_array_equal(
        *(list(imgsub.read_frames(path)) for path in ("out/b_mask.mkv", "alone.mkv"))
    )


@pytest.mark.usefixtures("photos")
def test_a_rerun_on_a_cluster_passes_over_what_is_finished(run, joined, store, noisy):
    store("in/5.zarr", noisy[:50])
    Path("in/4.png").unlink()
    line = f"denoise in -o out --method tv {joined.option}"

    def skipped(options):
        return [
            record.get("finished_earlier", record.get("error", 0))
            for record in run(line + options).records
        ]

    run(f"{line} --weight 5")
    Path("out/1_denoised.png").unlink()
    assert skipped(" --weight 5") == [True, 0, True, True, True]
    assert all("--force" in error for error in skipped(" --weight 6"))
    assert skipped(" --weight 6 --force") == skipped(" --weight 6 --force") == [0] * 5
    Path("out/0_denoised.png").write_text("retouched")
    shutil.copy("in/0.png", "in/1.png")
    assert ["--force" in error for error in skipped(" --weight 6")[:2]] == [True, True]


def test_another_name_for_the_output_is_other_work(run, joined, noisy):
    Image.fromarray(noisy[:9]).save("a.png")
    for name in ("b.png", "c.png"):
        assert run(f"denoise a.png -o {name} --sigma 0 {joined.option}").status == 0
        assert Path(name).exists()


@pytest.mark.usefixtures("photos")
def test_force_resumes_only_its_own_broken_run(run, joined, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    def skipped(name):
        result = run(f"denoise in/{name} --sigma 0 --force {joined.option}")
        return result.records[0].get("finished_earlier", False)

    skipped("0.png")
    with monkeypatch.context() as patch:
        patch.setattr("imgsub.cli.journal.Journal.end", interrupt)
        skipped("1.png")
    assert [skipped(name) for name in ("0.png", "1.png", "1.png")] == [False, True, False]


def test_namesakes_do_not_race(run, joined, noisy):
    for name in ("a.bmp", "a.png", "a_bmp.png"):
        Image.fromarray(noisy[:9]).save(name)
    (error,) = run(f"denoise . --sigma 0 --force {joined.option}").errors
    assert "a_bmp.png: its result would have the name of a.bmp's" in error


def test_a_scheduler_that_cannot_serve_gets_one_line(run, joined, noisy, monkeypatch):
    Image.fromarray(noisy).save("a.png")
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        (error,) = run(f"denoise a.png --scheduler 127.0.0.1:{ours.getsockname()[1]}").errors
    assert "cannot reach" in error
    monkeypatch.setattr(cluster, "_WAIT_FOR_WORKERS", 0)
    monkeypatch.setattr(Client, "nthreads", lambda _: {})
    (error,) = run(f"denoise a.png {joined.option}").errors
    assert "no worker" in error
