"""The pages in headless Chromium, over a lockstep stack. The simulator's state is the judge."""

import base64
import http.server
import io
import os
import re
import shutil
import subprocess
import sys
import threading
import time
import zipfile
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import mujoco
import numpy as np
import PIL.Image
import pytest
from console_rig import PATIENCE, PERIOD, ConsoleRig
from demonstrations import demonstration, record
from flight_logs import described, tapped, write_log
from lbm_rig import Raiser
from transforms3d.axangles import axangle2mat, mat2axangle
from transforms3d.quaternions import mat2quat, quat2mat

from atlas_captain.console.flight_logs import flight_log_routes
from atlas_captain.console.review import review_routes
from atlas_captain.console.routes import all_routes
from atlas_captain.console.sockets import console_routes
from atlas_captain.console.wording import GROUPS
from atlas_core.msgs import topics
from atlas_core.msgs.types import Status
from atlas_core.rotations import rotate_about_z
from atlas_data.dataset.reader import Dataset
from atlas_data.flight_log.reader import FlightLog
from atlas_learn.lbm.dataloader import DatasetMix
from atlas_learn.lbm.episodes import UsableEpisodes
from atlas_policy.lbm.prompts import PromptMatcher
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
const waiting = [], later = (window.later = setTimeout.bind(window));
window.setTimeout = (callback, delay) => (delay >= 2000 ? 0 : later(callback, delay));
window.requestAnimationFrame = (callback) => waiting.push(callback);
window.tick = () => waiting.splice(0).forEach((callback) => callback(performance.now()));
let drawings = 0;
window.Worker = class extends Worker {
  constructor(...given) { super(...given); this.addEventListener("message", () => drawings++); }
};
window.countDrawings = () => drawings;
window.draw = async () => {
  const [before, end] = [drawings, Date.now() + 60000];
  view.dispatchEvent(new WheelEvent("wheel")); // it asks for a picture, and changes nothing
  while (drawings === before && Date.now() < end) tick(), await new Promise((go) => later(go, 20));
};
"""
# The page keeps its own time, as it does for a captain.
IN_REAL_TIME = """
window.setTimeout = later;
window.requestAnimationFrame = (callback) => later(callback, 16);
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
    context, errors = browser.new_context(viewport={"width": 1160, "height": 600}), []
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
def console(stack, visit, path="", script="", **settings):
    rig = ConsoleRig(stack, **settings)
    with open_site(ANY_PORT, all_routes(rig.node, rig.settings)) as site:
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


def seen(page, wanted):
    """The mask of the 3D view's pixels that `wanted` picks, once it picks some."""
    page.evaluate("draw()")
    deadline = time.monotonic() + PATIENCE
    while not (mask := wanted(*colours(page, "view").transpose(2, 0, 1))).any():
        assert time.monotonic() < deadline, "no such colour was drawn"
    return mask


def centre(page, selector):
    box = page.locator(selector).bounding_box()
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def hold_and_drag(page, start, end, button="left"):
    page.mouse.move(*start)
    page.mouse.down(button=button)
    page.mouse.move(*end)


def reload(rig, page):
    page.reload()
    rig.pause_until(lambda: rig.node.clients.pages and not rig.node.operator)
    rig.run(0.1)


def test_the_map_the_planned_way_and_a_sweep_are_drawn(visit):
    with console(Stack(Options(scene="workshop", lbm="none")), visit) as (rig, page):
        page.uncheck("#show-cameras")
        rig.lockstep.start("walk")
        rig.lockstep.send(topics.PLAN, [0j, -0.3 + 1j, 0.2 + 2j, 2 + 2.3j])
        rig.run(0.6)
        page.click("#behaviors [name=handstand]")
        assert seen(page, lambda r, g, b: (r > 180) & (abs(g - 90) < 25) & (b < 80)).sum() > 200
        seen(page, lambda r, g, b: (r < 110) & (g > 180) & (b < 130))

        def yellow(r, g, b):
            return (abs(r - 155) < 25) & (abs(r - g - 28) < 8) & (b < 60)

        swept = seen(page, yellow).sum()
        screenshot(page, "map")
        page.click("#question >> text=Cancel")
        page.evaluate("draw()")
        seen(page, lambda *rgb: np.array(yellow(*rgb).sum() < swept / 10))


