"""The pages in headless Chromium, over a lockstep stack. The simulator's state is the judge."""

import base64
import http.server
import io
import os
import shutil
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from console_rig import PATIENCE, PERIOD, ConsoleRig
from demonstrations import demonstration, record
from transforms3d.axangles import axangle2mat, mat2axangle
from transforms3d.quaternions import mat2quat, quat2mat

from atlas_captain.console.review import review_routes
from atlas_captain.console.sockets import console_routes
from atlas_core.rotations import rotate_about_z
from atlas_data.dataset.reader import Dataset
from atlas_learn.lbm.dataloader import DatasetMix
from atlas_learn.lbm.episodes import UsableEpisodes
from atlas_sim.tasks.demonstrator import PALM_DOWN
from atlas_sim.tasks.workshop import FINGERTIPS, TOP
from atlas_stack.console import open_site
from atlas_stack.options import Options
from atlas_stack.stack import Stack

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
IWER = Path(__file__).parents[2] / ".venv/node_modules/iwer/build/iwer.min.js"
pytestmark = [
    pytest.mark.skipif(not (CHROMIUM and IWER.exists()), reason="`make test` installs these"),
    pytest.mark.xdist_group("browser"),
]

ANY_PORT = Options(console="0")
MARKUP = "<img src=x onerror=alert(1)>"
# A page draws only when it is told to, which a software renderer can afford. It does not mind
# how long the plant stands still.
ON_DEMAND = """
const waiting = [], later = setTimeout;
window.setTimeout = (callback, delay) => (delay >= 2000 ? 0 : later(callback, delay));
window.requestAnimationFrame = (callback) => waiting.push(callback);
window.tick = () => waiting.splice(0).forEach((callback) => callback(performance.now()));
"""
HEADSET = """
const { left } = IWER.metaQuest3.controllerConfig.layout;
left.gripOffsetMatrix = [...new DOMMatrix().toFloat32Array()]; // so that the test places the grip
window.device = new IWER.XRDevice(IWER.metaQuest3, { stereoEnabled: true });
device.installRuntime({ forceInstall: true });
window.pulses = [];
const [motor] = device.controllers.left.inputSource.gamepad.hapticActuators;
motor.pulse = (strength) => pulses.push(strength);
"""
IN_XR = np.array([[0, -1, 0], [0, 0, 1], [-1, 0, 0]])  # the robot's axes, in WebXR's


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        quiet = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
        yield driver.chromium.launch(executable_path=CHROMIUM, args=quiet)


@pytest.fixture
def visit(browser):
    """Opens a page. None may raise an error, or ask anything of another server."""
    context, errors = browser.new_context(viewport={"width": 1120, "height": 600}), []
    context.set_default_timeout(60_000)
    context.add_init_script(ON_DEMAND)
    context.on("weberror", lambda event: errors.append(event.error))
    context.on("request", lambda r: r.url.startswith(("http://127.", "data:")) or errors.append(r))

    def open_page(address, script=""):
        page = context.new_page()
        page.add_init_script(script)
        page.goto(address)
        return page

    yield open_page
    context.close()
    assert errors == []


@contextmanager
def console(stack, visit, path="", script=""):
    rig = ConsoleRig(stack)
    routes = [*console_routes(rig.node), *review_routes(rig.settings.demonstrations)]
    with open_site(ANY_PORT, routes) as site:
        page = visit(site.address + path, script)
        rig.pause_until(lambda: rig.node.clients.pages)
        rig.run(0.1)
        yield rig, page
    rig.node.close()


