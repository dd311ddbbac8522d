"""`--method tv`, around a stand-in for the denoiser."""

import json
import warnings

import numpy as np
import pytest
import tifffile

from imgsub.pipelines.denoise import Solve
from imgsub.runtime.checks import ConvergenceWarning

SOLVED = {"weight": 12.5, "relative_gap": 8e-5, "n_iter": 40, "converged": True}


@pytest.mark.parametrize(
    ("axes", "arguments", "expected"),
    [
        ("CZYX", "", {"depth_axis": 1, "spacing": (2, 0.5, 0.5), "variation": "isotropic"}),
        ("ZCYX", "--spacing 3,1,1", {"depth_axis": 0, "spacing": (3, 1, 1), "weight": None}),
        ("TCYX", "--weight 4", {"depth_axis": None, "spacing": (0.5, 0.5), "weight": 4}),
        ("TCYX", "--axes ZCYX --variation tgv", {"depth_axis": 0, "variation": "tgv"}),
    ],
)
def test_geometry_and_options_reach_the_pipeline(run, pipeline, axes, arguments, expected):
    metadata = {"axes": axes, "PhysicalSizeZ": 2, "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.5}
    tifffile.imwrite("a.ome.tif", np.zeros((2, 5, 6, 8), np.uint8), metadata=metadata)
    assert run("a.ome.tif", "--method=tv", *arguments.split()).status == 0
    assert pipeline.calls[0].items() >= expected.items()


def test_plain_pages_are_a_volume(run, pipeline):
    tifffile.imwrite("a.tif", np.zeros((5, 6, 8), np.uint8), metadata=None)
    assert "takes Z,Y,X" in run("a.tif", "--method=tv", "--spacing=1,1").errors[0]
    run("a.tif", "--method=tv")
    assert [(call["depth_axis"], call["spacing"]) for call in pipeline.calls] == [(0, None)]


def test_report_gives_weight_gap_and_iterations(run, save, pipeline):
    pipeline.noise, pipeline.solves = [], [Solve(**SOLVED)]
    result = run(save("a.png").name, "--method=tv", "--weight=12.5")
    assert "a_denoised.png: weight 12.5, gap 8e-05, 40 iterations (" in result.out
    assert result.errors == []
    (report,) = json.loads(run("a.png", "--method=tv", "--json", "--force").out)
    assert report["solves"] == [SOLVED]


def test_solves_that_stop_short_get_one_line(run, save, pipeline, recwarn):
    short = SOLVED | {"relative_gap": 0.02, "n_iter": 900, "converged": False}
    pipeline.solves = [Solve(**solve) for solve in (short, SOLVED, short)]
    pipeline.during = lambda: warnings.warn("stopped", ConvergenceWarning, stacklevel=1)
    result = run(save("a.png").name, "--method=tv", "-q")
    assert (result.status, recwarn.list) == (0, [])
    assert result.errors == [
        "imgsub: warning: a.png: 2 of 3 solves did not converge: gap 0.02 after 900 iterations"
    ]