def test_a_cloth_and_a_rope_are_drawn_where_they_are(visit, tmp_path):
    flex = '<flexcomp name="{}" type="grid" dim="{}" count="4 {} 1" spacing=".2 .2 .2" radius=".03"'
    flex += ' pos=".6 {} 1.3" rgba="{} 1"><edge equality="true"/></flexcomp>'
    world = flex.format("cloth", 2, 4, 0.4, "1 0 0") + flex.format("rope", 1, 1, -0.3, "0 1 0")
    (scene := tmp_path / "soft.xml").write_text(
        f'<mujoco><option gravity="0 0 0"/><worldbody>{world}</worldbody></mujoco>'
    )
    with console(Stack(Options("test_stand", scene=str(scene))), visit) as (rig, page):

        def red(r, g, b):
            return (r > 2 * g) & (r > 2 * b) & (r > 100)

        def row(mask):
            return np.argwhere(mask)[:, 0].mean() / len(mask)

        page.uncheck("#show-cameras")
        assert seen(page, lambda r, g, b: red(g, r, b)).sum() > 200
        before = row(seen(page, red))
        screenshot(page, "flexes")
        cloth = rig.truth.deformables["cloth"]
        cloth.lay_out(rig.lockstep.plant.data, cloth.rest_shape - (0, 0, 0.4))
        rig.run(0.2)
        page.evaluate("draw()")
        assert row(seen(page, red)) > before + 0.05


def test_a_captain_walks_drives_e_stops_resets_and_closes_the_tab(biped_stack, visit):
    with console(biped_stack, visit) as (rig, page):
        truth = rig.truth
        assert seen(page, lambda *rgb: np.min(rgb, axis=0) > 150).mean() > 0.003, "a white robot"
        expect(page.locator("#behaviors")).not_to_contain_text("cmd_")
        expect(page.locator("#behaviors h2")).to_have_text(list(GROUPS))
        small = page.locator("figure").first.bounding_box()["width"]
        page.locator("figure").first.click()
        assert page.locator("figure").first.bounding_box()["width"] > 3 * small
        page.uncheck("#show-cameras")
        page.fill("#name", MARKUP)
        page.click("[name=walk]")
        rig.run(0.2)
        page.click("[name=hold]")
        page.keyboard.down("w")
        rig.run(0.6)
        expect(page.locator("[name=hold]")).to_contain_text("would topple")
        expect(page.locator("#log")).to_contain_text(MARKUP)
        assert (rig.mode, truth.speed() < 0.15) == ("walk", True), "it needs the dead-man"
        page.keyboard.up("w")
        page.focus("#name")
        page.keyboard.press("End")
        for key in ("Shift", "KeyW", "KeyW"):  # the second is the keyboard's repeat
            page.keyboard.down(key)
        rig.run_until(lambda: truth.speed() > 0.45, 2)
        assert page.input_value("#name") == MARKUP
        page.evaluate("dispatchEvent(new Event('blur'))")
        rig.run(0.1)
        assert not rig.lockstep.bus.latest["cmd_vel"].any()
        page.keyboard.up("Shift")
        hold_and_drag(page, knob := centre(page, "#sidestick"), knob - [45, 0])
        rig.run(0.1)
        assert rig.lockstep.bus.latest["cmd_vel"] == pytest.approx([0, 0.3, 0])
        page.mouse.up()

        page.click("#estop")
        rig.run_until(lambda: rig.mode == "estop", 0.1)
        rig.run(0.6)
        line = rf"\d\d:\d\d:\d\dE-STOP pressed by {re.escape(MARKUP)}"
        expect(page.locator("#log")).to_contain_text(re.compile(line))
        rig.run_until(lambda: page.is_visible("#advice"), 2)
        page.click("#reset")
        rig.run_until(lambda: rig.mode == "passive", 0.1)
        page.click("[name=walk]")
        rig.run(0.1)
        expect(page.locator("[name=walk]")).to_contain_text(re.compile(r"tilted by \d+°"))
        page.click("#start-over")
        rig.run_until(lambda: rig.mode == "hold", 0.5)
        rig.run(0.1)
        expect(page.locator("#behaviors")).not_to_contain_text(re.compile("refused|failed"))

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