def screenshot(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png")


def colours(page, canvas):
    """Of what the page draws next."""
    url = page.evaluate(f"tick(), {canvas}.toDataURL()")
    picture = PIL.Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
    return np.asarray(picture.convert("RGB")).astype(int)


def test_a_captain_walks_drives_e_stops_resets_and_closes_the_tab(biped_stack, visit):
    with console(biped_stack, visit) as (rig, page):
        truth = rig.truth
        assert (colours(page, "view").min(axis=2) > 170).mean() > 0.005, "no white robot is drawn"
        page.fill("#name", MARKUP)
        page.click("[name=walk]")
        rig.run(0.2)
        page.click("[name=hold]")
        page.keyboard.down("w")
        rig.run(0.6)
        expect(page.locator("[name=hold]")).to_contain_text("would topple")
        expect(page.locator("#log")).to_contain_text(MARKUP)
        assert (rig.mode, truth.speed() < 0.15) == ("walk", True), "it needs the dead-man"
        page.uncheck("#show-cameras")
        page.keyboard.down("Shift")
        rig.run_until(lambda: truth.speed() > 0.45, 2)
        page.evaluate("dispatchEvent(new Event('blur'))")
        rig.run(0.1)
        assert not rig.lockstep.bus.latest["cmd_vel"].any()
        page.keyboard.up("Shift")

        page.click("#estop")
        rig.run_until(lambda: rig.mode == "estop", 0.1)
        rig.run(0.6)
        rig.run_until(lambda: page.is_visible("#advice"), 2)
        page.click("#reset")
        rig.run_until(lambda: rig.mode == "passive", 0.1)
        page.click("#reset-scene")
        rig.run_until(lambda: rig.mode == "hold", 0.5)

        page.click("[name=walk]")
        page.evaluate(
            """navigator.getGamepads = () => [{ mapping: "standard", axes: [0, -1, 0, 0],
            buttons: [0, 0, 0, 0, 1].map((pressed) => ({ pressed })) }]"""
        )
        rig.run_until(lambda: truth.speed() > 0.45, 2)
        page.close()
        rig.run_until(lambda: rig.mode == "balance", 0.1)
        rig.run(2)
        assert (truth.speed() < 0.1, truth.pose("torso").position[2] > 1) == (True, True)


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("demonstrations"))
    return Stack(Options("test_stand", scene="workshop", lbm="none", demonstrations=folder))


def test_a_handle_moves_a_hand_along_its_arrow(workshop, visit):
    with console(workshop, visit) as (rig, page):
        page.uncheck("#show-cameras")
        page.click("[name=whole_body]")
        rig.run(0.2)
        page.evaluate("tick()")
        before = rig.truth.pose("left_hand").position
        dot, tip = (page.locator(s).bounding_box() for s in (".dot.chosen", ".tip.axis-z"))
        dot, tip = (np.array([b["x"], b["y"]]) + b["width"] / 2 for b in (dot, tip))
        page.mouse.move(*tip)
        page.mouse.down()
        page.mouse.move(*tip + (tip - dot) / 2)  # the arrow is 0.3 m long
        page.mouse.up()
        rig.run(0.8)
        moved = rig.truth.pose("left_hand").position - before
        assert moved == pytest.approx([0, 0, 0.15], abs=0.01)


class Wearer:
    """Moves the left controller by just as much as the robot's left hand is to move."""

    def __init__(self, rig, page):
        self._rig, self._page, hand = rig, page, rig.truth.pose("left_hand")
        self._place, self._turn = hand.position, quat2mat(hand.orientation)
        self._position, self._rotation = np.array([0.3, 0.25, 1.2]), np.eye(3)

    def wait(self, seconds):
        for _ in range(round(seconds / PERIOD)):
            w, *xyz = mat2quat(IN_XR @ self._rotation @ IN_XR.T)
            self._page.evaluate(
                """([p, q]) => { device.controllers.left.position.set(...p);
                device.controllers.left.quaternion.set(...q); tick(); }""",
                [(IN_XR @ self._position).tolist(), [*xyz, w]],
            )
            self._rig.run(PERIOD)

    def hold(self, side, button, value=1):
        self._page.evaluate(f"device.controllers.{side}.updateButtonValue('{button}', {value})")
        self.wait(2 * PERIOD)

    def press(self, side, button):
        self.hold(side, button)
        self.hold(side, button, 0)

    def vibration(self):
        self._page.evaluate("pulses.length = 0")
        self.wait(2 * PERIOD)
        return max(self._page.evaluate("pulses"), default=0)

    def reach(self, place, yaw, seconds):
        goal, steps = quat2mat(rotate_about_z(PALM_DOWN, np.array(yaw))), round(seconds / PERIOD)
        shift, (axis, angle) = place - self._place, mat2axangle(goal @ self._turn.T)
        self._place, self._turn = np.array(place), goal
        for _ in range(steps):
            self._position = self._position + shift / steps
            self._rotation = axangle2mat(axis, angle / steps) @ self._rotation
            self.wait(PERIOD)
        self.wait(0.2)


