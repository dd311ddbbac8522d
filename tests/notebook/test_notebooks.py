from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient
from skimage import data

import imgsub

FOLDER = Path(__file__).parents[2] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
PICTURES = {"text/html", "image/png", "application/vnd.jupyter.widget-view+json"}


@pytest.fixture
def execute(jupyter_folders, monkeypatch):
    for name, value in jupyter_folders.items():
        monkeypatch.setenv(name, value)

    def run(notebook):
        NotebookClient(notebook, resources={"metadata": {"path": FOLDER}}).execute()
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        assert not [output.text for output in outputs if "Warning: " in output.get("text", "")]
        assert sum(bool(PICTURES & output.get("data", {}).keys()) for output in outputs) >= 2
        states = notebook.metadata.get("widgets", {}).values()
        for widget in (widget for state in states for widget in state["state"].values()):
            assert not widget["state"].get("error")

    return run


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_every_notebook_is_stored_bare_and_runs(path, execute):
    notebook = nbformat.read(path, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    execute(notebook)


def test_the_notebooks_take_a_small_grey_stack_of_16_bits(execute, tmp_path):
    picture = data.camera()[60:200:2, 150:350:2] * np.uint16(200)
    imgsub.write_image(tmp_path / "own.tif", [np.roll(picture, k, 1) for k in range(5)])
    cells = []  # in one kernel, since starting it takes most of the time
    for name in "denoising", "segmentation", "inpainting", "factorisation", "background":
        notebook = nbformat.read(FOLDER / f"{name}.ipynb", 4)
        (cell,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
        cell.source += f"\nFILE, MASK, PLANE = {str(tmp_path / 'own.tif')!r}, None, 2"
        cells += [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    notebook.cells = list(map(nbformat.v4.new_code_cell, cells))
    execute(notebook)