def with_a_mesh_and_a_height_field(spec, rows=3):
    """A green mat at (0.6, 0.3), and a red slope that rises towards +y on the robot's right."""
    corners = [[x, y, z] for x in (-0.06, 0.06) for y in (-0.06, 0.06) for z in (0, 0.004)]
    spec.add_mesh(name="mat", uservert=np.ravel(corners))
    heights = np.repeat(np.linspace(0, 1, rows), rows)
    spec.add_hfield(name="hill", size=[0.5, 0.5, 0.3, 0.1], nrow=rows, ncol=rows, userdata=heights)
    add, kinds = partial(spec.worldbody.add_geom, contype=0, conaffinity=0), mujoco.mjtGeom
    add(type=kinds.mjGEOM_MESH, meshname="mat", pos=[0.6, 0.3, 0], rgba=[0, 1, 0, 1])
    add(type=kinds.mjGEOM_HFIELD, hfieldname="hill", pos=[0, -1.5, 0], rgba=[1, 0, 0, 1])


def test_a_click_on_the_floor_sends_the_robot_there(biped_stack, visit):
    def spot(wanted):
        mask, box = seen(page, wanted), page.locator("#view").bounding_box()
        row, column = np.argwhere(mask).mean(axis=0) + 0.5
        return np.array([box["x"], box["y"]]) + np.array([column, row]) * box["width"] / len(mask.T)

    def is_mat_after_the_pan(red, green, blue):
        return (green > 150) & (red + blue < 100) & (np.linspace(0, 1, len(red.T)) > 0.65)

    with console(biped_stack, visit, edit_spec=with_a_mesh_and_a_height_field) as (rig, page):
        page.uncheck("#show-cameras")
        page.select_option("#joint", "left_knee")
        page.click("[name=walk]")
        rig.run(0.2)
        middle = centre(page, "#view")
        assert spot(lambda r, g, b: (r > 120) & (g + b < 90))[0] > middle[0] + 50, "from behind"
        page.click("[name=above]")
        hold_and_drag(page, middle, middle + np.array([150, 0]))
        page.mouse.up()
        page.mouse.click(*(mat := spot(is_mat_after_the_pan)))
        hold_and_drag(page, centre(page, "#goal circle"), mat - [0, 40])  # up is +x
        page.mouse.up()
        rig.run(0.1)
        assert "cmd_vel" not in rig.lockstep.bus.latest, "a click alone moves nothing"
        page.click("#go")
        rig.run(1)
        expect(page.locator("#whereabouts")).to_contain_text(re.compile(r"0\.[1-9] m/s"))
        rig.run_until(lambda: rig.run(0.5) or page.inner_text("#activity") == "Arrived")
        base = rig.plant.true_odometry()
        assert base.position[:2] == pytest.approx([0.6, 0.3], abs=0.08)
        assert abs(base.orientation[3]) < 0.05
        x, y = map(float, re.findall(r"[xy] (\S+) m", page.inner_text("#whereabouts")))
        assert (x, y) == pytest.approx(base.position[:2], abs=0.05)
        knee = np.degrees(rig.plant.data.joint("left_knee").qpos[0])
        assert float(page.inner_text(".plot b").rstrip("°")) == pytest.approx(knee, abs=2)
        assert len(page.get_attribute(".plot polyline", "points").split()) > 50
        page.click("[name=above]")
        seen(page, lambda r, g, b: (b > 220) & (g > 150) & (r < 100))  # the trail


