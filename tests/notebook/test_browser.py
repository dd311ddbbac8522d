"""The widgets in headless Chromium, against JupyterLab. Screenshots go to pytest's tmp_path."""

import io
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import imgsub

COFFEE = Path(__file__).parents[2] / "sample_images/coffee.jpg"
PATIENCE = 180  # seconds, since the kernel may have to compile
IMPORTS = f"""
import numpy as np
import imgsub
from imgsub.notebook import *
coffee = imgsub.read_image({str(COFFEE)!r})
"""
SERVER_OPTIONS = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--port=0",
    "--LabApp.expose_app_in_browser=True",
    # These three would go online.
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]
BROWSER_OPTIONS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


class Lab:
    """A notebook of one cell, open in a page."""

    def __init__(self, page, folder):
        self.page, self.folder = page, folder
        self.devtools = page.context.new_cdp_session(page)
        self.output = page.locator(".jp-OutputArea-output")
        self.stage = self.output.locator(".imgsub-stage")
        self.error = self.output.get_by_role("alert")

    def run(self, source):
        script = """async (source) => {
            jupyterapp.shell.currentWidget.content.activeCell.model.sharedModel.setSource(source);
            await jupyterapp.commands.execute("notebook:run-cell");
        }"""
        self.page.evaluate(script, source)
        assert "Traceback" not in (text := "".join(self.output.all_inner_texts())), text

    def value(self, expression):
        script = """async (code) => {
            const { kernel } = jupyterapp.shell.currentWidget.sessionContext.session;
            return (await kernel.requestExecute({ code }).done).content;
        }"""
        reply = self.page.evaluate(script, f"np.save('value.npy', {expression})")
        assert reply["status"] == "ok", reply
        return np.load(self.folder / "value.npy")

    def press(self, name):
        self.output.get_by_role("button", name=name).click()

    def drag(self, *places, pointer="mouse", wait=True):
        """Through places that run from (0, 0) to (1, 1) over the picture."""
        self.stage.hover()  # which waits until the layout is still
        box = self.stage.bounding_box()
        path = [
            {"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]} for x, y in places
        ]
        if pointer == "touch":
            steps = [("Start", path[:1]), *(("Move", [point]) for point in path[1:]), ("End", [])]
            for kind, points in steps:
                event = {"type": f"touch{kind}", "touchPoints": points}
                self.devtools.send("Input.dispatchTouchEvent", event)
        else:
            moves = [("Moved", point) for point in path[1:]]
            for kind, point in [("Pressed", path[0]), *moves, ("Released", path[-1])]:
                event = {"type": f"mouse{kind}", "pointerType": pointer, "button": "left"}
                buttons = {"buttons": int(kind != "Released"), "clickCount": 1}
                self.devtools.send("Input.dispatchMouseEvent", event | buttons | point)
        if wait:
            self.wait()

    def wait(self):
        expect(self.output.locator(".imgsub[aria-busy=true]")).to_have_count(0)

    def colour_at(self, x, y):
        """What the screen shows there."""
        self.page.mouse.move(0, 0)
        self.stage.evaluate("e => Promise.all([...e.querySelectorAll('img')].map(i => i.decode()))")
        image = Image.open(io.BytesIO(self.stage.screenshot())).convert("RGB")
        return np.array(image.getpixel((int(x * image.width), int(y * image.height))))


@contextmanager
def jupyter_lab(folder, jupyter_folders):
    """Yield the server's address and token."""
    token, log = secrets.token_hex(16), folder / "server.log"
    command = [sys.executable, "-m", "jupyterlab", *SERVER_OPTIONS]
    environment = os.environ | jupyter_folders | {"JUPYTER_TOKEN": token}
    with (
        log.open("w") as file,
        subprocess.Popen(command, cwd=folder, env=environment, stdout=file, stderr=file) as server,
    ):
        try:
            deadline = time.monotonic() + PATIENCE
            while "is running at" not in log.read_text():
                assert server.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            (details,) = Path(jupyter_folders["JUPYTER_RUNTIME_DIR"]).glob("jpserver-*.json")
            yield json.loads(details.read_text())["url"], token
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def opened(tmp_path_factory, jupyter_folders):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        give_up = pytest.fail if os.environ.get("IMGSUB_REQUIRE_BROWSER") else pytest.skip
        give_up("needs chromium on PATH (on Debian: apt-get install chromium)")
    folder = tmp_path_factory.mktemp("lab")
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell()])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, folder / "test.ipynb")
    settings = Path(jupyter_folders["JUPYTERLAB_SETTINGS_DIR"], "@jupyterlab/apputils-extension")
    settings.mkdir(parents=True)
    # Else a question about news covers a corner of the page.
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    expect.set_options(timeout=1000 * PATIENCE)
    with jupyter_lab(folder, jupyter_folders) as (address, token), sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=BROWSER_OPTIONS)
        page = browser.new_page(viewport={"width": 1300, "height": 1100}, has_touch=True)
        page.set_default_timeout(1000 * PATIENCE)
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(f"{address}lab/tree/test.ipynb?token={token}")
        session = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session"
        page.wait_for_function(f"{session}?.kernel?.status === 'idle'")
        lab = Lab(page, folder)
        lab.run(IMPORTS)
        yield lab
        assert not [url for url in requests if not url.startswith((address, "blob:", "data:"))]


