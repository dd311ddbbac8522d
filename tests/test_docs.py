import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    "README.md",
    "docs/segmentation.md",
    *(f"docs/{n}.md" for n in ("sparse", "chains", "cuts", "total-variation")),
]
PAGES += ["docs/penalties.md", "docs/solvers.md", "docs/dictionaries.md"]


@pytest.mark.filterwarnings("error::imgsub.runtime.checks.ConvergenceWarning")
@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})
