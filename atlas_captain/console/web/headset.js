// The WebXR page: it sends the head and the controllers, and lets the operator feel the grip.

import { Behaviors } from "./behaviors.js";
import { $, toast, write } from "./dom.js";
import { pastDeadZone, velocityOf } from "./drive.js";
import { Link } from "./link.js";
import { nameOfOperator, showHeader, showLost, wireHeader } from "./header.js";
import { HeadsetView } from "./headset_view.js";

const TRIGGER = 0, GRIP = 1, STICK = 3, LOWER = 4, UPPER = 5; // of the xr-standard gamepad
const SPEED = 0.5; // m/s
const NOTICE_TIME = 4000, PULSE_TIME = 80, STICK_TIME = 250; // ms

const measured = new Set();
let cameras = {};
let headsetView = null;
let steering = { velocity: null, at: 0 };
let notice = { text: "", at: 0 };
let pressed = new Set();
let estopped = false; // by this press of the sticks

const notify = (text) => (notice = { text, at: performance.now() });

const behaviors = new Behaviors((type, fields) => link.send(type, fields));
const link = new Link({
  watch: () => ({ name: nameOfOperator(), cameras: Boolean(headsetView), scene: false }),
  velocity: () => (performance.now() - steering.at < STICK_TIME ? steering.velocity : null),
  refused: (text) => (notify(text), toast(text)),
  lost: () => (showLost(), headsetView?.show(null)),
  hello: (hello) => (cameras = hello.cameras),
  frame(frame) {
    if (frame.events.length) notify(frame.events.at(-1).text);
    showHeader(frame);
    behaviors.show(frame);
    write($("cut-short"), frame.episode.notice);
    headsetView?.show(frame, performance.now() - notice.at < NOTICE_TIME ? notice.text : "");
  },
});

/** From WebXR's axes (x right, y up, z back) to the robot's (x ahead, y left, z up). */
function robotPose(name, pose) {
  // A guessed position means that tracking is lost, except on a device that never has another.
  if (!pose || (pose.emulatedPosition && measured.has(name))) return null;
  if (!pose.emulatedPosition) measured.add(name);
  const { position: p, orientation: q } = pose.transform;
  return [-p.z, -p.x, p.y, q.w, -q.z, -q.x, q.y];
}

/** A new origin voids the calibration, as giving up control does. */
function resetCalibration() {
  link.send("release");
  link.send("take");
}

async function enter() {
  const session = await navigator.xr.requestSession("immersive-vr");
  const room = await session.requestReferenceSpace("local");
  headsetView = new HeadsetView(session, cameras);
  room.addEventListener("reset", resetCalibration);
  session.addEventListener("end", () => ((headsetView = null), link.watch()));
  resetCalibration();
  link.watch();
  session.requestAnimationFrame(function onFrame(_, xrFrame) {
    session.requestAnimationFrame(onFrame);
    const head = xrFrame.getViewerPose(room);
    const sources = [...session.inputSources].filter((s) => s.gamepad && s.gripSpace && s.handedness !== "none");
    const pads = Object.fromEntries(sources.map((source) => [source.handedness, source.gamepad]));
    if (link.frame?.in_control && session.visibilityState === "visible") {
      const hands = sources.map(({ handedness, gripSpace, gamepad: { buttons } }) => [
        `${handedness}_hand`,
        { pose: robotPose(handedness, xrFrame.getPose(gripSpace, room)), clutch: buttons[GRIP].pressed, trigger: buttons[TRIGGER].value },
      ]);
      link.send("track", { seen: link.frame.time, head: robotPose("head", head), hands: Object.fromEntries(hands) });
      steer(pads);
      vibrate(pads, link.frame.teleop.grasp);
    }
    handleButtons(pads);
    if (head) headsetView?.draw(head);
  });
}

function steer({ left, right }) {
  const shares = [left?.axes[3], left?.axes[2], right?.axes[2]].map((axis) => -pastDeadZone(axis ?? 0));
  const held = left?.buttons[GRIP].pressed && shares.some(Boolean);
  steering = { velocity: held ? velocityOf(shares, SPEED) : null, at: performance.now() };
}

function vibrate(pads, grasp) {
  for (const [side, pad] of Object.entries(pads)) {
    const share = grasp[`${side}_hand`];
    if (share > 0) pad.hapticActuators?.[0]?.pulse(Math.min(0.6 * share, 1), PULSE_TIME);
  }
}

function handleButtons(pads) {
  const before = pressed;
  const of = ([side, pad]) => [STICK, LOWER, UPPER].filter((i) => pad.buttons[i]?.pressed).map((i) => side + i);
  pressed = new Set(Object.entries(pads).flatMap(of));
  const wentDown = (key) => pressed.has(key) && !before.has(key);
  const [leftStick, rightStick] = ["left" + STICK, "right" + STICK];
  if (pressed.has(leftStick) && pressed.has(rightStick) && (wentDown(leftStick) || wentDown(rightStick))) {
    estopped = true;
    link.estop();
  }
  if (before.has(leftStick) && !pressed.has(leftStick)) {
    const following = link.frame?.teleop.engaged.some((name) => !/head|hand/.test(name));
    if (!estopped) link.send("follow", { engaged: !following });
    estopped = false;
  }
  const action = link.frame?.episode.seconds === null ? "begin" : "keep";
  if (wentDown("left" + LOWER)) link.send(link.frame?.in_control ? "calibrate" : "take");
  if (wentDown("left" + UPPER)) link.send("stop");
  if (wentDown("right" + LOWER)) link.send("episode", { action, prompt: $("task").value });
  if (wentDown("right" + UPPER)) link.send("episode", { action: "discard" });
}

wireHeader(link);
$("enter").onclick = () => enter().catch((error) => toast(`Cannot enter VR: ${error.message}`));
if (await navigator.xr?.isSessionSupported("immersive-vr")) $("enter").disabled = false;
else if (isSecureContext) write($("support"), "This browser has no headset. Open this page in the headset's own browser.");
else write($("support"), "WebXR needs HTTPS, or the address localhost: see --console-certificate.");