@pytest.fixture
def lab(opened, tmp_path):
    opened.page.set_viewport_size({"width": 1300, "height": 1100})
    yield opened
    opened.output.last.screenshot(path=tmp_path / "output.png")


def test_a_box_and_a_stroke_cut_as_in_python_and_can_be_undone(lab):
    lab.run("canvas = SegmentCanvas(coffee); canvas")
    lab.drag((0.82, 1.01), (0.5, 0.5), (0.11, -0.01))  # backwards, and from the margin
    box = lab.value("canvas.box")
    assert np.abs(box - (66, -4, 492, 404)).max() <= 1
    boxed = lab.value("canvas.mask")
    assert np.array_equal(boxed, imgsub.segment(imgsub.read_image(COFFEE), box=box))
    expect(lab.output.get_by_role("status")).to_contain_text(f"{boxed.sum():,} pixels")
    table = lab.colour_at(0.9, 0.3)

    lab.press("Background")
    lab.drag((0.58, 0.68), (0.63, 0.75))
    assert boxed[285, 363]
    assert not lab.value("canvas.mask")[285, 363]
    assert lab.colour_at(0.605, 0.715).tolist() == [41, 121, 255]
    lab.output.get_by_label("Marks").uncheck()
    assert lab.colour_at(0.9, 0.3)[0] > 2 * table[0]
    lab.output.get_by_label("Marks").check()

    lab.press("Clear")
    lab.wait()
    assert not lab.value("canvas.mask").any()
    lab.press("Undo")
    lab.press("Undo")
    lab.wait()
    assert np.array_equal(lab.value("canvas.mask"), boxed)


@pytest.mark.parametrize(("pointer", "window"), [("mouse", 640), ("pen", 900), ("touch", 760)])
def test_paint_lands_under_the_pointer_at_any_scale(lab, pointer, window):
    lab.page.set_viewport_size({"width": window, "height": 1100})
    lab.run("canvas = InpaintCanvas(np.zeros((200, 300))); canvas")
    lab.drag((0.2, 0.2), (0.5, 0.4), (0.8, 0.9), pointer=pointer)
    box = lab.stage.bounding_box()
    assert box["x"] + box["width"] < window
    assert box["width"] / box["height"] == pytest.approx(1.5, abs=0.01)
    y, x = np.nonzero(lab.value("canvas.mask"))
    radius = 6 * 300 / box["width"]
    wanted = 60 - radius, 40 - radius, 240 + radius, 180 + radius
    assert (x.min(), y.min(), x.max() + 1, y.max() + 1) == pytest.approx(wanted, abs=1)


def test_painting_fills_and_erasing_restores_twelve_megapixels(lab):
    lab.run(
        "big = np.tile(np.linspace(0, 40000, 4000).astype('u2'), (3000, 1))\n"
        "big[1490:1510, 990:1010] = big[1490:1510, 2990:3010] = 65535\n"
        "canvas = InpaintCanvas(big); canvas"
    )
    assert (
        lab.stage.locator("img").first.evaluate("i => i.decode().then(() => i.naturalWidth)")
        == 1200
    )
    lab.output.get_by_label("Marks").uncheck()
    assert lab.colour_at(0.25, 0.5).min() == 255
    lab.drag((0.25, 0.5), wait=False)  # the second tap does not wait for the first
    lab.drag((0.75, 0.5))
    assert np.abs(lab.colour_at(0.25, 0.5) - 64).max() <= 2
    assert np.abs(lab.colour_at(0.75, 0.5) - 191).max() <= 2
    lab.press("Erase")
    lab.drag((0.25, 0.5))
    assert lab.colour_at(0.25, 0.5).min() == 255
    result = lab.value("canvas.result")
    assert (result.shape, result.dtype) == ((3000, 4000), np.uint16)
    assert result[1500, [1000, 3000]].tolist() == pytest.approx([65535, 30000], abs=50)


