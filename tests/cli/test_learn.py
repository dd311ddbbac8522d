import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from skimage import data

import imgsub
from imgsub.cli import learn_job, main
from imgsub.files.models import load_checkpoint, write_model
from imgsub.sparse import OnlineLearner

LEARN = "learn in --atoms 16 --steps 8"


@pytest.fixture
def run(capsys):
    Path("in").mkdir()
    Image.fromarray(data.coffee()[100:160, 200:290]).save("in/a.jpg")
    Image.fromarray(data.camera()[100:170, 200:250].astype("u2") * 257).save("in/b.png")

    def run(line):
        status = main(line.split())
        out, err = capsys.readouterr()
        errors = [line for line in err.splitlines() if "compiling" not in line]
        return SimpleNamespace(status=status, out=out, errors=errors)

    return run


@pytest.fixture
def at_step(monkeypatch):
    """Call `action` at the end of one step, before the run has noted it."""

    def at_step(number, action):
        def step(self, *arguments, real=OnlineLearner.step):
            real(self, *arguments)
            if self.n_steps == number:
                monkeypatch.setattr(OnlineLearner, "step", real)
                action()

        monkeypatch.setattr(OnlineLearner, "step", step)

    return at_step


def interrupt():
    raise KeyboardInterrupt


def test_it_learns_past_a_damaged_file_and_denoises_with_the_result(run, listing, load):
    Path("in/c.png").write_bytes(b"no picture")
    before, result = listing(), run(f"{LEARN} --json")
    (record,) = json.loads(result.out)
    assert (result.status, record["pictures"], record["shape"]) == (0, 2, [16, 3, 8, 8])
    assert len(result.errors) == 1
    assert "skipped in/c.png" in result.errors[0]
    assert listing() - before == {"in_dictionary.npz", "in_dictionary_atoms.png"}
    with np.load("in_dictionary.npz", allow_pickle=False) as stored:
        assert (stored["imgsub_kind"], stored["imgsub_version"]) == ("dictionary", 1)
    assert load("in_dictionary_atoms.png").shape == (207, 207, 3)

    assert run("denoise in/b.png --sigma 3000 --dictionary in_dictionary.npz").status == 0
    atoms = imgsub.load_dictionary("in_dictionary.npz")
    expected = imgsub.denoise(load("in/b.png"), sigma=3000, dictionary=atoms)
    assert_array_equal(load("in/b_denoised.png"), expected)


def test_a_rerun_needs_force_and_does_not_learn_from_its_own_picture(run):
    assert run(f"{LEARN} -o in/d.npz").status == 0
    first = Path("in/d.npz").read_bytes()
    assert "already exists" in run(f"{LEARN} -o in/d.npz").errors[0]
    assert run(f"{LEARN} -o in/d.npz --force").status == 0
    assert run(f"{LEARN} -o new/").status == 0
    assert Path("in/d.npz").read_bytes() == Path("new/in_dictionary.npz").read_bytes() == first


def test_transparent_areas_are_not_learnt(run, rng):
    for name in "xy":
        samples = np.dstack([data.coffee()[100:160, 200:260], np.full((60, 60), 255, "u1")])
        samples[20:40] = rng.integers(255, size=(20, 60, 4)) * [1, 1, 1, 0]
        Image.fromarray(samples).save(f"{name}.png")
        assert run(f"learn {name}.png --steps 2 --atoms 8").status == 0
    assert Path("x_dictionary.npz").read_bytes() == Path("y_dictionary.npz").read_bytes()


def test_ctrl_c_keeps_the_work_and_resume_gives_the_same_bytes(run, at_step):
    run(f"{LEARN} -o whole.npz")
    at_step(5, interrupt)
    result = run(f"{LEARN} -o d.npz")
    assert result.status == 130
    assert "after step 4 of 8" in result.errors[0]
    assert imgsub.load_dictionary("d_checkpoint.npz").n_atoms == 16
    for line, cause in {
        LEARN: "unfinished run",
        f"{LEARN} --resume --grey": "grey = 0, not 1",
        "learn in/b.png in/a.jpg --atoms 16 --steps 8 --resume": "other files",
    }.items():
        refused = run(f"{line} -o d.npz")
        assert (refused.status, len(refused.errors)) == (1, 1)
        assert cause in refused.errors[0]
    Path("in").rename("moved")
    assert run("learn moved --atoms 16 --steps 8 -o d.npz --resume").status == 0
    assert Path("d.npz").read_bytes() == Path("whole.npz").read_bytes()
    assert not Path("d_checkpoint.npz").exists()


def test_checkpoints_are_written_on_the_way(run, at_step, monkeypatch):
    monkeypatch.setattr(learn_job, "_CHECKPOINT_SECONDS", 0)
    steps = []
    at_step(4, lambda: steps.append(load_checkpoint("d_checkpoint.npz").step))
    assert (run(f"{LEARN} -o d.npz").status, steps) == (0, [3])


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("learn in -o d.png", 2, "names a picture"),
        ("learn in -o nowhere/d.npz", 1, "cannot write"),
        ("learn in --resume", 1, "no in_dictionary_checkpoint.npz"),
        ("learn in -o empty.npz --resume --force", 1, "not a checkpoint"),
        ("learn flat.png", 1, "detail"),
        ("learn in --patch-size 3", 2, "--patch-size"),
        ("denoise flat.png --dictionary flat.png", 2, "not an imgsub model"),
        ("denoise flat.png --dictionary empty.npz", 2, "no atoms"),
        ("denoise flat.png --dictionary empty.npz --method nonlocal", 2, "not for --method"),
    ],
)
def test_errors_are_one_line_and_leave_nothing(run, save, listing, line, status, cause):
    save("flat.png")
    for name in "empty.npz", "empty_checkpoint.npz":
        write_model(Path(name), "dictionary", 1, {})
    before, result = listing(), run(line)
    assert (result.status, len(result.errors), listing()) == (status, 1, before)
    assert cause in result.errors[0]


def test_a_mistyped_folder_is_not_blamed_on_lack_of_detail(run):
    result = run("learn photos/ -o photos.npz")
    assert result.status == 1
    assert result.errors[-1].endswith("no picture could be read")