def test_the_page_shows_where_to_stand_and_one_press_approaches_a_load(visit):
    def card_says(text):
        rig.run_until(lambda: rig.run(0.3) or text in page.inner_text("#loads"), 30)

    with console(Stack(Options(scene="fridge")), visit) as (rig, page):
        page.uncheck("#show-cameras")
        card_says("Load for “fridge”, 1.3 m away")
        seen(page, lambda r, g, b: (b > 200) & (abs(r - 0.78 * b) < 15) & (g < 0.65 * b))
        screenshot(page, "load")
        page.click("#loads >> text=Approach")
        card_says("In place")
        page.click("#loads >> text=Lift")
        rig.run(0.2)
        expect(page.locator("#activity")).to_contain_text("Lifting the load")
        rig.run(10)
        expect(page.locator("#activity")).to_contain_text(re.compile(r"heat will end .* \d+ s"))
        assert rig.truth.position("fridge")[2] > 0.8
        page.click("#loads >> text=Set down")
        rig.run_until(lambda: rig.mode == "set_down", 0.2)


def test_a_captain_checks_and_runs_missions_on_a_phone(biped_stack, visit, tmp_path):
    (tmp_path / f"{MARKUP}.yaml").write_text("steps: [start: walk, wait: 0.3]\non_failure: stop")

    def upload(content):
        file = {"name": "mine.yaml", "mimeType": "text/yaml", "buffer": content}
        page.set_input_files("#mission-file", file)

    def wait_for(text):
        rig.run_until(lambda: text in page.inner_text("#mission-state"))

    with console(biped_stack, visit, missions=tmp_path) as (rig, page):
        page.uncheck("#show-cameras")
        page.set_viewport_size({"width": 360, "height": 740})
        for part in ("#stop", "#estop", "#stick", "[name=above]", "[role=tab][name=health]"):
            expect(page.locator(part)).to_be_in_viewport(ratio=1)
        page.click("[name=missions]")
        page.click("#mission-list button")
        expect(page.locator("#steps")).to_have_text("start walkwait 0.3 sstop")
        wait_for("Every step can be done")
        upload(b"#" * 300_000)
        expect(page.locator("#mission-state")).to_contain_text("limit of 256 KiB")
        upload(b"steps:\n- do: fly")
        expect(page.locator("#steps")).to_have_text("do fly")
        wait_for("mine.yaml, line 2: unknown behavior 'fly'")
        assert rig.mode == "hold"

        page.click("#mission-list button")
        page.click("#run")
        rig.run_until(lambda: rig.mode == "walk")
        rig.run(0.45)
        expect(page.locator("[data-step=running]")).to_have_text("wait 0.3 s")
        expect(page.locator("#activity")).to_contain_text(f"Mission {MARKUP}.yaml")
        wait_for("It succeeded")
        expect(page.locator("[data-step=done]")).to_have_count(2)

        rig.run(0.5)
        page.locator("#height").evaluate("e => { e.value = 0.7; e.oninput(); }")
        rig.run(0.6)
        page.click("#control")
        rig.run(0.1)
        reload(rig, page)
        expect(page.locator("#height-text")).to_have_text("0.70 m")
        offered = page.eval_on_selector("#height", "e => [+e.min, +e.max]")
        assert offered == pytest.approx([0.6, 0.95], abs=0.01)
        rig.lockstep.send_velocity(np.array([0.01, 0, 0]))
        rig.run(0.1)
        expect(page.locator("#activity")).to_have_text("Another program is driving")
        for state, shown in (("running", "#activity"), ("succeeded", "#log")):
            rig.lockstep.send(topics.MISSION_STATUS, Status("theirs", values={"state": state}))
            rig.run(0.1)
            expect(page.locator(shown)).to_contain_text(re.compile("theirs .* from elsewhere"))

        page.dblclick("[name=backflip]")
        rig.run(0.1)
        expect(page.locator("#question")).to_be_visible()
        expect(page.locator("#log")).not_to_contain_text("backflip")
        page.click("#confirm")
        rig.run(0.1)
        expect(page.locator("#log")).to_contain_text("backflip refused")  # it still crouches
        page.click("[name=park]")
        rig.run(0.1)
        expect(page.locator("#activity")).to_contain_text("Parking: crouching")
    for button in ("#stop", "#control", "[name=walk]"):  # the console has ended
        expect(page.locator(button)).to_be_disabled()
    expect(page.locator("#estop")).to_be_enabled()