def test_errors_are_text_and_go_once_mended(lab):
    lab.run("canvas = SegmentCanvas(coffee, box=(700, 0, 800, 90)); canvas")
    expect(lab.error).to_have_text("box (700, 0, 800, 90) lies outside the 600×400 picture")
    lab.drag((0.5, 0.5))
    expect(lab.error).to_contain_text("the box is empty")
    lab.press("Background")
    lab.drag((0.9, 0.1), (0.9, 0.9))
    expect(lab.error).to_contain_text("only background is marked")
    lab.press("Object")
    lab.drag((0.2, 0.6), (0.48, 0.3), (0.7, 0.6))
    expect(lab.error).to_be_empty()
    assert lab.value("canvas.mask")[[120, 200], [288, 580]].tolist() == [True, False]
    lab.value("setattr(canvas, 'error', '<b>bold</b>') or 0")
    expect(lab.error).to_have_text("<b>bold</b>")


def test_the_slider_follows_mouse_finger_and_keys(lab):
    lab.run(
        "red, blue = np.zeros((2, 30, 40, 4), 'u1')\n"
        "red[..., [0, 3]] = blue[:20, :, [2, 3]] = 255\n"
        "BeforeAfter(red, blue, labels=('<i>a</i>', 'b'))"
    )
    expect(lab.stage).to_contain_text("<i>a</i>")
    assert [lab.colour_at(x, 0.3).argmax() for x in (0.48, 0.52)] == [0, 2]
    assert lab.colour_at(0.9, 0.9).min() > 200  # the other picture does not show through
    for pointer, x in ("mouse", 0.2), ("touch", 0.8):
        lab.drag((0.5, 0.5), (x, 0.5), pointer=pointer)
        assert [lab.colour_at(x + step, 0.3).argmax() for step in (-0.02, 0.02)] == [0, 2]
    lab.stage.get_by_role("slider").press("Home")
    assert lab.colour_at(0.03, 0.3).argmax() == 2


def test_show_puts_equally_high_pictures_in_a_row(lab):
    lab.run("show({'<b>Wide</b>': coffee, 'Tall': coffee[:, :200, 0] > 99})")
    expect(lab.output.locator("figcaption")).to_have_text(["<b>Wide</b>", "Tall"])
    images = lab.output.locator("img").all()
    for image in images:
        image.evaluate("i => i.decode()")
    wide, tall = (image.bounding_box() for image in images)
    assert (wide["y"], wide["height"]) == pytest.approx((tall["y"], tall["height"]), abs=1)
    assert wide["x"] + wide["width"] < tall["x"]


def test_strokes_drawn_during_a_solve_share_the_next(lab):
    lab.run(
        "import os, time\n"
        "solves = []\n"
        "class Held(InpaintCanvas):\n"
        "    def _solve(self, drawing):\n"
        "        solves.append(len(drawing.strokes))\n"
        "        while drawing.strokes and not os.path.exists('go'): time.sleep(0.02)\n"
        "        super()._solve(drawing)\n"
        "canvas = Held(np.zeros((100, 100))); canvas"
    )
    places = [10, 30, 50, 70, 90]
    for x in places:
        lab.drag((x / 100, 0.5), (x / 100, 1.1), wait=False)  # and off the picture
    lab.press("Undo")
    expect(lab.stage.locator("path")).to_have_count(5)
    (lab.folder / "go").touch()
    lab.wait()
    expect(lab.stage.locator("path")).to_have_count(0)
    assert lab.value("canvas.mask")[99, places].tolist() == [True] * 4 + [False]
    assert lab.value("solves").tolist() == [0, 1, 5, 4]


def test_views_of_one_canvas_agree_and_keep_what_is_drawn_while_a_cell_runs(lab):
    lab.run("canvas = InpaintCanvas(np.zeros((20, 90))); display(canvas, canvas)")
    first, second = (lab.output.nth(index) for index in (0, 1))
    busy = "jupyterapp.shell.currentWidget.sessionContext.session.kernel.requestExecute"
    lab.page.evaluate(f"void {busy}({{code: 'import time; time.sleep(1)'}})")
    first.locator(".imgsub-stage").click()
    expect(second.get_by_role("status")).to_contain_text("Filled")
    second.get_by_role("button", name="Undo").click()
    expect(first.get_by_role("status")).to_contain_text("Paint over")
    expect(first.get_by_role("button", name="Undo")).to_be_disabled()
