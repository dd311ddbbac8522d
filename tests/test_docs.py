import re
import shlex
import shutil
from pathlib import Path

import pytest

from imgsub.cli import main

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"```python\n(.*?)```", re.DOTALL)
SHELL_EXAMPLE = re.compile(r"```sh\n(.*?)```", re.DOTALL)
COMMAND = re.compile(r"(?:^|bin/)imgsub (.*sample_images/.*)", re.MULTILINE)
TEXTS = {
    page: page.read_text("utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
PAGES = [page for page, text in TEXTS.items() if EXAMPLE.search(text)]
COMMANDS = {
    page.name: lines
    for page, text in TEXTS.items()
    if (lines := COMMAND.findall("".join(SHELL_EXAMPLE.findall(text))))
}


@pytest.fixture(autouse=True)
def _beside_the_samples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "sample_images", tmp_path / "sample_images")
    monkeypatch.chdir(tmp_path)


@pytest.mark.filterwarnings("error::imgsub.runtime.checks.ConvergenceWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page):
    names = {}
    exec("\n".join(EXAMPLE.findall(TEXTS[page])), names)
    assert len(names) > 1


@pytest.mark.parametrize("page", COMMANDS)
def test_the_commands_on_sample_pictures_run(page, capsys):
    for line in COMMANDS[page]:
        assert main(shlex.split(line, comments=True)) == 0, line
        assert "warning" not in capsys.readouterr().err, line
        for name in re.findall(r"# writes (\S+)", line):
            assert Path("sample_images", name).exists(), line