@pytest.mark.live
def test_on_a_busy_machine_the_view_gives_way_but_a_hung_tab_stops_the_robot(biped_stack, visit):
    def run_in_real_time(is_over):
        deadline = time.monotonic() + PATIENCE
        while not is_over():
            assert time.monotonic() < deadline
            rig.link.sleep(0.004)
            rig.node.step(time.monotonic())
            time.sleep(0.01)

    def with_too_much_to_draw(spec):
        with_a_mesh_and_a_height_field(spec, rows=200)
        hill = {"type": mujoco.mjtGeom.mjGEOM_HFIELD, "hfieldname": "hill", "conaffinity": 0}
        for x in (1, 2):
            spec.worldbody.add_geom(**hill, contype=0, pos=[x, 0, 0])

    rig = ConsoleRig(biped_stack, with_too_much_to_draw)
    with open_site(ANY_PORT, all_routes(rig.node, rig.settings)) as site, ExitStack() as burners:
        page = visit(site.address, IN_REAL_TIME)
        rig.pause_until(lambda: rig.node.clients.pages)
        page.uncheck("#show-cameras")
        rig.lockstep.start("walk")
        page.keyboard.down("Shift")
        page.keyboard.down("KeyW")
        run_in_real_time(lambda: rig.node.operator)
        for _ in os.sched_getaffinity(0):
            burner = burners.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: 0"]))
            burners.callback(burner.kill)
        drawn = page.evaluate("countDrawings()") + 2
        run_in_real_time(lambda: page.evaluate("countDrawings()") >= drawn)
        burners.close()
        assert (rig.mode, rig.lockstep.bus.latest["cmd_vel"][0]) == ("walk", 0.6)

        page.evaluate("later(() => { for (const end = Date.now() + 2000; Date.now() < end; ); })")
        run_in_real_time(lambda: rig.mode == "balance")
        assert rig.lockstep.failed_behavior.values["ended_by"] == "link"


def test_a_captain_finds_a_runs_fault_and_hottest_joint(biped_stack, visit, tmp_path):
    run, entries = tapped(biped_stack)
    run.plant.data.act[run.plant.model.actuator("left_knee").actadr] = 110  # K above the air
    run.run(0.3)
    folder = write_log(tmp_path, entries, described(biped_stack))
    with open_site(ANY_PORT, flight_log_routes(tmp_path), front="logs") as site:
        page = visit(site.address)
        expect(page.locator("#runs")).to_contain_text("overtemperature left_knee is at 135 °C")
        screenshot(page, "logs")
        with page.expect_download() as download:
            page.click("text=Download log")
        zipfile.ZipFile(download.value.path()).extractall(tmp_path / "copy")
        assert len([*FlightLog(tmp_path / "copy" / folder.name).entries()]) == len(entries)
        with page.expect_popup() as popup:
            page.click("text=Open report")
        report = popup.value.locator("body")
        expect(report).to_contain_text("The hottest joint was left_knee, at 135 °C.")
        expect(report).to_have_css("font-size", "15px")  # its own style is allowed


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("demonstrations"))
    return Stack(Options("test_stand", scene="workshop", lbm="none", demonstrations=folder))


