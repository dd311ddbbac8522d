"""The commands agree with each other, with the Python functions and with their manual."""

import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import typer

import imgsub
from imgsub.cli import app, main

MANUAL = (Path(__file__).parents[2] / "docs/cli.md").read_text("utf-8")
LINES = {
    "denoise": "denoise a.png --quality fast",
    "segment": "segment a.png --box 8,8,40,40",
    "inpaint": "inpaint a.png --mask m.png",
    "learn": "learn a.png --steps 2 --atoms 8",
    "background": "background clip.npy --quality fast",
}
ARGUMENTS = {"atoms": "n_atoms", "steps": "n_steps", "freeze": "frozen"}


def options_of(name):
    parameters = typer.main.get_command(app).commands[name].params
    return {each.name: each for each in parameters if each.opts[0].startswith("--")}


@pytest.fixture
def _inputs():
    picture = np.random.default_rng(0).integers(90, 110, (48, 48, 3), np.uint8)
    picture[16:32, 16:32] += 100
    imgsub.write_image("a.png", picture)
    imgsub.write_image("m.png", np.eye(48, dtype=bool))
    np.save("clip.npy", [picture] * 5)


@pytest.mark.parametrize("name", LINES)
def test_defaults_are_those_of_the_function(name):
    function = getattr(imgsub, name.replace("background", "subtract_background"))
    arguments = inspect.signature(function).parameters
    pairs = [
        (option.default, arguments[ARGUMENTS.get(key, key)].default)
        for key, option in options_of(name).items()
        if option.default is not None and key != "resume" and ARGUMENTS.get(key, key) in arguments
    ]
    assert pairs or name == "inpaint"
    assert all(ours == theirs for ours, theirs in pairs)


@pytest.mark.parametrize("name", LINES)
def test_the_manual_lists_exactly_the_options(name):
    sections = re.split(r"^## ", MANUAL, flags=re.MULTILINE)
    titles = (f"`imgsub {name} ", "Common options")
    text = "".join(section for section in sections if section.startswith(titles))
    cells = re.findall(r"^\| (`-.*?) \|", text, re.MULTILINE)
    listed = set(re.findall(r"`(--[a-z-]+)", " ".join(cells)))
    assert listed == {option.opts[0] for option in options_of(name).values()}


@pytest.mark.usefixtures("_inputs")
@pytest.mark.parametrize("name", LINES)
def test_reports_share_their_keys_and_nothing_needless_is_imported(name, capsys):
    assert main([*LINES[name].split(), "--json"]) == 0  # compiling imports more
    (record,) = json.loads(capsys.readouterr().out)
    assert record.keys() >= {"output", "seconds", "warnings"}
    assert all(f"`{key}`" in MANUAL for key in record)

    script = "import sys, imgsub.cli; assert not imgsub.cli.main(); print(*sys.modules)"
    command = [sys.executable, "-c", script, *LINES[name].split(), "--force", "--quiet"]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert not loaded & {"dask", "distributed", "zarr", "skimage", "sklearn", "av", "rich"}


@pytest.mark.usefixtures("_inputs")
@pytest.mark.parametrize(
    "line",
    [
        "denoise a.png --dictionary",
        "segment a.png --scribbles",
        "inpaint a.png --mask",
        "background clip.npy --model",
    ],
)
def test_an_unreadable_file_in_an_option_is_a_usage_error(line, capsys):
    Path("junk").write_text("junk")
    assert main([*line.split(), "junk"]) == 2
    assert f"'{line.split()[-1]}': junk: " in capsys.readouterr().err
