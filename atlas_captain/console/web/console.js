// The console's page.

import { $, fill, make, spaced, toast, write } from "./dom.js";
import { Drive } from "./drive.js";
import { Handles } from "./handles.js";
import { Link } from "./link.js";
import { nameOfOperator, showBehaviors, showHeader, showLost, wireHeader } from "./panels.js";
import { Viewer } from "./viewer.js";

const AMBIENT = 25; // °C
const send = (type, fields) => link.send(type, fields);
const viewer = new Viewer($("view"), () => handles.place());
const handles = new Handles($("handles"), viewer, send);
const drive = new Drive({ stop: () => send("stop"), estop: () => link.estop() });

const link = new Link({
  watch: () => ({ name: nameOfOperator(), cameras: $("show-cameras").checked }),
  velocity: () => drive.velocity(),
  lost: showLost,
  hello(hello) {
    drive.letGo();
    write($("robot"), `${hello.robot} · ${spaced(hello.configuration)} · ${hello.simulated ? "simulated" : "REAL"}`);
    $("simulator").hidden = !hello.simulated;
    $("pushes").hidden = $("driving").hidden = !hello.floating;
    $("cameras-switch").hidden = !Object.keys(hello.cameras).length;
    const figure = (name) => make("figure", {}, make("img", { name, alt: "" }), make("figcaption", {}, name));
    fill($("cameras"), Object.keys(hello.cameras), (names) => names.map(figure));
    if (!viewer.gl) toast("This browser has no WebGL 2, so it cannot draw the robot");
    viewer.load(hello);
  },
  frame(frame) {
    showHeader(frame);
    showBehaviors(link, frame.behaviors);
    showHealth(frame);
    showTeleoperation(frame);
    showEpisode(frame.episode);
    showPrompt(frame.prompt);
    showPictures(frame.pictures);
    $("advice").hidden = !frame.advice;
    write($("advice"), frame.advice);
    $("driving").classList.toggle("idle", !frame.steers);
    if (frame.scene) viewer.show(frame.scene);
  },
});

function showHealth({ battery, temperatures, nodes, warnings, events }) {
  const gauge = (label, text, meter, title = "") =>
    make("div", { className: "gauge", title }, make("span", {}, label), make("meter", meter), make("b", {}, text));
  fill($("gauges"), [battery, temperatures], () => [
    gauge("battery", battery ?? "–", { max: 100, low: 15, high: 30, optimum: 100, value: parseInt(battery) || 0 }),
    ...temperatures.map(([group, joint, degrees, max]) =>
      gauge(spaced(group), `${degrees} °C`, { max, low: max - 35, high: max - 15, optimum: AMBIENT, value: degrees }, joint)),
  ]);
  fill($("warnings"), Object.entries(warnings), (rows) => rows.map(([name, text]) => make("li", {}, `${spaced(name)}: ${text}`)));
  fill($("loops"), nodes, (rows) =>
    rows.map(([name, rate, late, message, alive]) => {
      const cells = alive ? [Number(rate) ? `${Math.round(rate)} Hz` : "idle", Number(late) ? `${late} late` : ""] : ["silent", ""];
      return make("tr", { title: message, className: alive ? "" : "bad" }, ...[name, ...cells].map((text) => make("td", {}, text)));
    }));
  fill($("log"), events, (rows) => rows.map(({ text, ok }) => make("li", { className: ok ? "" : "bad" }, text)).reverse());
}

function showTeleoperation({ teleop, operator, in_control }) {
  const { parts, live, calibrated, engaged, grasp } = teleop;
  $("teleop").hidden = !parts.length;
  handles.offer($("show-handles").checked && (in_control || !operator) ? parts : []);
  $("trackers").hidden = !live.length;
  const stateOf = (name) => (engaged.includes(name) ? "good" : calibrated.includes(name) ? "ready" : "");
  fill($("tracker-list"), live.map((name) => [name, stateOf(name)]), (rows) =>
    rows.map(([name, state]) => make("span", { className: `pill ${state}` }, spaced(name))));
  write($("follow"), engaged.length ? "Release" : "Engage");
  for (const slider of document.querySelectorAll("[data-hand]")) {
    slider.parentElement.classList.toggle("grasping", grasp[slider.dataset.hand] > 0);
  }
}

function showEpisode({ possible, seconds, kept, notes }) {
  const recording = seconds !== null;
  $("episodes").hidden = !possible;
  $("record").hidden = $("task").disabled = recording;
  $("verdicts").hidden = !recording;
  $("episode-state").className = recording ? "recording" : "";
  write($("episode-state"), recording ? `${seconds.toFixed(1)} s` : kept === null ? "" : `${kept} kept`);
  fill($("notes"), notes, (rows) => rows.map(([index, note]) => make("li", {}, `On episode ${index}: ${note}`)));
}

function showPrompt(prompt) {
  const said = prompt && [prompt.state, prompt.text, prompt.reason].filter(Boolean).join(" · ");
  write($("prompt-state"), said ?? "No Large Behavior Model is loaded");
}

function showPictures(pictures) {
  $("cameras").hidden = !pictures;
  for (const image of $("cameras").querySelectorAll("img")) {
    const jpeg = pictures?.[image.name];
    if (jpeg) image.src = `data:image/jpeg;base64,${jpeg}`;
    image.classList.toggle("stale", !jpeg);
  }
}

function onSubmit(id, action) {
  $(id).onsubmit = (event) => (event.preventDefault(), action());
}

wireHeader(link);
onSubmit("prompt-form", () => send("prompt", { text: $("prompt").value }));
onSubmit("episode-form", () => send("episode", { action: "begin", prompt: $("task").value }));
$("keep").onclick = () => send("episode", { action: "keep" });
$("keep-failure").onclick = () => send("episode", { action: "keep", outcome: "failure" });
$("discard").onclick = () => send("episode", { action: "discard" });
$("calibrate").onclick = () => send("calibrate");
$("follow").onclick = () => send("follow", { engaged: !link.frame?.teleop.engaged.length });
$("reset-scene").onclick = () => send("reset_scene");
$("show-cameras").onchange = () => link.watch();
$("speed").oninput = () => write($("speed-text"), `${$("speed").valueAsNumber.toFixed(1)} m/s`);
$("height").oninput = () => {
  const { valueAsNumber: metres, max } = $("height");
  write($("height-text"), metres < max ? `${metres.toFixed(2)} m` : "tall");
  send("height", { metres: metres < max ? metres : 10 });
};
$("yaw").oninput = $("pitch").oninput = () => send("look", { yaw: -$("yaw").valueAsNumber, pitch: $("pitch").valueAsNumber });
for (const button of $("pushes").querySelectorAll("button")) button.onclick = () => send("push", { way: button.name });
for (const slider of document.querySelectorAll("[data-hand]")) {
  slider.oninput = () => send("squeeze", { hand: slider.dataset.hand, share: slider.valueAsNumber });
}
