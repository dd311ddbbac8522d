import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"```python\n(.*?)```", re.DOTALL)
# These two show calls on files and arrays of the reader's own.
SKETCHES = {ROOT / "docs/denoising.md", ROOT / "docs/files.md"}
PAGES = [ROOT / "README.md", *sorted({*ROOT.glob("docs/*.md")} - SKETCHES)]
PAGES = [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))]


@pytest.mark.filterwarnings("error::imgsub.runtime.checks.ConvergenceWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "sample_images", tmp_path / "sample_images")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(EXAMPLE.findall(page.read_text("utf-8"))), names)
    assert len(names) > 1