def test_a_handle_moves_a_hand_along_its_arrow(workshop, visit):
    with console(workshop, visit) as (rig, page):
        page.uncheck("#show-cameras")
        page.click("[name=whole_body]")
        rig.run(0.2)
        page.evaluate("draw()")
        before = rig.truth.pose("left_hand").position
        dot, tip = centre(page, ".dot.chosen"), centre(page, ".tip.axis-z")
        hold_and_drag(page, tip, tip + (tip - dot) / 2)  # the arrow is 0.3 m long
        page.mouse.up()
        rig.run(0.8)
        moved = rig.truth.pose("left_hand").position - before
        assert moved == pytest.approx([0, 0, 0.15], abs=0.01)
        assert rig.plant.data.joint("neck_pitch").qpos > 0.6, "it looks at the bench"


def test_a_recording_survives_esc_and_a_release_and_the_sliders_follow_a_reset(
    workshop, visit, tmp_path
):
    with console(workshop, visit, demonstrations=tmp_path) as (rig, page):
        lbm = Raiser(workshop.robot)
        lbm.prompts = PromptMatcher(["raise the hand"])
        rig.lockstep.add_lbm(lbm)
        page.uncheck("#show-cameras")
        page.click("[name=whole_body]")
        page.click("[role=tab][name=teleop]")
        rig.run(0.1)
        page.fill("[data-hand=left_hand]", "1")
        page.fill("#task", "wave")
        page.click("#record")
        rig.run(0.2)
        expect(page.locator("#activity")).to_contain_text("Recording")
        page.click("[role=tab][name=prompt]")
        page.press("#prompt", "Escape")
        rig.run(0.1)
        expect(page.locator("#cut-short")).to_contain_text("kept for review, as episode 0")
        page.click("#dismiss")
        page.click("[role=tab][name=behaviors]")
        page.click("[name=whole_body]")
        page.click("[role=tab][name=teleop]")
        rig.run(0.1)
        page.click("#record")
        rig.run(0.2)
        page.click("#control")
        rig.run(0.1)
        expect(page.locator("#cut-short")).to_contain_text("kept for review, as episode 1")

        page.click("[role=tab][name=prompt]")
        page.click("#reset-scene")
        rig.run(0.3)
        rig.run_until(lambda: page.input_value("[data-hand=left_hand]") == "0")
        page.click("#tasks button")
        rig.run_until(lambda: "“raise the hand” started" in page.inner_text("#log"), 2)
        page.click("#stop")
        rig.run_until(lambda: re.search("“raise the hand” (?!started)", page.inner_text("#log")), 2)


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
        page.keyboard.press("Escape")
        rig.run_until(lambda: rig.mode == "hold", 0.2)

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
        page.click("#list button >> nth=1")
        page.click("#list button >> nth=0")
        expect(page.locator("#note")).to_have_value(MARKUP)
        page.click("#accept")
        expect(page.locator("#title")).to_have_text("Episode 1")
        page.click("#undo")
        expect(page.locator("#title")).to_have_text("Episode 0")
        assert [(e.accepted, e.note) for e in Dataset(tmp_path).episodes][:1] == [(False, MARKUP)]
        page.click("#reject")
        expect(page.locator("#title")).to_have_text("Episode 1")
        page.mouse.down(click_count=2)  # the second half of a double click
        page.mouse.up(click_count=2)
        expect(page.locator("#findings")).to_contain_text("Nothing was found")
        page.fill("#label", MARKUP)
        page.press("#label", "Tab")
        expect(page.locator("#list")).to_contain_text(f"1 · {MARKUP}")
        expect(page.locator("#tally")).to_contain_text("1 rejected · 1 to review")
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