def test_with_a_headset_an_operator_picks_up_a_part_and_records_it(workshop, visit):
    with console(workshop, visit, "headset", IWER.read_text() + HEADSET) as (rig, page):
        wearer, bench = Wearer(rig, page), rig.truth
        page.click("[name=whole_body]")
        page.fill("#task", "pick up the part")
        page.click("#enter")
        page.set_viewport_size({"width": 480, "height": 240})
        rig.pause_until(lambda: rig.node.operator and rig.node.operator.wants_cameras)
        red, filters = np.full((8, 8, 3), [255, 0, 0], np.uint8), rig.lockstep.bus.filters
        filters["camera/right/image_raw"] = lambda image: replace(image, rgb=lambda: red)
        wearer.wait(0.3)
        left, right = colours(page, "device.appCanvas")[100, [120, 360]]
        assert (left[2] > 100, right[0] > 200, right[2] < 50) == (True,) * 3, "an eye's own camera"
        filters.clear()
        wearer.press("left", "x-button")
        wearer.press("right", "a-button")
        wearer.hold("left", "squeeze")
        page.evaluate("device.quaternion.set(-0.2, 0, 0, 0.98)")
        wearer.reach((0.08, 0.54, 1.26), 0.5, 1.2)

        assert rig.truth.pose("left_hand").position[2] > 1.15, "it does not follow"
        screenshot(page, "headset_view")
        x, y, _ = rig.plant.data.body("part").xmat[1::3]
        grasp, yaw = [*bench.position("part")[:2], TOP + FINGERTIPS], np.arctan2(y, x) - np.pi / 2
        above = grasp + np.array([0, 0, 0.12])
        wearer.reach(above, yaw, 0.7)
        unloaded = wearer.vibration()
        wearer.reach(grasp, yaw, 0.5)
        wearer.hold("left", "trigger")
        wearer.wait(0.7)
        wearer.reach(above, yaw, 0.4)
        assert bench.is_lifted("part")
        assert (unloaded, wearer.vibration() > 0.1) == (0, True)
        wearer.press("right", "a-button")

        page.evaluate("device.controllers.left.connected = false")
        wearer.wait(0.4)
        expect(page.locator("#alarms")).to_contain_text("left_hand tracker is lost")
        assert bench.is_lifted("part")

    (folder,) = rig.settings.demonstrations.iterdir()
    dataset = Dataset(folder)
    assert [(e.source, e.outcome) for e in dataset.episodes] == [("teleoperation", "success")]
    commanded = dataset.columns(0)["action"][:, dataset.vectors["action"].index("left_hand.z")]
    assert commanded[-1] == pytest.approx(above[2], abs=0.02)
    mix = DatasetMix([(UsableEpisodes(folder), 1.0)], (32, 32), lambda _: np.ones(4), 1e9)
    batch = mix.batch(np.random.default_rng(0), 4)
    assert (list(mix.prompts), batch["images"].shape) == (["pick up the part"], (4, 2, 32, 32, 3))
    assert batch["images"].std() > 10


def test_a_reviewer_plays_rejects_relabels_and_leaves_a_note(visit, tmp_path):
    state, action, images = demonstration(0)
    record(tmp_path, (state, state, images), (state, action, images))
    with open_site(ANY_PORT, review_routes(tmp_path), front="review") as site:
        page, deadline = visit(site.address), time.monotonic() + PATIENCE
        expect(page.locator("#findings")).to_contain_text("action equals state")
        page.click("#play")
        expect(page.locator("#frame")).to_have_value("59")
        while not (shown := colours(page, "screens.firstChild")).any():
            assert time.monotonic() < deadline, "no picture came"
        assert np.abs(shown - images[59]).mean() < np.abs(shown - images[45]).mean() / 2
        screenshot(page, "review")
        page.fill("#note", MARKUP)
        page.click("#reject")
        expect(page.locator("#findings")).to_contain_text("Nothing was found")
        page.fill("#label", MARKUP)
        page.click("#accept")
        expect(page.locator("#list")).to_contain_text(f"1 · {MARKUP}accepted")
    first, second = Dataset(tmp_path).episodes
    assert (first.rejected, first.note, second.accepted, second.prompt) == (True, MARKUP) * 2


def test_a_page_of_another_origin_can_neither_command_nor_watch(biped_stack, visit, tmp_path):
    rig = ConsoleRig(biped_stack)
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with (
        open_site(ANY_PORT, console_routes(rig.node)) as site,
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as other,
    ):
        threading.Thread(target=other.serve_forever, args=[0.01], daemon=True).start()
        outcome = visit(f"http://127.0.0.1:{other.server_port}/").evaluate(
            """async (origin) => {
              await fetch(origin + "/estop", { method: "POST", mode: "no-cors" }).catch(() => {});
              const socket = new WebSocket(origin.replace("http", "ws") + "/socket");
              return new Promise((end) => (socket.onopen = socket.onerror = (e) => end(e.type)));
            }""",
            site.origin,
        )
        other.shutdown()
        rig.run(0.1)
        assert (outcome, rig.mode, rig.node.clients.pages) == ("error", "hold", [])
